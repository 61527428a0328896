//! The result of one whole comparison.
//!
//! A report is kept in the pipeline's state, so its JSON is a stored format.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{lag::Lags, tally::Tally};
use crate::api::Span;

/// All that one comparison of a revision's index with the source has found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub revision: String,
    /// The revision's own index, which `tally.own` is about.
    pub index: String,
    /// The index that `tally.live` is about.
    pub live_index: Option<String>,
    pub started_at: Timestamp,
    pub finished_at: Timestamp,
    pub tally: Tally,
    /// The number of rejected documents. They count as neither missing nor mismatched.
    pub rejected: i64,
    /// The results of the spec's `verification.checks`.
    pub checks: Vec<CheckResult>,
    pub lag: LagSummary,
    /// The number of changed documents that were compared again during the soak.
    pub rechecked: i64,
    /// The aliases of another indexer's live index that the spec does not declare. They stay on
    /// that index at a cut-over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases_left: Vec<String>,
}

impl Report {
    /// Returns the names of the checks that failed or could not run.
    pub fn failed_checks(&self) -> Vec<String> {
        self.checks
            .iter()
            .filter(|check| check.verdict != CheckVerdict::Passed)
            .map(|check| check.name.clone())
            .collect()
    }

    /// Returns true if the revision's own index equals the source, and every check has passed.
    pub fn is_clean(&self) -> bool {
        self.tally.own.total() == 0 && self.failed_checks().is_empty()
    }
}

/// How one of the spec's checks has ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum CheckVerdict {
    Passed,
    Failed,
    /// The check's counts could not be taken.
    CouldNotCheck,
}

/// The result of one of the spec's checks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub name: String,
    pub verdict: CheckVerdict,
    /// The counts, or the reason why there are none, for people to read.
    pub detail: String,
}

/// The two counts of a check, which are taken a moment apart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckSample {
    pub name: String,
    /// The fewest hits with which the check can pass.
    pub min_hits: i64,
    /// The query's hits, and then the count from SQL if the check has SQL. An error says why the
    /// counts could not be taken.
    pub counts: Result<(i64, Option<i64>), String>,
}

impl CheckSample {
    /// Decides whether the check has passed.
    ///
    /// `writes` is the number of writes to the index around the time of the counts. Each of those
    /// writes may have moved the two counts apart by one.
    pub fn judge(&self, writes: i64) -> CheckResult {
        let (hits, sql_count) = match &self.counts {
            Ok(counts) => *counts,
            Err(cause) => return self.result(CheckVerdict::CouldNotCheck, cause.clone()),
        };
        if hits < self.min_hits {
            let detail = format!("{hits} hits, fewer than minHits {}", self.min_hits);
            return self.result(CheckVerdict::Failed, detail);
        }
        let Some(rows) = sql_count else {
            return self.result(CheckVerdict::Passed, format!("{hits} hits"));
        };

        let mut detail = format!("SQL counts {rows}, the query {hits}");
        if writes > 0 {
            detail += &format!(", with {writes} writes meanwhile");
        }
        if hits.abs_diff(rows) <= writes.unsigned_abs() {
            self.result(CheckVerdict::Passed, detail)
        } else {
            self.result(CheckVerdict::Failed, detail)
        }
    }

    fn result(&self, verdict: CheckVerdict, detail: String) -> CheckResult {
        CheckResult {
            name: self.name.clone(),
            verdict,
            detail,
        }
    }
}

/// How long changes took from their commit until they were searchable, counting a whole refresh
/// interval. The fields about the live index sum up the fields of [`Lags`] with the same names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LagSummary {
    /// The number of changes that were measured.
    pub changes: u64,
    pub p50: Option<Span>,
    pub p99: Option<Span>,
    /// The lag of a marker, which gives a figure on an idle database too.
    pub marker: Option<Span>,
    pub live_ahead: u64,
    pub live_behind: u64,
    pub live_behind_p50: Option<Span>,
    pub live_never: u64,
}

impl LagSummary {
    /// Sums up the measurements. `refresh` is the index's refresh interval.
    pub fn of(lags: &Lags, refresh: Duration, marker: Option<Duration>) -> Self {
        Self {
            changes: lags.commit_to_index.count(),
            p50: time_until_searchable(lags, 0.5, refresh),
            p99: time_until_searchable(lags, 0.99, refresh),
            marker: marker.map(Span::rounded),
            live_ahead: lags.live_ahead,
            live_behind: lags.live_behind.count(),
            live_behind_p50: lags.live_behind.quantile(0.5).map(Span::rounded),
            live_never: lags.live_never,
        }
    }
}

/// Returns the time within which `share` of the changes were searchable.
fn time_until_searchable(lags: &Lags, share: f64, refresh: Duration) -> Option<Span> {
    let until_indexed = lags.commit_to_index.quantile(share)?;
    Some(Span::rounded(until_indexed + refresh))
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
        assert_eq!(verdict(Ok((10, Some(10))), 0), CheckVerdict::Passed);
        assert_eq!(verdict(Ok((10, Some(11))), 0), CheckVerdict::Failed);
        assert_eq!(verdict(Ok((10, Some(12))), 2), CheckVerdict::Passed);
        assert_eq!(verdict(Ok((0, None)), 9), CheckVerdict::Failed);
        assert_eq!(verdict(Err("down".into()), 9), CheckVerdict::CouldNotCheck);
    }
}
