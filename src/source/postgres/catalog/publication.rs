//! A publication as the catalog describes it, and the options that a pipeline needs it to have.

use serde::Deserialize;

use super::{replica_identity, table::Table};
use crate::{
    document::plan::TableName, fault::Result, protocol::fingerprint::Stamp,
    source::postgres::connection::pool::Database,
};

const ALL_OPERATIONS: &str = "publish = 'insert, update, delete, truncate'";

/// The option that sends a partition's changes under the name of the partitioned table.
pub const VIA_ROOT: &str = "publish_via_partition_root = true";

/// The option that lets a stored generated column be in a replica identity. It came with
/// PostgreSQL 18.
pub const SEND_GENERATED: &str = "publish_generated_columns = stored";

/// The option that leaves out updates and deletes, which are the operations that need a replica
/// identity. Setting it takes no lock on a table.
pub const NO_UPDATES: &str = "publish = 'insert, truncate'";

/// The options of a publication that serves a pipeline.
pub struct PublicationOptions {
    /// Whether to include `SEND_GENERATED`.
    pub sends_generated: bool,
}

impl PublicationOptions {
    /// Returns the options for a new publication of these tables. They include `SEND_GENERATED`
    /// whenever the server knows that option.
    pub fn for_new<'a>(tables: impl IntoIterator<Item = &'a Table>) -> Self {
        Self {
            sends_generated: tables.into_iter().any(|table| table.checks_generated),
        }
    }

    /// Returns the list that stands in parentheses after WITH or SET.
    pub fn sql(&self) -> String {
        if self.sends_generated {
            format!("{ALL_OPERATIONS}, {VIA_ROOT}, {SEND_GENERATED}")
        } else {
            format!("{ALL_OPERATIONS}, {VIA_ROOT}")
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Publication {
    pub oid: u32,
    /// Whether the publication sends inserts, updates, deletes and truncates.
    pub all_operations: bool,
    /// Whether the publication sends updates or deletes.
    pub sends_updates: bool,
    /// Whether the publication has the option `SEND_GENERATED`.
    pub sends_generated: bool,
    /// Whether the publication has the option `VIA_ROOT`.
    pub via_root: bool,
    pub tables: Vec<PublishedTable>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct PublishedTable {
    pub name: TableName,
    /// A text that changes when the publication's options change, and when the table leaves the
    /// publication and joins it again.
    stamp: String,
    /// For a table that is published as part of its schema, a text that changes when the schema
    /// leaves the publication and joins it again.
    schema_stamp: Option<String>,
    /// Whether the publication has a row filter for the table.
    pub filtered: bool,
    /// The publication's column list for the table, if it has one.
    pub columns: Option<Vec<String>>,
}

impl Publication {
    /// Reads the publication of this name. Returns `None` if there is no such publication.
    pub async fn read(database: &Database, name: &str) -> Result<Option<Self>> {
        let query = include_str!("publication.sql");
        let mut rows = database.json(query, &[&name]).await?;
        Ok(rows.pop())
    }

    pub fn table(&self, name: &TableName) -> Option<&PublishedTable> {
        self.tables.iter().find(|table| table.name == *name)
    }

    pub fn has_table(&self, name: &TableName) -> bool {
        self.table(name).is_some()
    }

    pub fn table_names(&self) -> impl Iterator<Item = &TableName> {
        self.tables.iter().map(|table| &table.name)
    }

    /// Returns true if the publication passes on every operation, row and column of its tables.
    pub fn is_whole(&self) -> bool {
        self.all_operations && self.via_root && self.tables.iter().all(PublishedTable::is_whole)
    }

    /// Returns true if the publication's options would leave out some changes of these tables.
    pub fn lacks_options(&self, tables: &[&Table]) -> bool {
        let needs_via_root = tables.iter().any(|table| table.is_partitioned());
        !self.all_operations || (needs_via_root && !self.via_root)
    }

    /// Returns true if the table's updates would fail because `SEND_GENERATED` is not set.
    pub fn lacks_generated(&self, table: &Table) -> bool {
        !self.sends_generated && replica_identity::needs_generated_published(table)
    }
}

impl PublishedTable {
    /// Returns true if every row and every column of the table is published.
    pub fn is_whole(&self) -> bool {
        !self.filtered && self.columns.is_none()
    }

    /// Returns a stamp that changes whenever the table is published differently.
    pub fn stamp(&self) -> Stamp {
        Stamp {
            definition: self.stamp.clone(),
            version: self.schema_stamp.clone(),
            excuse: None,
        }
    }
}
