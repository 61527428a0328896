//! The script that a DBA runs so that a role which owns nothing can run a pipeline.

use std::collections::BTreeSet;

use super::{
    catalog::Table,
    fitness,
    planner::Draft,
    publication::{self, Publication},
    sql::{identifier, literal},
};

pub struct Script<'a> {
    pub draft: &'a Draft,
    pub tables: &'a [Table],
    pub database: &'a str,
    pub role: &'a str,
    pub publication: &'a str,
    pub existing: Option<&'a Publication>,
    pub clock_schema: &'a str,
}

impl Script<'_> {
    /// Holds only what is still to be done, apart from grants, which can be repeated.
    pub fn render(&self) -> String {
        let (plan, role, publication) = (&self.draft.plan, identifier(self.role), identifier(self.publication));
        let create_role = format!(
            "BEGIN IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = {}) THEN CREATE ROLE {role} LOGIN; END IF; END",
            literal(self.role)
        );
        let mut login = vec![format!("DO {};", literal(&create_role)), format!("ALTER ROLE {role} REPLICATION;")];
        if self.tables.iter().any(|table| table.has_row_security) {
            login.push(format!("ALTER ROLE {role} BYPASSRLS;"));
        }
        let mut grants = vec![format!("GRANT CONNECT, TEMPORARY ON DATABASE {} TO {role};", identifier(self.database))];
        let schemas: BTreeSet<_> = plan.tables.iter().map(|table| &table.name.schema).collect();
        grants.extend(schemas.iter().map(|schema| format!("GRANT USAGE ON SCHEMA {} TO {role};", identifier(schema))));
        grants.extend(plan.tables.iter().map(|table| format!("GRANT SELECT ON {} TO {role};", table.name.sql())));
        if !plan.clocks.is_empty() {
            grants.push(format!("CREATE SCHEMA IF NOT EXISTS {} AUTHORIZATION {role};", identifier(self.clock_schema)));
        }
        let mut identities = Vec::new();
        for table in self.tables {
            let Some(used) = plan.table(&table.name) else { continue };
            let unfit = table.leaves.iter().filter(|leaf| !fitness::identity_fits(used, leaf));
            identities.extend(unfit.map(|leaf| fitness::identity_fix(used, table, leaf)));
        }
        let mut publish = vec![match self.existing {
            None => format!("CREATE PUBLICATION {publication} WITH ({});", publication::OPTIONS),
            Some(_) => format!("ALTER PUBLICATION {publication} SET ({});", publication::OPTIONS),
        }];
        let unpublished =
            plan.tables.iter().filter(|table| self.existing.and_then(|known| known.stamp(&table.name)).is_none());
        publish.extend(
            unpublished.map(|table| format!("ALTER PUBLICATION {publication} ADD TABLE {};", table.name.sql())),
        );
        let indexes = self.draft.missing_indexes.values().cloned();
        let sections = [
            (
                "Run with psql, outside a transaction. An error must stop it before anything is published.",
                vec!["\\set ON_ERROR_STOP on".into()],
            ),
            (
                "The role. Give it a password with \\password. On Amazon RDS, grant rds_replication in place of REPLICATION.",
                login,
            ),
            ("It reads the tables, and parses expressions in a temporary view.", grants),
            ("Indexes on join columns.", indexes.collect()),
            (
                "What follows takes brief locks. If it times out, print the script again and run that.",
                vec!["SET lock_timeout = '3s';".into()],
            ),
            ("Events must say which document a row left.", identities),
            ("The publication, which source.postgres.publication must name.", publish),
        ];
        let sections = sections.iter().filter(|(_, statements)| !statements.is_empty());
        sections
            .map(|(why, statements)| format!("-- {why}\n{}\n", statements.join("\n")))
            .collect::<Vec<_>>()
            .join("\n")
    }
}
