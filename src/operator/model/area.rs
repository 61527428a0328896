//! The areas of a pipeline.

/// Each keeps its own fault, so that one failure hides no other. An area's actions run in turn, and stop at the first
/// that does not finish; different areas run side by side. `Index` and `Run` hold a revision's id.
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
    Index(String),
    Settings,
    Ledger,
    /// Tidying the ledger, and retrying rejected documents.
    Upkeep,
    /// `wait` and `reindex`.
    Requests,
    Deployments,
    Run(String),
    Alias,
    Retirement,
    /// A database or a Kafka Connect that the spec no longer names, by its description.
    Former(String),
    Removal(Part),
    Deletion,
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
