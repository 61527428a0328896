//! The things that the operator watches, because a change in them can lose changes (rule 5).
//!
//! For each [`Subject`], a revision stores a short text, its fingerprint. A `TRUNCATE`, for
//! example, gives the table's storage another fingerprint, and the operator then opens a gap.

use serde::Deserialize;

use crate::api::digest;

/// What one or more catalog rows can tell of a change.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Stamp {
    /// What the rows say now.
    pub definition: String,
    /// Changes with every write to the rows, and so shows even a change that was undone.
    pub version: Option<String>,
    /// Changes with a harmless write, such as a grant, and so explains a new `version`.
    pub excuse: Option<String>,
}

impl Stamp {
    /// Returns the stamp as it is stored. That form must never change.
    pub fn fingerprint(&self) -> String {
        format!(
            "{}|{}|{}",
            self.definition,
            digest(&self.version, 8),
            digest(&self.excuse, 8)
        )
    }
}

/// Returns true if two fingerprints of one subject tell of a change.
///
/// A fingerprint is either a whole [`Stamp`], or a plain value that counts as a definition. Unless
/// both are whole stamps, only their definitions are compared.
pub fn has_changed(earlier: &str, now: &str) -> bool {
    let earlier: Vec<&str> = earlier.split('|').collect();
    let now: Vec<&str> = now.split('|').collect();
    match (&earlier[..], &now[..]) {
        ([definition, version, excuse], [new_definition, new_version, new_excuse]) => {
            let was_written_without_excuse = version != new_version && excuse == new_excuse;
            definition != new_definition || was_written_without_excuse
        }
        _ => earlier[0] != now[0],
    }
}

/// A thing that has a fingerprint. A variant's text names the table, column, topic or index.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    ServerStart,
    Table(String),
    TableStorage(String),
    TableCreation(String),
    ReplicaIdentity(String),
    Publication(String),
    Columns(String),
    TableDefinition(String),
    ColumnDefinitions(String),
    /// Where the columns in use stand among a table's other columns.
    ColumnOrder(String),
    /// Which of a table's columns in use are NOT NULL.
    Nullability(String),
    Schema(String),
    /// A function, operator, type, collation or text search object, as PostgreSQL names it.
    Definition(String),
    /// Which functions, types and other such objects the plan rests on.
    Dependencies,
    /// An enum's label or a composite type's attribute. Its text is an OID, which outlasts a
    /// rename.
    Label(String),
    CompositeType(String),
    /// The foreign keys that change the plan's rows.
    Cascades,
    /// The definition of a view, a materialised view or a foreign table.
    View(String),
    Fitness,
    MissingChangedAtTable,
    MissingTopic(String),
    Retention,
    Index(String),
    MissingIndex(String),
    MissingWriteAlias(String),
    UnfitIndex(String),
    IngestPipelines(String),
    MissingLedger,
    MissingVectorCache,
    GapNote,
    ForeignVersion,
    /// The commits that something else has made in a revision's consumer groups.
    ForeignCommits,
    Analysers(String),
    Mappings(String),
    /// The columns that the connector takes a table to have.
    ConnectorColumns(String),
    /// An indexer's last note of those columns.
    ColumnsNote(String),
}

impl Subject {
    /// Returns the subject's key in the stored state. A key must never change.
    pub fn key(&self) -> String {
        match self {
            Self::ServerStart => "server-start".into(),
            Self::Table(table) => format!("table:{table}"),
            Self::TableStorage(table) => format!("table-storage:{table}"),
            Self::TableCreation(table) => format!("table-creation:{table}"),
            Self::ReplicaIdentity(table) => format!("replica-identity:{table}"),
            Self::Publication(table) => format!("publication:{table}"),
            Self::Columns(table) => format!("columns:{table}"),
            Self::TableDefinition(table) => format!("table-definition:{table}"),
            Self::ColumnDefinitions(table) => format!("column-definitions:{table}"),
            Self::ColumnOrder(table) => format!("column-order:{table}"),
            Self::Nullability(table) => format!("nullability:{table}"),
            Self::Schema(schema) => format!("schema:{schema}"),
            Self::Definition(object) => format!("definition:{object}"),
            Self::Dependencies => "dependencies".into(),
            Self::Label(oid) => format!("label:{oid}"),
            Self::CompositeType(column) => format!("composite-type:{column}"),
            Self::Cascades => "cascades".into(),
            Self::View(view) => format!("view:{view}"),
            Self::Fitness => "fitness".into(),
            Self::MissingChangedAtTable => "missing-clocks".into(),
            Self::MissingTopic(topic) => format!("missing-topic:{topic}"),
            Self::Retention => "retention".into(),
            Self::Index(index) => format!("index:{index}"),
            Self::MissingIndex(index) => format!("missing-index:{index}"),
            Self::MissingWriteAlias(index) => format!("missing-write-alias:{index}"),
            Self::UnfitIndex(index) => format!("unfit-index:{index}"),
            Self::IngestPipelines(index) => format!("ingest-pipelines:{index}"),
            Self::MissingLedger => "missing-ledger".into(),
            Self::MissingVectorCache => "missing-vector-cache".into(),
            Self::GapNote => "gap-note".into(),
            Self::ForeignVersion => "foreign-version".into(),
            Self::ForeignCommits => "foreign-commits".into(),
            Self::Analysers(index) => format!("analysers:{index}"),
            Self::Mappings(index) => format!("mappings:{index}"),
            Self::ConnectorColumns(table) => format!("connector-columns:{table}"),
            Self::ColumnsNote(table) => format!("columns-note:{table}"),
        }
    }

    /// Describes a change of the subject, as the cause of the gap that it opens. These texts can be
    /// reworded at any time.
    pub fn change(&self) -> String {
        match self {
            Self::ServerStart => "PostgreSQL restarted or crashed".into(),
            Self::Table(table) => {
                format!("{table} or its partitions were replaced, attached or detached")
            }
            Self::TableStorage(table) => format!("{table} was truncated or rewritten"),
            Self::TableCreation(table) => format!("{table} was restored, replaced or rebuilt"),
            Self::ReplicaIdentity(table) => format!("the replica identity of {table} changed"),
            Self::Publication(table) => format!("the publication of {table} was altered"),
            Self::Columns(table) => format!("a column of {table} was dropped, renamed or replaced"),
            Self::TableDefinition(table) => format!("{table} was renamed or altered"),
            Self::ColumnDefinitions(table) => {
                format!("a column of {table} that is in use was altered")
            }
            Self::ColumnOrder(table) => format!("the columns of {table} were put in another order"),
            Self::Nullability(table) => {
                format!("NOT NULL was set or dropped on a column of {table}")
            }
            Self::Schema(schema) => format!("schema {schema} was renamed or altered"),
            Self::Definition(object) => format!("{object} was redefined"),
            Self::Dependencies => {
                "an expression or a column now rests on another function or type".into()
            }
            Self::Label(_) => "a label of an enum was renamed".into(),
            Self::CompositeType(column) => format!("the type of {column} was altered"),
            Self::Cascades => "a foreign key that cascades was added or dropped".into(),
            Self::View(view) => format!("{view} was redefined"),
            Self::Fitness => "the source did not fit the plan for a time".into(),
            Self::MissingChangedAtTable => "the changedAt table was dropped".into(),
            Self::MissingTopic(topic) => format!("topic {topic} was deleted or altered"),
            Self::Retention => "Kafka removed messages before they were read".into(),
            Self::Index(index) => format!("{index} was replaced"),
            Self::MissingIndex(index) => format!("{index} was deleted"),
            Self::MissingWriteAlias(index) => format!("the write alias of {index} was removed"),
            Self::UnfitIndex(index) => format!("{index} did not keep documents as they were sent"),
            Self::IngestPipelines(index) => format!("{index} was given another ingest pipeline"),
            Self::MissingLedger => "the ledger index was deleted".into(),
            Self::MissingVectorCache => "the vector cache was deleted".into(),
            Self::GapNote => "an indexer noticed a gap".into(),
            Self::ForeignVersion => "another client is writing to the index".into(),
            Self::ForeignCommits => {
                "something other than the indexers has committed offsets in their consumer group"
                    .into()
            }
            Self::Analysers(index) => format!("the analysers of {index} were changed"),
            Self::Mappings(index) => format!("the mappings of {index} were changed"),
            Self::ConnectorColumns(table) | Self::ColumnsNote(table) => {
                format!("the connector had a wrong idea of the columns of {table}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stamp(definition: &str, version: &str, grants: &str) -> String {
        Stamp {
            definition: definition.into(),
            version: Some(version.into()),
            excuse: Some(grants.into()),
        }
        .fingerprint()
    }

    #[test]
    fn only_a_grant_excuses_a_write() {
        let earlier = stamp("d", "1", "g");
        assert!(!has_changed(&earlier, &earlier));
        assert!(!has_changed(&earlier, &stamp("d", "2", "more")));
        assert!(has_changed(&earlier, &stamp("d", "2", "g")));
        assert!(has_changed(&earlier, &stamp("other", "2", "more")));
    }

    #[test]
    fn a_plain_value_is_a_definition() {
        assert!(!has_changed("d", &stamp("d", "1", "g")));
        assert!(has_changed("d", &stamp("other", "1", "g")));
    }
}
