//! Finds what keeps a plan's tables from being published, followed and read as the plan needs.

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

/// Tells how to replace a table's key with no harm to the application. The text follows another
/// sentence, and so begins with a space.
pub const ADVICE_ON_KEYS: &str = " If a migration replaces the key, the safe order is \
    CREATE UNIQUE INDEX CONCURRENTLY first, and then one ALTER TABLE with both DROP CONSTRAINT and \
    ADD PRIMARY KEY USING INDEX.";

/// Returns the problems of each of the plan's tables. `tables` are the tables that exist, and
/// `role` is the role that is to read them.
pub fn problems(plan: &Plan, tables: &[Table], role: &str) -> Vec<Fault> {
    let role = identifier(role);

    let mut problems = Vec::new();
    for used in &plan.tables {
        let Some(table) = tables.iter().find(|table| table.name == used.name) else {
            problems.push(missing_table(used));
            continue;
        };
        let check = TableCheck {
            plan,
            used,
            table,
            role: &role,
        };
        problems.extend(check.problems());
    }
    problems
}

/// One table, to be held against what a plan needs of it.
struct TableCheck<'a> {
    plan: &'a Plan,
    used: &'a TableUse,
    table: &'a Table,
    /// The role that is to read the table, already quoted.
    role: &'a str,
}

impl TableCheck<'_> {
    fn problems(&self) -> Vec<Fault> {
        let mut problems = self.missing_columns();
        problems.extend(self.unlogged_problem());
        problems.extend(self.identity_problem());
        problems.extend(self.privilege_problem());
        problems.extend(self.row_security_problem());
        problems.extend(self.inheritance_problem());
        problems.extend(self.partition_problem());
        problems.extend(self.column_case_problem());
        problems
    }

    fn missing_columns(&self) -> Vec<Fault> {
        let mut problems = Vec::new();
        for column in self.used.columns.keys() {
            if self.table.column(column).is_some() {
                continue;
            }
            let problem = format!(
                "{}.{column} was dropped or renamed; restore it, or correct the spec",
                self.used.name
            );
            let entry = self.used.entry_of(column);
            problems.push(entry_fault(Reason::UnknownColumn, entry, &problem));
        }
        problems
    }

    fn unlogged_problem(&self) -> Option<Fault> {
        let leaves = &self.table.leaves;
        let unlogged: Vec<_> = leaves.iter().filter(|leaf| !leaf.logged).collect();
        let example = unlogged.first()?;

        let problem = format!(
            "{} writes no WAL. If it is unlogged, use ALTER TABLE ... SET LOGGED, which blocks it \
             while it is rewritten",
            self.name_leaves(example, unlogged.len())
        );
        Some(self.fault(Reason::UnsupportedTable, &problem))
    }

    /// Returns one problem for all the leaves whose replica identity does not fit.
    fn identity_problem(&self) -> Option<Fault> {
        let unfit = replica_identity::unfit_leaves(self.used, self.table);

        // The message describes one leaf. A leaf that would harm the application matters most.
        let harmful = unfit
            .iter()
            .find(|leaf| replica_identity::breaks_updates(self.table, leaf));
        let example = harmful.or(unfit.first())?;

        let leaves = self.name_leaves(example, unfit.len());
        let flaw = self.describe_identity_flaw(example);
        let fix = match dba_statements::for_identity(self.used, self.table) {
            Ok(statements) => statements.advice(),
            Err(obstacle) => obstacle,
        };
        let problem = format!("the replica identity of {leaves} {flaw} {fix}");
        Some(self.fault(Reason::ReplicaIdentity, &problem))
    }

    /// Returns the end of a sentence that says why a leaf's replica identity does not fit.
    fn describe_identity_flaw(&self, leaf: &Leaf) -> String {
        let harm = "so publishing it would make the application's updates fail";
        if !leaf.has_identity() {
            return format!(
                "is missing (no primary key, a deferrable one, or a dropped index), \
                 {harm}.{ADVICE_ON_KEYS}"
            );
        }
        if replica_identity::breaks_updates(self.table, leaf) {
            return format!("includes a virtual generated column, {harm}.");
        }

        let needed = &self.used.identity;
        let lacking = sql::list(needed.iter().filter(|name| !leaf.identity_has(name)));
        format!("lacks {lacking}, so a change would not say which document it left.")
    }

    fn privilege_problem(&self) -> Option<Fault> {
        let role = self.role;
        let name = &self.table.name;

        let mut grants = Vec::new();
        if !self.table.is_schema_usable {
            let schema = identifier(&name.schema);
            grants.push(format!("GRANT USAGE ON SCHEMA {schema} TO {role};"));
        }
        grants.extend(self.missing_select_grant());
        if grants.is_empty() {
            return None;
        }

        let problem = format!("role {role} cannot read {name}. Run: {}", grants.join(" "));
        Some(self.fault(Reason::PermissionDenied, &problem))
    }

    /// Returns the statement that lets the role read the plan's columns, unless it can already.
    fn missing_select_grant(&self) -> Option<String> {
        let mut unreadable = self.needed_columns();
        unreadable.retain(|name| {
            self.table
                .column(name)
                .is_some_and(|column| !column.readable)
        });
        if unreadable.is_empty() {
            return None;
        }

        let role = self.role;
        let table = self.table.name.sql();
        // Whoever granted single columns meant to keep the other columns from the role.
        let has_column_grants = self.table.columns.iter().any(|column| column.readable);
        if has_column_grants {
            let columns = sql::identifiers(unreadable);
            Some(format!("GRANT SELECT ({columns}) ON {table} TO {role};"))
        } else {
            Some(format!("GRANT SELECT ON {table} TO {role};"))
        }
    }

    /// Returns the names of the columns that the plan reads. They include the `initial` of each
    /// `changedAt`.
    fn needed_columns(&self) -> BTreeSet<&str> {
        let mut names = BTreeSet::new();
        for column in self.used.columns.values() {
            names.insert(column.name.as_str());
        }
        for changed_at in &self.plan.changed_at {
            if changed_at.table == self.table.name
                && let Some(initial) = &changed_at.initial
            {
                names.insert(initial.name.as_str());
            }
        }
        names
    }

    fn row_security_problem(&self) -> Option<Fault> {
        if !self.table.hides_rows {
            return None;
        }
        let problem = format!(
            "row-level security on {} hides rows, which would look deleted. \
             Run: ALTER ROLE {} BYPASSRLS;",
            self.table.name, self.role
        );
        Some(self.fault(Reason::RowSecurity, &problem))
    }

    fn inheritance_problem(&self) -> Option<Fault> {
        if !self.table.has_inheritors {
            return None;
        }
        let problem = format!(
            "other tables inherit from {}, whose changes arrive under their own names; use \
             declarative partitions",
            self.table.name
        );
        Some(self.fault(Reason::UnsupportedTable, &problem))
    }

    /// Returns a problem if the table is a partition of another table that the plan uses.
    fn partition_problem(&self) -> Option<Fault> {
        let mut ancestors = self.table.partition_of.iter();
        let ancestor = ancestors.find(|ancestor| self.plan.table(ancestor).is_some())?;
        let problem = format!(
            "{} is a partition of {ancestor}, and its changes arrive under that name only; use \
             the whole table with a `where`",
            self.table.name
        );
        Some(self.fault(Reason::UnsupportedTable, &problem))
    }

    /// Returns a problem if the names of two columns differ only in their case.
    fn column_case_problem(&self) -> Option<Fault> {
        let columns = self.table.columns.iter();
        let mut names: Vec<_> = columns.map(|column| column.name.to_lowercase()).collect();
        names.sort();
        let duplicates = names.windows(2).find(|pair| pair[0] == pair[1])?;

        let problem = format!(
            "{} has two columns named {} but for their case, which Debezium cannot tell apart; \
             rename one",
            self.table.name, duplicates[0]
        );
        Some(self.fault(Reason::UnsupportedTable, &problem))
    }

    /// Returns the subject of a sentence about `count` leaves, of which `example` is one.
    fn name_leaves(&self, example: &Leaf, count: usize) -> String {
        if count == 1 {
            return example.name.to_string();
        }
        format!(
            "{count} partitions of {}, such as {},",
            self.table.name, example.name
        )
    }

    fn fault(&self, reason: Reason, problem: &str) -> Fault {
        entry_fault(reason, &self.used.entry, problem)
    }
}

fn missing_table(used: &TableUse) -> Fault {
    let name = &used.name;
    let problem = format!("{name} no longer exists; restore it, or correct the spec");
    entry_fault(Reason::UnknownTable, &used.entry, &problem)
}

fn entry_fault(reason: Reason, entry: &str, problem: &str) -> Fault {
    Fault::new(reason, format!("Entry {entry}: {problem}"))
}
