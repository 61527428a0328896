//! Whether the tables, as they are now, can be published, followed and read as a plan needs.

use super::{
    catalog::{Leaf, Table},
    sql::{self, identifier},
};
use crate::{
    api::Reason,
    document::plan::{Plan, TableUse},
    fault::Fault,
};

pub fn problems(plan: &Plan, tables: &[Table], role: &str) -> Vec<Fault> {
    let mut problems = Vec::new();
    for used in &plan.tables {
        let found = match tables.iter().find(|table| table.name == used.name) {
            Some(table) => table_problems(plan, used, table, role),
            None => {
                vec![(Reason::UnknownTable, format!("{} no longer exists; restore it, or correct the spec", used.name))]
            }
        };
        let fault = |(reason, problem)| Fault::new(reason, format!("Entry {}: {problem}", used.entry));
        problems.extend(found.into_iter().map(fault));
    }
    problems
}

/// Whether the application's updates and deletes still work once the table is in a publication.
pub fn is_safe_to_publish(table: &Table) -> bool {
    let is_safe =
        |leaf: &Leaf| leaf.logged && !leaf.generated_in_identity && (leaf.full_identity || !leaf.identity.is_empty());
    table.leaves.iter().all(is_safe)
}

pub fn identity_fits(used: &TableUse, leaf: &Leaf) -> bool {
    let holds_all = !leaf.identity.is_empty() && used.identity.iter().all(|name| leaf.identity.contains(name));
    !leaf.generated_in_identity && (leaf.full_identity || holds_all)
}

/// FULL is simplest, but with a generated column it makes PostgreSQL 18 refuse updates.
pub fn identity_fix(used: &TableUse, table: &Table, leaf: &Leaf) -> String {
    let name = leaf.name.sql();
    if leaf.full_is_safe {
        return format!("ALTER TABLE {name} REPLICA IDENTITY FULL;");
    }
    let mut columns = table.key().unwrap_or_default().to_vec();
    columns.extend(used.identity.iter().filter(|name| !columns.contains(name)).cloned().collect::<Vec<_>>());
    let index = identifier(&format!("indexpipe_identity_{}", crate::api::digest(&(&leaf.name, &columns), 8)));
    let nullable: Vec<_> = columns.iter().filter(|&name| !table.is_not_null(std::slice::from_ref(name))).collect();
    let not_null =
        nullable.iter().map(|column| format!("ALTER TABLE {name} ALTER {} SET NOT NULL; ", identifier(column)));
    format!(
        "{}CREATE UNIQUE INDEX CONCURRENTLY IF NOT EXISTS {index} ON {name} ({}); \
         ALTER TABLE {name} REPLICA IDENTITY USING INDEX {index};",
        not_null.collect::<String>(),
        sql::identifiers(&columns)
    )
}

fn table_problems(plan: &Plan, used: &TableUse, table: &Table, role: &str) -> Vec<(Reason, String)> {
    let (name, role) = (&table.name, identifier(role));
    let mut problems = Vec::new();
    for column in used.columns.values() {
        match table.column(&column.name) {
            None => problems.push((
                Reason::UnknownColumn,
                format!("{name}.{} was dropped or renamed; restore it, or correct the spec", column.name),
            )),
            Some(now) if now.declared != column.declared => problems.push((
                Reason::ColumnRetyped,
                format!(
                    "{name}.{} changed from {} to {}; change it back, or build anew with `indexpipe rebuild`",
                    column.name, column.declared, now.declared
                ),
            )),
            Some(_) => {}
        }
    }
    for leaf in &table.leaves {
        let problem = if !leaf.logged {
            let problem = format!(
                "{} writes no WAL. If it is unlogged, run: ALTER TABLE {} SET LOGGED;",
                leaf.name,
                leaf.name.sql()
            );
            problems.push((Reason::UnsupportedTable, problem));
            continue;
        } else if identity_fits(used, leaf) {
            continue;
        } else if leaf.generated_in_identity {
            "includes a generated column, so publishing it would make the application's updates fail".into()
        } else if leaf.identity.is_empty() {
            "is missing (no primary key, a deferrable one, or a dropped index), so publishing it would make the \
             application's updates fail"
                .into()
        } else {
            let lacking = used.identity.iter().filter(|name| !leaf.identity.contains(name));
            format!("lacks {}, so a change would not say which document it left", sql::list(lacking))
        };
        let fix = identity_fix(used, table, leaf);
        problems
            .push((Reason::ReplicaIdentity, format!("the replica identity of {} {problem}. Run: {fix}", leaf.name)));
    }
    if !table.readable {
        let (schema, table) = (identifier(&name.schema), name.sql());
        let fix = format!("GRANT USAGE ON SCHEMA {schema} TO {role}; GRANT SELECT ON {table} TO {role};");
        problems.push((Reason::PermissionDenied, format!("role {role} cannot read {name}. Run: {fix}")));
    }
    if table.hides_rows {
        let problem = format!("row-level security on {name} hides rows, which would look deleted");
        problems.push((Reason::RowSecurity, format!("{problem}. Run: ALTER ROLE {role} BYPASSRLS;")));
    }
    if table.has_inheritors {
        let problem = "whose changes arrive under their own names; use declarative partitions";
        problems.push((Reason::UnsupportedTable, format!("other tables inherit from {name}, {problem}")));
    }
    if let Some(whole) = table.partition_of.iter().find(|whole| plan.table(whole).is_some()) {
        let problem = "and its changes arrive under that name only; use the whole table with a `where`";
        problems.push((Reason::UnsupportedTable, format!("{name} is a partition of {whole}, {problem}")));
    }
    let mut lowercase: Vec<_> = table.columns.iter().map(|column| column.name.to_lowercase()).collect();
    lowercase.sort();
    if let Some(pair) = lowercase.windows(2).find(|pair| pair[0] == pair[1]) {
        let problem = "but for their case, which Debezium cannot tell apart; rename one";
        problems.push((Reason::UnsupportedTable, format!("{name} has two columns named {} {problem}", pair[0])));
    }
    problems
}
