//! How records are kept in the ledger's index. Their ids and their JSON are a stored format.

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    api::{Names, digest},
    document::{address::Address, version::Version},
    fault::Result,
    search::{Engine, bulk::Bulk, read::hits},
};

/// The key of a record of which there is only one of its kind.
pub(super) const ONLY_ONE: &str = "";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum RecordKind {
    /// A document that is rejected, by its id.
    Rejected,
    /// A document that waits for a vector, by its id.
    Waiting,
    /// A waiting document that is to go before the others, by its id.
    Edited,
    /// A document whose text is cut for the model, by its id.
    Cut,
    /// The latest gap that an indexer noticed.
    Gap,
    /// The highest version that an indexer has found to be no ticket.
    ForeignVersion,
    /// The connector's idea of a table's columns, by the table's name.
    Columns,
    /// An indexer's health and lag, by its pod.
    #[serde(rename = "Pulse")]
    Health,
    /// What a step of a run found, by the step's id.
    Outcome,
    /// The differences that a step has yet to confirm, by the step's id.
    Suspects,
    /// How far the last `reindex` request has come.
    Reindex,
    /// The time up to which the clock has been followed.
    Clock,
    /// The epoch of the operator's state. It belongs to no revision.
    Epoch,
    /// The server that each revision believes. It belongs to no revision.
    Lineages,
    /// Which pipeline has the ledger's name. It belongs to no revision.
    Owner,
}

/// A document of the ledger's index. Every field but `body` can be searched.
#[derive(Serialize, Deserialize)]
pub(super) struct Record<T> {
    pub kind: RecordKind,
    pub revision: String,
    /// Set on a record that is removed when this run has ended.
    pub run: Option<String>,
    /// In milliseconds since 1970. Lists are sorted by this time.
    pub at: i64,
    pub body: T,
}

/// The oldest records of one kind, and how many there are in all.
pub struct Listing<T> {
    pub total: i64,
    pub oldest: Vec<T>,
}

/// One revision's records in the ledger.
#[derive(Clone)]
pub struct Ledger {
    pub(super) engine: Engine,
    pub(super) alias: String,
    revision: String,
}

impl Ledger {
    pub fn new(engine: &Engine, names: &Names, revision: &str) -> Self {
        Self {
            engine: engine.clone(),
            alias: names.ledger_alias(),
            revision: revision.into(),
        }
    }

    /// A record of this revision that is dated now, and belongs to no run.
    pub(super) fn record<T>(&self, kind: RecordKind, body: T) -> Record<T> {
        Record {
            kind,
            revision: self.revision.clone(),
            run: None,
            at: Timestamp::now().as_millisecond(),
            body,
        }
    }

    pub(super) fn address(&self, kind: RecordKind, key: &str) -> Address {
        Address::unrouted(digest(&(kind, &self.revision, key), 32))
    }

    /// Adds the write of a record to a bulk request.
    pub(super) fn add_to(
        &self,
        bulk: &mut Bulk,
        key: &str,
        version: Option<Version>,
        record: &Record<impl Serialize>,
    ) {
        let json = serde_json::to_vec(record).expect("maps have text keys");
        bulk.index(&self.address(record.kind, key), version, &json);
    }

    /// Writes one record. `get` finds it at once, and `list` after the next refresh.
    pub(super) async fn put(
        &self,
        key: &str,
        version: Option<Version>,
        record: &Record<impl Serialize>,
    ) -> Result<()> {
        let mut bulk = Bulk::default();
        self.add_to(&mut bulk, key, version, record);
        self.engine.bulk_all(&self.alias, bulk, false).await?;
        Ok(())
    }

    /// Writes records, and refreshes the index so that `list` finds them at once too.
    pub(super) async fn write_and_refresh(&self, bulk: Bulk) -> Result<()> {
        self.engine.bulk_all(&self.alias, bulk, true).await?;
        Ok(())
    }

    /// Returns the body of each key's record. A record that cannot be read counts as absent.
    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        kind: RecordKind,
        keys: &[impl AsRef<str>],
    ) -> Result<Vec<Option<T>>> {
        let addresses: Vec<_> = keys
            .iter()
            .map(|key| self.address(kind, key.as_ref()))
            .collect();
        let documents = self.engine.get(&self.alias, &addresses, true).await?;
        let bodies = documents.into_iter().map(|document| {
            let record: Record<T> = serde_json::from_str(document?.json()).ok()?;
            Some(record.body)
        });
        Ok(bodies.collect())
    }

    pub(super) async fn get_one<T: DeserializeOwned>(
        &self,
        kind: RecordKind,
        key: &str,
    ) -> Result<Option<T>> {
        let mut bodies = self.get(kind, &[key]).await?;
        Ok(bodies.pop().flatten())
    }

    /// Counts the records that are dated `since` or later, and returns the oldest `limit` of them.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        kind: RecordKind,
        since: Timestamp,
        limit: usize,
    ) -> Result<Listing<T>> {
        let search = json!({
            "query": self.query(kind, since),
            "sort": ["at"],
            "track_total_hits": true,
        });
        let answer = self.engine.search_some(&self.alias, search, limit).await?;
        Ok(Listing {
            total: answer["hits"]["total"]["value"].as_i64().unwrap_or(0),
            oldest: bodies(&answer),
        })
    }

    pub(super) async fn count(&self, kind: RecordKind) -> Result<i64> {
        let listing = self.list::<Value>(kind, Timestamp::UNIX_EPOCH, 0).await?;
        Ok(listing.total)
    }

    /// Matches this revision's records of one kind that are dated `since` or later.
    pub(super) fn query(&self, kind: RecordKind, since: Timestamp) -> Value {
        json!({"bool": {"filter": [
            {"term": {"kind": kind}},
            {"term": {"revision": self.revision}},
            {"range": {"at": {"gte": since.as_millisecond()}}},
        ]}})
    }
}

/// Returns the bodies of the records that a search has found.
pub(super) fn bodies<T: DeserializeOwned>(answer: &Value) -> Vec<T> {
    hits(answer)
        .filter_map(|hit| T::deserialize(&hit["_source"]["body"]).ok())
        .collect()
}
