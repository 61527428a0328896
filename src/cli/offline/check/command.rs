//! Checks the server and then each pipeline, and prints the findings as it goes.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use kube::ResourceExt;

use super::{
    mapping_fit::{self, MappingFit},
    paths,
    sample::{self, Sample},
    types_file::{self, Migration, Types},
    warnings,
};
use crate::{
    api::{IndexPipeline, Spec},
    cli::{
        files::PipelineInFile,
        offline::{options::FileOptions, planning},
        output::{Colour, counted, out, paint, plain_escape},
    },
    document::plan::Plan,
    operator::decide::limits,
    source::{Database, backend::CheckScope, planner::Draft},
};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    input: FileOptions,
    /// Check the tables only, not the server, or what it takes to follow changes; for a CI database
    #[arg(long)]
    schema_only: bool,
    /// The URI of the replica in the spec's replicaUri, to try that too
    #[arg(long, env = "REPLICA_URL", hide_env_values = true, value_name = "URI")]
    replica: Option<String>,
    /// A file of the columns' types and the tables' keys as they were. One that now takes a rebuild is a problem
    #[arg(long, value_name = "FILE")]
    types: Option<PathBuf>,
    /// Write that file in place of reading it
    #[arg(long, requires = "types")]
    write_types: bool,
}

impl Options {
    fn scope(&self) -> CheckScope {
        if self.schema_only {
            CheckScope::TablesOnly
        } else {
            CheckScope::TablesAndCapture
        }
    }
}

pub async fn run(options: Options, namespace: Option<&str>) -> Result<ExitCode> {
    let pipelines = options.input.read(namespace)?;
    let recorded_types = match &options.types {
        Some(path) if !options.write_types => types_file::read(path)?,
        _ => Types::new(),
    };
    let database = options
        .input
        .database
        .open_with_replica(options.replica.as_deref())?;

    let mut checker = Checker {
        options: &options,
        database,
        pipelines: &pipelines,
        recorded_types,
        present_types: Types::new(),
        has_problem: false,
    };
    if !options.schema_only {
        checker.check_server().await?;
    }
    for decoded in &pipelines {
        match decoded {
            Ok(in_file) => checker.check_pipeline(in_file).await?,
            Err(error) => checker.report_problem(&format!("{error:#}")),
        }
    }
    if checker.has_problem {
        return Ok(ExitCode::FAILURE);
    }

    if options.write_types
        && let Some(path) = &options.types
    {
        types_file::write(path, &checker.present_types)?;
    }
    Ok(ExitCode::SUCCESS)
}

struct Checker<'a> {
    options: &'a Options,
    database: Database,
    /// All the pipelines that are being checked.
    pipelines: &'a [Result<PipelineInFile>],
    /// What the file of `--types` holds.
    recorded_types: Types,
    /// What that file would hold now, for the pipelines that have been checked so far.
    present_types: Types,
    has_problem: bool,
}

impl Checker<'_> {
    async fn check_server(&mut self) -> Result<()> {
        let findings = self.database.check_server().await?;
        for warning in &findings.warnings {
            print_warning(warning);
        }
        for problem in &findings.problems {
            self.report_problem(&format!("{problem} (--schema-only skips this)"));
        }
        Ok(())
    }

    async fn check_pipeline(&mut self, in_file: &PipelineInFile) -> Result<()> {
        let pipeline = &in_file.pipeline;
        let name = pipeline.name_any();
        let draft = planning::draft(&self.database, in_file).await?;
        let (findings, tables) = self
            .database
            .check_plan(pipeline, &draft, self.options.scope())
            .await?;
        let migration = Migration::since(
            &self.recorded_types,
            &pipeline.spec,
            &draft,
            &tables,
            self.database.advice_on_keys(),
        );
        self.present_types.extend(migration.present_types);

        let mut problems = planning::problems(in_file, &draft);
        problems.extend(findings.problems);
        problems.extend(self.alias_conflicts(pipeline));
        problems.extend(migration.problems);

        let mut warnings = findings.warnings;
        warnings.extend(self.warnings_about_spec(in_file, &draft));

        if draft.problems.is_empty() {
            match self.database.whole_scans(&draft.plan).await {
                Ok(scans) => warnings.extend(warnings::about_scans(&draft.plan, &scans)),
                // EXPLAIN fails on a missing grant, which is among the problems already.
                Err(_) if !problems.is_empty() => {}
                Err(error) => return Err(error.into()),
            }

            let mut fit = self.try_documents(&pipeline.spec, &draft.plan).await;
            problems.append(&mut fit.problems);
            warnings.append(&mut fit.warnings);
            warnings.extend(warnings::about_paths(&draft.plan));
        }

        for path in paths::describe(&draft.plan) {
            out(format!("path: {name}: {}", plain_escape(&path)));
        }
        if let Some(note) = migration.note {
            out(format!("note: {name}: {note}"));
        }
        for warning in warnings {
            print_warning(&format!("{name}: {warning}"));
        }
        if problems.is_empty() {
            print_ok(pipeline, &draft.plan);
        }
        for problem in problems {
            self.report_problem(&format!("{name}: {problem}"));
        }
        Ok(())
    }

    /// Finds the documents that would be rejected, by the plan's types and by a sample.
    async fn try_documents(&self, spec: &Spec, plan: &Plan) -> MappingFit {
        let mut sample = Sample::default();
        if spec.index.mappings.is_some() || plan.has_derived_nodes() || !spec.embeddings.is_empty()
        {
            sample = sample::take(&self.database, plan).await;
        }

        let mut fit = mapping_fit::judge(spec, plan, &sample.documents);
        fit.warnings
            .extend(warnings::about_long_texts(spec, &sample.documents));
        if let Some(reason) = sample.rejection {
            let warning = format!("One of the first documents would be rejected: {reason}.");
            fit.warnings.push(plain_escape(&warning));
        }
        fit
    }

    /// Returns a problem for each other pipeline that claims the same alias.
    fn alias_conflicts(&self, pipeline: &IndexPipeline) -> Vec<String> {
        let mut conflicts = Vec::new();
        for in_file in self.pipelines.iter().flatten() {
            let other = &in_file.pipeline;
            let is_another = other.names().owner() != pipeline.names().owner();
            if is_another && other.spec.alias_claim() == pipeline.spec.alias_claim() {
                conflicts.push(format!(
                    "pipeline {} names the alias {} too; give each its own",
                    other.name_any(),
                    pipeline.spec.index.alias
                ));
            }
        }
        conflicts
    }

    fn warnings_about_spec(&self, in_file: &PipelineInFile, draft: &Draft) -> Vec<String> {
        let spec = &in_file.pipeline.spec;
        let mut found = in_file.warnings.clone();
        found.extend(limits::warnings(spec));

        let has_replica = spec.source.access().replica_uri.is_some();
        if has_replica && self.options.replica.is_none() && !self.options.schema_only {
            found.push("The replica was not tried. Pass its URI with --replica.".into());
        }

        found.extend(warnings::about_placeholders(&spec.connect));
        // A draft with problems may lack fields that the spec does give.
        if draft.problems.is_empty() {
            found.extend(warnings::about_unknown_fields(spec, &draft.plan));
        }
        found
    }

    /// Prints a problem, which makes the whole check fail.
    fn report_problem(&mut self, problem: &str) {
        out(format!("{} {problem}", paint(Colour::Red, "error:")));
        self.has_problem = true;
    }
}

fn print_warning(warning: &str) {
    out(format!("{} {warning}", paint(Colour::Yellow, "warning:")));
}

fn print_ok(pipeline: &IndexPipeline, plan: &Plan) {
    out(format!(
        "{} {}: {} over {}; its names begin with {}",
        paint(Colour::Green, "ok:"),
        pipeline.name_any(),
        counted(plan.nodes.len() as i64, "entry", "entries"),
        counted(plan.tables.len() as i64, "table", "tables"),
        pipeline.names().connector()
    ));
}
