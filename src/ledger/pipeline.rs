//! The ledger's index as a whole, and the records in it that belong to no revision.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde_json::json;

use super::{
    private_index::PrivateIndex,
    store::{Ledger, ONLY_ONE, RecordKind},
};
use crate::{
    api::{Names, Span},
    document::{address::Address, version::Version},
    fault::Result,
    protocol::{lineage::Lineage, owner::OwnerRecord},
    search::{Engine, bulk::Bulk, read::hits},
};

const NO_REVISION: &str = "";
/// A health report that is older than this is from a pod that has gone for good.
const HEALTH_REPORTS_KEPT_FOR: Duration = Duration::from_secs(3600);
const REMOVED_AT_ONCE: usize = 5000;

/// The ledger, as far as it concerns the whole pipeline.
pub struct PipelineLedger {
    ledger: Ledger,
    names: Names,
}

impl PipelineLedger {
    pub fn new(engine: &Engine, names: &Names) -> Self {
        Self {
            ledger: Ledger::new(engine, names, NO_REVISION),
            names: names.clone(),
        }
    }

    /// Creates the index. `least_refresh` is the cluster's minimum refresh interval, if it has one.
    pub async fn create(&self, least_refresh: Option<Span>) -> Result<()> {
        let index = PrivateIndex {
            name: self.names.ledger_index(),
            alias: self.names.ledger_alias(),
            owner: self.names.owner(),
            fields: json!({
                "kind": {"type": "keyword"},
                "revision": {"type": "keyword"},
                "run": {"type": "keyword"},
                "at": {"type": "long"},
            }),
        };
        index.create(&self.ledger.engine, least_refresh).await
    }

    /// Returns the epoch of the operator's state, or 0 if none was recorded.
    pub async fn epoch(&self) -> Result<u64> {
        let epoch = self.ledger.get_one(RecordKind::Epoch, ONLY_ONE).await?;
        Ok(epoch.unwrap_or(0))
    }

    /// The epoch is the record's version too, so a write that arrives late cannot lower it.
    pub async fn record_epoch(&self, epoch: u64) -> Result<()> {
        let record = self.ledger.record(RecordKind::Epoch, epoch);
        self.ledger
            .put(ONLY_ONE, Some(Version(epoch)), &record)
            .await
    }

    /// Returns the server that each revision believes. The map is empty if none were recorded.
    pub async fn lineages(&self) -> Result<BTreeMap<String, Lineage>> {
        let lineages = self.ledger.get_one(RecordKind::Lineages, ONLY_ONE).await?;
        Ok(lineages.unwrap_or_default())
    }

    /// `epoch` is the epoch of the state that the lineages come from. It is the record's version,
    /// so a write that arrives late cannot undo a newer one.
    pub async fn record_lineages(
        &self,
        lineages: &BTreeMap<String, Lineage>,
        epoch: u64,
    ) -> Result<()> {
        let record = self.ledger.record(RecordKind::Lineages, lineages);
        self.ledger
            .put(ONLY_ONE, Some(Version(epoch)), &record)
            .await
    }

    pub async fn owner(&self) -> Result<Option<OwnerRecord>> {
        self.ledger.get_one(RecordKind::Owner, ONLY_ONE).await
    }

    pub async fn record_owner(&self, owner: &OwnerRecord) -> Result<()> {
        let record = self.ledger.record(RecordKind::Owner, owner);
        self.ledger.put(ONLY_ONE, None, &record).await
    }

    /// Says whether an indexer of any revision has reported since that time.
    pub async fn has_health_report(&self, since: Timestamp) -> Result<bool> {
        let search = json!({"size": 0, "query": {"bool": {"filter": [
            {"term": {"kind": RecordKind::Health}},
            {"range": {"at": {"gte": since.as_millisecond()}}},
        ]}}});
        let Ledger { engine, alias, .. } = &self.ledger;
        Ok(engine.matches(alias, search).await? > 0)
    }

    /// Removes records of runs, revisions and pods that have ended, given the revisions and runs
    /// that go on. Returns true if it found some, in which case there may be more.
    pub async fn remove_ended_records(&self, revisions: &[&str], runs: &[&str]) -> Result<bool> {
        let revisions = [revisions, &[NO_REVISION]].concat();
        let reported_before = (Timestamp::now() - HEALTH_REPORTS_KEPT_FOR).as_millisecond();
        let of_ended_revision = json!({"bool": {"must_not": {"terms": {"revision": revisions}}}});
        let of_ended_run = json!({"bool": {
            "filter": {"exists": {"field": "run"}},
            "must_not": {"terms": {"run": runs}},
        }});
        let of_ended_pod = json!({"bool": {"filter": [
            {"term": {"kind": RecordKind::Health}},
            {"range": {"at": {"lt": reported_before}}},
        ]}});
        let search = json!({
            "_source": false,
            "query": {"bool": {"should": [of_ended_revision, of_ended_run, of_ended_pod]}},
        });

        let Ledger { engine, alias, .. } = &self.ledger;
        let answer = engine.search_some(alias, search, REMOVED_AT_ONCE).await?;
        let mut deletes = Bulk::default();
        for id in hits(&answer).filter_map(|hit| hit["_id"].as_str()) {
            deletes.delete(&Address::unrouted(id), None);
        }
        let deleted = engine.bulk_all(alias, deletes, false).await?;
        Ok(!deleted.is_empty())
    }
}
