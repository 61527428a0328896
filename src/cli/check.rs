//! `indexpipe check`: all that the API server and the operator would hold against a file, with no cluster.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use kube::ResourceExt;

use super::{
    files::PipelineInFile,
    offline::{self, FileOptions},
    output::{Colour, out, paint},
    types_file::{self, Migration, Types},
};
use crate::{
    api::{Connect, IndexPipeline, Spec},
    document::{fields, plan::Plan},
    operator::decide::limits,
    source::backend::Findings,
    stream::connect::has_placeholder,
    verify::tally::ROUTING,
};

#[derive(clap::Args)]
pub struct CheckOptions {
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

fn report(problems: &[String], prefix: &str) -> usize {
    for problem in problems {
        out(format!(
            "{} {prefix}{problem}",
            paint(Colour::Red, "error:")
        ));
    }
    problems.len()
}

pub async fn check(options: CheckOptions, namespace: Option<&str>) -> Result<ExitCode> {
    let all = options.input.read(namespace)?;
    let recorded = match &options.types {
        Some(path) if !options.write_types => types_file::read(path)?,
        _ => Types::new(),
    };
    let database = options
        .input
        .database
        .open_with(options.replica.as_deref())?;
    let (mut types, mut count) = (Types::new(), 0);
    if !options.schema_only {
        let Findings { problems, warnings } = database.check_server().await?;
        for warning in warnings {
            out(format!("{} {warning}", paint(Colour::Yellow, "warning:")));
        }
        let problems: Vec<_> = problems
            .iter()
            .map(|problem| format!("{problem} (--schema-only skips this)"))
            .collect();
        count += report(&problems, "");
    }
    for found in &all {
        let found = match found {
            Ok(found) => found,
            Err(error) => {
                count += report(&[format!("{error:#}")], "");
                continue;
            }
        };
        let (pipeline, name) = (&found.pipeline, found.pipeline.name_any());
        let (draft, mut problems) = offline::plan(&database, found).await?;
        let (
            Findings {
                problems: unfit,
                mut warnings,
            },
            tables,
        ) = database
            .check_plan(pipeline, &draft, options.schema_only)
            .await?;
        problems.extend(unfit);
        problems.extend(rivals(pipeline, all.iter().flatten()));
        let migration = Migration::since(
            &recorded,
            &pipeline.spec,
            &draft,
            &tables,
            database.advice_on_keys(),
        );
        problems.extend(migration.problems);
        if let Some(note) = migration.note {
            out(format!("note: {name}: {note}"));
        }
        types.extend(migration.types);

        warnings.extend([found.warnings.clone(), limits::warnings(&pipeline.spec)].concat());
        if pipeline.spec.source.access().replica_uri.is_some()
            && options.replica.is_none()
            && !options.schema_only
        {
            warnings.push("The replica was not tried. Pass its URI with --replica.".into());
        }
        warnings.extend(about_placeholders(&pipeline.spec.connect));
        if draft.problems.is_empty() {
            warnings.extend(stray_paths(&pipeline.spec, &draft.plan));
        }
        for warning in warnings {
            out(format!(
                "{} {name}: {warning}",
                paint(Colour::Yellow, "warning:")
            ));
        }
        if problems.is_empty() {
            let (entries, tables) = (draft.plan.nodes.len(), draft.plan.tables.len());
            let prefix = pipeline.names().connector();
            let ok = paint(Colour::Green, "ok:");
            out(format!(
                "{ok} {name}: {entries} entries over {tables} tables; its names begin with {prefix}"
            ));
        }
        count += report(&problems, &format!("{name}: "));
    }
    if count > 0 {
        return Ok(ExitCode::FAILURE);
    }
    if let (Some(path), true) = (&options.types, options.write_types) {
        std::fs::write(path, serde_yaml::to_string(&types)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn about_placeholders(connect: &Connect) -> Option<String> {
    let mut values = connect
        .config
        .iter()
        .flat_map(|config| config.values())
        .chain(&connect.password);
    let warning = "A config placeholder with connect.url needs the chart value allowConnectPlaceholders or watchNamespace.";
    (connect.url.is_some() && values.any(|value| has_placeholder(value))).then(|| warning.into())
}

fn rivals<'a>(
    pipeline: &IndexPipeline,
    all: impl Iterator<Item = &'a PipelineInFile>,
) -> Vec<String> {
    let owner = pipeline.names().owner();
    let others = all
        .map(|found| &found.pipeline)
        .filter(|other| other.names().owner() != owner);
    let rivals = others.filter(|other| other.spec.alias_claim() == pipeline.spec.alias_claim());
    let alias = &pipeline.spec.index.alias;
    rivals
        .map(|other| {
            format!(
                "pipeline {} names the alias {alias} too; give each its own",
                other.name_any()
            )
        })
        .collect()
}

fn stray_paths(spec: &Spec, plan: &Plan) -> Vec<String> {
    let mapped = spec
        .index
        .mappings
        .as_ref()
        .map(fields::mapped_paths)
        .unwrap_or_default();
    let verification = &spec.verification;
    let paths = (mapped.iter().map(|path| ("index.mappings", path)))
        .chain(
            verification
                .count_by
                .iter()
                .map(|by| ("verification.countBy", &by.field)),
        )
        .chain(
            verification
                .ignore_fields
                .iter()
                .map(|path| ("verification.ignoreFields", path)),
        )
        .chain(
            spec.cutover
                .accept
                .iter()
                .filter_map(|accepted| Some(("cutover.accept", accepted.field.as_ref()?))),
        );
    let describe = |(key, path): (&str, &String)| {
        let unless = if key == "cutover.accept" {
            ", unless the index to take over has it"
        } else {
            ""
        };
        format!(
            "{key} names {path}, which is no field of the document. Correct or remove it{unless}."
        )
    };
    let ingested = if limits::names_an_ingest_pipeline(spec) {
        &verification.ignore_fields[..]
    } else {
        &[]
    };
    let added: Vec<_> = spec
        .embeddings
        .iter()
        .map(|embedding| &embedding.field)
        .chain(ingested)
        .collect();
    let is_added = |path: &str| added.iter().any(|field| fields::covers(field, path));
    paths
        .filter(|(_, path)| *path != ROUTING && !is_added(path) && !fields::has_path(plan, path))
        .map(describe)
        .collect()
}
