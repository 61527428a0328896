//! Reading documents back. A shard that does not answer is an error, never an absent document.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::client::Engine;
use crate::{
    api::Reason,
    fault::{Fault, Result},
    http::segment,
};

const PAGE: usize = 5000;

#[derive(Debug, Deserialize)]
pub struct Stored {
    #[serde(rename = "_index", default)]
    pub index: String,
    #[serde(rename = "_seq_no", default)]
    pub sequence: i64,
    #[serde(rename = "_version", default)]
    pub version: u64,
    #[serde(rename = "_source")]
    source: Option<Box<RawValue>>,
    found: Option<bool>,
}

impl Stored {
    pub fn json(&self) -> &str {
        self.source.as_deref().map_or("null", RawValue::get)
    }
}

#[derive(Debug, Deserialize)]
pub struct Hit {
    #[serde(rename = "_id")]
    pub id: String,
    #[serde(rename = "_routing")]
    pub routing: Option<String>,
    sort: (i64,),
}

impl Engine {
    /// Real-time: it needs no refresh.
    pub async fn get(&self, index: &str, ids: &[&str], with_source: bool) -> Result<Vec<Option<Stored>>> {
        #[derive(Deserialize)]
        struct Answer {
            docs: Vec<Stored>,
        }
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let path = format!("/{}/_mget?_source={with_source}", segment(index));
        let Answer { docs } = self.parse(&self.request(Method::POST, &path, Some(&json!({"ids": ids}))).await?)?;
        if docs.len() != ids.len() || docs.iter().any(|doc| doc.found.is_none()) {
            return Err(self.unavailable(format!("{index} is missing, or a shard of it is away")));
        }
        if with_source && docs.iter().any(|doc| doc.found == Some(true) && doc.source.is_none()) {
            return Err(Fault::new(
                Reason::SearchRefused,
                format!("{index} keeps no _source, so it cannot be compared. Enable _source."),
            ));
        }
        Ok(docs.into_iter().map(|doc| (doc.found == Some(true)).then_some(doc)).collect())
    }

    /// A page of the ids last written within a span of one shard's sequence numbers, and where the next page starts.
    /// Unlike a scroll, this holds nothing open in the engine, so any indexer can take it up at any time.
    pub async fn written_between(
        &self,
        index: &str,
        shard: usize,
        after: i64,
        until: i64,
    ) -> Result<(Vec<Hit>, Option<i64>)> {
        #[derive(Deserialize, Default)]
        struct Nested<T> {
            #[serde(default)]
            hits: T,
        }
        let query = json!({"bool": {"filter": {"range": {"_seq_no": {"gt": after, "lte": until}}}}});
        let body =
            json!({"size": PAGE, "_source": false, "track_total_hits": false, "query": query, "sort": ["_seq_no"]});
        let options = "allow_partial_search_results=false&filter_path=hits.hits._id,hits.hits._routing,hits.hits.sort";
        let path = format!("/{}/_search?preference=_shards:{shard}&{options}", segment(index));
        let hits =
            self.parse::<Nested<Nested<Vec<Hit>>>>(&self.request(Method::POST, &path, Some(&body)).await?)?.hits.hits;
        let next = hits.last().filter(|_| hits.len() == PAGE).map(|last| last.sort.0);
        Ok((hits, next))
    }

    pub async fn search(&self, index: &str, body: &Value) -> Result<Value> {
        self.call(Method::POST, &format!("/{}/_search?allow_partial_search_results=false", segment(index)), Some(body))
            .await
    }

    /// How many documents a search matches.
    pub async fn matches(&self, index: &str, mut search: Value) -> Result<i64> {
        search["track_total_hits"] = true.into();
        let total = self.search(index, &search).await?["hits"]["total"]["value"].as_i64();
        total.ok_or_else(|| self.unavailable("it gave no total"))
    }

    pub async fn count(&self, index: &str) -> Result<i64> {
        self.matches(index, json!({"size": 0})).await
    }
}
