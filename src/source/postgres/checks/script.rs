//! The script that a DBA runs so that a role which owns nothing can run a pipeline. The DBA need be no superuser.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{
    dba_statements::{self, DbaStatements},
    prerequisites::Prerequisites,
};
use crate::{
    fault::Result,
    source::{
        planner::Draft,
        postgres::{
            catalog::{
                provider::{self, Provider},
                publication::{self, Publication},
                replica_identity, server,
                table::Table,
            },
            connection::pool::Database,
            sql::{self, identifier, literal},
        },
        sql::script,
    },
};

/// What the pipeline's role has already. To grant any of it again can take rights that the DBA lacks.
#[derive(Debug, Deserialize)]
pub struct Role {
    name: String,
    exists: bool,
    can_replicate: bool,
    bypasses_row_security: bool,
    provider: Provider,
    usable_schemas: Vec<String>,
    denied_functions: Vec<String>,
}

impl Role {
    pub async fn read(database: &Database, name: &str) -> Result<Self> {
        let provider = provider::QUERY;
        let query = format!("select json_build_object(
            'name', name, 'exists', r.oid is not null,
            'can_replicate', coalesce(rolsuper or rolreplication or pg_has_role(r.oid, rds, 'member'), false),
            'bypasses_row_security', coalesce(rolsuper or rolbypassrls, false),
            'provider', {provider},
            'usable_schemas', array(select nspname from pg_namespace n where has_schema_privilege(r.oid, n.oid, 'usage')),
            'denied_functions', array(select p.oid::regprocedure::text from pg_proc p
                where pronamespace = 'pg_catalog'::regnamespace and proname = any($2::text[]::name[])
                    and not has_function_privilege(coalesce(rolname, 'public'), p.oid, 'execute') order by 1))
            from (select $1::text as name, to_regrole('rds_replication')::oid as rds) given
            left join pg_roles r on rolname = name");
        Ok(database
            .json(&query, &[&name, &&server::FUNCTIONS[..]])
            .await?
            .remove(0))
    }
}

pub struct Script<'a> {
    pub draft: &'a Draft,
    pub prerequisites: &'a Prerequisites,
    pub database: &'a str,
    pub role: &'a Role,
    pub publication: &'a str,
    pub existing: Option<&'a Publication>,
    pub own_schema: &'a str,
}

impl Script<'_> {
    /// Holds only what is still to be done, apart from some grants. The error is what no safe statement can fix.
    pub fn render(&self) -> Result<String, String> {
        let DbaStatements { builds, changes } = self.indexes_and_identities()?;
        let sections = [
            (
                "Run with psql, outside a transaction. An error must stop it before anything is published.",
                vec!["\\set ON_ERROR_STOP on".into()],
            ),
            (
                "The role. Give it a password with \\password. Only a role that has an attribute can give it.",
                self.login(),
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
                "Joins want these too. With them, PostgreSQL refuses any row on which their expressions fail.",
                self.risky_indexes(),
            ),
            (
                "What follows takes brief locks. If it times out, print the script again and run that.",
                vec![dba_statements::limit_locks()],
            ),
            (
                "Partitions' indexes are joined up, and events must say which document a row left.",
                changes,
            ),
            (
                "The publication, which source.postgres.publication must name.",
                self.publish(),
            ),
            (
                "A later script in this session may build an index.",
                vec!["RESET lock_timeout;".into()],
            ),
        ];
        Ok(script::render(&sections))
    }

    fn login(&self) -> Vec<String> {
        let role = identifier(&self.role.name);
        let mut statements = Vec::new();
        if !self.role.exists {
            let create = format!(
                "BEGIN IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = {}) THEN CREATE ROLE {role} LOGIN; END IF; END",
                literal(&self.role.name)
            );
            statements.push(format!("DO {};", sql::block(&create)));
        }
        if !self.role.can_replicate {
            statements.push(self.role.provider.replication_grant(&role));
        }
        if !self.role.bypasses_row_security
            && self
                .prerequisites
                .tables
                .iter()
                .any(|table| table.has_row_security)
        {
            statements.push(format!("ALTER ROLE {role} BYPASSRLS;"));
        }
        statements
    }

    fn grants(&self) -> Vec<String> {
        let (plan, role) = (&self.draft.plan, identifier(&self.role.name));
        let mut grants = vec![format!(
            "GRANT CONNECT, TEMPORARY ON DATABASE {} TO {role};",
            identifier(self.database)
        )];
        let schemas: BTreeSet<_> = plan.tables.iter().map(|table| &table.name.schema).collect();
        for schema in schemas
            .into_iter()
            .filter(|schema| !self.role.usable_schemas.contains(schema))
        {
            grants.push(format!(
                "GRANT USAGE ON SCHEMA {} TO {role};",
                identifier(schema)
            ));
        }
        grants.extend(
            plan.tables
                .iter()
                .map(|table| format!("GRANT SELECT ON {} TO {role};", table.name.sql())),
        );
        if !self.role.denied_functions.is_empty() {
            grants.push(format!(
                "GRANT EXECUTE ON FUNCTION {} TO {role};",
                self.role.denied_functions.join(", ")
            ));
        }
        if !plan.changed_at.is_empty()
            && !self
                .role
                .usable_schemas
                .iter()
                .any(|schema| schema == self.own_schema)
        {
            // To give the role the schema itself, the DBA would have to be a member of it.
            let schema = identifier(self.own_schema);
            grants.push(format!("CREATE SCHEMA IF NOT EXISTS {schema};"));
            grants.push(format!("GRANT USAGE, CREATE ON SCHEMA {schema} TO {role};"));
        }
        grants
    }

    fn indexes(&self, table: &Table, can_refuse_rows: bool) -> DbaStatements {
        let mut all = DbaStatements::default();
        for missing in &self.draft.missing_indexes {
            if missing.table == table.name && missing.can_refuse_rows == can_refuse_rows {
                all.extend(dba_statements::for_index(table, missing));
            }
        }
        all
    }

    /// Rule 6: whether the application's writes may be refused is not ours to decide, so these are comments.
    fn risky_indexes(&self) -> Vec<String> {
        let fixes = self
            .prerequisites
            .tables_of(&self.draft.plan)
            .map(|(_, table)| self.indexes(table, true));
        let statements = fixes.flat_map(|fix| [fix.builds, fix.changes].concat());
        statements
            .map(|statement| format!("-- {}", statement.replace(['\n', '\r'], "\n-- ")))
            .collect()
    }

    fn indexes_and_identities(&self) -> Result<DbaStatements, String> {
        let mut all = DbaStatements::default();
        for (used, table) in self.prerequisites.tables_of(&self.draft.plan) {
            all.extend(self.indexes(table, false));
            let refusal =
                |obstacle| format!("{} needs a wider replica identity. {obstacle}", table.name);
            all.extend(dba_statements::for_identity(used, table).map_err(refusal)?);
        }
        Ok(all)
    }

    fn publish(&self) -> Vec<String> {
        let name = identifier(self.publication);
        let tables: Vec<_> = self
            .prerequisites
            .tables_of(&self.draft.plan)
            .map(|(_, table)| table)
            .collect();
        let has_generated = tables
            .iter()
            .any(|table| replica_identity::generated_columns(table).next().is_some());
        let mut statements = Vec::new();
        match self.existing {
            None => {
                let options =
                    publication::options(tables.iter().any(|table| table.checks_generated));
                statements.push(format!("CREATE PUBLICATION {name} WITH ({options});"));
            }
            Some(known)
                if known.lacks_options(&tables) || (has_generated && !known.sends_generated) =>
            {
                statements.push(format!(
                    "ALTER PUBLICATION {name} SET ({});",
                    publication::options(has_generated)
                ));
            }
            Some(_) => {}
        }
        for table in tables
            .iter()
            .filter(|table| !self.existing.is_some_and(|known| known.has(&table.name)))
        {
            statements.push(format!(
                "ALTER PUBLICATION {name} ADD TABLE {};",
                table.name.sql()
            ));
        }
        statements
    }
}
