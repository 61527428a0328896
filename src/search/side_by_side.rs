//! Runs the same searches on two indices, at a limited rate. `verify::searches` judges the answers.

use std::time::Duration;

use elasticsearch::http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, Interval, MissedTickBehavior};

use super::{
    client::{Engine, EngineError},
    queries::QueryScope,
    read::hits,
    transport::Request,
};
use crate::{
    fault::{Fault, Result},
    net::http::Response,
    verify::searches::{self, Outcome, Reply, Results, Search, SearchError, SearchReport},
};

/// Scores then rest on the statistics of the whole index, however it is cut into shards.
const PARAMETERS: &str = "search_type=dfs_query_then_fetch&request_cache=false&filter_path=took,\
    error,aggregations,hits.total,hits.hits._id,hits.hits._score,hits.hits.sort,hits.hits.fields";
/// Each replica has its own statistics and its own order of ties, so all requests go to the same.
const SAME_REPLICAS: &str = "&preference=indexpipe";
const MAX_ANSWER_BYTES: usize = 4 << 20;

/// How often a request is sent before a busy engine ends the comparison, and how far apart.
const ATTEMPTS: u32 = 3;
const PAUSE_WHEN_BUSY: Duration = Duration::from_secs(2);

const SAMPLED_DOCUMENTS: usize = 10;
/// Generated searches are only reported, so they must not hold up a cut-over for long.
const TIME_FOR_GENERATED: Duration = Duration::from_secs(10);

/// Two indices whose answers are to be compared.
pub struct SideBySide {
    pub engine: Engine,
    pub live_index: String,
    pub index: String,
    /// The most requests a second that each index gets.
    pub per_second: u32,
    /// Within this time, a write that one index shows is shown by the other too.
    pub settle: Duration,
}

impl SideBySide {
    /// Compares a user's searches. Each that seems to have got worse is tried again.
    pub async fn compare(&self, searches: &[Search]) -> Result<SearchReport> {
        let mut pair = self.open().await?;
        let mut outcomes = Vec::new();
        for search in searches {
            outcomes.push(pair.try_search(search).await?);
        }

        let seems_worse = |outcome: &Outcome| outcome.is_broken() || outcome.ranks_otherwise();
        self.try_again(&mut pair, searches, &mut outcomes, seems_worse)
            .await?;
        self.try_again(&mut pair, searches, &mut outcomes, Outcome::is_broken)
            .await?;
        Ok(self.report(SearchReport::of(&outcomes)))
    }

    /// Makes a search for each field that both indices have, and compares as many as time allows.
    pub async fn compare_generated(&self) -> Result<SearchReport> {
        let deadline = Instant::now() + TIME_FOR_GENERATED;
        let mut outcomes = Vec::new();
        let comparing = async {
            let mut pair = self.open().await?;
            for search in self.generate().await? {
                outcomes.push(pair.try_search(&search).await?);
            }
            Ok::<_, Fault>(())
        };
        if let Ok(compared) = tokio::time::timeout_at(deadline, comparing).await {
            compared?;
        }
        Ok(self.report(SearchReport::of(&outcomes)))
    }

    /// Says in a report which indices it is about, and that it has ended now.
    pub fn report(&self, findings: SearchReport) -> SearchReport {
        SearchReport {
            live_index: self.live_index.clone(),
            index: self.index.clone(),
            finished_at: Timestamp::now(),
            ..findings
        }
    }

    async fn open(&self) -> Result<Pair> {
        Ok(Pair {
            live: self.open_index(&self.live_index).await?,
            shadow: self.open_index(&self.index).await?,
        })
    }

    async fn open_index(&self, index: &str) -> Result<SearchedIndex> {
        let engine = self.engine.for_comparing(index).await?;
        let mut path = format!(
            "{}&{PARAMETERS}",
            engine.search_path(QueryScope::whole(index))
        );
        if !engine.reads_primaries {
            path += SAME_REPLICAS;
        }
        let mut turns = tokio::time::interval(Duration::from_secs(1) / self.per_second);
        turns.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Ok(SearchedIndex {
            engine,
            path,
            turns,
        })
    }

    async fn try_again(
        &self,
        pair: &mut Pair,
        searches: &[Search],
        outcomes: &mut [Outcome],
        is_in_doubt: impl Fn(&Outcome) -> bool,
    ) -> Result<()> {
        if outcomes.iter().any(&is_in_doubt) {
            tokio::time::sleep(self.settle).await;
        }
        for (search, outcome) in searches.iter().zip(outcomes) {
            if is_in_doubt(outcome) {
                let later = pair.try_search(search).await?;
                *outcome = outcome.clone().or_later(later);
            }
        }
        Ok(())
    }

    async fn generate(&self) -> Result<Vec<Search>> {
        let live_mappings = self.mappings_of(&self.live_index).await?;
        let fields = searches::shared_fields(&live_mappings, &self.mappings_of(&self.index).await?);
        if fields.is_empty() {
            return Ok(Vec::new());
        }

        let paths: Vec<&String> = fields.iter().map(|field| &field.source_path).collect();
        let sample = json!({"_source": paths, "query": {"function_score": {"random_score": {}}}});
        let answer = self
            .engine
            .search_some(&self.live_index, sample, SAMPLED_DOCUMENTS)
            .await?;
        let documents: Vec<&Value> = hits(&answer).map(|hit| &hit["_source"]).collect();
        Ok(searches::generate(&fields, &documents))
    }

    async fn mappings_of(&self, index: &str) -> Result<Value> {
        let described = self.engine.describe(index).await?.0.pop_first();
        Ok(described.map(|(_, info)| info.mappings).unwrap_or_default())
    }
}

struct Pair {
    live: SearchedIndex,
    shadow: SearchedIndex,
}

impl Pair {
    /// Both indices are asked at the same moment, so that few writes fall between their answers.
    async fn try_search(&mut self, search: &Search) -> Result<Outcome> {
        let (live, shadow) =
            tokio::try_join!(self.live.reply_to(search), self.shadow.reply_to(search))?;
        let mut outcome = Outcome {
            name: search.name.clone(),
            live,
            shadow,
            overlap: None,
            has_other_aggregations: false,
            is_changing: false,
        };

        if let Ok(live) = &mut outcome.live
            && let Ok(shadow) = &mut outcome.shadow
        {
            outcome.has_other_aggregations = !live.take_and_compare_aggregations(shadow);
            if search.has_ranking() {
                let shared = tokio::try_join!(
                    self.live.count_shared(search, live, shadow),
                    self.shadow.count_shared(search, shadow, live),
                )?;
                outcome.overlap = Some(searches::overlap(live, shadow, shared.into()));
            }
        }
        Ok(outcome)
    }
}

struct SearchedIndex {
    engine: Engine,
    path: String,
    turns: Interval,
}

impl SearchedIndex {
    async fn reply_to(&mut self, search: &Search) -> Result<Reply> {
        if let Some(request) = search.request_for_deep_page()
            && let Err(error) = self.send(search, &request).await?
        {
            return Ok(Err(error));
        }
        self.send(search, &search.request()).await
    }

    /// Counts the hits of the `other` index that this index, which has given `own`, ranks as high.
    async fn count_shared(
        &mut self,
        search: &Search,
        own: &Results,
        other: &Results,
    ) -> Result<usize> {
        let ids = own.ids_in_doubt(other);
        let mut ranks = None;
        if !ids.is_empty() {
            // Some kinds of search take no post filter. Their ties then stay unknown.
            ranks = self
                .send(search, &search.request_for_ranks(&ids))
                .await?
                .ok();
        }
        Ok(own.count_shared(other, ranks.as_ref()))
    }

    /// The outer error says that the engine cannot serve at present, and quotes no search.
    async fn send(&mut self, search: &Search, body: &Value) -> Result<Reply> {
        let mut attempt = 1;
        loop {
            self.turns.tick().await;
            let fault = match self.send_once(search, body).await {
                Ok(reply) => return Ok(reply),
                Err(fault) => fault,
            };
            if attempt == ATTEMPTS || fault.reason.needs_person() {
                let message = format!("On the search of {}: {fault}", search.name);
                return Err(Fault::new(fault.reason, message));
            }
            attempt += 1;
            tokio::time::sleep(PAUSE_WHEN_BUSY).await;
        }
    }

    async fn send_once(&self, search: &Search, body: &Value) -> Result<Reply> {
        let request = Request::json(Method::Post, &self.path, Some(body));
        let Some(response) = self
            .engine
            .transport
            .send_within(request, MAX_ANSWER_BYTES)
            .await?
        else {
            return Ok(Err(SearchError {
                kind: "answer_too_large".into(),
                reason: format!("its aggregations take over {} MiB", MAX_ANSWER_BYTES >> 20),
            }));
        };
        if response.status == 200 {
            return Ok(Ok(Results::read(search, self.engine.parse(&response)?)));
        }
        self.refusal(&response).map(Err)
    }

    /// Returns why the search is refused, or fails if any search would have been.
    fn refusal(&self, response: &Response) -> Result<SearchError> {
        let error = EngineError::of(response).unwrap_or_default();
        let reason = error.describe_root_cause();
        // OpenSearch answers 503 to a search that makes too many buckets.
        let is_about_the_search =
            matches!(response.status, 400 | 500) || reason.contains("too many buckets");
        if error.kind.is_empty() || error.kind == "index_closed_exception" || !is_about_the_search {
            return Err(self.engine.failure(response.status, &error.kind, ""));
        }
        Ok(SearchError {
            kind: error.root_cause().kind.clone(),
            reason,
        })
    }
}
