//! PostgreSQL's `Checks`, which serve `indexpipe check` and `indexpipe sql`.

use std::collections::BTreeSet;

use async_trait::async_trait;

use super::{
    prerequisites::Prerequisites,
    scans,
    script::{Role, Script},
    table_problems, trial_calls, warnings,
};
use crate::{
    api::{IndexPipeline, Names, Source},
    document::plan::Plan,
    fault::{Fault, Result},
    source::{
        backend::{CheckFindings, CheckScope, Checks, WholeScan},
        planner::Draft,
        postgres::{
            backend::Postgres,
            capture::definitions,
            catalog::{publication::Publication, server::Server},
            connection::pool::Database,
        },
        schema::Table,
        text::hidden_read_warning,
    },
};

#[async_trait]
impl Checks for Postgres {
    async fn check_server(&self) -> Result<CheckFindings> {
        let server = Server::read(&self.primary).await?;
        let problems = server.problems();
        if !problems.is_empty() {
            return Ok(CheckFindings {
                problems: messages(problems),
                warnings: Vec::new(),
            });
        }

        let mut findings = trial_calls::try_each(&self.primary).await?;
        if !findings.problems.is_empty() {
            return Ok(findings);
        }

        if let Some(replica) = &self.replica
            && let Err(fault) = trial_calls::try_replica(&self.primary, &self.uri, replica).await
        {
            findings.problems.push(fault.message);
        }
        Ok(findings)
    }

    async fn check_plan(
        &self,
        pipeline: &IndexPipeline,
        draft: &Draft,
        scope: CheckScope,
    ) -> Result<(CheckFindings, Vec<Table>)> {
        let spec = &pipeline.spec;
        let plan = &draft.plan;
        let server = Server::read(&self.primary).await?;
        let prerequisites =
            Prerequisites::read(&self.primary, &spec.source, &pipeline.names(), &[plan]).await?;

        let problems = if scope == CheckScope::TablesOnly {
            prerequisites.problems_for_reading(&server, plan)
        } else {
            prerequisites.problems(&server, plan)
        };
        let mut findings = CheckFindings {
            problems: messages(problems),
            warnings: warnings::warnings(draft, &prerequisites, &server, spec),
        };

        let objects = draft.objects.clone();
        let used = definitions::read(&self.primary, &prerequisites, plan, objects).await?;
        for read in definitions::hidden_reads(&used, plan) {
            findings.warnings.push(hidden_read_warning(&read));
        }
        Ok((findings, prerequisites.outlines()))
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
        let database = &self.primary;
        let names = pipeline.names();
        let source = &pipeline.spec.source;
        let publication_name = dba_publication_name(source, &names);

        let publication = Publication::read(database, &publication_name).await?;
        let prerequisites = Prerequisites::read(database, source, &names, &[&draft.plan]).await?;
        let server = Server::read(database).await?;
        let role = Role::read(database, user).await?;

        let script = Script {
            draft,
            prerequisites: &prerequisites,
            database: &server.database,
            role: &role,
            restricted_functions: &restricted_functions(database, draft).await?,
            publication_name: &publication_name,
            existing_publication: publication.as_ref(),
            own_schema: &names.database_object(),
        };
        let heading = format!(
            "-- For pipeline {:?}. Its spec must say source.postgres.publication: \
             {publication_name:?}",
            names.owner()
        );
        Ok(script.render().map(|body| format!("{heading}\n{body}")))
    }

    fn advice_on_keys(&self) -> &'static str {
        table_problems::ADVICE_ON_KEYS
    }
}

/// Returns the signatures of the functions that a draft calls, and that not everybody may call.
async fn restricted_functions(database: &Database, draft: &Draft) -> Result<Vec<String>> {
    let query = "select to_json(format('%s.%I(%s)',
            pronamespace::regnamespace, proname, pg_get_function_identity_arguments(oid)))
        from pg_proc
        where (tableoid, oid) in (select * from unnest($1::oid[], $2::oid[]))
          and not has_function_privilege('public', oid, 'execute')
        order by oid";
    let (catalogs, oids): (Vec<u32>, Vec<u32>) = draft.objects.iter().copied().unzip();
    database.json(query, &[&catalogs, &oids]).await
}

/// Returns the name of the publication that the DBA's script sets up.
fn dba_publication_name(source: &Source, names: &Names) -> String {
    match source.publication() {
        Some(name) => name.to_owned(),
        // The name without a suffix is that of the publication which the operator makes and drops.
        None => format!("{}_dba", names.database_object()),
    }
}

fn messages(problems: Vec<Fault>) -> Vec<String> {
    problems.into_iter().map(|fault| fault.message).collect()
}
