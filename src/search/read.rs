//! Fetches documents by their addresses. A fetch sees every acknowledged write, with no refresh.
//!
//! A shard that does not answer is an error, and never an absent document.

use elasticsearch::http::Method;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::client::{Engine, EngineError, ROUTING_MISSING};
use crate::{
    api::Reason,
    document::{
        address::{Address, Route},
        version::Version,
    },
    fault::{Fault, Result},
    net::http::{Response, segment},
};

/// A document as the engine returns it, from a fetch or from a search.
#[derive(Debug, Deserialize)]
pub struct StoredDocument {
    #[serde(rename = "_index", default)]
    pub index: String,
    #[serde(rename = "_id", default)]
    pub id: String,
    /// The sequence number of its last write, in its shard.
    #[serde(rename = "_seq_no", default)]
    pub sequence: i64,
    #[serde(rename = "_primary_term", default)]
    pub term: i64,
    #[serde(rename = "_version", default)]
    pub version: Version,
    #[serde(rename = "_routing")]
    pub route: Route,
    #[serde(rename = "_source")]
    source: Option<Box<RawValue>>,
    /// A fetch sets this, unless it has an error for the document.
    found: Option<bool>,
    error: Option<EngineError>,
}

impl StoredDocument {
    /// Returns the document's JSON, exactly as it was written.
    pub fn json(&self) -> &str {
        self.source.as_deref().map_or("null", RawValue::get)
    }

    pub(super) fn has_source(&self) -> bool {
        self.source.is_some()
    }

    fn is_found(&self) -> bool {
        self.found == Some(true)
    }

    /// Returns true if the engine has said whether the document exists. An index that requires routing
    /// has none without a route, so that error is an answer too.
    fn is_answered(&self) -> bool {
        let lacks_route = self
            .error
            .as_ref()
            .is_some_and(|error| error.kind == ROUTING_MISSING);
        self.found.is_some() || lacks_route
    }
}

impl Engine {
    /// Fetches the document at each address. One that is on the same shard under another route counts
    /// as absent.
    pub async fn get(
        &self,
        index: &str,
        addresses: &[Address],
        with_source: bool,
    ) -> Result<Vec<Option<StoredDocument>>> {
        let documents = self
            .get_within(index, addresses, with_source, usize::MAX)
            .await?;
        Ok(documents.expect("no answer is that large"))
    }

    /// Fetches the version of each id's unrouted document. This is cheap, since the engine reads
    /// nothing of the documents themselves.
    pub async fn versions(&self, index: &str, ids: &[String]) -> Result<Vec<Option<Version>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let path = format!("{}&_source=false", self.multi_get_path(index));
        let response = self
            .request(Method::Post, &path, Some(&json!({"ids": ids})))
            .await?;

        let mut versions = Vec::new();
        for document in self.fetched_documents(index, &response, ids.len())? {
            versions.push(document.is_found().then_some(document.version));
        }
        Ok(versions)
    }

    /// Fetches as `get` does, but returns `None` if the answer is larger than `max_bytes`.
    pub(super) async fn get_within(
        &self,
        index: &str,
        addresses: &[Address],
        with_source: bool,
        max_bytes: usize,
    ) -> Result<Option<Vec<Option<StoredDocument>>>> {
        if addresses.is_empty() {
            return Ok(Some(Vec::new()));
        }
        // With neither the source nor a stored field to fetch, the engine leaves the route out.
        let path = format!(
            "{}&_source={with_source}&stored_fields=_routing",
            self.multi_get_path(index)
        );
        let Some(response) = self
            .post_within(&path, &multi_get_body(addresses), max_bytes)
            .await?
        else {
            return Ok(None);
        };

        let fetched = self.fetched_documents(index, &response, addresses.len())?;
        let mut documents = Vec::with_capacity(addresses.len());
        for (document, address) in fetched.into_iter().zip(addresses) {
            if with_source && document.is_found() && !document.has_source() {
                return Err(keeps_no_source(index));
            }
            let is_at_address = document.is_found() && document.route == address.route;
            documents.push(is_at_address.then_some(document));
        }
        Ok(Some(documents))
    }

    fn multi_get_path(&self, index: &str) -> String {
        let path = format!(
            "/{}/_mget?realtime={}",
            segment(index),
            self.has_realtime_fetches
        );
        if self.reads_primaries {
            return format!("{path}&preference=_primary");
        }
        path
    }

    fn fetched_documents(
        &self,
        index: &str,
        response: &Response,
        asked_for: usize,
    ) -> Result<Vec<StoredDocument>> {
        #[derive(Deserialize)]
        struct Answer {
            docs: Vec<StoredDocument>,
        }
        let Answer { docs } = self.parse(response)?;
        if docs.len() != asked_for || !docs.iter().all(StoredDocument::is_answered) {
            let error = docs.iter().find_map(|document| document.error.as_ref());
            let cause = error.map_or("no answer", |error| error.kind.as_str());
            let problem = format!("{index} is missing, or a shard of it is away ({cause})");
            return Err(self.unavailable(problem));
        }
        Ok(docs)
    }
}

/// Returns the hits in the answer to a search.
pub fn hits(answer: &Value) -> impl Iterator<Item = &Value> {
    answer["hits"]["hits"].as_array().into_iter().flatten()
}

pub(super) fn keeps_no_source(index: &str) -> Fault {
    let message = format!("{index} keeps no _source, so it cannot be compared. Enable _source.");
    Fault::new(Reason::SearchRefused, message)
}

fn multi_get_body(addresses: &[Address]) -> Value {
    if addresses.iter().all(|address| address.route.is_none()) {
        let ids: Vec<&String> = addresses.iter().map(|address| &address.id).collect();
        return json!({"ids": ids});
    }
    let mut documents = Vec::new();
    for Address { id, route } in addresses {
        documents.push(match route {
            Some(route) => json!({"_id": id, "routing": route}),
            None => json!({"_id": id}),
        });
    }
    json!({"docs": documents})
}
