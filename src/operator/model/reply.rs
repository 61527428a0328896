//! What comes of an action.
//!
//! A reply that brings news carries all that a decision needs in order to use it, so no decision
//! has to pair such a reply with its action.

use std::collections::BTreeMap;

use crate::{
    api::{RevisionId, Span},
    document::key::KeyRange,
    protocol::{lineage::Lineage, scan::Watermarks, state::ComparedSearches},
    source::observation::Planned,
    verify::{divergence::Divergence, report::CheckSample, tally::Side},
};

#[derive(Clone, Debug, PartialEq)]
pub enum ActionReply {
    Done,
    /// The action has not finished, and nothing is wrong.
    Pending,
    Planned {
        revision: RevisionId,
        planned: Box<Planned>,
    },
    Compared(Comparisons),
    /// Says whether the connector has stored offsets, or is `None` if Connect does not tell.
    HasOffsets(Option<bool>),
    /// The action was refused, since the search cluster demands at least this refresh interval.
    LeastRefresh(Span),
    /// The action was refused, since the brokers allow only messages of up to this many bytes.
    MessageLimit(u64),
    Run {
        /// The run's id.
        run: String,
        answer: RunAnswer,
    },
    Searches {
        revision: RevisionId,
        compared: Box<ComparedSearches>,
    },
}

impl ActionReply {
    /// Returns `Done` if `is_done`, and otherwise `Pending`.
    pub fn done_if(is_done: bool) -> Self {
        if is_done { Self::Done } else { Self::Pending }
    }
}

/// The answer to a `RunQuery`. Each kind of query has its own kind of answer.
#[derive(Clone, Debug, PartialEq)]
pub enum RunAnswer {
    OpenTransactions(i64),
    /// The changed-at table agrees with this range of rows, for the column at this position.
    Aligned {
        column: usize,
        range: KeyRange,
    },
    Ranges(Vec<KeyRange>),
    SequenceNumbers(BTreeMap<Side, Watermarks>),
    Surveys(BTreeMap<Side, Survey>),
    Samples {
        samples: Vec<CheckSample>,
        /// The writes that the index had taken before the checks began.
        writes_before: i64,
    },
    Totals(Totals),
}

/// The figures with which a run ends. A figure that was not asked for is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    /// All the writes that the index has taken.
    pub writes: i64,
    /// An estimate of the rows in the changed-at table.
    pub changed_at_rows: i64,
}

/// How samples of the revisions' indices compare with one server.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparisons {
    pub lineage: Lineage,
    pub by_revision: BTreeMap<RevisionId, SampleResult>,
}

/// What came of comparing a sample of an index with a server.
#[derive(Clone, Debug, PartialEq)]
pub enum SampleResult {
    Read(Divergence),
    /// The server lacks a table, a column or a grant that the documents need.
    Unreadable,
}

/// What an index holds just after a refresh.
#[derive(Clone, Debug, PartialEq)]
pub struct Survey {
    /// The highest sequence number of each shard, from before the refresh.
    pub sequence_numbers: Watermarks,
    pub documents: i64,
    /// The index took no write while it was surveyed.
    pub is_quiet: bool,
}
