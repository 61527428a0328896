//! Rule 5 for a table that is dropped and made again outside the binlog, which is how mysqldump's files load it.
//!
//! Its time of creation is the only trace. Every ALTER TABLE moves that too, so a new time counts only if the table is
//! defined as it was before.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    api::digest,
    document::plan::TableName,
    fault::Result,
    protocol::fingerprint::Stamp,
    source::mysql::{catalog::tables, connection::pool::Pool},
};

/// The views of `information_schema`, with those of their columns that a harmless migration can change.
const DEFINITION: [(&str, &str); 5] = [
    ("tables", "table_comment, table_collation, create_options"),
    (
        "columns",
        "column_name, ordinal_position, column_type, collation_name, is_nullable, column_default, extra, column_comment",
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

pub async fn stamps(
    pool: &Pool,
    names: &BTreeSet<TableName>,
) -> Result<BTreeMap<TableName, Stamp>> {
    let mut found = BTreeMap::<_, (Option<String>, BTreeSet<_>)>::new();
    for (schema, named) in tables::by_schema(names) {
        let select = |(view, columns): (&str, &str)| {
            let time = if view == "tables" {
                "create_time"
            } else {
                "null"
            };
            format!(
                "select table_schema, table_name, {time}, cast(json_array({columns}) as char) \
                 from information_schema.{view} where table_schema = {schema} and {named}"
            )
        };
        // One statement, so that no migration comes between the time and the definition.
        let query = DEFINITION.map(select).join(" union all ");
        for [schema, name, time, part] in pool.ask(&query).await?.texts() {
            let (created, definition) = found.entry(TableName { schema, name }).or_default();
            if !time.is_empty() {
                *created = Some(time);
            }
            definition.insert(part);
        }
    }
    let stamp = |(created, definition)| Stamp {
        version: created,
        excuse: Some(digest(&definition, 32)),
        ..Stamp::default()
    };
    Ok(found
        .into_iter()
        .map(|(name, table)| (name, stamp(table)))
        .collect())
}
