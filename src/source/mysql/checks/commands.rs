//! Implements `Checks` for MySQL, which serves `indexpipe check` and `indexpipe sql`.

use std::collections::BTreeSet;

use async_trait::async_trait;

use super::{
    indexes,
    prerequisites::{self, Examination},
    privileges, scans, server as server_checks,
};
use crate::{
    api::{IndexPipeline, Names},
    document::plan::{Plan, ViewKind},
    fault::{Fault, Result},
    source::{
        backend::{CheckFindings, CheckScope, Checks, WholeScan},
        mysql::{
            backend::MySql,
            catalog::{
                server::{self, ServerFacts},
                table::MySqlTable,
                views::{self, StoredFunction},
            },
            sql,
        },
        planner::Draft,
        schema::Table,
        sql::script,
    },
};

#[async_trait]
impl Checks for MySql {
    async fn check_server(&self) -> Result<CheckFindings> {
        let server = ServerFacts::read(&self.primary).await?;
        let mut problems = server_checks::problems(&server);
        if problems.is_empty()
            && let Some(replica) = &self.replica
            && let Err(fault) = replica.check_follows(&self.primary).await
        {
            problems.push(fault);
        }

        Ok(CheckFindings {
            problems: messages(problems),
            warnings: server_checks::warnings(&server, self.replica.is_some()),
        })
    }

    async fn check_plan(
        &self,
        pipeline: &IndexPipeline,
        draft: &Draft,
        scope: CheckScope,
    ) -> Result<(CheckFindings, Vec<Table>)> {
        let server = ServerFacts::read(&self.primary).await?;
        let Examination { problems, tables } =
            prerequisites::examine(&self.primary, &server, pipeline, &draft.plan, scope).await?;

        let findings = CheckFindings {
            problems: messages(problems),
            warnings: prerequisites::warnings(draft, &tables),
        };
        let outlines = tables.into_iter().map(|table| table.outline).collect();
        Ok((findings, outlines))
    }

    async fn whole_scans(&self, plan: &Plan) -> Result<BTreeSet<WholeScan>> {
        scans::whole_scans(&self.primary, plan).await
    }

    async fn script(
        &self,
        pipeline: &IndexPipeline,
        draft: &Draft,
        user: &str,
    ) -> Result<Result<String, String>> {
        let server = ServerFacts::read(&self.primary).await?;
        let scope = CheckScope::TablesOnly;
        let Examination { problems, tables } =
            prerequisites::examine(&self.primary, &server, pipeline, &draft.plan, scope).await?;
        if let Some(obstacle) = problems.into_iter().next() {
            return Ok(Err(obstacle.message));
        }

        let account = server::account(user);
        let functions = views::functions_of_plan(&self.primary, &draft.plan).await?;
        let grants = read_grants(&draft.plan, &functions, &server, &account);
        let script = render_script(&pipeline.names(), &account, grants, draft, &tables);
        Ok(Ok(script))
    }

    fn advice_on_keys(&self) -> &'static str {
        ""
    }
}

fn messages(problems: Vec<Fault>) -> Vec<String> {
    problems.into_iter().map(|fault| fault.message).collect()
}

/// Returns the script that makes the user, its grants, and the indexes that the plan lacks.
fn render_script(
    names: &Names,
    account: &str,
    read_grants: Vec<String>,
    draft: &Draft,
    tables: &[MySqlTable],
) -> String {
    let create_user = format!("CREATE USER IF NOT EXISTS {account} IDENTIFIED BY RANDOM PASSWORD;");
    let binlog_grant = format!("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {account};");
    let own_schema_grant = privileges::own_schema_grant(&names.database_object(), account);

    let sections = [
        (
            "The user. If it is new, this prints its password, to be percent-encoded in a URI; \
             ALTER USER gives it another.",
            vec![create_user],
        ),
        (
            "It reads the binlog, which has every table's changes.",
            vec![binlog_grant],
        ),
        (
            "It reads the pipeline's tables, and the definitions of those that cascade to them.",
            read_grants,
        ),
        (
            "It makes a schema of its own, for tickets, markers and changedAt.",
            vec![own_schema_grant],
        ),
        (
            "Indexes for joins. If one times out, print the script again and run that.",
            index_statements(draft, tables),
        ),
    ];
    format!(
        "-- For pipeline {:?}. Run it with mysql, on the primary.\n{}",
        names.owner(),
        script::render(&sections)
    )
}

fn read_grants(
    plan: &Plan,
    functions: &[StoredFunction],
    server: &ServerFacts,
    account: &str,
) -> Vec<String> {
    let mut grants = Vec::new();
    for used in &plan.tables {
        grants.push(privileges::select_grant(&sql::table(&used.name), account));
    }
    for view in &plan.views {
        let privileges = match view.kind {
            ViewKind::View => "SELECT, SHOW VIEW",
            _ => "SELECT",
        };
        grants.push(format!(
            "GRANT {privileges} ON {} TO {account};",
            sql::table(&view.name)
        ));
    }
    for function in functions {
        grants.push(format!(
            "GRANT EXECUTE ON FUNCTION {} TO {account};",
            sql::table(&function.name)
        ));
    }
    // This table tells how long RDS keeps the binlog.
    if server.is_rds() {
        grants.push(privileges::select_grant("mysql.rds_configuration", account));
    }
    grants
}

fn index_statements(draft: &Draft, tables: &[MySqlTable]) -> Vec<String> {
    let mut statements: Vec<_> = draft
        .missing_indexes
        .iter()
        .filter_map(|missing| indexes::add_index_statement(missing, tables))
        .collect();
    if !statements.is_empty() {
        statements.insert(0, indexes::LIMIT_LOCK_WAIT.into());
    }
    statements
}
