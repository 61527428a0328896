//! The work topic.

use serde::{Deserialize, Serialize};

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
        /// The version of a ticket that has seen the change, and its `changedAt`. A document that has it needs no more.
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

/// A piece of a backfill, a verification or a sweep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    Load(KeyRange),
    /// From the source to the indices: finds what is missing or mismatched.
    Compare(KeyRange),
    /// From an index to the source: finds what is extra, and with `values` what is mismatched.
    Scan {
        side: Side,
        shard: usize,
        after: i64,
        until: i64,
        values: bool,
    },
    /// Settles the suspects of the step with this id.
    Confirm(String),
}

impl Step {
    pub fn id(&self, run: &str) -> String {
        digest(&(run, self), 16)
    }
}

/// Stands for the places that a process reads from and writes to. It takes in no secret.
pub fn connection(primary: &str, replica: Option<&str>, search_url: &str) -> String {
    digest(&(primary, replica, search_url.trim_end_matches('/')), 12)
}

/// The same for every step of a run, but for `scanned_to`.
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
    /// The scans come first and compare the values, in the index's own order. The ranges compare what they have not met.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values_by_scan: bool,
    /// With `values_by_scan`, each shard's last sequence number that the scans cover. Empty until that is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scanned_to: Vec<i64>,
    /// Set if only one document in so many is looked for in the live index.
    #[serde(default, skip_serializing_if = "is_default")]
    pub live_one_in: Option<usize>,
}
