//! All that the operator can do, and the replies. A bare `String` is a revision's id.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

use super::area::Area;
use crate::{
    api::{Check, Connect, Object, Reason, Span},
    document::{
        key::{Key, KeyRange},
        plan::TableName,
    },
    fault::Fault,
    protocol::{
        lineage::{Lineage, Site},
        work::Work,
    },
    search::indices::AliasChange,
    source::observation::Planned,
    stream::{TopicSpec, connect::Config},
    verify::{divergence::Divergence, report::CheckSample, tally::Side},
};

/// Has no `Debug`, since a connector's configuration can hold the password.
#[derive(Clone, PartialEq)]
pub struct Command {
    pub area: Area,
    pub action: Action,
}

#[derive(Clone, PartialEq)]
pub enum Action {
    Source(SourceAction),
    Connect(ConnectAction),
    Kafka(KafkaAction),
    Search(SearchAction),
    Kubernetes(KubernetesAction),
    Run(RunAction),
}

#[derive(Clone, Debug, PartialEq)]
pub enum SourceAction {
    /// Replies `Planned`.
    Plan(String),
    /// Replies `Compared`, about samples of these revisions' indices and that server. Pending while it reads.
    Compare {
        lineage: Lineage,
        revisions: Vec<String>,
    },
    CreateClocks,
    /// Makes our publication hold just these.
    Publish(BTreeSet<TableName>),
    /// Pending while older transactions are open.
    CreateSlot,
    DropSlot,
    /// Has the database give tickets again, all higher than this version.
    OpenTickets(u64),
    /// Removes our publication, or the tables for tickets and markers.
    Release,
    DropClocks,
    /// The same, with the slot, in a former database.
    Leave(Site),
}

#[derive(Clone, PartialEq)]
pub enum ConnectAction {
    Configure(Config),
    Resume(Config),
    Restart,
    /// Replies `HasOffsets`.
    AskForOffsets,
    /// With a configuration, also the offsets of a connector that is gone already. Pending while it stops.
    Remove(Option<Config>),
    /// Removes our connector from a former cluster, or the operator's own worker with its topics.
    Leave(Box<Connect>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum KafkaAction {
    EnsureTopic(TopicSpec),
    /// Pending while the revision's group has members.
    SkipToEnd {
        revision: String,
        partitions: i32,
    },
    Send {
        revision: String,
        work: Work,
    },
    /// Removes the messages before these offsets, by partition. With none, it removes all.
    Trim {
        topic: String,
        before: Option<Vec<i64>>,
    },
    /// Its groups and work topic. Pending while a group has members.
    RemoveRevision(String),
    /// The schema history topics, but for this one.
    RemoveHistoriesBut(Option<String>),
    RemoveTopics,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SearchAction {
    CreateLedger,
    RecordEpoch,
    /// Tells indexers which server to take tickets from.
    RecordLineages,
    /// Pending while there may be more to remove.
    TidyLedger,
    RemoveLedger,
    CreateVectorCache,
    /// Every revision with embeddings has been compared whole since that time. Pending while there may be more to drop.
    TidyVectorCache {
        compared_since: Timestamp,
    },
    RemoveVectorCache,
    CreateIndex {
        revision: String,
        settings: Object,
    },
    AddWriteAlias(String),
    Configure {
        index: String,
        settings: Object,
    },
    AddMappings {
        index: String,
        mappings: Value,
    },
    /// Fails unless the readers' alias is still on every index of `from`.
    MoveAlias {
        from: Vec<String>,
        to: String,
        /// That move, and those of the aliases which go with it.
        changes: Vec<AliasChange>,
    },
    /// Leaves the readers' alias where it is.
    ChangeAliases(Vec<AliasChange>),
    /// Makes all that was written searchable, for the `wait` request with this value.
    Refresh {
        index: String,
        request: String,
    },
    MoveShadowAlias {
        from: Vec<String>,
        to: Option<String>,
    },
    /// Blocks writes to the concrete index that has the alias's name, copies it, and checks the copy.
    CopyIndex {
        copy: String,
        replaces_a_copy: bool,
        was_blocked: bool,
    },
    /// Deletes that concrete index, and makes its name an alias.
    ReplaceIndex {
        to: String,
        changes: Vec<AliasChange>,
    },
    /// Deletes a revision's index, or keeps it without our private aliases.
    ReleaseIndex {
        revision: String,
        delete: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum KubernetesAction {
    /// Pending if the stored spec is newer than the one that the decision saw.
    ConfirmSpec,
    RunIndexers(String),
    StopIndexers(String),
    RemovePlan(String),
    /// The operator's own Connect worker.
    RunWorker,
    /// Pending until its pod has gone.
    RemoveWorker,
    RemoveFinalizer,
}

/// What a run needs of the source and the engine in order to go on.
#[derive(Clone, Debug, PartialEq)]
pub struct RunAction {
    pub revision: String,
    pub run: String,
    pub query: Query,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Query {
    /// Replies `OpenTransactions`.
    OpenTransactions { before: u64 },
    /// Replies `Ranges`, with the one that it has aligned.
    AlignClocks {
        clock: usize,
        after: Option<Key>,
        rows: usize,
        seed: bool,
    },
    /// Replies `Ranges`, with fewer if the table ends.
    CutRanges {
        after: Option<Key>,
        rows: usize,
        count: usize,
    },
    /// Replies `SequenceNumbers`.
    SequenceNumbers(BTreeMap<Side, String>),
    /// Replies `Surveys`.
    Survey(BTreeMap<Side, String>),
    /// Refreshes the index and replies `Samples`. Pending while the checks run, for however long.
    Sample(Vec<Check>),
    /// Replies `Totals`.
    Totals {
        counts_writes: bool,
        counts_clocks: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Done,
    /// Not finished, and nothing is wrong.
    Pending,
    Planned(Box<Planned>),
    /// By revision.
    Compared(BTreeMap<String, Sampled>),
    /// `None` if Connect does not tell.
    HasOffsets(Option<bool>),
    /// Not done, since the search cluster demands this refresh interval or a longer one.
    LeastRefresh(Span),
    /// Not done, since the brokers allow a topic only messages of this many bytes.
    MessageLimit(u64),
    OpenTransactions(i64),
    Ranges(Vec<KeyRange>),
    SequenceNumbers(BTreeMap<Side, Vec<i64>>),
    Surveys(BTreeMap<Side, Survey>),
    Samples {
        samples: Vec<CheckSample>,
        writes_before: i64,
    },
    Totals {
        writes: i64,
        estimated_clocks: i64,
    },
}

/// What came of comparing a sample of an index with a server.
#[derive(Clone, Debug, PartialEq)]
pub enum Sampled {
    Read(Divergence),
    /// The server lacks a table, a column or a grant that the documents need.
    Unreadable,
}

/// An index just after a refresh.
#[derive(Clone, Debug, PartialEq)]
pub struct Survey {
    /// Each shard's highest, before the refresh.
    pub sequence_numbers: Vec<i64>,
    pub documents: i64,
    /// It took no write while it was surveyed.
    pub is_quiet: bool,
}

impl Action {
    /// What to tell the user while it is pending, if anything.
    pub fn wait(&self) -> Option<Fault> {
        let (reason, message) = match self {
            Self::Source(SourceAction::CreateSlot) => (
                Reason::WaitingForTransactions,
                "The slot cannot be made until older transactions end. Look for a long one in pg_stat_activity.",
            ),
            Self::Connect(ConnectAction::Remove(_)) => (
                Reason::ConnectorResetting,
                "The connector is being stopped, so that its offsets can be removed.",
            ),
            Self::Kafka(KafkaAction::SkipToEnd { .. }) => (
                Reason::ConnectorStarting,
                "Waiting for former indexers to leave their consumer group.",
            ),
            _ => return None,
        };
        Some(Fault::new(reason, message))
    }
}

impl Reply {
    pub fn done_if(is_done: bool) -> Self {
        if is_done { Self::Done } else { Self::Pending }
    }
}

macro_rules! actions {
    ($($variant:ident($action:ty)),+) => {
        $(impl From<$action> for Action {
            fn from(action: $action) -> Self {
                Self::$variant(action)
            }
        })+
    };
}

actions!(
    Source(SourceAction),
    Connect(ConnectAction),
    Kafka(KafkaAction),
    Search(SearchAction),
    Kubernetes(KubernetesAction),
    Run(RunAction)
);
