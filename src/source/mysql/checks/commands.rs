//! MySQL for `indexpipe check` and `indexpipe sql`.

use async_trait::async_trait;

use super::prerequisites;
use crate::{
    api::IndexPipeline,
    fault::Result,
    source::{
        backend::{Checks, Findings},
        mysql::{
            backend::MySql,
            catalog::server::{self, Server},
            sql,
        },
        planner::Draft,
        schema::Table,
        sql::script,
    },
};

#[async_trait]
impl Checks for MySql {
    async fn check_server(&self) -> Result<Findings> {
        let server = Server::read(&self.primary).await?;
        let mut problems = server.problems();
        if let Some(replica) = self.replica.as_ref().filter(|_| problems.is_empty()) {
            problems.extend(replica.try_out(&self.primary).await.err());
        }
        Ok(Findings {
            problems: problems.into_iter().map(|fault| fault.message).collect(),
            warnings: server.warnings(),
        })
    }

    async fn check_plan(
        &self,
        pipeline: &IndexPipeline,
        draft: &Draft,
        schema_only: bool,
    ) -> Result<(Findings, Vec<Table>)> {
        let (unfit, tables) = self
            .examine(
                &Server::read(&self.primary).await?,
                pipeline,
                &draft.plan,
                schema_only,
            )
            .await?;
        let findings = Findings {
            problems: unfit.into_iter().map(|fault| fault.message).collect(),
            warnings: prerequisites::warnings(draft, &tables),
        };
        Ok((
            findings,
            tables.into_iter().map(|table| table.outline).collect(),
        ))
    }

    async fn script(
        &self,
        pipeline: &IndexPipeline,
        draft: &Draft,
        user: &str,
    ) -> Result<Result<String, String>> {
        let (server, names, account) = (
            Server::read(&self.primary).await?,
            pipeline.names(),
            server::account(user),
        );
        let (unfit, tables) = self.examine(&server, pipeline, &draft.plan, true).await?;
        if let Some(obstacle) = unfit.into_iter().next() {
            return Ok(Err(obstacle.message));
        }
        let read = draft.plan.tables.iter().map(|used| sql::table(&used.name));
        let read = read.chain(server.is_rds().then(|| "mysql.rds_configuration".into()));
        let mut indexes: Vec<_> = draft
            .missing_indexes
            .iter()
            .filter_map(|missing| prerequisites::index_statement(missing, &tables))
            .collect();
        if !indexes.is_empty() {
            indexes.insert(0, prerequisites::LIMIT_LOCKS.into());
        }
        let sections = [
            (
                "The user. If it is new, this prints its password, to be percent-encoded in a URI; ALTER USER gives it another.",
                vec![format!(
                    "CREATE USER IF NOT EXISTS {account} IDENTIFIED BY RANDOM PASSWORD;"
                )],
            ),
            (
                "It reads the binlog, which has every table's changes.",
                vec![format!(
                    "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {account};"
                )],
            ),
            (
                "It reads the pipeline's tables, and the definitions of those that cascade to them.",
                read.map(|table| format!("GRANT SELECT ON {table} TO {account};"))
                    .collect(),
            ),
            (
                "It makes a schema of its own, for tickets, markers and changedAt.",
                vec![prerequisites::own_grant(&names.database_object(), &account)],
            ),
            (
                "Indexes for joins. If one times out, print the script again and run that.",
                indexes,
            ),
        ];
        Ok(Ok(format!(
            "-- For pipeline {:?}. Run it with mysql, on the primary.\n{}",
            names.owner(),
            script::render(&sections)
        )))
    }

    fn advice_on_keys(&self) -> &'static str {
        ""
    }
}
