//! Has MySQL explain how it would read one document of a view or a query.

use std::collections::BTreeSet;

use crate::{
    document::{key::Key, plan::Plan},
    fault::Result,
    source::{
        backend::WholeScan,
        mysql::{connection::pool::Pool, passing, sql::MySqlSyntax},
        sql::queries,
    },
};

/// See `Checks::whole_scans`.
pub async fn whole_scans(pool: &Pool, plan: &Plan) -> Result<BTreeSet<WholeScan>> {
    let mut scans = BTreeSet::new();
    let mut connection = pool.get().await?;
    connection.begin_read_only().await?;
    for query in queries::all(&MySqlSyntax, plan) {
        if plan.nodes[query.node].derived.is_none() {
            continue;
        }
        // Two keys are passed. MySQL looks up a single key while it plans, and shows no plan if no
        // row has that key.
        let columns = &query.parameters;
        let keys = ["10", "11"].map(|part| Key::new(columns.iter().map(|_| Some(part))));
        let keys = keys.each_ref().map(Option::as_ref);
        connection
            .run(&passing::pass_keys(columns, keys.into_iter()))
            .await?;
        let sql = passing::fill_key_lists(&query.sql, columns, &keys);

        // EXPLAIN takes more privileges than the query does, and its absence is no problem.
        let explained = match connection
            .query(&format!("explain format = traditional {sql}"))
            .await
        {
            Ok(explained) => explained,
            Err(error) if error.server_error().is_some() => continue,
            Err(error) => return Err(error.into()),
        };
        for [_, _, table, _, access, _, _, _, _, rows] in explained.texts() {
            // A subquery's own result has a name such as `<derived2>`.
            if matches!(access.as_str(), "ALL" | "index") && !table.starts_with('<') {
                scans.insert(WholeScan {
                    node: query.node,
                    table,
                    rows: rows.parse().unwrap_or(0),
                });
            }
        }
    }
    connection.roll_back().await?;
    Ok(scans)
}
