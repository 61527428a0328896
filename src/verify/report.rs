//! The result of one whole comparison. It is kept in the pipeline's state, so its JSON is a stored format.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{lag::Lags, tally::Tally};
use crate::api::Span;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub revision: String,
    pub index: String,
    /// The index that `tally.live` is about.
    pub live_index: Option<String>,
    pub started_at: Timestamp,
    pub finished_at: Timestamp,
    pub tally: Tally,
    /// Documents that are rejected. They count as neither missing nor mismatched.
    pub rejected: i64,
    pub checks: Vec<CheckResult>,
    pub lag: LagSummary,
    /// Changed documents that were compared again during the soak.
    pub rechecked: i64,
    /// The aliases of another indexer's live index that are not declared, and so stay there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases_left: Vec<String>,
}

impl Report {
    pub fn failed_checks(&self) -> Vec<String> {
        self.checks
            .iter()
            .filter(|check| check.verdict != Verdict::Passed)
            .map(|check| check.name.clone())
            .collect()
    }

    pub fn is_clean(&self) -> bool {
        self.tally.own.total() == 0 && self.failed_checks().is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Verdict {
    Passed,
    Failed,
    CouldNotCheck,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub name: String,
    pub verdict: Verdict,
    pub detail: String,
}

/// A check's two counts, taken a moment apart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckSample {
    pub name: String,
    pub min_hits: i64,
    /// The hits, and the count from SQL if the check has any; or why they could not be had.
    pub counts: Result<(i64, Option<i64>), String>,
}

impl CheckSample {
    /// Each write to the index around the counts may move them apart by one.
    pub fn judge(&self, writes: i64) -> CheckResult {
        let (verdict, detail) = match &self.counts {
            Err(cause) => (Verdict::CouldNotCheck, cause.clone()),
            Ok((hits, _)) if *hits < self.min_hits => (
                Verdict::Failed,
                format!("{hits} hits, fewer than minHits {}", self.min_hits),
            ),
            Ok((hits, None)) => (Verdict::Passed, format!("{hits} hits")),
            Ok((hits, Some(rows))) => {
                let meanwhile = if writes > 0 {
                    format!(", with {writes} writes meanwhile")
                } else {
                    String::new()
                };
                let verdict = if hits.abs_diff(*rows) <= writes.unsigned_abs() {
                    Verdict::Passed
                } else {
                    Verdict::Failed
                };
                (
                    verdict,
                    format!("SQL counts {rows}, the query {hits}{meanwhile}"),
                )
            }
        };
        CheckResult {
            name: self.name.clone(),
            verdict,
            detail,
        }
    }
}

/// From commit to searchable, counting a whole refresh interval.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LagSummary {
    pub changes: u64,
    pub p50: Option<Span>,
    pub p99: Option<Span>,
    /// Of a marker, which gives a figure on an idle database too.
    pub marker: Option<Span>,
    pub live_ahead: u64,
    pub live_behind: u64,
    pub live_behind_p50: Option<Span>,
    pub live_never: u64,
}

impl LagSummary {
    pub fn of(lags: &Lags, refresh: Duration, marker: Option<Duration>) -> Self {
        let searchable = |share| {
            lags.commit_to_index
                .quantile(share)
                .map(|lag| Span::rounded(lag + refresh))
        };
        Self {
            changes: lags.commit_to_index.count(),
            p50: searchable(0.5),
            p99: searchable(0.99),
            marker: marker.map(Span::rounded),
            live_ahead: lags.live_ahead,
            live_behind: lags.live_behind.count(),
            live_behind_p50: lags.live_behind.quantile(0.5).map(Span::rounded),
            live_never: lags.live_never,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_allows_for_writes_and_for_nothing_else() {
        let verdict = |counts, writes| {
            CheckSample {
                name: "c".into(),
                min_hits: 1,
                counts,
            }
            .judge(writes)
            .verdict
        };
        assert_eq!(verdict(Ok((10, Some(10))), 0), Verdict::Passed);
        assert_eq!(verdict(Ok((10, Some(11))), 0), Verdict::Failed);
        assert_eq!(verdict(Ok((10, Some(12))), 2), Verdict::Passed);
        assert_eq!(verdict(Ok((0, None)), 9), Verdict::Failed);
        assert_eq!(verdict(Err("down".into()), 9), Verdict::CouldNotCheck);
    }
}
