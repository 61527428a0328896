//! A small index of the pipeline's own, through which indexers report to the operator. They have no API token.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{bulk::Bulk, client::Engine, indices::owned_by, refusals};
use crate::{
    api::{Names, Object, Span, digest},
    document::address::Address,
    fault::Result,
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
    /// How far the last `reindex` request has come.
    Reindex,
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
        let (revision, at) = (self.ledger.revision.clone(), jiff::Timestamp::now().as_millisecond());
        let record = serde_json::to_vec(&Record { kind, revision, run: run.map(Into::into), at, body })
            .expect("maps have text keys");
        self.bulk.index(&self.ledger.address(kind, key), version, &record);
        self
    }

    pub fn remove(&mut self, kind: Kind, key: &str, version: u64) {
        self.bulk.delete(&self.ledger.address(kind, key), Some(version));
    }

    /// With `refresh`, `list` sees them at once. `get` always does.
    pub async fn write(&mut self, refresh: bool) -> Result<()> {
        self.ledger.engine.bulk_all(&self.ledger.alias, std::mem::take(&mut self.bulk), refresh).await.map(drop)
    }
}

impl Ledger {
    pub fn new(engine: &Engine, names: &Names, revision: &str) -> Self {
        Self { engine: engine.clone(), alias: names.ledger_alias(), revision: revision.into() }
    }

    fn address(&self, kind: Kind, key: &str) -> Address {
        Address::unrouted(digest(&(kind, &self.revision, key), 32))
    }

    pub fn entries(&self) -> Entries<'_> {
        Entries { ledger: self, bulk: Bulk::default() }
    }

    pub async fn get<T: DeserializeOwned>(&self, kind: Kind, keys: &[impl AsRef<str>]) -> Result<Vec<Option<T>>> {
        let addresses: Vec<_> = keys.iter().map(|key| self.address(kind, key.as_ref())).collect();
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
        let filters = json!([{"term": {"kind": kind}}, {"term": {"revision": self.revision}}, {"range": {"at": {"gte": since_millis}}}]);
        let search = json!({"track_total_hits": true, "query": {"bool": {"filter": filters}}, "sort": ["at"]});
        let answer = self.engine.search_some(&self.alias, search, limit).await?;
        let bodies = hits(&answer).filter_map(|hit| T::deserialize(&hit["_source"]["body"]).ok());
        Ok((answer["hits"]["total"]["value"].as_i64().unwrap_or(0), bodies.collect()))
    }
}

fn hits(answer: &Value) -> impl Iterator<Item = &Value> {
    answer["hits"]["hits"].as_array().into_iter().flatten()
}

/// `least_refresh` is the cluster's minimum, if it has one.
pub async fn create(engine: &Engine, names: &Names, least_refresh: Option<Span>) -> Result<()> {
    let keyword = json!({"type": "keyword"});
    let fields = json!({"kind": keyword, "revision": keyword, "run": keyword, "at": {"type": "long"}, "body": {"type": "object", "enabled": false}});
    let mappings = owned_by(json!({"dynamic": false, "properties": fields}), &names.owner(), None);
    let refresh = least_refresh.unwrap_or_default().max(Span::seconds(2));
    let create = async |replicas| {
        engine.create_index(&names.ledger_index(), &settings(replicas, refresh), &mappings, &names.ledger_alias()).await
    };
    let Err(fault) = create(1).await else { return Ok(()) };
    match refusals::balanced_replicas(&fault.message) {
        Some(replicas) => create(replicas).await,
        None => Err(fault),
    }
}

fn settings(most_replicas: u32, refresh: Span) -> Object {
    let settings = [
        ("number_of_shards", "1".to_owned()),
        ("auto_expand_replicas", format!("0-{most_replicas}")),
        ("refresh_interval", refresh.as_setting()),
        // An index template can name these.
        ("default_pipeline", "_none".into()),
        ("final_pipeline", "_none".into()),
    ];
    settings.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// 0 if none was recorded.
pub async fn epoch(engine: &Engine, names: &Names) -> Result<u64> {
    let mut records = Ledger::new(engine, names, NO_REVISION).get(Kind::Epoch, &[""]).await?;
    Ok(records.pop().flatten().unwrap_or(0))
}

/// The epoch is the record's version too, so a late write cannot lower it.
pub async fn record_epoch(engine: &Engine, names: &Names, epoch: u64) -> Result<()> {
    Ledger::new(engine, names, NO_REVISION).entries().put(Kind::Epoch, "", None, Some(epoch), &epoch).write(false).await
}

/// Removes some of the records of ended runs, revisions and pods. Says whether there were any.
pub async fn tidy(engine: &Engine, names: &Names, revisions: &[&str], runs: &[&str]) -> Result<bool> {
    let an_hour_ago = jiff::Timestamp::now().as_millisecond() - 3_600_000;
    let revisions = [revisions, &[NO_REVISION]].concat();
    let ended = json!([
        {"bool": {"must_not": {"terms": {"revision": revisions}}}},
        {"bool": {"filter": {"exists": {"field": "run"}}, "must_not": {"terms": {"run": runs}}}},
        {"bool": {"filter": [{"term": {"kind": Kind::Pulse}}, {"range": {"at": {"lt": an_hour_ago}}}]}},
    ]);
    let answer = engine
        .search_some(&names.ledger_alias(), json!({"_source": false, "query": {"bool": {"should": ended}}}), 5000)
        .await?;
    let mut deletes = Bulk::default();
    hits(&answer).filter_map(|hit| hit["_id"].as_str()).for_each(|id| deletes.delete(&Address::unrouted(id), None));
    Ok(!engine.bulk_all(&names.ledger_alias(), deletes, false).await?.is_empty())
}
