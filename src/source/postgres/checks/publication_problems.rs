//! Finds what keeps a publication from serving a plan, and where a publication harms the
//! application.
//!
//! The operator repairs its own publication, and needs only the rights to do so. It never alters a
//! DBA's publication, so each flaw in that one is reported with the statement that fixes it.

use crate::{
    api::Reason,
    document::plan::{Plan, TableUse},
    fault::Fault,
    source::postgres::{
        catalog::{
            publication::{
                NO_UPDATES, Publication, PublicationOptions, PublishedTable, SEND_GENERATED,
            },
            replica_identity,
            server::Server,
            table::{Leaf, Table},
        },
        sql::identifier,
    },
};

/// A pipeline's publication, to be held against one plan.
pub struct PublicationCheck<'a> {
    pub name: &'a str,
    /// `None` if the publication does not exist.
    pub existing: Option<&'a Publication>,
    pub plan: &'a Plan,
    /// The tables that exist, of this plan and of the pipeline's other plans.
    pub tables: &'a [Table],
}

impl PublicationCheck<'_> {
    /// Returns a problem for each of the plan's tables in which the application's updates are
    /// failing because the publication has the table.
    pub fn failing_updates(&self) -> Vec<Fault> {
        self.tables_in_plan()
            .filter_map(|table| self.failing_updates_of(table))
            .collect()
    }

    /// Returns a problem while the operator's publication sends no updates at all. The operator
    /// arranges that for the sake of an unsafe table which it cannot take out yet.
    pub fn paused_updates(&self) -> Option<Fault> {
        let publication = self.existing?;
        if publication.sends_updates {
            return None;
        }

        let unsafe_table = self.tables.iter().find(|table| {
            publication.has_table(&table.name) && !replica_identity::is_safe_to_publish(table)
        })?;
        let message = format!(
            "No update or delete is published, since those of {} would fail, and a lock keeps it \
             in the publication. They are published again once it has a replica identity, or the \
             lock is gone.",
            unsafe_table.name
        );
        Some(Fault::new(Reason::ReplicaIdentity, message))
    }

    /// Returns a problem if the role lacks a right that the operator needs to publish the plan's
    /// tables itself.
    pub fn missing_right(&self, server: &Server) -> Option<Fault> {
        let unowned_table = self
            .tables_in_plan()
            .find(|table| !table.owned && !self.is_published(table));

        let lack = if let Some(table) = unowned_table {
            format!("does not own {}", table.name)
        } else if self.existing.is_none() && !server.can_create {
            "lacks CREATE on the database".to_owned()
        } else {
            return None;
        };
        let message = format!(
            "Role {} {lack}, so it cannot make a publication. Name a DBA's in \
             source.postgres.publication; `indexpipe sql` then prints its statement.",
            server.role
        );
        Some(Fault::new(Reason::PermissionDenied, message))
    }

    /// Returns what keeps a DBA's publication from serving the plan.
    pub fn problems_for_dba(&self) -> Vec<Fault> {
        let Some(publication) = self.existing else {
            return vec![self.invalid("does not exist. `indexpipe sql` prints its statement.")];
        };

        let mut problems = Vec::new();
        problems.extend(self.options_problem(publication));
        for used in &self.plan.tables {
            let Some(table) = self.tables.iter().find(|table| table.name == used.name) else {
                continue;
            };
            problems.extend(self.generated_columns_problem(publication, table));
            problems.extend(self.listing_problem(publication, used, table));
        }
        problems
    }

    fn failing_updates_of(&self, table: &Table) -> Option<Fault> {
        let publication = self.existing?;
        if !publication.sends_updates || !publication.has_table(&table.name) {
            return None;
        }

        let opening = format!(
            "The application's updates and deletes of {} are failing now: publication {}",
            table.name,
            identifier(self.name)
        );
        if !replica_identity::is_safe_to_publish(table) {
            let fix = self.set_options(NO_UPDATES);
            let message = format!(
                "{opening} has it, and it has no usable replica identity. To end that at once, \
                 run: {fix} Its readers then miss those changes until it is put back."
            );
            return Some(Fault::new(Reason::ReplicaIdentity, message));
        }
        if publication.lacks_generated(table) {
            let fix = self.set_options(SEND_GENERATED);
            let message = format!(
                "{opening} leaves out a generated column of its replica identity. Run: {fix}"
            );
            return Some(Fault::new(Reason::PublicationInvalid, message));
        }
        None
    }

    fn options_problem(&self, publication: &Publication) -> Option<Fault> {
        let tables: Vec<_> = self.tables_in_plan().collect();
        if !publication.lacks_options(&tables) {
            return None;
        }

        // Publishing updates without the generated columns of a replica identity would make them fail.
        let options = PublicationOptions {
            sends_generated: tables
                .iter()
                .any(|table| publication.lacks_generated(table)),
        };
        let fix = self.set_options(&options.sql());

        // The fix publishes updates, which would then fail in a table that is not safe to publish.
        let is_fix_safe = tables.into_iter().all(replica_identity::is_safe_to_publish);
        let run = if is_fix_safe {
            "Run"
        } else {
            "Once every table has its replica identity, run"
        };
        Some(self.invalid(&format!("leaves out changes. {run}: {fix}")))
    }

    /// Returns a problem if the table's updates would fail for the sake of a generated column.
    /// Leaves updates that are failing already to `failing_updates`.
    fn generated_columns_problem(&self, publication: &Publication, table: &Table) -> Option<Fault> {
        if !publication.lacks_generated(table) || self.failing_updates_of(table).is_some() {
            return None;
        }
        let fix = self.set_options(SEND_GENERATED);
        Some(self.invalid(&format!(
            "would make updates of {} fail, for its generated columns. Run: {fix}",
            table.name
        )))
    }

    /// Returns a problem if the publication lacks the table, or sends too little of the table.
    fn listing_problem(
        &self,
        publication: &Publication,
        used: &TableUse,
        table: &Table,
    ) -> Option<Fault> {
        let TableUse { name, entry, .. } = used;
        let add = self.alter(&format!("ADD TABLE {}", name.sql()));

        let Some(published) = publication.table(name) else {
            return Some(self.invalid(&format!("lacks {name}, of entry {entry}. Run: {add}")));
        };
        let restriction = harmful_restriction(published, used, table)?;
        let drop = self.alter(&format!("DROP TABLE {}", name.sql()));
        Some(self.invalid(&format!(
            "{restriction}, on {name} of entry {entry}. Run: {drop} {add}"
        )))
    }

    fn tables_in_plan(&self) -> impl Iterator<Item = &Table> {
        self.tables
            .iter()
            .filter(|table| self.plan.table(&table.name).is_some())
    }

    fn is_published(&self, table: &Table) -> bool {
        self.existing
            .is_some_and(|publication| publication.has_table(&table.name))
    }

    /// Returns a fault whose message begins with the publication's name, and ends with `problem`.
    fn invalid(&self, problem: &str) -> Fault {
        let message = format!("Publication {} {problem}", self.name);
        Fault::new(Reason::PublicationInvalid, message)
    }

    fn set_options(&self, options: &str) -> String {
        self.alter(&format!("SET ({options})"))
    }

    fn alter(&self, action: &str) -> String {
        format!("ALTER PUBLICATION {} {action};", identifier(self.name))
    }
}

/// Describes a table's row filter or column list, if the plan or the application suffers from it.
fn harmful_restriction(
    published: &PublishedTable,
    used: &TableUse,
    table: &Table,
) -> Option<&'static str> {
    if published.filtered {
        return Some("has a row filter, which hides changes");
    }

    let listed = published.columns.as_ref()?;
    let covers_identities = table
        .leaves
        .iter()
        .all(|leaf| covers_identity(listed, leaf));
    if !covers_identities {
        return Some(
            "has a column list narrower than the replica identity, so the application's updates \
             and deletes are failing now",
        );
    }
    if used.identity.iter().any(|column| !listed.contains(column)) {
        return Some("has a column list without the join columns");
    }
    None
}

/// Returns true if a column list has all of the leaf's replica identity. No list covers FULL.
fn covers_identity(listed: &[String], leaf: &Leaf) -> bool {
    !leaf.full_identity && leaf.identity.iter().all(|column| listed.contains(column))
}
