//! The areas of a pipeline, by which actions are ordered and faults are kept apart.
//!
//! Each area keeps its own fault, so that one failure hides no other. The actions of one area run
//! in turn, and stop at the first that does not finish. Different areas run side by side.

use std::fmt;

use crate::api::RevisionId;

/// A part of a pipeline that can fail on its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Area {
    /// The finalizer, the Secrets and the stored state.
    State,
    /// A pipeline of the same name on another cluster.
    OtherCluster,
    /// The records which tell other clusters that this pipeline is alive.
    OwnerRecords,
    /// The pipeline's claim to its alias.
    Claim,
    Source,
    /// Planning the revision that the spec asks for.
    Spec,
    Publication,
    /// The connector and the slot, which are made and replaced together.
    Connector,
    /// The operator's own Connect worker.
    Worker,
    Guard,
    Topics,
    Markers,
    Offsets,
    /// Removing events from Kafka once they have been indexed.
    Trimming,
    Search,
    Index(RevisionId),
    /// The statistics of the indices' shards.
    Shards,
    Settings,
    Ledger,
    /// Tidying the ledger, and retrying rejected documents.
    Upkeep,
    /// The `wait` and `reindex` requests.
    Requests,
    Deployments,
    Run(RevisionId),
    SpotChecks,
    /// Comparing searches on the candidate and the live index.
    Searches,
    Alias,
    Retirement,
    /// A database or a Connect cluster that the spec does not name any more. The text describes it.
    Former(String),
    Removal(DeletionPart),
    Deletion,
}

/// Names an area in the log.
impl fmt::Display for Area {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(revision) => write!(formatter, "Index({:?})", revision.as_str()),
            Self::Run(revision) => write!(formatter, "Run({:?})", revision.as_str()),
            other => write!(formatter, "{other:?}"),
        }
    }
}

/// One of the things that the deletion of a pipeline removes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeletionPart {
    Indexers,
    Connector,
    Source,
    Kafka,
    Search,
}
