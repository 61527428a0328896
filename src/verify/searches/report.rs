//! The result of comparing some searches, and what in it needs a person's approval.
//!
//! A report is kept in the pipeline's state, so its JSON is a stored format.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    outcome::{Outcome, Reply, SearchError},
    request::SearchName,
};
use crate::wording;

const MAX_EXAMPLES: usize = 10;

/// How one index, the shadow, answers some searches beside another, the live index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SearchReport {
    pub live_index: String,
    pub index: String,
    pub finished_at: Timestamp,
    /// Whether the searches were made from sampled documents. Those are only reported.
    pub generated: bool,
    /// Why the searches could not be compared. It quotes no search.
    pub error: Option<String>,
    pub compared: i64,
    pub newly_failing: Listed,
    pub newly_empty: Listed,
    pub newly_working: Listed,
    pub failing_in_both: Listed,
    pub other_number_of_hits: Listed,
    pub other_aggregations: Listed,
    /// The searches that are left out of `overlap`, because their hits change too fast.
    pub changing: Listed,
    /// The mean overlap of the first ten hits, over `ranked` searches.
    pub overlap: Option<f64>,
    pub ranked: i64,
    /// The ranked searches whose overlap is not whole, the worst first.
    pub least_overlap: Listed,
    /// The times of the searches that have worked on both indices.
    pub live_millis: Times,
    pub millis: Times,
}

/// How many searches there are of some kind, and the first few.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub count: i64,
    pub examples: Vec<Example>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Example {
    #[serde(flatten)]
    pub name: SearchName,
    /// The number of hits in the live index, unless the search has failed there.
    pub live_hits: Option<i64>,
    pub hits: Option<i64>,
    pub overlap: Option<f64>,
    /// The shadow's error, or else the live index's.
    pub error: Option<SearchError>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Times {
    pub median: u64,
    pub longest: u64,
}

impl SearchReport {
    /// Sums up the outcomes. The caller fills in which indices they are about, and when.
    pub fn of(outcomes: &[Outcome]) -> Self {
        let listed = |is_meant: fn(&Outcome) -> bool| {
            Listed::of(outcomes.iter().filter(|outcome| is_meant(outcome)))
        };

        let mut ranked: Vec<(f64, &Outcome)> = Vec::new();
        let mut working = Vec::new();
        for outcome in outcomes {
            if !outcome.is_changing
                && let Some(overlap) = outcome.overlap
            {
                ranked.push((overlap, outcome));
            }
            if let Ok(live) = &outcome.live
                && let Ok(shadow) = &outcome.shadow
            {
                working.push((live.millis, shadow.millis));
            }
        }
        ranked.sort_by(|one, other| one.0.total_cmp(&other.0));
        let sum: f64 = ranked.iter().map(|(overlap, _)| overlap).sum();
        let worst_first = ranked.iter().map(|(_, outcome)| *outcome);

        Self {
            compared: outcomes.len() as i64,
            newly_failing: listed(Outcome::newly_fails),
            newly_empty: listed(Outcome::is_newly_empty),
            newly_working: listed(|outcome| outcome.live.is_err() && outcome.shadow.is_ok()),
            failing_in_both: listed(|outcome| outcome.live.is_err() && outcome.shadow.is_err()),
            other_number_of_hits: listed(has_other_total),
            other_aggregations: listed(|outcome| outcome.has_other_aggregations),
            changing: listed(|outcome| outcome.is_changing),
            overlap: (!ranked.is_empty()).then(|| rounded(sum / ranked.len() as f64)),
            ranked: ranked.len() as i64,
            least_overlap: Listed::of(worst_first.filter(|outcome| outcome.ranks_otherwise())),
            live_millis: Times::of(working.iter().map(|(live, _)| *live)),
            millis: Times::of(working.iter().map(|(_, shadow)| *shadow)),
            ..Self::default()
        }
    }

    /// Returns each reason why a person must approve the shadow, as a clause. None quotes a search.
    pub fn objections(&self, min_overlap: f64) -> Vec<String> {
        if self.generated {
            return Vec::new();
        }
        if let Some(error) = &self.error {
            let error = error.trim_end_matches('.');
            return vec![format!("the searches could not be compared ({error})")];
        }

        let mut objections = Vec::new();
        if self.failing_in_both.count == self.compared {
            objections.push("every search fails on both indices, so none has been compared".into());
        }
        if self.newly_failing.count > 0 {
            objections.push(
                self.newly_failing
                    .describe("search newly fails", "searches newly fail"),
            );
        }
        if self.newly_empty.count > 0 {
            objections.push(
                self.newly_empty
                    .describe("search newly finds nothing", "searches newly find nothing"),
            );
        }
        if let Some(overlap) = self.overlap
            && overlap < min_overlap
        {
            objections.push(format!(
                "the searches' first ten hits overlap by {overlap}, which is under {min_overlap} \
                 (least on {})",
                self.least_overlap.name_lines()
            ));
        }
        objections
    }
}

impl Listed {
    fn of<'o>(outcomes: impl Iterator<Item = &'o Outcome>) -> Self {
        let mut listed = Self::default();
        for outcome in outcomes {
            listed.count += 1;
            if listed.examples.len() < MAX_EXAMPLES {
                listed.examples.push(Example::of(outcome));
            }
        }
        listed
    }

    /// Returns the line numbers of the examples. Generated searches have none.
    pub fn lines(&self) -> Vec<i64> {
        let lines = self
            .examples
            .iter()
            .filter_map(|example| match example.name {
                SearchName::Line(number) => Some(number),
                SearchName::Field(_) => None,
            });
        lines.collect()
    }

    fn describe(&self, one: &str, many: &str) -> String {
        format!(
            "{} ({})",
            wording::counted(self.count, one, many),
            self.name_lines()
        )
    }

    /// Returns a text such as "lines 3, 17".
    fn name_lines(&self) -> String {
        let numbers: Vec<String> = self.lines().iter().map(i64::to_string).collect();
        let noun = wording::agreeing(self.count, "line", "lines");
        let others = if self.count > numbers.len() as i64 {
            " and others"
        } else {
            ""
        };
        format!("{noun} {}{others}", numbers.join(", "))
    }
}

impl Example {
    fn of(outcome: &Outcome) -> Self {
        let error = outcome
            .shadow
            .as_ref()
            .err()
            .or(outcome.live.as_ref().err());
        Self {
            name: outcome.name.clone(),
            live_hits: total_of(&outcome.live),
            hits: total_of(&outcome.shadow),
            overlap: outcome.overlap.map(rounded),
            error: error.cloned(),
        }
    }
}

impl Times {
    fn of(millis: impl Iterator<Item = u64>) -> Self {
        let mut sorted: Vec<u64> = millis.collect();
        sorted.sort_unstable();
        Self {
            median: sorted.get(sorted.len() / 2).copied().unwrap_or(0),
            longest: sorted.last().copied().unwrap_or(0),
        }
    }
}

fn total_of(reply: &Reply) -> Option<i64> {
    Some(reply.as_ref().ok()?.total)
}

fn has_other_total(outcome: &Outcome) -> bool {
    let totals = total_of(&outcome.live).zip(total_of(&outcome.shadow));
    totals.is_some_and(|(live, shadow)| live != shadow)
}

/// Keeps three decimals, so that a mean of exactly the least that is allowed does not fall short.
fn rounded(share: f64) -> f64 {
    (share * 1000.0).round() / 1000.0
}
