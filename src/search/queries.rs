//! Searches and counts. They see an index as of its last refresh, and fail if a shard does not answer.

use elasticsearch::http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    client::{Engine, EngineError},
    read::hits,
    refusals,
    transport::Request,
};
use crate::{
    document::{
        address::{Address, Copies, Route},
        key,
    },
    fault::Result,
    net::http::{Response, segment},
};

/// The most hits that one search asks for. The engines allow twice as many by default.
pub(super) const PAGE_SIZE: usize = 5000;
const MAX_LISTED_INDICES: usize = 20;

/// What a search goes through.
#[derive(Clone, Copy)]
pub(super) struct QueryScope<'a> {
    pub index: &'a str,
    /// `None` is every shard.
    pub shard: Option<usize>,
}

impl<'a> QueryScope<'a> {
    pub fn whole(index: &'a str) -> Self {
        Self { index, shard: None }
    }

    pub fn shard(index: &'a str, shard: usize) -> Self {
        Self {
            index,
            shard: Some(shard),
        }
    }
}

/// Returns a sort by the order of writing. An index that has never had a mapping lacks even that field.
pub(super) fn by_sequence_number(order: &str) -> Value {
    json!([{"_seq_no": {"order": order, "unmapped_type": "long"}}])
}

/// The answer to a search, as far as its hits.
#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
pub(super) struct SearchAnswer<T> {
    /// A `filter_path` leaves this out when there are no hits.
    hits: Option<HitList<T>>,
}

#[derive(Deserialize)]
struct HitList<T> {
    hits: Vec<T>,
}

impl<T> SearchAnswer<T> {
    pub fn into_hits(self) -> Vec<T> {
        self.hits.map_or_else(Vec::new, |list| list.hits)
    }
}

#[derive(Deserialize)]
struct AddressHit {
    #[serde(rename = "_id")]
    id: String,
    #[serde(rename = "_routing")]
    route: Route,
    /// The sequence number, by which the hits are sorted.
    sort: (i64,),
}

/// The addresses of the first documents that match, in the order in which they were written.
pub(super) struct AddressPage {
    pub addresses: Vec<Address>,
    /// If the page is full, the sequence number of its last document. More may match after that.
    pub continues_after: Option<i64>,
}

impl Engine {
    pub(super) fn search_path(&self, scope: QueryScope<'_>) -> String {
        let path = format!(
            "/{}/_search?allow_partial_search_results=false",
            segment(scope.index)
        );
        match (scope.shard, self.reads_primaries) {
            (None, false) => path,
            (None, true) => format!("{path}&preference=_primary"),
            (Some(shard), false) => format!("{path}&preference=_shards:{shard}"),
            (Some(shard), true) => format!("{path}&preference=_shards:{shard}%7C_primary"),
        }
    }

    /// Returns the routes under which an index holds these ids.
    pub async fn copies(&self, index: &str, ids: &[&str]) -> Result<Copies> {
        let ids = possible_ids(ids);
        let mut copies = Copies::default();
        let mut parts: Vec<&[&str]> = ids.chunks(PAGE_SIZE / 2).collect();
        while let Some(part) = parts.pop() {
            let page = self
                .search_addresses(QueryScope::whole(index), json!({"ids": {"values": part}}))
                .await?;
            // A full page may have left some copies out, so each half is asked for again.
            if page.continues_after.is_some() && part.len() > 1 {
                parts.extend(part.chunks(part.len().div_ceil(2)));
            }
            for address in page.addresses {
                copies.insert(address);
            }
        }
        Ok(copies)
    }

    /// Counts the documents that have one of these ids.
    pub async fn count_copies(&self, index: &str, ids: &[&str]) -> Result<usize> {
        let search = json!({"size": 0, "query": {"ids": {"values": possible_ids(ids)}}});
        Ok(self.matches(index, search).await? as usize)
    }

    /// Returns up to `max_ids` ids, drawn at random from the whole index.
    pub async fn random_ids(&self, index: &str, max_ids: usize) -> Result<Vec<String>> {
        let search = json!({"_source": false, "query": {"function_score": {"random_score": {}}}});
        let answer = self.search_some(index, search, max_ids).await?;
        let ids = hits(&answer).filter_map(|hit| hit["_id"].as_str());
        Ok(ids.map(String::from).collect())
    }

    /// Returns the names of the indices that have documents under a name or an alias, or `None` if there
    /// is no such name. Unlike `describe`, this takes no right but to search.
    pub async fn indices_with_documents(&self, name: &str) -> Result<Option<Vec<String>>> {
        let search = json!({
            "size": 0,
            "aggs": {"indices": {"terms": {"field": "_index", "size": MAX_LISTED_INDICES}}},
        });
        let path = self.search_path(QueryScope::whole(name));
        let response = self
            .transport
            .send(Request::json(Method::Post, &path, Some(&search)))
            .await?;
        if EngineError::of(&response).is_some_and(|error| error.kind == "index_not_found_exception")
        {
            return Ok(None);
        }

        let answer: Value = self.parse(&self.require_success(response)?)?;
        let buckets = answer["aggregations"]["indices"]["buckets"]
            .as_array()
            .into_iter()
            .flatten();
        let names = buckets.filter_map(|bucket| bucket["key"].as_str());
        Ok(Some(names.map(String::from).collect()))
    }

    /// Runs a search for up to `max_hits` hits. It gets fewer if the index allows no more.
    pub async fn search_some(&self, index: &str, search: Value, max_hits: usize) -> Result<Value> {
        let path = self.search_path(QueryScope::whole(index));
        let (response, _) = self.search_up_to(&path, search, max_hits).await?;
        self.parse(&response)
    }

    /// Counts the documents that a search matches. Its hits and aggregations stay in the engine,
    /// however many it asks for.
    pub async fn matches(&self, index: &str, search: Value) -> Result<i64> {
        self.count_matches(QueryScope::whole(index), search).await
    }

    pub async fn count(&self, index: &str) -> Result<i64> {
        self.matches(index, json!({"size": 0})).await
    }

    pub(super) async fn count_matches(
        &self,
        scope: QueryScope<'_>,
        mut search: Value,
    ) -> Result<i64> {
        search["track_total_hits"] = true.into();
        let path = format!("{}&filter_path=hits.total", self.search_path(scope));
        let answer = self.call(Method::Post, &path, Some(&search)).await?;
        answer["hits"]["total"]["value"]
            .as_i64()
            .ok_or_else(|| self.unavailable("it gave no total"))
    }

    pub(super) async fn search_addresses(
        &self,
        scope: QueryScope<'_>,
        filter: Value,
    ) -> Result<AddressPage> {
        let search = json!({
            "_source": false,
            "track_total_hits": false,
            "query": {"bool": {"filter": filter}},
            "sort": by_sequence_number("asc"),
        });
        let path = format!(
            "{}&filter_path=hits.hits._id,hits.hits._routing,hits.hits.sort",
            self.search_path(scope)
        );
        let (response, size) = self.search_up_to(&path, search, PAGE_SIZE).await?;
        let hits = self
            .parse::<SearchAnswer<AddressHit>>(&response)?
            .into_hits();

        let mut continues_after = None;
        if hits.len() == size {
            continues_after = hits.last().map(|last| last.sort.0);
        }
        let addresses = hits.into_iter().map(|hit| Address {
            id: hit.id,
            route: hit.route,
        });
        Ok(AddressPage {
            addresses: addresses.collect(),
            continues_after,
        })
    }

    /// Asks for `max_hits` hits, or for as many as the index's `max_result_window` allows. Returns the
    /// response, and how many hits were asked for in the end.
    pub(super) async fn search_up_to(
        &self,
        path: &str,
        mut search: Value,
        max_hits: usize,
    ) -> Result<(Response, usize)> {
        let mut size = max_hits;
        loop {
            search["size"] = size.into();
            let response = self
                .transport
                .send(Request::json(Method::Post, path, Some(&search)))
                .await?;
            match allowed_hits(&response) {
                Some(allowed) if allowed < size => size = allowed,
                _ => return Ok((self.require_success(response)?, size)),
            }
        }
    }
}

/// Returns how many hits the index allows, if a search was refused for asking for more.
fn allowed_hits(response: &Response) -> Option<usize> {
    if response.status != 400 {
        return None;
    }
    refusals::result_window(&EngineError::of(response)?.describe())
}

/// Leaves out the ids that no index can hold. A search for an empty id would fail as a whole.
fn possible_ids<'a>(ids: &[&'a str]) -> Vec<&'a str> {
    let ids = ids.iter().copied();
    ids.filter(|id| key::id_problem(id).is_none()).collect()
}
