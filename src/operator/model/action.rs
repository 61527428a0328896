//! All that the operator can do. An action replies `Done` unless its comment names another reply.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

use super::area::Area;
use crate::{
    api::{Check, Connect, Object, Reason, RevisionId},
    document::{key::Key, plan::TableName, version::TicketNumber},
    fault::Fault,
    protocol::{
        lineage::{Lineage, Site},
        work::Work,
    },
    search::indices::AliasChange,
    stream::{TopicSpec, connect::Config},
    verify::tally::Side,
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
    Slot(SlotAction),
    Connect(ConnectAction),
    Kafka(KafkaAction),
    Search(SearchAction),
    Kubernetes(KubernetesAction),
    Run(RunAction),
}

#[derive(Clone, Debug, PartialEq)]
pub enum SourceAction {
    /// Replies `Planned`.
    Plan(RevisionId),
    /// Replies `Compared`, about samples of these revisions' indices and that server. Pending while it reads.
    Compare {
        lineage: Lineage,
        revisions: Vec<RevisionId>,
    },
    CreateChangedAtTable,
    /// Has the database give tickets again, all higher than this one.
    OpenTickets {
        above: TicketNumber,
    },
    /// Removes our publication, or the tables for tickets and markers.
    Release,
    DropChangedAtTable,
    /// Does as `Release` in a former database, and drops the slot there.
    Leave(Site),
}

/// Only for a database that has slots.
#[derive(Clone, Debug, PartialEq)]
pub enum SlotAction {
    /// Makes our publication hold just these tables.
    Publish(BTreeSet<TableName>),
    /// Pending while older transactions are open.
    Create {
        fails_over: bool,
    },
    Drop,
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
    /// May reply `MessageLimit`.
    EnsureTopic(TopicSpec),
    /// Pending while the revision's group has members.
    SkipToEnd {
        revision: RevisionId,
        partitions: i32,
    },
    Send {
        revision: RevisionId,
        work: Work,
    },
    /// Removes the messages before these offsets, by partition. With none, it removes all.
    Trim {
        topic: String,
        before: Option<Vec<i64>>,
    },
    /// Its groups and work topic. Pending while a group has members.
    RemoveRevision(RevisionId),
    /// The schema history topics, but for this one.
    RemoveHistoriesBut(Option<String>),
    RemoveTopics,
}

/// Each may reply `LeastRefresh`.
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
        revision: RevisionId,
        settings: Object,
    },
    AddWriteAlias(RevisionId),
    Configure {
        index: String,
        settings: Object,
    },
    AddMappings {
        index: String,
        mappings: Value,
    },
    /// Stops any sync that writes to the index, and replaces the index's `_meta`.
    TakeOverIndex {
        index: String,
        meta: Value,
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
        revision: RevisionId,
        delete: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum KubernetesAction {
    /// Pending if the stored spec is newer than the one that the decision saw.
    ConfirmSpec,
    RunIndexers(RevisionId),
    StopIndexers(RevisionId),
    RemovePlan(RevisionId),
    /// The operator's own Connect worker.
    RunWorker,
    /// Pending until its pod has gone.
    RemoveWorker,
    RemoveFinalizer,
}

/// What a run needs of the source and the engine in order to go on. Replies `Run`.
#[derive(Clone, Debug, PartialEq)]
pub struct RunAction {
    pub revision: RevisionId,
    pub run: String,
    pub query: RunQuery,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RunQuery {
    /// Answers `OpenTransactions`.
    OpenTransactions { before: u64 },
    /// Answers `Aligned`. `column` is the changed-at column's position in the plan.
    AlignChangedAt {
        column: usize,
        after: Option<Key>,
        rows: usize,
        seed: bool,
    },
    /// Answers `Ranges`, with fewer if the table ends.
    CutRanges {
        after: Option<Key>,
        rows: usize,
        count: usize,
    },
    /// Answers `SequenceNumbers`.
    SequenceNumbers(BTreeMap<Side, String>),
    /// Answers `Surveys`.
    Survey(BTreeMap<Side, String>),
    /// Refreshes the index and answers `Samples`. Pending while the checks run, for however long.
    Sample(Vec<Check>),
    /// Answers `Totals`.
    Totals {
        counts_writes: bool,
        counts_changed_at_rows: bool,
    },
}

impl Action {
    /// What to tell the user while it is pending, if anything.
    pub fn wait(&self) -> Option<Fault> {
        let (reason, message) = match self {
            Self::Slot(SlotAction::Create { .. }) => (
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
    Slot(SlotAction),
    Connect(ConnectAction),
    Kafka(KafkaAction),
    Search(SearchAction),
    Kubernetes(KubernetesAction),
    Run(RunAction)
);
