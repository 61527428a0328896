//! All that the planner needs to know about one spec.

use std::collections::BTreeMap;

use super::{
    inference::Inference,
    query_facts::QueryFacts,
    schema::{Analysis, AnalysisDepth, Table},
};
use crate::{document::plan::TableName, fault::Result};

/// What the database has said about the tables and the expressions of one spec. `drafting` fills it
/// in, so that the planner needs no I/O.
#[derive(Debug, Default)]
pub struct Catalog {
    pub search_path: String,
    pub analysis_depth: AnalysisDepth,
    /// Each table and view, by the name that the spec uses for it, and each query by its text. A
    /// table that a view or a query reads is under its [`Catalog::key_of`].
    pub tables: BTreeMap<String, Result<Table>>,
    /// The expressions that read only their own table, by the table's name in the spec and the
    /// expression's checked SQL.
    pub expressions: BTreeMap<(String, String), Result<Analysis, String>>,
    /// The expressions that read other entries or may call admitted functions, by their own entry's
    /// name and their checked SQL.
    pub linked_expressions: BTreeMap<(String, String), Result<Analysis, String>>,
    /// What the server says of each entry's view or query, by the entry's name.
    pub queries: BTreeMap<String, Result<QueryFacts>>,
    /// What has been inferred from those, by the entry's name.
    pub inferences: BTreeMap<String, Result<Inference, String>>,
}

impl Catalog {
    /// Returns a key for `tables` that no name in a spec can be.
    pub fn key_of(table: &TableName) -> String {
        format!("\0{}\0{}", table.schema, table.name)
    }

    /// Returns what the database has said about an expression, or `None` if it was not asked.
    /// Without an `entry`, the expression can read nothing but the table.
    pub fn analysis(
        &self,
        entry: Option<&str>,
        table: &str,
        sql: &str,
    ) -> Option<&Result<Analysis, String>> {
        if let Some(entry) = entry
            && let Some(linked) = self.linked_expressions.get(&(entry.into(), sql.into()))
        {
            return Some(linked);
        }
        self.expressions.get(&(table.into(), sql.into()))
    }
}
