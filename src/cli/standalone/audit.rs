//! `indexpipe audit`: compares any index with the database, and writes to neither.

use std::{process::ExitCode, sync::Arc};

use anyhow::{Result, bail, ensure};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    checks,
    interruption::{self, Interrupted},
    output::IndexReport,
    progress::Bar,
    session::{self, Connections, Planning, Session, SessionOptions},
};
use crate::{
    api::{Entry, Reason, Shape, Span},
    cli::output::{NEEDS_PERSON, PageFormat, out},
    document::plan::Plan,
    search::{Engine, indices::IndexInfo},
    sync::adapters::EngineReader,
    verify::forms::Leniency,
};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    session: SessionOptions,
    /// The index or alias to compare. Default: the spec's index.alias
    #[arg(long, value_name = "NAME")]
    index: Option<String>,
    /// How long its indexer may lag. A difference counts only if it is still there after this long
    #[arg(long, default_value = "10s", value_name = "DURATION")]
    settle: Span,
}

pub async fn run(options: Options) -> Result<ExitCode> {
    let connections = options.session.connect()?;
    let found = options.session.read_pipeline(&connections.database)?;
    let interruption = interruption::watch()?;

    let auditing = async {
        let mut session = Session::open(
            &options.session,
            &connections,
            &found,
            Planning::WithoutWriting,
            Bar::Shown,
        )
        .await?;
        audit(&mut session, &options).await
    };
    let report = match interruption::unless_interrupted(&interruption, auditing).await {
        Ok(report) => report,
        Err(error) => return give_up(error, &connections).await,
    };

    out(match options.session.output {
        PageFormat::Json => format!("{:#}", report.to_json()),
        format => report.page(format.markup(), &found.pipeline.spec.cutover.accept),
    });
    Ok(if report.equals_source() {
        ExitCode::SUCCESS
    } else {
        NEEDS_PERSON.into()
    })
}

async fn give_up(error: anyhow::Error, connections: &Connections) -> Result<ExitCode> {
    tokio::time::timeout(
        interruption::GRACE,
        connections.database.end_abandoned_queries(),
    )
    .await
    .ok();
    if error.is::<Interrupted>() {
        eprintln!("Interrupted. Nothing was changed.");
        return Ok(interruption::EXIT_CODE.into());
    }
    Err(session::in_terms_of_options(error))
}

async fn audit(session: &mut Session<'_>, options: &Options) -> Result<IndexReport> {
    let started_at = Instant::now();
    let name = options
        .index
        .clone()
        .unwrap_or_else(|| session.spec().index.alias.clone());
    let index = resolve(session.engine, &name).await?;

    // Only a pipeline's own table has the times of `changedAt`.
    let mut rules = session.rules();
    rules
        .ignore
        .extend(changed_at_paths(&session.spec().tables, &session.plan));
    rules.leniency = Some(Leniency::new(&session.plan, &session.mappings));

    // The name is used as it was given, since a login may have the right to read only through an alias.
    let survey = session.survey(&name).await?;
    let engine = as_readers_see(session.engine, &name).await?;
    let reader = Arc::new(EngineReader::new(&engine, &name));
    let run = session.run(
        session.spec().sweep.rows_per_second,
        &CancellationToken::new(),
    );
    let findings = session
        .follow(run.audit(reader, &survey, &rules, options.settle.0))
        .await?;

    let checks = checks::run(session, &name, options.settle.0).await;

    // An alias that has moved meanwhile has shown the comparison parts of two indices.
    let index_now = resolve(session.engine, &name).await?;
    ensure!(
        index_now == index || survey.documents == 0,
        "{name} has moved from {index} to {index_now} during the audit; run it again"
    );
    Ok(IndexReport {
        index,
        findings,
        checks,
        not_compared: rules.ignore,
        took: started_at.elapsed(),
    })
}

/// Returns the client to compare through. A write that waits for the next refresh is only lag. But where
/// refreshing is off, no search may ever find it, so it must not count as done.
async fn as_readers_see(engine: &Engine, name: &str) -> Result<Engine> {
    let is_refresh_off = match engine.indices(&[name.into()]).await {
        Ok(indices) => indices.0.values().any(IndexInfo::is_refresh_off),
        // An audit needs no right to read the settings.
        Err(fault) if fault.reason == Reason::SearchLoginFailed => false,
        Err(fault) => return Err(fault.into()),
    };
    if !is_refresh_off {
        return Ok(engine.clone());
    }
    eprintln!(
        "note: {name} has refresh_interval -1, so only what a refresh has made searchable is compared."
    );
    Ok(engine.without_realtime_fetches())
}

/// Returns the index that a name stands for. That of an empty index cannot be told by a search, and is
/// taken to be the name itself.
async fn resolve(engine: &Engine, name: &str) -> Result<String> {
    ensure!(
        !name.is_empty() && !name.contains(['*', ',']),
        "--index takes the name of one index or alias, and no pattern"
    );
    let Some(indices) = engine.indices_with_documents(name).await? else {
        bail!(
            "the search engine has no index or alias {name}; name one with --index, and check --search-url"
        );
    };
    match &indices[..] {
        [] => Ok(name.into()),
        [only] => Ok(only.clone()),
        [one, other, ..] => bail!(
            "{name} stands for several indices, such as {one} and {other}; name one with --index"
        ),
    }
}

/// Returns the path in a document of each `changedAt` field.
fn changed_at_paths(entries: &[Entry], plan: &Plan) -> Vec<String> {
    let mut paths = Vec::new();
    for (position, node) in plan
        .nodes
        .iter()
        .enumerate()
        .filter(|(_, node)| !node.hidden)
    {
        let entry = entries.iter().find(|entry| entry.name == node.name);
        for field in entry
            .iter()
            .flat_map(|entry| &entry.changed_at)
            .flat_map(|fields| fields.keys())
        {
            paths.push(path_of(plan, position, field));
        }
    }
    paths
}

fn path_of(plan: &Plan, position: usize, field: &str) -> String {
    let node = &plan.nodes[position];
    match node.parent {
        None => field.into(),
        Some(parent) if node.shape == Shape::Flat => path_of(plan, parent, field),
        Some(parent) => path_of(plan, parent, &format!("{}.{field}", node.field)),
    }
}
