//! Debezium describes an old row by today's catalog. Where that says NOT NULL, a null, or a column that the replica
//! identity left out, is shown as the column's default, or as zero. The catalog tells when that can have happened.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::json;

use crate::{
    document::plan::{Plan, TableName},
    fault::Result,
    source::{affected::Assumptions, postgres::connection::pool::Database, ticket::Transaction},
};

/// A table as it is now, and since the oldest of those events.
#[derive(Debug, Deserialize)]
pub struct History {
    /// A column in use was altered, or can hold nulls under a NOT NULL: one that is not validated, or its domain's.
    may_hide_nulls: bool,
    has_full_identity: bool,
    /// Its row in `pg_class`, or a partition's, was written. That is the only trace of a replica identity put back.
    was_altered: bool,
    primary_key: BTreeSet<String>,
    /// NOT NULL columns that have a default.
    defaults: BTreeSet<String>,
}

impl Assumptions {
    /// Whether values that are equal in the events may differ in the table.
    pub(crate) fn has_compared_wrongly(&self, history: &History) -> bool {
        self.has_compared && (history.may_hide_nulls || !history.has_full_identity)
    }

    /// Whether the events may have come under a narrower replica identity, and so hide the documents that rows left.
    pub(crate) fn has_lost_old_values(&self, history: &History) -> bool {
        let may_be_default = self
            .deleted
            .intersection(&history.defaults)
            .any(|column| !history.primary_key.contains(column));
        history.was_altered
            && (self.has_blank_key
                || (history.has_full_identity && (self.lacks_old_row || may_be_default)))
    }
}

/// What Debezium puts in the place of a value that it lacks, if the column has no default.
pub fn is_blank(json: &str) -> bool {
    let text = json.trim_matches('"');
    ["null", "false", "[]", "\"{}\""].contains(&json)
        || text.starts_with("1970-01-01")
        || text.chars().all(|c| "0.:ZPYMDTHS".contains(c))
}

/// In the order of `trusted`.
pub async fn read(
    database: &Database,
    plan: &Plan,
    trusted: &BTreeMap<TableName, Assumptions>,
) -> Result<Vec<History>> {
    let describe = |(name, trust): (&TableName, &Assumptions)| {
        let columns: Vec<_> = plan
            .table(name)
            .iter()
            .flat_map(|used| used.columns.keys())
            .collect();
        let transactions: Vec<_> = trust
            .transactions
            .iter()
            .filter_map(Transaction::id)
            .collect();
        json!({"name": name.sql(), "columns": columns, "transactions": transactions})
    };
    let tables: serde_json::Value = trusted.iter().map(describe).collect();
    Ok(database
        .prompt_client()
        .await?
        .json(include_str!("old_rows.sql"), &[&tables])
        .await?)
}
