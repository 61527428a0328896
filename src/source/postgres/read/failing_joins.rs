//! Steps around the rows on which a join's expression fails. Such a row matches nothing.
//!
//! Suppose that a join has the expression `(data ->> 'owner')::int`, and one row has the owner
//! `"none"`. Every query that scans past that row fails, whichever documents it is about. A query
//! cannot catch an error, so we first find the failing values, by trying them one at a time. Later
//! statements put a *guard* around the expression, which knows those values by their hashes and
//! gives null for them.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::failing_keys::raise_server_errors;
use crate::{
    document::plan::{JoinExpression, Plan},
    fault::Result,
    source::postgres::{
        connection::pool::Database,
        sql::{self, identifier},
    },
};

/// The guards for the expressions of one plan that are known to fail.
#[derive(Clone, Default)]
pub struct Guards {
    /// Each expression within its guard, by the expression's marked SQL as statements have it.
    guarded: BTreeMap<String, String>,
}

impl Guards {
    /// Returns `statement` with a guard around each expression that is known to fail.
    pub fn apply(&self, statement: &str) -> String {
        let mut statement = statement.to_owned();
        for (marked, guarded) in &self.guarded {
            statement = statement.replace(marked, guarded);
        }
        statement
    }
}

/// The values on which the expressions of joins are known to fail.
#[derive(Default)]
pub struct FailingJoins {
    /// By an expression's marked SQL: the hash of what it reads in each row on which it fails.
    failing_hashes: Mutex<BTreeMap<String, Vec<i64>>>,
}

impl FailingJoins {
    /// Returns guards against all the failing values that are known so far.
    pub fn guards(&self, plan: &Plan) -> Guards {
        let failing_hashes = self.failing_hashes.lock();

        let mut guarded = BTreeMap::new();
        for expression in plan.fallible_joins() {
            let marked = expression.marked();
            if let Some(hashes) = failing_hashes.get(&marked) {
                guarded.insert(marked, with_guard(expression, hashes));
            }
        }
        Guards { guarded }
    }

    /// Returns a warning for each expression that is known to fail. No warning quotes a value.
    pub fn warnings(&self, plan: &Plan) -> Vec<String> {
        let failing_hashes = self.failing_hashes.lock();

        let mut warnings = Vec::new();
        for expression in plan.fallible_joins() {
            let Some(hashes) = failing_hashes.get(&expression.marked()) else {
                continue;
            };
            let JoinExpression { table, sql, .. } = expression;
            let count = hashes.len();
            warnings.push(format!(
                "The join's expression {sql} fails on {count} of the values in {table}, which \
                 match nothing. Correct those rows, or guard the expression with CASE."
            ));
        }
        warnings
    }

    /// Searches the tables for failing values that are not known yet. Returns true if it finds any.
    pub async fn find_more(&self, database: &Database, plan: &Plan) -> Result<bool> {
        self.search(database, plan, &self.guards(plan)).await
    }

    /// Finds all the failing values afresh, and so forgets those that have been corrected.
    pub async fn refresh(&self, database: &Database, plan: &Plan) -> Result<()> {
        self.search(database, plan, &Guards::default()).await?;
        Ok(())
    }

    /// Notes all the failing values of each expression that fails in spite of `guards`. Returns
    /// true if there is such an expression.
    async fn search(&self, database: &Database, plan: &Plan, guards: &Guards) -> Result<bool> {
        let mut has_found_any = false;
        for expression in plan.fallible_joins() {
            let marked = expression.marked();
            let guarded = guards.apply(&marked);
            let hashes = read_failing_hashes(database, plan, expression, &guarded).await?;

            if !hashes.is_empty() {
                has_found_any = true;
                self.failing_hashes.lock().insert(marked, hashes);
            } else if !guards.guarded.contains_key(&marked) {
                // The expression had no guard and did not fail, so no failing value is left.
                self.failing_hashes.lock().remove(&marked);
            }
        }
        Ok(has_found_any)
    }
}

/// Returns no hashes if `guarded`, which is the expression with any guard that it has, works for
/// the whole table. Otherwise returns the hash of every value on which the bare expression fails.
async fn read_failing_hashes(
    database: &Database,
    plan: &Plan,
    expression: &JoinExpression,
    guarded: &str,
) -> Result<Vec<i64>> {
    let search = search_statement(expression, guarded);
    let result_query = "select current_setting('indexpipe.failing')::json";

    let read = database
        .read(&plan.search_path, [&expression.table])
        .await?;
    read.batch_execute(&search).await?;
    let hashes = read.json(result_query, &[]).await?.remove(0);
    read.end().await?;
    Ok(hashes)
}

/// Returns the DO statement of [`read_failing_hashes`]. A DO statement gives no rows, so this one
/// leaves its result in the setting `indexpipe.failing`.
fn search_statement(expression: &JoinExpression, guarded: &str) -> String {
    let table = expression.table.sql();
    let table_alias = identifier(&expression.table.name);
    let bare = &expression.sql;
    let hash = hash_of_inputs(expression);
    let raise_server_errors = raise_server_errors();

    let mut hash_and_inputs = vec![format!("{hash} as \"ip:hash\"")];
    let mut inputs_of_row = Vec::new();
    for column in &expression.reads {
        let column = column.sql();
        inputs_of_row.push(format!("\"ip:row\".{column} as {column}"));
        hash_and_inputs.push(column);
    }
    let hash_and_inputs = sql::list(hash_and_inputs);
    let inputs_of_row = sql::list(inputs_of_row);

    let code = format!(
        r#"#variable_conflict use_column
        declare
            "ip:row" record;
            "ip:found" int8[] := '{{}}';
        begin
            begin
                perform count({guarded}) from {table};
            exception when others or assert_failure then
                {raise_server_errors}
                for "ip:row" in select distinct on (1) {hash_and_inputs} from {table} loop
                    begin
                        perform {bare} from (select {inputs_of_row}) as {table_alias};
                    exception when others or assert_failure then
                        {raise_server_errors}
                        "ip:found" := "ip:found" || "ip:row"."ip:hash";
                    end;
                end loop;
            end;
            perform set_config('indexpipe.failing', to_json("ip:found")::text, true);
        end"#
    );
    format!("do {}", sql::block(&code))
}

/// Returns SQL that gives null where the expression's inputs have one of `failing_hashes`, and the
/// expression's value elsewhere.
fn with_guard(expression: &JoinExpression, failing_hashes: &[i64]) -> String {
    let hash = hash_of_inputs(expression);
    let failing_hashes = sql::list(failing_hashes.iter().map(i64::to_string));
    let bare = &expression.sql;
    format!("(case when {hash} <> all('{{{failing_hashes}}}'::int8[]) then {bare} end)")
}

/// Returns SQL for one hash of all the columns that the expression reads.
fn hash_of_inputs(expression: &JoinExpression) -> String {
    let inputs = sql::names(&expression.reads);
    format!("hashtextextended(row({inputs})::text collate \"C\", 0)")
}
