//! Everything that the operator can do, as plain values.
//!
//! An action replies `ActionReply::Done` unless its comment names another reply.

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
        owner::OwnerRecord,
        work::Work,
    },
    search::indices::AliasChange,
    source::changed_at::NewRows,
    stream::{TopicSpec, connect::Config},
    verify::tally::Side,
};

/// An action, with the area that keeps its fault.
///
/// A command has no `Debug`, since a connector's configuration can hold the password.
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
    Searches(SearchesAction),
}

impl Action {
    /// Returns what status tells the user while the action is pending, if anything.
    pub fn pending_reason(&self) -> Option<Fault> {
        match self {
            Self::Slot(SlotAction::Create { .. }) => Some(Fault::new(
                Reason::WaitingForTransactions,
                "The slot cannot be made until older transactions end. Look for a long one in \
                 pg_stat_activity.",
            )),
            Self::Connect(ConnectAction::Remove(_)) => Some(Fault::new(
                Reason::ConnectorResetting,
                "The connector is being stopped, so that its offsets can be removed.",
            )),
            Self::Kafka(KafkaAction::SkipToEnd { .. }) => Some(Fault::new(
                Reason::ConnectorStarting,
                "Waiting for former indexers to leave their consumer group.",
            )),
            _ => None,
        }
    }
}

/// An action in a database of any kind.
#[derive(Clone, Debug, PartialEq)]
pub enum SourceAction {
    /// Resolves the spec against the database, for this revision. Replies `Planned`.
    Plan(RevisionId),
    /// Compares samples of these revisions' indices with the server that has this lineage. Is
    /// pending while it reads, and then replies `Compared`.
    Compare {
        lineage: Lineage,
        revisions: Vec<RevisionId>,
    },
    CreateChangedAtTable,
    /// Makes the database give tickets again, all of which are higher than `above`.
    OpenTickets {
        above: TicketNumber,
    },
    /// Removes our publication, or our tables for tickets and markers.
    Release,
    DropChangedAtTable,
    /// Does in a former database what `Release` does, and also drops the slot there.
    Leave(Site),
}

/// An action in a database that has replication slots.
#[derive(Clone, Debug, PartialEq)]
pub enum SlotAction {
    /// Makes our publication hold exactly these tables.
    Publish(BTreeSet<TableName>),
    /// Creates the slot. Is pending while older transactions are open.
    Create {
        fails_over: bool,
    },
    Drop,
}

/// An action on the pipeline's connector.
#[derive(Clone, PartialEq)]
pub enum ConnectAction {
    Configure(Config),
    /// Makes a paused or stopped connector run again.
    Resume(Config),
    Restart,
    /// Asks whether the connector has stored offsets. Replies `HasOffsets`.
    AskForOffsets,
    /// Removes the connector, and is pending while the connector stops. Given a configuration, it
    /// also removes the offsets of a connector that is gone already.
    Remove(Option<Config>),
    /// Removes our connector from a former Connect cluster. If that cluster is the operator's own
    /// worker, it removes the worker with its topics.
    Leave(Box<Connect>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum KafkaAction {
    /// Makes sure that the topic exists with its settings. May reply `MessageLimit`.
    EnsureTopic(TopicSpec),
    /// Moves the revision's consumer group to the end of the changes topic. Is pending while the
    /// group has members.
    SkipToEnd {
        revision: RevisionId,
        partitions: i32,
    },
    /// Puts a message on the revision's work topic.
    Send {
        revision: RevisionId,
        work: Work,
    },
    /// Removes a topic's messages before these offsets, of which there is one for each partition.
    /// Without offsets, it removes all the messages.
    Trim {
        topic: String,
        before: Option<Vec<i64>>,
    },
    /// Removes the revision's consumer groups and work topic. Is pending while a group has members.
    RemoveRevision(RevisionId),
    RecordOwner(Box<OwnerRecord>),
    /// Removes every schema history topic except the one named.
    RemoveHistoriesExcept(Option<String>),
    RemoveTopics,
}

/// An action in the search engine. Each of them may reply `LeastRefresh`.
#[derive(Clone, Debug, PartialEq)]
pub enum SearchAction {
    CreateLedger,
    /// Repeats the state's epoch in the ledger.
    RecordEpoch,
    /// Tells the indexers, through the ledger, which server to take tickets from.
    RecordLineages,
    RecordOwner(Box<OwnerRecord>),
    /// Removes the records of what has ended. Is pending while there may be more to remove.
    TidyLedger,
    RemoveLedger,
    CreateVectorCache,
    /// Drops unused vectors. Is pending while there may be more to drop.
    TidyVectorCache {
        /// Every revision with embeddings has been compared whole since this time.
        compared_since: Timestamp,
    },
    RemoveVectorCache,
    CreateIndex {
        revision: RevisionId,
        settings: Object,
    },
    AddWriteAlias(RevisionId),
    /// Changes settings of an existing index.
    Configure {
        index: String,
        settings: Object,
    },
    AddMappings {
        index: String,
        mappings: Value,
    },
    /// Stops any `indexpipe sync` that writes to the index, and replaces the index's `_meta`.
    TakeOverIndex {
        index: String,
        meta: Value,
    },
    /// Moves the readers' alias. Fails unless that alias is still on every index of `from`.
    MoveAlias {
        from: Vec<String>,
        to: String,
        /// The move of the readers' alias, and the moves of the aliases that go with it.
        changes: Vec<AliasChange>,
    },
    /// Changes other aliases, and leaves the readers' alias where it is.
    ChangeAliases(Vec<AliasChange>),
    /// Makes everything that has been written to the index searchable.
    Refresh {
        index: String,
        /// The value of the `wait` request that the refresh is for.
        request: String,
    },
    MoveShadowAlias {
        from: Vec<String>,
        to: Option<String>,
    },
    /// Blocks writes to the concrete index that has the alias's name, copies that index, and checks
    /// the copy.
    CopyIndex {
        copy: String,
        /// An earlier copy must be deleted first.
        replaces_a_copy: bool,
        /// Writes were blocked already, and so stay blocked if the copy fails.
        was_blocked: bool,
    },
    /// Deletes the concrete index that has the alias's name, and makes that name an alias.
    ReplaceIndex {
        to: String,
        changes: Vec<AliasChange>,
    },
    /// Deletes a revision's index, or keeps the index without our private aliases.
    ReleaseIndex {
        revision: RevisionId,
        delete: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum KubernetesAction {
    /// Reads the resource again. Is pending if its spec is newer than the one that the decision
    /// saw.
    ConfirmSpec,
    /// Applies the revision's plan ConfigMap and Deployment.
    RunIndexers(RevisionId),
    /// Deletes the revision's Deployment.
    StopIndexers(RevisionId),
    /// Deletes the revision's plan ConfigMap.
    RemovePlan(RevisionId),
    /// Applies the operator's own Connect worker.
    RunWorker,
    /// Removes the operator's own Connect worker. Is pending until the worker's pod has gone.
    RemoveWorker,
    RemoveFinalizer,
}

/// Asks the source or the search engine for what a run needs in order to go on. Replies `Run`.
#[derive(Clone, Debug, PartialEq)]
pub struct RunAction {
    pub revision: RevisionId,
    /// The run's id.
    pub run: String,
    pub query: RunQuery,
}

/// A run's question. Each comment names the `RunAnswer` that the question gets.
#[derive(Clone, Debug, PartialEq)]
pub enum RunQuery {
    /// Counts the open transactions that began before the one with the id `before`. Answers
    /// `OpenTransactions`.
    OpenTransactions { before: u64 },
    /// Makes the changed-at table agree with the next range of rows. Answers `Aligned`.
    AlignChangedAt {
        /// The changed-at column's position in the plan.
        column: usize,
        after: Option<Key>,
        rows: usize,
        new_rows: NewRows,
    },
    /// Cuts the next `count` ranges, of `rows` rows each, from the root table. Answers `Ranges`,
    /// with fewer ranges if the table ends.
    CutRanges {
        after: Option<Key>,
        rows: usize,
        count: usize,
    },
    /// Reads the highest sequence number of each shard of these indices. Answers `SequenceNumbers`.
    SequenceNumbers(BTreeMap<Side, String>),
    /// Refreshes these indices, and counts their documents. Answers `Surveys`.
    Survey(BTreeMap<Side, String>),
    /// Refreshes the index, and runs the user's checks. Is pending for however long the checks run,
    /// and then answers `Samples`.
    Sample(Vec<Check>),
    /// Reads the figures with which a run ends. Answers `Totals`.
    Totals {
        counts_writes: bool,
        counts_changed_at_rows: bool,
    },
}

/// Runs the spec's searches, or generated ones, on a revision's index and on the live index. Is
/// pending for however long that takes, and then replies `Searches`.
#[derive(Clone, Debug, PartialEq)]
pub struct SearchesAction {
    pub revision: RevisionId,
    pub live_index: String,
    /// See `ComparedSearches::inputs`.
    pub inputs: String,
}

/// Lets each service's action be given wherever an `impl Into<Action>` is wanted.
macro_rules! impl_into_action {
    ($($variant:ident($action:ty)),+) => {
        $(impl From<$action> for Action {
            fn from(action: $action) -> Self {
                Self::$variant(action)
            }
        })+
    };
}

impl_into_action!(
    Source(SourceAction),
    Slot(SlotAction),
    Connect(ConnectAction),
    Kafka(KafkaAction),
    Search(SearchAction),
    Kubernetes(KubernetesAction),
    Run(RunAction),
    Searches(SearchesAction)
);
