//! Has PostgreSQL explain how it would read one document of a view or a query.

use std::collections::BTreeSet;

use serde_json::Value;
use tokio_postgres::types::ToSql;

use crate::{
    document::plan::Plan,
    fault::Result,
    source::{
        backend::WholeScan,
        postgres::{connection::pool::Database, sql::PostgresSyntax},
        sql::queries,
    },
};

const ROWS_OF_TABLE: &str = "select to_json(reltuples::int8) from pg_class
    where relname = $2 and relnamespace = to_regnamespace(quote_ident($1))";

/// See `Checks::whole_scans`.
pub async fn whole_scans(database: &Database, plan: &Plan) -> Result<BTreeSet<WholeScan>> {
    let mut scans = BTreeSet::new();
    let read = database.read(&plan.search_path, []).await?;
    for query in queries::all(&PostgresSyntax, plan) {
        if plan.nodes[query.node].derived.is_none() {
            continue;
        }
        // A null is a key of any type.
        let one_key: Vec<Option<&str>> = vec![None];
        let parameters = vec![&one_key as &(dyn ToSql + Sync); query.parameters.len()];
        let explain = format!("explain (verbose, format json) {}", query.sql);
        let explained: Vec<Value> = read.json(&explain, &parameters).await?;

        for step in whole_scans_below(&explained[0][0]["Plan"]) {
            let [schema, table] =
                ["Schema", "Relation Name"].map(|key| step[key].as_str().unwrap_or_default());
            for rows in read.json(ROWS_OF_TABLE, &[&schema, &table]).await? {
                scans.insert(WholeScan {
                    node: query.node,
                    table: format!("{schema}.{table}"),
                    rows,
                });
            }
        }
    }
    read.end().await?;
    Ok(scans)
}

/// Returns the steps of a query plan that read a table with no condition on an index.
fn whole_scans_below(step: &Value) -> Vec<&Value> {
    let mut found = Vec::new();
    let is_whole = match step["Node Type"].as_str() {
        Some("Seq Scan") => true,
        Some("Index Scan" | "Index Only Scan") => step["Index Cond"].is_null(),
        _ => false,
    };
    if is_whole {
        found.push(step);
    }
    for below in step["Plans"].as_array().into_iter().flatten() {
        found.extend(whole_scans_below(below));
    }
    found
}
