//! Reading documents back. A shard that does not answer is an error, never an absent document.

use elasticsearch::http::Method;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::client::{Engine, EngineError, ROUTING_MISSING};
use super::transport::Request;
use crate::{
    api::Reason,
    document::{
        address::{Address, Copies, Route},
        version::Version,
    },
    fault::{Fault, Result},
    net::http::{Response, segment},
};

const PAGE: usize = 5000;

#[derive(Debug, Deserialize)]
pub struct StoredDocument {
    #[serde(rename = "_index", default)]
    pub index: String,
    #[serde(rename = "_id", default)]
    pub id: String,
    #[serde(rename = "_seq_no", default)]
    pub sequence: i64,
    #[serde(rename = "_primary_term", default)]
    pub term: i64,
    #[serde(rename = "_version", default)]
    pub version: Version,
    #[serde(rename = "_source")]
    source: Option<Box<RawValue>>,
    #[serde(rename = "_routing")]
    pub route: Route,
    found: Option<bool>,
    error: Option<EngineError>,
}

impl StoredDocument {
    fn is_an_answer(&self) -> bool {
        self.found.is_some()
            || self
                .error
                .as_ref()
                .is_some_and(|error| error.kind == ROUTING_MISSING)
    }

    pub fn json(&self) -> &str {
        self.source.as_deref().map_or("null", RawValue::get)
    }
}

#[derive(Debug, Deserialize)]
struct Hit {
    #[serde(rename = "_id")]
    id: String,
    #[serde(rename = "_routing")]
    route: Route,
    sort: (i64,),
}

#[derive(Deserialize, Default)]
struct Nested<T> {
    #[serde(default)]
    hits: T,
}

/// The limit that a refusal names. Both engines word it alike.
fn result_window(refusal: &str) -> Option<usize> {
    let (_, rest) = refusal.split_once("from + size must be less than or equal to: [")?;
    rest.split_once(']')?.0.parse().ok()
}

fn multi_get(addresses: &[Address]) -> Value {
    if addresses.iter().all(|address| address.route.is_none()) {
        return json!({"ids": Vec::from_iter(addresses.iter().map(|address| &address.id))});
    }
    let one = |Address { id, route }: &Address| match route {
        Some(route) => json!({"_id": id, "routing": route}),
        None => json!({"_id": id}),
    };
    json!({"docs": addresses.iter().map(one).collect::<Value>()})
}

fn no_source(index: &str) -> Fault {
    Fault::new(
        Reason::SearchRefused,
        format!("{index} keeps no _source, so it cannot be compared. Enable _source."),
    )
}

fn shard_search(index: &str, shard: usize) -> String {
    format!(
        "/{}/_search?allow_partial_search_results=false&preference=_shards:{shard}",
        segment(index)
    )
}

impl Engine {
    /// Real-time: it needs no refresh. A document that is on the same shard under another route is not found.
    pub async fn get(
        &self,
        index: &str,
        addresses: &[Address],
        with_source: bool,
    ) -> Result<Vec<Option<StoredDocument>>> {
        Ok(self
            .get_within(index, addresses, with_source, usize::MAX)
            .await?
            .expect("no answer is that large"))
    }

    /// The version of each unrouted id's document. Real-time, and cheap: nothing that is stored is read.
    pub async fn versions(&self, index: &str, ids: &[String]) -> Result<Vec<Option<Version>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let path = format!("/{}/_mget?_source=false", segment(index));
        let response = self
            .request(Method::Post, &path, Some(&json!({"ids": ids})))
            .await?;
        let docs = self.answers(index, &response, ids.len())?;
        Ok(docs
            .into_iter()
            .map(|doc| (doc.found == Some(true)).then_some(doc.version))
            .collect())
    }

    fn answers(
        &self,
        index: &str,
        response: &Response,
        count: usize,
    ) -> Result<Vec<StoredDocument>> {
        #[derive(Deserialize)]
        struct Answer {
            docs: Vec<StoredDocument>,
        }
        let Answer { docs } = self.parse(response)?;
        if docs.len() != count || !docs.iter().all(StoredDocument::is_an_answer) {
            return Err(self.unavailable(format!("{index} is missing, or a shard of it is away")));
        }
        Ok(docs)
    }

    /// `None` if the answer passes `limit` bytes.
    pub(super) async fn get_within(
        &self,
        index: &str,
        addresses: &[Address],
        with_source: bool,
        limit: usize,
    ) -> Result<Option<Vec<Option<StoredDocument>>>> {
        if addresses.is_empty() {
            return Ok(Some(Vec::new()));
        }
        // With neither the source nor a stored field to fetch, the engine leaves the route out.
        let path = format!(
            "/{}/_mget?_source={with_source}&stored_fields=_routing",
            segment(index)
        );
        let request = Request::json(Method::Post, &path, Some(&multi_get(addresses)));
        let Some(response) = self.transport.send_within(request, limit).await? else {
            return Ok(None);
        };
        if response.status >= 300 {
            return Err(self.refusal(&response));
        }
        let docs = self.answers(index, &response, addresses.len())?;
        if with_source
            && docs
                .iter()
                .any(|doc| doc.found == Some(true) && doc.source.is_none())
        {
            return Err(no_source(index));
        }
        let found = |(doc, address): (StoredDocument, &Address)| {
            (doc.found == Some(true) && doc.route == address.route).then_some(doc)
        };
        Ok(Some(docs.into_iter().zip(addresses).map(found).collect()))
    }

    /// How many of these ids have a document without a route, as of the last refresh.
    pub async fn count_among(&self, index: &str, ids: &[String]) -> Result<usize> {
        let query = json!({"bool": {"filter": {"terms": {"_id": ids}}, "must_not": {"exists": {"field": "_routing"}}}});
        Ok(self
            .matches(index, json!({"size": 0, "query": query}))
            .await? as usize)
    }

    /// False if `written_since` would give nothing, whatever the ids.
    pub async fn may_be_written_since(&self, index: &str, numbers: &[i64]) -> Result<bool> {
        let query = json!({"range": {"_seq_no": {"gt": numbers.iter().min()}}});
        Ok(self
            .matches(index, json!({"size": 0, "query": query}))
            .await?
            > 0)
    }

    /// Those of at most 5,000 ids whose document is past its shard's number in `numbers`, as of the last refresh.
    pub async fn written_since(
        &self,
        index: &str,
        ids: &[String],
        numbers: &[i64],
    ) -> Result<Vec<String>> {
        let later = async |options: &str, ids: &[String], number: i64| -> Result<Vec<String>> {
            let filter = json!([{"terms": {"_id": ids}}, {"range": {"_seq_no": {"gt": number}}}]);
            let (hits, _) = self.hits(index, options, filter).await?;
            Ok(hits.into_iter().map(|hit| hit.id).collect())
        };
        // One search leaves few ids, or none, to ask each shard about.
        let candidates = later("", ids, numbers.iter().copied().min().unwrap_or(-1)).await?;
        if numbers.len() < 2 || candidates.is_empty() {
            return Ok(candidates);
        }
        let mut written = Vec::new();
        for (shard, number) in numbers.iter().enumerate() {
            written.extend(
                later(
                    &format!("&preference=_shards:{shard}"),
                    &candidates,
                    *number,
                )
                .await?,
            );
        }
        Ok(written)
    }

    pub(super) async fn count_in_shard(
        &self,
        index: &str,
        shard: usize,
        query: Value,
    ) -> Result<i64> {
        let body = json!({"size": 0, "track_total_hits": true, "query": query});
        self.total(
            &self
                .call(Method::Post, &shard_search(index, shard), Some(&body))
                .await?,
        )
    }

    /// A query's first matches in a shard's own order. `None` if the answer passes `limit` bytes.
    pub(super) async fn first_stored(
        &self,
        index: &str,
        shard: usize,
        query: &Value,
        size: usize,
        limit: usize,
    ) -> Result<Option<Vec<StoredDocument>>> {
        let body = json!({
            "query": query, "sort": ["_doc"], "size": size.min(PAGE),
            "track_total_hits": false, "version": true, "seq_no_primary_term": true,
        });
        // With a `filter_path`, the engine would parse each document and write it anew.
        let path = shard_search(index, shard);
        let request = Request::json(Method::Post, &path, Some(&body));
        let Some(response) = self.transport.send_within(request, limit).await? else {
            return Ok(None);
        };
        if response.status >= 300 {
            return Err(self.refusal(&response));
        }
        let hits = self
            .parse::<Nested<Nested<Vec<StoredDocument>>>>(&response)?
            .hits
            .hits;
        if hits.iter().any(|hit| hit.source.is_none()) {
            Err(no_source(index))
        } else {
            Ok(Some(hits))
        }
    }

    /// A page of the addresses last written within a span of one shard's sequence numbers, and where the next page starts.
    /// Unlike a scroll, this holds nothing open in the engine, so any indexer can take it up at any time.
    pub async fn written_between(
        &self,
        index: &str,
        shard: usize,
        after: i64,
        until: i64,
    ) -> Result<(Vec<Address>, Option<i64>)> {
        let filter = json!({"range": {"_seq_no": {"gt": after, "lte": until}}});
        let (hits, is_full) = self
            .hits(index, &format!("&preference=_shards:{shard}"), filter)
            .await?;
        let next = hits.last().filter(|_| is_full).map(|last| last.sort.0);
        Ok((
            hits.into_iter()
                .map(|Hit { id, route, .. }| Address { id, route })
                .collect(),
            next,
        ))
    }

    /// Where the index holds these ids, under any route. It is a search, so it sees only what has been refreshed.
    pub async fn copies(&self, index: &str, ids: &[&str]) -> Result<Copies> {
        let mut copies = Copies::default();
        let mut parts: Vec<_> = ids.chunks(PAGE / 2).collect();
        while let Some(part) = parts.pop() {
            let (hits, is_full) = self
                .hits(index, "", json!({"ids": {"values": part}}))
                .await?;
            if is_full && part.len() > 1 {
                parts.extend(part.chunks(part.len().div_ceil(2)));
            }
            hits.into_iter()
                .for_each(|Hit { id, route, .. }| copies.insert(Address { id, route }));
        }
        Ok(copies)
    }

    /// One page, and whether it is full.
    async fn hits(
        &self,
        index: &str,
        more_options: &str,
        filter: Value,
    ) -> Result<(Vec<Hit>, bool)> {
        let query = json!({"bool": {"filter": filter}});
        let body = json!({"_source": false, "track_total_hits": false, "query": query, "sort": ["_seq_no"]});
        let options = "allow_partial_search_results=false&filter_path=hits.hits._id,hits.hits._routing,hits.hits.sort";
        let path = format!("/{}/_search?{options}{more_options}", segment(index));
        let (response, size) = self.search_up_to(&path, body, PAGE).await?;
        let hits = self.parse::<Nested<Nested<Vec<Hit>>>>(&response)?.hits.hits;
        let is_full = hits.len() == size;
        Ok((hits, is_full))
    }

    /// Asks for `most` hits, or for as many as the index's `max_result_window` allows, and says how many that was.
    async fn search_up_to(
        &self,
        path: &str,
        mut body: Value,
        most: usize,
    ) -> Result<(Response, usize)> {
        let mut size = most;
        loop {
            body["size"] = size.into();
            match self.request(Method::Post, path, Some(&body)).await {
                Ok(response) => return Ok((response, size)),
                Err(fault) => {
                    size = result_window(&fault.message)
                        .filter(|window| *window < size)
                        .ok_or(fault)?
                }
            }
        }
    }

    /// Up to `most` ids, drawn from the whole index as of its last refresh.
    pub async fn random_ids(&self, index: &str, most: usize) -> Result<Vec<String>> {
        let query = json!({"function_score": {"random_score": {}}});
        let answer = self
            .search_some(index, json!({"_source": false, "query": query}), most)
            .await?;
        let hits = answer["hits"]["hits"].as_array().into_iter().flatten();
        Ok(hits
            .filter_map(|hit| hit["_id"].as_str())
            .map(Into::into)
            .collect())
    }

    /// A search for which fewer hits than `most` will do.
    pub async fn search_some(&self, index: &str, body: Value, most: usize) -> Result<Value> {
        let path = format!(
            "/{}/_search?allow_partial_search_results=false",
            segment(index)
        );
        self.parse(&self.search_up_to(&path, body, most).await?.0)
    }

    pub async fn search(&self, index: &str, body: &Value) -> Result<Value> {
        self.call(
            Method::Post,
            &format!(
                "/{}/_search?allow_partial_search_results=false",
                segment(index)
            ),
            Some(body),
        )
        .await
    }

    /// How many documents a search matches. Its hits and aggregations stay in the engine, however many it asks for.
    pub async fn matches(&self, index: &str, mut search: Value) -> Result<i64> {
        search["track_total_hits"] = true.into();
        let path = format!(
            "/{}/_search?allow_partial_search_results=false&filter_path=hits.total",
            segment(index)
        );
        self.total(&self.call(Method::Post, &path, Some(&search)).await?)
    }

    fn total(&self, answer: &Value) -> Result<i64> {
        answer["hits"]["total"]["value"]
            .as_i64()
            .ok_or_else(|| self.unavailable("it gave no total"))
    }

    pub async fn count(&self, index: &str) -> Result<i64> {
        self.matches(index, json!({"size": 0})).await
    }
}

/// The hits in the answer to a search.
pub fn hits(answer: &Value) -> impl Iterator<Item = &Value> {
    answer["hits"]["hits"].as_array().into_iter().flatten()
}
