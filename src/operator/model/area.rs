//! The areas of a pipeline.

use std::fmt;

use crate::api::RevisionId;

/// Each keeps its own fault, so that one failure hides no other. An area's actions run in turn, and stop at the first
/// that does not finish; different areas run side by side.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Area {
    /// The finalizer, the Secrets and the stored state.
    State,
    /// Whether the alias can be ours.
    Claim,
    Source,
    /// Planning the revision that the spec asks for.
    Spec,
    Publication,
    /// The slot too, since the two are made and replaced together.
    Connector,
    /// The operator's own Connect worker.
    Worker,
    Guard,
    Topics,
    Markers,
    Offsets,
    /// Removing events that have been indexed.
    Trimming,
    Search,
    Index(RevisionId),
    Settings,
    Ledger,
    /// Tidying the ledger, and retrying rejected documents.
    Upkeep,
    /// `wait` and `reindex`.
    Requests,
    Deployments,
    Run(RevisionId),
    Alias,
    Retirement,
    /// A database or a Kafka Connect that the spec no longer names, by its description.
    Former(String),
    Removal(Part),
    Deletion,
}

/// How the log names an area.
impl fmt::Display for Area {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(revision) => write!(formatter, "Index({:?})", revision.as_str()),
            Self::Run(revision) => write!(formatter, "Run({:?})", revision.as_str()),
            other => write!(formatter, "{other:?}"),
        }
    }
}

/// What a deletion removes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Indexers,
    Connector,
    Source,
    Kafka,
    Search,
}
