//! The schema in which a pipeline keeps its own tables.

use super::{
    connection::pool::Pool,
    sql::{identifier, literal},
};
use crate::fault::Result;

/// Has one row, with the counter from which tickets are taken.
pub const TICKET_TABLE: &str = "ticket";
/// Has one row, with the latest marker. The connector captures this table.
pub const MARKER_TABLE: &str = "marker";
/// Has the times behind `changedAt`.
pub const CHANGED_AT_TABLE: &str = "changed_at";

/// Returns the SQL name of one of the pipeline's own tables.
pub fn own_table(schema: &str, name: &str) -> String {
    format!("{}.{name}", identifier(schema))
}

/// Drops some of the pipeline's tables, and drops the schema with the last of its tables.
pub async fn drop_tables(pool: &Pool, schema: &str, tables: &[&str]) -> Result<()> {
    let query = format!(
        "select table_name from information_schema.tables where table_schema = {}",
        literal(schema)
    );
    let existing = pool.query(&query).await?;

    let mut has_dropped_any = false;
    let mut has_kept_any = false;
    for [name] in existing.texts() {
        if tables.contains(&name.as_str()) {
            let table = own_table(schema, &name);
            pool.run(&format!("drop table if exists {table}")).await?;
            has_dropped_any = true;
        } else {
            has_kept_any = true;
        }
    }

    if has_dropped_any && !has_kept_any {
        let statement = format!("drop database if exists {}", identifier(schema));
        pool.run(&statement).await?;
    }
    Ok(())
}
