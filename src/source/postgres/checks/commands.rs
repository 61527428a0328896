//! PostgreSQL for `indexpipe check` and `indexpipe sql`.

use async_trait::async_trait;

use super::{
    prerequisites::{self, Prerequisites},
    script::{Role, Script},
    table_problems, trial_calls, warnings,
};
use crate::{
    api::IndexPipeline,
    fault::Result,
    source::{
        backend::{Checks, Findings},
        planner::Draft,
        postgres::{
            backend::Postgres,
            catalog::{publication::Publication, server::Server},
        },
        schema::Table,
    },
};

#[async_trait]
impl Checks for Postgres {
    async fn check_server(&self) -> Result<Findings> {
        let known = Server::read(&self.primary).await?.problems();
        if !known.is_empty() {
            return Ok(Findings {
                problems: known.into_iter().map(|fault| fault.message).collect(),
                warnings: Vec::new(),
            });
        }
        let mut findings = trial_calls::try_each(&self.primary).await?;
        if let Some(replica) = self
            .replica
            .as_ref()
            .filter(|_| findings.problems.is_empty())
        {
            let tried = trial_calls::try_replica(&self.primary, &self.uri, replica).await;
            findings
                .problems
                .extend(tried.err().map(|fault| fault.message));
        }
        Ok(findings)
    }

    async fn check_plan(
        &self,
        pipeline: &IndexPipeline,
        draft: &Draft,
        schema_only: bool,
    ) -> Result<(Findings, Vec<Table>)> {
        let server = Server::read(&self.primary).await?;
        let prerequisites = Prerequisites::read(
            &self.primary,
            &pipeline.spec.source,
            &pipeline.names(),
            &[&draft.plan],
        )
        .await?;
        let unfit = match schema_only {
            true => table_problems::problems(&draft.plan, &prerequisites.tables, &server.role),
            false => prerequisites.problems(&server, &draft.plan),
        };
        let problems = unfit.into_iter().map(|fault| fault.message).collect();
        Ok((
            Findings {
                problems,
                warnings: warnings::warnings(draft, &prerequisites, &server, &pipeline.spec),
            },
            prerequisites.outlines(),
        ))
    }

    async fn script(
        &self,
        pipeline: &IndexPipeline,
        draft: &Draft,
        user: &str,
    ) -> Result<Result<String, String>> {
        let (names, source) = (pipeline.names(), &pipeline.spec.source);
        // The name that the operator would use is the operator's to make and to drop.
        let publication = source.publication().map_or_else(
            || format!("{}_dba", prerequisites::publication_name(source, &names)),
            Into::into,
        );
        let existing = Publication::read(&self.primary, &publication).await?;
        let script = Script {
            draft,
            prerequisites: &Prerequisites::read(&self.primary, source, &names, &[&draft.plan])
                .await?,
            database: &Server::read(&self.primary).await?.database,
            role: &Role::read(&self.primary, user).await?,
            publication: &publication,
            existing: existing.as_ref(),
            own_schema: &names.database_object(),
        };
        let owner = names.owner();
        let heading = format!(
            "-- For pipeline {owner:?}. Its spec must say source.postgres.publication: {publication:?}"
        );
        Ok(script.render().map(|script| format!("{heading}\n{script}")))
    }

    fn advice_on_keys(&self) -> &'static str {
        table_problems::SAFE_ORDER
    }
}
