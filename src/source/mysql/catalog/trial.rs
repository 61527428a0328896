//! Has the server try a plan's statements, which finds joins and orders that the types do not
//! allow.

use std::collections::BTreeSet;

use crate::{
    api::Reason,
    document::plan::Plan,
    fault::{Fault, Result},
    source::{
        mysql::{connection::pool::Pool, passing, sql::MySqlSyntax},
        sql::{crossings, lookups, queries},
        statements::Period,
    },
};

/// Runs each of a plan's statements for no keys. Returns one problem for each entry that has a
/// statement which the server refuses.
pub async fn refused_statements(pool: &Pool, plan: &Plan) -> Result<Vec<Fault>> {
    let statements = all_statements(plan);
    let mut connection = pool.get().await?;
    connection.run(&passing::pass_rows(&[])).await?;
    connection.begin_read_only().await?;

    let mut problems = Vec::new();
    let mut refused_nodes = BTreeSet::new();
    for NodeStatement { node, sql } in statements {
        let sql = passing::fill_key_lists(&sql, &[], &[]);
        let Err(error) = connection.run(&format!("({sql}) limit 0")).await else {
            continue;
        };

        let complaint = error.into_complaint()?;
        if refused_nodes.insert(node) {
            let problem = format!(
                "Entry {}: {complaint}; its join and orderBy need values that compare, so give \
                 texts one collation, as with COLLATE",
                plan.nodes[node].name
            );
            problems.push(Fault::new(Reason::InvalidJoin, problem));
        }
    }
    connection.roll_back().await?;
    Ok(problems)
}

struct NodeStatement {
    /// The index of the node that the statement is for.
    node: usize,
    sql: String,
}

fn all_statements(plan: &Plan) -> Vec<NodeStatement> {
    let mut statements = Vec::new();
    for query in queries::all(&MySqlSyntax, plan) {
        statements.push(NodeStatement {
            node: query.node,
            sql: query.sql,
        });
    }
    let mut all_lookups = lookups::all(&MySqlSyntax, plan);
    all_lookups.extend(crossings::all(&MySqlSyntax, plan, Period::FOR_TRIALS));
    for lookup in all_lookups {
        let node = lookup.node;
        for sql in [lookup.evaluation, lookup.sql].into_iter().flatten() {
            statements.push(NodeStatement { node, sql });
        }
    }
    statements
}
