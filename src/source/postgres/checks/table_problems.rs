//! Whether the tables, as they are now, can be published, followed and read as a plan needs.

use std::collections::BTreeSet;

use super::dba_statements;
use crate::{
    api::Reason,
    document::plan::{Plan, TableUse},
    fault::Fault,
    source::postgres::{
        catalog::{
            replica_identity,
            table::{Leaf, Table},
        },
        sql::{self, identifier},
    },
};

pub const SAFE_ORDER: &str = " If a migration replaces the key, the safe order is CREATE UNIQUE INDEX CONCURRENTLY first, \
    and then one ALTER TABLE with both DROP CONSTRAINT and ADD PRIMARY KEY USING INDEX.";

pub fn problems(plan: &Plan, tables: &[Table], role: &str) -> Vec<Fault> {
    let mut problems = Vec::new();
    for used in &plan.tables {
        let found = match tables.iter().find(|table| table.name == used.name) {
            Some(table) => {
                problems.extend(lost_columns(used, table));
                table_problems(plan, used, table, role)
            }
            None => {
                vec![(
                    Reason::UnknownTable,
                    format!(
                        "{} no longer exists; restore it, or correct the spec",
                        used.name
                    ),
                )]
            }
        };
        let fault =
            |(reason, problem)| Fault::new(reason, format!("Entry {}: {problem}", used.entry));
        problems.extend(found.into_iter().map(fault));
    }
    problems
}

fn lost_columns(used: &TableUse, table: &Table) -> Vec<Fault> {
    let lost = used
        .columns
        .keys()
        .filter(|name| table.column(name).is_none());
    let fault = |name: &String| {
        let problem = "was dropped or renamed; restore it, or correct the spec";
        Fault::new(
            Reason::UnknownColumn,
            format!(
                "Entry {}: {}.{name} {problem}",
                used.entry_of(name),
                used.name
            ),
        )
    };
    lost.map(fault).collect()
}

/// One problem for all the partitions that share it.
fn identity_problem(used: &TableUse, table: &Table) -> Option<String> {
    let unfit: Vec<_> = table
        .leaves
        .iter()
        .filter(|leaf| leaf.logged && !replica_identity::fits(used, table, leaf))
        .collect();
    let breaking = unfit
        .iter()
        .find(|leaf| replica_identity::breaks_updates(table, leaf));
    let leaf = breaking.or(unfit.first())?;
    let would_fail = "so publishing it would make the application's updates fail";
    let (problem, advice) = if breaking.is_none() {
        let lacking = used
            .identity
            .iter()
            .filter(|name| !leaf.identity.contains(name));
        (
            format!(
                "lacks {}, so a change would not say which document it left",
                sql::list(lacking)
            ),
            "",
        )
    } else if leaf.full_identity || !leaf.identity.is_empty() {
        (
            format!("includes a virtual generated column, {would_fail}"),
            "",
        )
    } else {
        (
            format!(
                "is missing (no primary key, a deferrable one, or a dropped index), {would_fail}"
            ),
            SAFE_ORDER,
        )
    };
    let fix = match dba_statements::for_identity(used, table) {
        Ok(statements) => statements.advice(),
        Err(obstacle) => obstacle,
    };
    Some(format!(
        "the replica identity of {} {problem}.{advice} {fix}",
        some_of(table, leaf, unfit.len())
    ))
}

fn some_of(table: &Table, leaf: &Leaf, count: usize) -> String {
    match count {
        1 => leaf.name.to_string(),
        _ => format!(
            "{count} partitions of {}, such as {},",
            table.name, leaf.name
        ),
    }
}

fn privilege_problem(plan: &Plan, used: &TableUse, table: &Table, role: &str) -> Option<String> {
    let clocks = plan
        .changed_at
        .iter()
        .filter(|clock| clock.table == table.name);
    let needed = used
        .columns
        .values()
        .chain(clocks.filter_map(|clock| clock.initial.as_ref()));
    let is_readable = |name: &&String| table.column(name).is_none_or(|column| column.readable);
    let lacking: BTreeSet<_> = needed
        .map(|column| &column.name)
        .filter(|name| !is_readable(name))
        .collect();
    if lacking.is_empty() && table.is_schema_usable {
        return None;
    }
    let (name, schema) = (&table.name, identifier(&table.name.schema));
    let mut grants = Vec::new();
    if !table.is_schema_usable {
        grants.push(format!("GRANT USAGE ON SCHEMA {schema} TO {role};"));
    }
    if !lacking.is_empty() {
        // Whoever granted single columns meant to keep the others from it.
        let has_some = table.columns.iter().any(|column| column.readable);
        let columns = if has_some {
            format!(" ({})", sql::identifiers(lacking))
        } else {
            String::new()
        };
        grants.push(format!(
            "GRANT SELECT{columns} ON {} TO {role};",
            name.sql()
        ));
    }
    Some(format!(
        "role {role} cannot read {name}. Run: {}",
        grants.join(" ")
    ))
}

fn table_problems(
    plan: &Plan,
    used: &TableUse,
    table: &Table,
    role: &str,
) -> Vec<(Reason, String)> {
    let (name, role) = (&table.name, identifier(role));
    let mut problems = Vec::new();
    let unlogged: Vec<_> = table.leaves.iter().filter(|leaf| !leaf.logged).collect();
    if let Some(leaf) = unlogged.first() {
        let problem = format!(
            "{} writes no WAL. If it is unlogged, use ALTER TABLE ... SET LOGGED, which blocks it while it is rewritten",
            some_of(table, leaf, unlogged.len())
        );
        problems.push((Reason::UnsupportedTable, problem));
    }
    problems
        .extend(identity_problem(used, table).map(|problem| (Reason::ReplicaIdentity, problem)));
    problems.extend(
        privilege_problem(plan, used, table, &role)
            .map(|problem| (Reason::PermissionDenied, problem)),
    );
    if table.hides_rows {
        let problem = format!("row-level security on {name} hides rows, which would look deleted");
        problems.push((
            Reason::RowSecurity,
            format!("{problem}. Run: ALTER ROLE {role} BYPASSRLS;"),
        ));
    }
    if table.has_inheritors {
        let problem = "whose changes arrive under their own names; use declarative partitions";
        problems.push((
            Reason::UnsupportedTable,
            format!("other tables inherit from {name}, {problem}"),
        ));
    }
    if let Some(whole) = table
        .partition_of
        .iter()
        .find(|whole| plan.table(whole).is_some())
    {
        let problem =
            "and its changes arrive under that name only; use the whole table with a `where`";
        problems.push((
            Reason::UnsupportedTable,
            format!("{name} is a partition of {whole}, {problem}"),
        ));
    }
    let mut lowercase: Vec<_> = table
        .columns
        .iter()
        .map(|column| column.name.to_lowercase())
        .collect();
    lowercase.sort();
    if let Some(pair) = lowercase.windows(2).find(|pair| pair[0] == pair[1]) {
        let problem = "but for their case, which Debezium cannot tell apart; rename one";
        problems.push((
            Reason::UnsupportedTable,
            format!("{name} has two columns named {} {problem}", pair[0]),
        ));
    }
    problems
}
