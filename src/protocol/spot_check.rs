//! What the operator asks of one spot check, and what it learns (rule 7).

use serde::{Deserialize, Serialize};

use super::scan::Watermarks;
use crate::{api::is_default, document::address::Address};

/// An index of up to this many documents is compared whole every few checks.
pub const WHOLE_UP_TO: i64 = 1200;
/// A whole check reads this many root rows at most. Filters can leave a few documents of many rows.
pub const MAX_WHOLE_ROWS: usize = 20_000;

/// A small comparison of the live index with the source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SpotCheck {
    /// Decides which documents are drawn.
    pub seed: u64,
    /// How many documents to draw from the index, from the source, and from the recent writes.
    pub size: usize,
    /// The index is small, so all of it is compared in place of the two samples.
    pub is_whole: bool,
    /// About how many documents the index has.
    pub documents: i64,
    /// About how many rows the root table has for each document. Filters make it more than one.
    pub rows_per_document: usize,
    /// The most values that a search of this index may list.
    pub max_terms: usize,
    /// The documents that were written after this are the recent ones.
    pub written_after: Watermarks,
    /// Some documents are rejected. They are known to differ and can be slow, so they are left out.
    pub has_rejections: bool,
    /// The ids of documents that differed before the last sweep, to show that it has repaired them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub again: Vec<String>,
    /// Ids that earlier checks have drawn from the index. Those that it lacks now are compared.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remembered: Vec<String>,
    /// How many ids the operator wants to remember for later checks.
    #[serde(default)]
    pub ids_wanted: usize,
}

impl SpotCheck {
    /// Returns how many documents to draw from all over the index.
    pub fn scattered_count(&self) -> usize {
        self.size.max(self.ids_wanted)
    }
}

/// What a spot check has drawn from the index.
#[derive(Clone, Debug, Default)]
pub struct IndexSample {
    /// Documents from all over the index, in no order. They are enough for both the check's size
    /// and the ids that it wants. It is empty in a whole check.
    pub scattered: Vec<Address>,
    /// The documents that were written since the last check, or the newest of them if they are
    /// many.
    pub recent: Vec<Address>,
    /// Where the next check's recent writes begin.
    pub written_to: Watermarks,
}

/// What a spot check's step tells the operator, beside its tally.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SpotCheckOutcome {
    pub written_to: Watermarks,
    /// Ids for later checks to look for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub to_remember: Vec<String>,
    /// How long the step took.
    pub millis: u64,
}
