//! Whether the tables and the user's privileges, as they are now, let a plan be followed and read.

use std::collections::BTreeSet;

use crate::{
    api::Reason,
    document::plan::{Plan, TableUse},
    fault::{Fault, Result},
    source::{
        mysql::{
            catalog::{
                cascades,
                server::Server,
                tables::{self, Table},
            },
            connection::{error::DENIED, pool::Pool},
            sql::{self, identifier, own_table},
        },
        planner::{Draft, MissingIndex},
    },
};

/// On its own schema, each with a statement that takes it. `{table}` never exists, so none has an effect.
const OWN_PRIVILEGES: [(&str, &str); 6] = [
    ("SELECT", "select 1 from {table}"),
    ("INSERT", "insert into {table} values ()"),
    ("UPDATE", "update {table} set n = 0"),
    ("DELETE", "delete from {table}"),
    ("CREATE", "create table {table} (n int, n int)"),
    ("DROP", "drop table {table}"),
];

pub fn own_grant(schema: &str, account: &str) -> String {
    format!(
        "GRANT {} ON {}.* TO {account};",
        sql::list(OWN_PRIVILEGES.map(|(name, _)| name)),
        identifier(schema)
    )
}

pub async fn own_schema_problem(
    pool: &Pool,
    server: &Server,
    schema: &str,
) -> Result<Option<Fault>> {
    let (mut connection, mut lacking) = (pool.get().await?, Vec::new());
    for (privilege, statement) in OWN_PRIVILEGES {
        match connection
            .run(&statement.replace("{table}", &own_table(schema, "never_made")))
            .await
        {
            Err(error) if error.is_among(&DENIED) => lacking.push(privilege),
            Err(error) if error.refusal().is_none() => return Err(error.into()),
            _ => {}
        }
    }
    let message = format!(
        "User {} lacks {} on the pipeline's own schema, which holds its tickets and markers. Run: {}",
        server.account,
        lacking.join(", "),
        own_grant(schema, &server.account)
    );
    Ok((!lacking.is_empty()).then(|| Fault::new(Reason::PermissionDenied, message)))
}

/// Debezium reads each table's definition, which grants on single columns do not allow.
pub async fn definition_problems(pool: &Pool, server: &Server, plan: &Plan) -> Result<Vec<Fault>> {
    let (mut connection, mut problems) = (pool.get().await?, Vec::new());
    for used in &plan.tables {
        match connection
            .run(&format!("show create table {}", sql::table(&used.name)))
            .await
        {
            Err(error) if error.is_among(&DENIED) => {
                let (entry, account) = (&used.entry, &server.account);
                let fix = format!("GRANT SELECT ON {} TO {account};", sql::table(&used.name));
                let message = format!(
                    "Entry {entry}: the connector needs a grant on the whole of {}. Run: {fix}",
                    used.name
                );
                problems.push(Fault::new(Reason::PermissionDenied, message));
            }
            answer => drop(answer?),
        }
    }
    Ok(problems)
}

pub fn log_problems(server: &Server, plan: &Plan, schema: &String) -> Vec<Fault> {
    let databases: BTreeSet<_> = plan
        .tables
        .iter()
        .map(|used| &used.name.schema)
        .chain([schema])
        .collect();
    databases
        .into_iter()
        .filter_map(|database| server.unlogged(database))
        .collect()
}

/// What planning again would not find.
pub fn table_problems(plan: &Plan, tables: &[Table]) -> Vec<Fault> {
    let mut problems = Vec::new();
    for used in plan.read_tables() {
        let Some(table) = tables::find(tables, &used.name) else {
            continue;
        };
        let (entry, name, engine) = (&used.entry, &used.name, &table.engine);
        if engine != "InnoDB" && !engine.is_empty() {
            let message = format!(
                "Entry {entry}: {name} uses the {engine} engine, and only InnoDB commits in step with the binlog. Run: \
                 ALTER TABLE {} ENGINE = InnoDB; which blocks writes while it copies the table.",
                sql::table(name)
            );
            problems.push(Fault::new(Reason::UnsupportedTable, message));
        }
    }
    problems.extend(
        plan.tables
            .iter()
            .filter_map(|used| unparsable_column(used, tables::find(tables, &used.name)?)),
    );
    problems
}

/// Debezium skips a definition that it cannot parse, and then fails at each change of that table, even if the column is
/// not in use.
fn unparsable_column(used: &TableUse, table: &Table) -> Option<Fault> {
    let has_a_default = |expression: &str| {
        let call = expression
            .split_once("json_value(")
            .and_then(|(_, call)| call.split_once(" default "));
        call.is_some_and(|(_, rest)| rest.contains(" on empty") || rest.contains(" on error"))
    };
    let (column, _) = table
        .details
        .iter()
        .find(|(_, details)| has_a_default(&details.generation))?;
    let message = format!(
        "Entry {}: {}.{column} is generated by JSON_VALUE with a DEFAULT, which Debezium cannot parse. Take that clause \
         out, and put COALESCE around the call in its place.",
        used.entry, used.name
    );
    Some(Fault::new(Reason::UnsupportedTable, message))
}

/// It blocks writers only for a moment at its start and its end.
pub fn index_statement(missing: &MissingIndex, tables: &[Table]) -> Option<String> {
    let table = tables::find(tables, &missing.table).filter(|_| missing.definition.is_some())?;
    let part = |name: &String| {
        // Only the start of a long value can be indexed.
        let column_type = &table.details.get(name)?.column_type;
        let length: Option<u32> = column_type
            .trim_matches(|c: char| !c.is_ascii_digit())
            .parse()
            .ok();
        let is_long = column_type.ends_with("text")
            || column_type.ends_with("blob")
            || (column_type.starts_with("var") && length > Some(255));
        Some(format!(
            "{}{}",
            identifier(name),
            if is_long { "(191)" } else { "" }
        ))
    };
    let parts = sql::list(missing.joined_by.iter().filter_map(part));
    Some(format!(
        "ALTER TABLE {} ADD INDEX ({parts}), ALGORITHM = INPLACE, LOCK = NONE;",
        sql::table(&missing.table)
    ))
}

/// Every statement queues behind one that waits for its lock.
pub const LIMIT_LOCKS: &str = "SET SESSION lock_wait_timeout = 2;";

/// What stops no pipeline today, and will cost it or the database later.
pub fn warnings(draft: &Draft, tables: &[Table]) -> Vec<String> {
    let about_index = |missing: &MissingIndex| {
        let fix = match index_statement(missing, tables) {
            Some(statement) => format!("Run: {LIMIT_LOCKS} {statement}"),
            None => "MySQL joins by index only on a plain column, so keep the value in an indexed one, or in a junction table.".into(),
        };
        format!(
            "{} is joined by {}, which has no index, so each change may scan it. {fix}",
            missing.table,
            missing.joined_by.join(", ")
        )
    };
    draft
        .missing_indexes
        .iter()
        .map(about_index)
        .chain(cascades::warnings(&draft.plan))
        .collect()
}
