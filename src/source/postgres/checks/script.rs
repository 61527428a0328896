//! The script that `indexpipe sql` prints.
//!
//! A DBA runs the script so that a role which owns nothing can run a pipeline. The DBA need not be
//! a superuser.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{
    dba_statements::{self, DbaStatements},
    prerequisites::Prerequisites,
};
use crate::{
    fault::Result,
    source::{
        planner::{Draft, MissingIndex},
        postgres::{
            catalog::{
                provider::{PROVIDER_SQL, Provider},
                publication::{Publication, PublicationOptions},
                replica_identity,
                server::REQUIRED_FUNCTIONS,
                table::Table,
            },
            connection::pool::Database,
            sql::{self, identifier, literal},
        },
        sql::script,
    },
};

/// The rights that the pipeline's role has already. The script leaves them out, because granting
/// one again can take a right that the DBA lacks.
#[derive(Debug, Deserialize)]
pub struct Role {
    name: String,
    exists: bool,
    can_replicate: bool,
    bypasses_row_security: bool,
    provider: Provider,
    usable_schemas: Vec<String>,
    /// The signatures of the `REQUIRED_FUNCTIONS` that the role may not call.
    denied_functions: Vec<String>,
}

impl Role {
    /// Reads the rights of the role of this name, which need not exist yet.
    pub async fn read(database: &Database, name: &str) -> Result<Self> {
        let query = include_str!("role.sql").replace("{provider}", PROVIDER_SQL);
        let mut rows = database.json(&query, &[&name, &REQUIRED_FUNCTIONS]).await?;
        Ok(rows.remove(0))
    }

    fn can_use_schema(&self, schema: &str) -> bool {
        self.usable_schemas.iter().any(|usable| usable == schema)
    }
}

/// All that the script is written from.
pub struct Script<'a> {
    pub draft: &'a Draft,
    pub prerequisites: &'a Prerequisites,
    /// The name of the database.
    pub database: &'a str,
    pub role: &'a Role,
    /// The signatures of those functions of the user's that are called, and that not everybody may
    /// call.
    pub restricted_functions: &'a [String],
    pub publication_name: &'a str,
    /// The publication of that name, if it exists.
    pub existing_publication: Option<&'a Publication>,
    /// The schema that holds the pipeline's changed-at table.
    pub own_schema: &'a str,
}

impl Script<'_> {
    /// Returns the script's text. Apart from some grants, the script holds only what is still to be
    /// done. The error describes a problem that no safe statement can fix.
    pub fn render(&self) -> Result<String, String> {
        let DbaStatements { builds, changes } = self.indexes_and_identities()?;
        let sections = [
            (
                "Run with psql, outside a transaction. An error must stop it before anything is \
                 published.",
                vec!["\\set ON_ERROR_STOP on".into()],
            ),
            (
                "The role. Give it a password with \\password. Only a role that has an attribute \
                 can give it.",
                self.role_statements(),
            ),
            (
                "It reads the tables, and parses expressions in a temporary view.",
                self.grants(),
            ),
            (
                "Indexes for joins and replica identities. They block no writer.",
                builds,
            ),
            (
                "Joins want these too. With them, PostgreSQL refuses any row on which their \
                 expressions fail.",
                self.risky_indexes(),
            ),
            (
                "What follows takes brief locks. If it times out, print the script again and run \
                 that.",
                vec![dba_statements::set_lock_timeout()],
            ),
            (
                "Partitions' indexes are joined up, and events must say which document a row left.",
                changes,
            ),
            (
                "The publication, which source.postgres.publication must name.",
                self.publication_statements(),
            ),
            (
                "A later script in this session may build an index.",
                vec!["RESET lock_timeout;".into()],
            ),
        ];
        Ok(script::render(&sections))
    }

    /// Returns the statements that create the role and give it its attributes.
    fn role_statements(&self) -> Vec<String> {
        let role = identifier(&self.role.name);

        let mut statements = Vec::new();
        if !self.role.exists {
            let create = format!(
                "BEGIN IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = {}) \
                 THEN CREATE ROLE {role} LOGIN; END IF; END",
                literal(&self.role.name)
            );
            statements.push(format!("DO {};", sql::block(&create)));
        }
        if !self.role.can_replicate {
            statements.push(self.role.provider.replication_grant(&role));
        }

        let tables = &self.prerequisites.tables;
        let has_row_security = tables.iter().any(|table| table.has_row_security);
        if has_row_security && !self.role.bypasses_row_security {
            statements.push(format!("ALTER ROLE {role} BYPASSRLS;"));
        }
        statements
    }

    fn grants(&self) -> Vec<String> {
        let plan = &self.draft.plan;
        let role = identifier(&self.role.name);
        let database = identifier(self.database);

        let mut grants = vec![format!(
            "GRANT CONNECT, TEMPORARY ON DATABASE {database} TO {role};"
        )];

        // A view with the option security_invoker needs the grants on the views below it too.
        let mut relations: Vec<_> = plan.tables.iter().map(|table| &table.name).collect();
        relations.extend(plan.views.iter().map(|view| &view.name));

        let schemas: BTreeSet<_> = relations.iter().map(|name| &name.schema).collect();
        for schema in schemas {
            if !self.role.can_use_schema(schema) {
                let schema = identifier(schema);
                grants.push(format!("GRANT USAGE ON SCHEMA {schema} TO {role};"));
            }
        }

        for name in relations {
            grants.push(format!("GRANT SELECT ON {} TO {role};", name.sql()));
        }
        for function in self.restricted_functions {
            grants.push(format!("GRANT EXECUTE ON FUNCTION {function} TO {role};"));
        }

        if !self.role.denied_functions.is_empty() {
            let functions = self.role.denied_functions.join(", ");
            grants.push(format!("GRANT EXECUTE ON FUNCTION {functions} TO {role};"));
        }

        if !plan.changed_at.is_empty() && !self.role.can_use_schema(self.own_schema) {
            // The role gets rights on the schema, and not the schema itself. To make the role the
            // owner, the DBA would have to be a member of the role.
            let schema = identifier(self.own_schema);
            grants.push(format!("CREATE SCHEMA IF NOT EXISTS {schema};"));
            grants.push(format!("GRANT USAGE, CREATE ON SCHEMA {schema} TO {role};"));
        }
        grants
    }

    /// Returns the statements for the replica identities, and for each missing index that cannot
    /// make PostgreSQL refuse a row.
    fn indexes_and_identities(&self) -> Result<DbaStatements, String> {
        let mut statements = DbaStatements::default();
        for (used, table) in self.prerequisites.tables_of(&self.draft.plan) {
            for missing in self.missing_indexes_of(table) {
                if !missing.can_refuse_rows {
                    statements.extend(dba_statements::for_index(table, missing));
                }
            }

            let identity = dba_statements::for_identity(used, table).map_err(|obstacle| {
                format!("{} needs a wider replica identity. {obstacle}", table.name)
            })?;
            statements.extend(identity);
        }
        Ok(statements)
    }

    /// Returns the statements for each missing index that can make PostgreSQL refuse a row.
    ///
    /// The statements are commented out, because it is not for us to decide that the application's
    /// writes may be refused (rule 6).
    fn risky_indexes(&self) -> Vec<String> {
        let mut comments = Vec::new();
        for table in self.tables() {
            let mut statements = DbaStatements::default();
            for missing in self.missing_indexes_of(table) {
                if missing.can_refuse_rows {
                    statements.extend(dba_statements::for_index(table, missing));
                }
            }

            for statement in statements.builds.iter().chain(&statements.changes) {
                comments.push(comment_out(statement));
            }
        }
        comments
    }

    fn publication_statements(&self) -> Vec<String> {
        let name = identifier(self.publication_name);
        let tables = self.tables();

        let mut statements = Vec::new();
        match self.existing_publication {
            None => {
                let options = PublicationOptions::for_new(tables.iter().copied()).sql();
                statements.push(format!("CREATE PUBLICATION {name} WITH ({options});"));
            }
            Some(existing) => {
                if let Some(options) = corrected_options(existing, &tables) {
                    statements.push(format!("ALTER PUBLICATION {name} SET ({});", options.sql()));
                }
            }
        }

        for table in tables {
            let is_published = self
                .existing_publication
                .is_some_and(|existing| existing.has_table(&table.name));
            if !is_published {
                let table = table.name.sql();
                statements.push(format!("ALTER PUBLICATION {name} ADD TABLE {table};"));
            }
        }
        statements
    }

    /// Returns those of the plan's tables that exist, in the plan's order.
    fn tables(&self) -> Vec<&Table> {
        let tables = self.prerequisites.tables_of(&self.draft.plan);
        tables.map(|(_, table)| table).collect()
    }

    fn missing_indexes_of(&self, table: &Table) -> impl Iterator<Item = &MissingIndex> {
        self.draft
            .missing_indexes
            .iter()
            .filter(|missing| missing.table == table.name)
    }
}

/// Returns the options that a publication needs for these tables, unless it has them already.
fn corrected_options(existing: &Publication, tables: &[&Table]) -> Option<PublicationOptions> {
    let needs_generated = tables
        .iter()
        .any(|table| replica_identity::has_checked_generated_columns(table));
    let lacks_generated = needs_generated && !existing.sends_generated;

    if !existing.lacks_options(tables) && !lacks_generated {
        return None;
    }
    Some(PublicationOptions {
        sends_generated: needs_generated,
    })
}

/// Turns every line of a statement into a comment. A name or an expression can hold a line break.
fn comment_out(statement: &str) -> String {
    format!("-- {}", statement.replace(['\n', '\r'], "\n-- "))
}
