//! Tells when an event may have shown a wrong *old row*: the row as it was before the change.
//!
//! Debezium describes an old row by today's catalog. If the catalog says that a column is NOT NULL,
//! then Debezium shows the column's default, or zero, in place of a null. It does the same for a
//! column that the replica identity left out.
//!
//! Suppose that a migration sets each null `stock` to 0, and then makes the column NOT NULL. The
//! events may show an update from 0 to 0, which an indexer would skip. So an indexer notes what it
//! has assumed of a batch of events, and then asks the catalog whether the assumptions were safe.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    document::plan::{Plan, TableName},
    fault::Result,
    source::{affected::Assumptions, postgres::connection::pool::Database, ticket::Transaction},
};

const HISTORIES_QUERY: &str = include_str!("old_rows.sql");

/// Every character in Debezium's spellings of a zero, such as `0.00`, `00:00:00Z` and the interval
/// `P0Y0M0DT0H0M0S`.
const CHARACTERS_OF_ZERO: &str = "0.:ZPYMDTHS";

/// A table as it is now, and what has happened to it since the oldest event of a batch.
#[derive(Debug, Deserialize)]
pub struct TableHistory {
    /// Whether a column that the plan uses was altered, or can hold nulls in spite of a NOT NULL.
    /// Nulls can stay under a NOT NULL that is not validated, and under that of a domain.
    may_hide_nulls: bool,
    has_full_identity: bool,
    /// Whether the row of the table or of a partition in `pg_class` was written. That is the only
    /// trace of a replica identity that was narrowed and then put back.
    was_altered: bool,
    primary_key: BTreeSet<String>,
    /// The NOT NULL columns that have a default.
    #[serde(rename = "defaults")]
    columns_with_default: BTreeSet<String>,
}

/// Reads the history of each table in `assumptions`, and returns the histories in the same order.
pub async fn read(
    database: &Database,
    plan: &Plan,
    assumptions: &BTreeMap<TableName, Assumptions>,
) -> Result<Vec<TableHistory>> {
    let tables: Value = assumptions
        .iter()
        .map(|(table, assumed)| describe_table(plan, table, assumed))
        .collect();

    let connection = database.prompt_client().await?;
    Ok(connection.json(HISTORIES_QUERY, &[&tables]).await?)
}

/// Returns true for a value that Debezium puts in place of a missing one, in a column that has no
/// default.
pub fn is_blank(json: &str) -> bool {
    if matches!(json, "null" | "false" | "[]" | "\"{}\"") {
        return true;
    }

    let text = json.trim_matches('"');
    let is_zero = text
        .chars()
        .all(|character| CHARACTERS_OF_ZERO.contains(character));
    is_zero || text.starts_with("1970-01-01")
}

impl Assumptions {
    /// Returns true if values that were equal in the events may have differed in the table.
    pub(crate) fn has_compared_wrongly(&self, history: &TableHistory) -> bool {
        let may_show_wrong_values = history.may_hide_nulls || !history.has_full_identity;
        self.has_compared && may_show_wrong_values
    }

    /// Returns true if the events may have come under a narrower replica identity than today's.
    /// Such events do not tell which documents their rows have left.
    pub(crate) fn has_lost_old_values(&self, history: &TableHistory) -> bool {
        if !history.was_altered {
            return false;
        }
        if self.has_blank_key {
            return true;
        }

        let may_show_a_default = self
            .deleted
            .intersection(&history.columns_with_default)
            .any(|column| !history.primary_key.contains(column));
        history.has_full_identity && (self.lacks_old_row || may_show_a_default)
    }
}

/// Returns what [`HISTORIES_QUERY`] needs to know about one table.
fn describe_table(plan: &Plan, table: &TableName, assumed: &Assumptions) -> Value {
    let columns: Vec<&String> = match plan.table(table) {
        Some(planned) => planned.columns.keys().collect(),
        None => Vec::new(),
    };
    let transactions: Vec<u32> = assumed
        .transactions
        .iter()
        .filter_map(Transaction::id)
        .collect();

    json!({"name": table.sql(), "columns": columns, "transactions": transactions})
}
