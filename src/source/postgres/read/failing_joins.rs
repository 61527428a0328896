//! The rows on which a join's expression fails. Such a value matches nothing.
//!
//! SQL cannot catch an error, so the values are first found one by one. Statements then step around them by their hashes.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::failing_keys::NOT_A_ROWS;
use crate::{
    document::plan::{JoinExpression, Plan},
    fault::Result,
    source::postgres::{
        connection::pool::Database,
        sql::{self, identifier, literal},
    },
};

/// For each expression that fails somewhere, as statements have it, the same with a guard.
#[derive(Clone, Default)]
pub struct Guards(BTreeMap<String, String>);

impl Guards {
    pub fn apply(&self, statement: &str) -> String {
        self.0
            .iter()
            .fold(statement.into(), |statement, (plain, guarded)| {
                statement.replace(plain, guarded)
            })
    }
}

#[derive(Default)]
pub struct FailingJoins {
    /// By the marked expression: the hashes of the values that it reads in the rows on which it fails.
    known: Mutex<BTreeMap<String, Vec<i64>>>,
}

fn hash(computed: &JoinExpression) -> String {
    format!(
        "hashtextextended(row({})::text collate \"C\", 0)",
        sql::names(&computed.reads)
    )
}

fn guarded(computed: &JoinExpression, hashes: &[i64]) -> String {
    let hashes = sql::list(hashes.iter().map(i64::to_string));
    format!(
        "(case when {} <> all('{{{hashes}}}'::int8[]) then {} end)",
        hash(computed),
        computed.sql
    )
}

impl FailingJoins {
    pub fn guards(&self, plan: &Plan) -> Guards {
        let known = self.known.lock();
        let guard = |computed: &JoinExpression| {
            Some((
                computed.marked(),
                guarded(computed, known.get(&computed.marked())?),
            ))
        };
        Guards(plan.fallible_joins().filter_map(guard).collect())
    }

    /// One for each expression that fails. They quote no value.
    pub fn warnings(&self, plan: &Plan) -> Vec<String> {
        let known = self.known.lock();
        let warning = |computed: &JoinExpression| {
            let JoinExpression { table, sql, .. } = computed;
            let count = known.get(&computed.marked())?.len();
            Some(format!(
                "The join's expression {sql} fails on {count} of the values in {table}, which match nothing. Correct \
                 those rows, or guard the expression with CASE."
            ))
        };
        plan.fallible_joins().filter_map(warning).collect()
    }

    /// Reads each table for values that are not known yet, and says whether there were any.
    pub async fn find_more(&self, database: &Database, plan: &Plan) -> Result<bool> {
        self.find(database, plan, &self.guards(plan)).await
    }

    /// Finds them all afresh, so that those which have been corrected are forgotten.
    pub async fn refresh(&self, database: &Database, plan: &Plan) -> Result<()> {
        self.find(database, plan, &Guards::default())
            .await
            .map(drop)
    }

    async fn find(&self, database: &Database, plan: &Plan, guards: &Guards) -> Result<bool> {
        let mut has_found = false;
        for computed in plan.fallible_joins() {
            let marked = computed.marked();
            let read = database.read(&plan.search_path, [&computed.table]).await?;
            read.batch_execute(&search(computed, &guards.apply(&marked)))
                .await?;
            let found: Vec<i64> = read
                .json("select current_setting('indexpipe.failing')::json", &[])
                .await?
                .remove(0);
            read.end().await?;
            if !found.is_empty() {
                has_found = true;
                self.known.lock().insert(marked, found);
            } else if !guards.0.contains_key(&marked) {
                self.known.lock().remove(&marked);
            }
        }
        Ok(has_found)
    }
}

/// Finds nothing if `first_try` holds for the whole table, and otherwise every value on which the expression fails.
fn search(computed: &JoinExpression, first_try: &str) -> String {
    let (table, expression) = (computed.table.sql(), &computed.sql);
    let columns: String = computed
        .reads
        .iter()
        .map(|column| format!(", {}", column.sql()))
        .collect();
    let values = sql::list(
        computed
            .reads
            .iter()
            .map(|column| format!("\"ip:row\".{0} as {0}", column.sql())),
    );
    let unless_a_rows = format!(
        "if left(sqlstate, 2) in ({}) then raise; end if;",
        sql::list(NOT_A_ROWS.map(literal))
    );
    let code = format!(
        "#variable_conflict use_column
        declare \"ip:row\" record; \"ip:found\" int8[] := '{{}}';
        begin
            begin
                perform count({first_try}) from {table};
            exception when others or assert_failure then
                {unless_a_rows}
                for \"ip:row\" in select distinct on (1) {} as \"ip:hash\"{columns} from {table} loop
                    begin
                        perform {expression} from (select {values}) as {};
                    exception when others or assert_failure then
                        {unless_a_rows}
                        \"ip:found\" := \"ip:found\" || \"ip:row\".\"ip:hash\";
                    end;
                end loop;
            end;
            perform set_config('indexpipe.failing', to_json(\"ip:found\")::text, true);
        end",
        hash(computed),
        identifier(&computed.table.name)
    );
    format!("do {}", sql::block(&code))
}
