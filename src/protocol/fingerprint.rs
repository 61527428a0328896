//! Rule 5: the things that are fingerprinted, because a change in them can lose changes.

/// A payload is the name of the table, column, topic or index.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    ServerStart,
    Table(String),
    TableStorage(String),
    ReplicaIdentity(String),
    Publication(String),
    Columns(String),
    /// An enum's label or a composite's attribute, by an OID that outlasts a rename.
    Label(String),
    CompositeType(String),
    Fitness,
    MissingClocks,
    MissingTopic(String),
    Retention,
    Index(String),
    MissingIndex(String),
    MissingWriteAlias(String),
    MissingLedger,
    GapNote,
}

impl Subject {
    /// The key in the stored state. It must never change.
    pub fn key(&self) -> String {
        match self {
            Self::ServerStart => "server-start".into(),
            Self::Table(table) => format!("table:{table}"),
            Self::TableStorage(table) => format!("table-storage:{table}"),
            Self::ReplicaIdentity(table) => format!("replica-identity:{table}"),
            Self::Publication(table) => format!("publication:{table}"),
            Self::Columns(table) => format!("columns:{table}"),
            Self::Label(oid) => format!("label:{oid}"),
            Self::CompositeType(column) => format!("composite-type:{column}"),
            Self::Fitness => "fitness".into(),
            Self::MissingClocks => "missing-clocks".into(),
            Self::MissingTopic(topic) => format!("missing-topic:{topic}"),
            Self::Retention => "retention".into(),
            Self::Index(index) => format!("index:{index}"),
            Self::MissingIndex(index) => format!("missing-index:{index}"),
            Self::MissingWriteAlias(index) => format!("missing-write-alias:{index}"),
            Self::MissingLedger => "missing-ledger".into(),
            Self::GapNote => "gap-note".into(),
        }
    }

    /// The cause of the gap that a change opens. It can be reworded at any time.
    pub fn change(&self) -> String {
        match self {
            Self::ServerStart => "PostgreSQL restarted or crashed".into(),
            Self::Table(table) => format!("{table} or its partitions were replaced, attached or detached"),
            Self::TableStorage(table) => format!("{table} was truncated or rewritten"),
            Self::ReplicaIdentity(table) => format!("the replica identity of {table} changed"),
            Self::Publication(table) => format!("the publication of {table} was altered"),
            Self::Columns(table) => format!("a column of {table} was replaced"),
            Self::Label(oid) => format!("enum label or attribute {oid} was renamed"),
            Self::CompositeType(column) => format!("the type of {column} was altered"),
            Self::Fitness => "the source did not fit the plan for a time".into(),
            Self::MissingClocks => "the changedAt table was dropped".into(),
            Self::MissingTopic(topic) => format!("topic {topic} was deleted or altered"),
            Self::Retention => "Kafka removed messages before they were read".into(),
            Self::Index(index) => format!("{index} was replaced"),
            Self::MissingIndex(index) => format!("{index} was deleted"),
            Self::MissingWriteAlias(index) => format!("the write alias of {index} was removed"),
            Self::MissingLedger => "the ledger index was deleted".into(),
            Self::GapNote => "an indexer noticed a gap".into(),
        }
    }
}
