//! Rule 5 for a table that is dropped and made again outside the binlog, as when a file from
//! `mysqldump` is loaded.
//!
//! The table's time of creation is the only trace of that. But every ALTER TABLE moves that time
//! too, so a new time counts only if the table is defined as it was before.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    api::digest,
    document::plan::TableName,
    fault::Result,
    protocol::fingerprint::Stamp,
    source::mysql::{
        catalog::tables::{self, SchemaFilter},
        connection::pool::Pool,
    },
};

/// The views of `information_schema` that define a table, each with those of its columns that a
/// harmless migration can change.
const DEFINING_VIEWS: [(&str, &str); 5] = [
    ("tables", "table_comment, table_collation, create_options"),
    (
        "columns",
        "column_name, ordinal_position, column_type, collation_name, is_nullable, column_default, \
         extra, column_comment",
    ),
    (
        "statistics",
        "index_name, seq_in_index, column_name, non_unique, is_visible",
    ),
    (
        "table_constraints",
        "constraint_name, constraint_type, enforced",
    ),
    ("partitions", "partition_name"),
];

/// Returns a stamp for each of the named tables that exists. The stamp's version is the time of
/// creation, and its excuse is a digest of the table's definition.
pub async fn stamps(
    pool: &Pool,
    names: &BTreeSet<TableName>,
) -> Result<BTreeMap<TableName, Stamp>> {
    let mut creations = BTreeMap::<TableName, Creation>::new();
    for filter in tables::schema_filters(names) {
        let result = pool.query(&creation_query(&filter)).await?;
        for [schema, name, time, part] in result.texts() {
            let creation = creations.entry(TableName { schema, name }).or_default();
            if !time.is_empty() {
                creation.time = Some(time);
            }
            creation.definition.insert(part);
        }
    }

    let mut stamps = BTreeMap::new();
    for (name, creation) in creations {
        let stamp = Stamp {
            version: creation.time,
            excuse: Some(digest(&creation.definition, 32)),
            ..Stamp::default()
        };
        stamps.insert(name, stamp);
    }
    Ok(stamps)
}

/// When a table was made, and how it is defined.
#[derive(Default)]
struct Creation {
    time: Option<String>,
    /// The table's rows in `DEFINING_VIEWS`, each as a JSON array.
    definition: BTreeSet<String>,
}

/// Returns a query for each part of the tables' definitions. One row of each table also has its
/// time of creation.
///
/// It is one statement, so that no migration can come between the time and the definition.
fn creation_query(filter: &SchemaFilter) -> String {
    let SchemaFilter { schema, is_named } = filter;

    let mut selects = Vec::new();
    for (view, columns) in DEFINING_VIEWS {
        let time = match view {
            "tables" => "create_time",
            _ => "null",
        };
        selects.push(format!(
            "select table_schema, table_name, {time}, cast(json_array({columns}) as char) \
             from information_schema.{view} where table_schema = {schema} and {is_named}"
        ));
    }
    selects.join(" union all ")
}
