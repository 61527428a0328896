//! The work topic.

use serde::{Deserialize, Serialize};

use super::{
    scan::{ScanSpan, Watermarks},
    spot_check::SpotCheck,
};
use crate::{
    api::{CountBy, Selection, digest, is_default},
    document::{
        address::Routes,
        key::{Key, KeyRange},
        version::TicketNumber,
    },
    verify::{forms::Leniency, tally::Side},
};

/// A message of the work topic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Work {
    /// Part of a wide fan-out.
    Index {
        ids: Vec<Key>,
        committed_micros: i64,
        /// Where some of them may have a copy to delete.
        #[serde(default, skip_serializing_if = "is_default")]
        routes: Routes,
        /// A ticket that has seen the change and its `changedAt` times. A document that was written
        /// under this ticket or a later one needs no more work.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        seen_by: Option<TicketNumber>,
    },
    /// Takes a `reindex` request further, from where the ledger says that it stands.
    Reindex {
        request: String,
        selection: Selection,
    },
    /// Try the rejected documents again.
    Retry,
    Step {
        run: String,
        step: Step,
        rules: ComparisonRules,
    },
}

/// A piece of a backfill, a verification, a sweep or a spot check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    Load(KeyRange),
    /// From the source to the indices: finds what is missing or mismatched.
    Compare(KeyRange),
    /// From an index to the source: finds what is extra, and with `values` what is mismatched.
    Scan {
        side: Side,
        #[serde(flatten)]
        span: ScanSpan,
        values: bool,
    },
    /// Compares a few documents, in both directions.
    SpotCheck(Box<SpotCheck>),
    /// Settles the suspects of the step with this id. Those that need another marker become this
    /// step's own suspects, so it can be confirmed in its turn.
    Confirm(String),
}

impl Step {
    pub fn id(&self, run: &str) -> String {
        digest(&(run, self), 16)
    }
}

/// Returns a digest of the servers that a process reads from and writes to. No secret goes into it.
pub fn connection(primary: &str, replica: Option<&str>, search_url: &str) -> String {
    digest(&(primary, replica, search_url.trim_end_matches('/')), 12)
}

/// Where a comparison of values starts from.
#[derive(Clone, Debug, PartialEq)]
pub enum ComparisonOrder {
    /// The ranges of the source come first, and fetch each document by its address. The scans of the
    /// index then read only ids. This works for any index.
    SourceFirst,
    /// The scans of the index come first, and compare the values up to these watermarks. The ranges
    /// then compare only what the scans have not met. This is faster.
    IndexFirst { scanned_to: Watermarks },
}

impl ComparisonRules {
    pub fn order(&self) -> ComparisonOrder {
        if self.values_by_scan {
            ComparisonOrder::IndexFirst {
                scanned_to: self.scanned_to.clone(),
            }
        } else {
            ComparisonOrder::SourceFirst
        }
    }
}

/// How a run compares. Every step of the run has the same rules, apart from `scanned_to`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ComparisonRules {
    pub repair: bool,
    pub live_index: Option<String>,
    pub ignore: Vec<String>,
    pub count_by: Option<CountBy>,
    /// Retention is judged as at this time, in seconds since 1970.
    pub as_of: i64,
    /// Set if the live index is another indexer's, whose differences are sorted into form and substance.
    #[serde(default, skip_serializing_if = "is_default")]
    pub leniency: Option<Leniency>,
    /// The comparison is in the order `ComparisonOrder::IndexFirst`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values_by_scan: bool,
    /// In that order, how far the index had been written when the scans began. It is empty until
    /// that is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scanned_to: Watermarks,
    /// Set if only one document in so many is looked for in the live index.
    #[serde(default, skip_serializing_if = "is_default")]
    pub live_one_in: Option<usize>,
    /// The steps belong to a spot check, which does not take a replica's word for the primary's
    /// rows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_spot_check: bool,
}
