//! A small index of the pipeline's own, through which indexers report to the operator. They have no API token.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{bulk::Bulk, client::Engine, private_index::PrivateIndex};
use crate::{
    api::{Names, Span, digest},
    document::address::Address,
    fault::Result,
    protocol::{lineage::Lineage, records::Waiting},
};

const NO_REVISION: &str = "";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    /// A document that is rejected, by its id.
    Rejected,
    /// The latest gap that an indexer noticed.
    Gap,
    /// An indexer's health and lag, by its pod.
    Pulse,
    /// What a step of a run found, by the step's id.
    Outcome,
    /// The differences that it has yet to confirm.
    Suspects,
    /// The epoch of the operator's state. It belongs to no revision.
    Epoch,
    /// The server that each revision believes. It belongs to no revision.
    Lineages,
    /// How far the last `reindex` request has come.
    Reindex,
    /// A document that waits for a vector, by its id.
    Waiting,
    /// A document whose text is cut for the model, by its id.
    Cut,
}

#[derive(Serialize, Deserialize)]
struct Record<T> {
    kind: Kind,
    revision: String,
    run: Option<String>,
    at: i64,
    body: T,
}

/// One revision's records.
#[derive(Clone)]
pub struct Ledger {
    engine: Engine,
    alias: String,
    revision: String,
}

/// Writes that go to the ledger together.
pub struct Entries<'a> {
    ledger: &'a Ledger,
    bulk: Bulk,
}

impl Entries<'_> {
    pub fn put(
        &mut self,
        kind: Kind,
        key: &str,
        run: Option<&str>,
        version: Option<u64>,
        body: &impl Serialize,
    ) -> &mut Self {
        let (revision, at) = (
            self.ledger.revision.clone(),
            jiff::Timestamp::now().as_millisecond(),
        );
        self.add(
            key,
            version,
            &Record {
                kind,
                revision,
                run: run.map(Into::into),
                at,
                body,
            },
        );
        self
    }

    /// It is dated by the start of its wait, so that it keeps its place.
    pub fn enqueue(&mut self, id: &str, version: u64, waiting: &Waiting) {
        let (revision, at) = (self.ledger.revision.clone(), waiting.since.as_millisecond());
        self.add(
            id,
            Some(version),
            &Record {
                kind: Kind::Waiting,
                revision,
                run: None,
                at,
                body: waiting,
            },
        );
    }

    fn add(&mut self, key: &str, version: Option<u64>, record: &Record<impl Serialize>) {
        let json = serde_json::to_vec(record).expect("maps have text keys");
        self.bulk
            .index(&self.ledger.address(record.kind, key), version, &json);
    }

    pub fn remove(&mut self, kind: Kind, key: &str, version: u64) {
        self.bulk
            .delete(&self.ledger.address(kind, key), Some(version));
    }

    /// With `refresh`, `list` sees them at once. `get` always does.
    pub async fn write(&mut self, refresh: bool) -> Result<()> {
        self.ledger
            .engine
            .bulk_all(&self.ledger.alias, std::mem::take(&mut self.bulk), refresh)
            .await
            .map(drop)
    }
}

impl Ledger {
    pub fn new(engine: &Engine, names: &Names, revision: &str) -> Self {
        Self {
            engine: engine.clone(),
            alias: names.ledger_alias(),
            revision: revision.into(),
        }
    }

    fn address(&self, kind: Kind, key: &str) -> Address {
        Address::unrouted(digest(&(kind, &self.revision, key), 32))
    }

    pub fn entries(&self) -> Entries<'_> {
        Entries {
            ledger: self,
            bulk: Bulk::default(),
        }
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        kind: Kind,
        keys: &[impl AsRef<str>],
    ) -> Result<Vec<Option<T>>> {
        let addresses: Vec<_> = keys
            .iter()
            .map(|key| self.address(kind, key.as_ref()))
            .collect();
        let stored = self.engine.get(&self.alias, &addresses, true).await?;
        Ok(stored
            .into_iter()
            .map(|stored| Some(serde_json::from_str::<Record<T>>(stored?.json()).ok()?.body))
            .collect())
    }

    /// How many records were written since `since_millis`, and the oldest `limit` of them.
    pub async fn list<T: DeserializeOwned>(
        &self,
        kind: Kind,
        since_millis: i64,
        limit: usize,
    ) -> Result<(i64, Vec<T>)> {
        let search = json!({"track_total_hits": true, "query": self.query(kind, since_millis), "sort": ["at"]});
        let answer = self.engine.search_some(&self.alias, search, limit).await?;
        Ok((
            answer["hits"]["total"]["value"].as_i64().unwrap_or(0),
            bodies(&answer),
        ))
    }

    pub async fn count(&self, kind: Kind) -> Result<i64> {
        Ok(self.list::<Value>(kind, 0, 0).await?.0)
    }

    /// The next documents that wait for a vector, oldest first. After the last, `cursor` is back at the start.
    pub async fn queue(&self, cursor: &mut Cursor, limit: usize) -> Result<Vec<Waiting>> {
        let mut search = json!({"query": self.query(Kind::Waiting, 0), "sort": ["at", "_seq_no"]});
        if let Some(after) = &cursor.0 {
            search["search_after"] = after.clone();
        }
        let answer = self.engine.search_some(&self.alias, search, limit).await?;
        cursor.0 = hits(&answer)
            .nth(limit - 1)
            .map(|last| last["sort"].clone());
        Ok(bodies(&answer))
    }

    fn query(&self, kind: Kind, since_millis: i64) -> Value {
        let since = json!({"range": {"at": {"gte": since_millis}}});
        json!({"bool": {"filter": [{"term": {"kind": kind}}, {"term": {"revision": self.revision}}, since]}})
    }
}

/// A place in the queue.
#[derive(Default)]
pub struct Cursor(Option<Value>);

fn bodies<T: DeserializeOwned>(answer: &Value) -> Vec<T> {
    hits(answer)
        .filter_map(|hit| T::deserialize(&hit["_source"]["body"]).ok())
        .collect()
}

pub(super) fn hits(answer: &Value) -> impl Iterator<Item = &Value> {
    answer["hits"]["hits"].as_array().into_iter().flatten()
}

/// `least_refresh` is the cluster's minimum, if it has one.
pub async fn create(engine: &Engine, names: &Names, least_refresh: Option<Span>) -> Result<()> {
    let keyword = json!({"type": "keyword"});
    let fields =
        json!({"kind": keyword, "revision": keyword, "run": keyword, "at": {"type": "long"}});
    let index = PrivateIndex {
        name: names.ledger_index(),
        alias: names.ledger_alias(),
        owner: names.owner(),
        fields,
    };
    index.create(engine, least_refresh).await
}

/// 0 if none was recorded.
pub async fn epoch(engine: &Engine, names: &Names) -> Result<u64> {
    let mut records = Ledger::new(engine, names, NO_REVISION)
        .get(Kind::Epoch, &[""])
        .await?;
    Ok(records.pop().flatten().unwrap_or(0))
}

/// The epoch is the record's version too, so a late write cannot lower it.
pub async fn record_epoch(engine: &Engine, names: &Names, epoch: u64) -> Result<()> {
    Ledger::new(engine, names, NO_REVISION)
        .entries()
        .put(Kind::Epoch, "", None, Some(epoch), &epoch)
        .write(false)
        .await
}

/// By revision. Empty if none were recorded.
pub async fn lineages(engine: &Engine, names: &Names) -> Result<BTreeMap<String, Lineage>> {
    let mut records = Ledger::new(engine, names, NO_REVISION)
        .get(Kind::Lineages, &[""])
        .await?;
    Ok(records.pop().flatten().unwrap_or_default())
}

/// `epoch` is that of the state which they come from. It is the record's version, so a late write cannot undo a newer.
pub async fn record_lineages(
    engine: &Engine,
    names: &Names,
    lineages: &BTreeMap<String, Lineage>,
    epoch: u64,
) -> Result<()> {
    let ledger = Ledger::new(engine, names, NO_REVISION);
    ledger
        .entries()
        .put(Kind::Lineages, "", None, Some(epoch), lineages)
        .write(false)
        .await
}

/// Removes some of the records of ended runs, revisions and pods. Says whether there were any.
pub async fn tidy(
    engine: &Engine,
    names: &Names,
    revisions: &[&str],
    runs: &[&str],
) -> Result<bool> {
    let an_hour_ago = jiff::Timestamp::now().as_millisecond() - 3_600_000;
    let revisions = [revisions, &[NO_REVISION]].concat();
    let ended = json!([
        {"bool": {"must_not": {"terms": {"revision": revisions}}}},
        {"bool": {"filter": {"exists": {"field": "run"}}, "must_not": {"terms": {"run": runs}}}},
        {"bool": {"filter": [{"term": {"kind": Kind::Pulse}}, {"range": {"at": {"lt": an_hour_ago}}}]}},
    ]);
    let answer = engine
        .search_some(
            &names.ledger_alias(),
            json!({"_source": false, "query": {"bool": {"should": ended}}}),
            5000,
        )
        .await?;
    let mut deletes = Bulk::default();
    hits(&answer)
        .filter_map(|hit| hit["_id"].as_str())
        .for_each(|id| deletes.delete(&Address::unrouted(id), None));
    Ok(!engine
        .bulk_all(&names.ledger_alias(), deletes, false)
        .await?
        .is_empty())
}
