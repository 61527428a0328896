//! `indexpipe audit`: compares any index with the database, and its searches with those of
//! another index. It writes nothing.

use std::{process::ExitCode, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    checks,
    interruption::{self, Interrupted},
    output::IndexReport,
    progress::Bar,
    searches::{JudgedSearches, SearchesOptions},
    session::{self, Connections, Planning, Session, SessionOptions},
};
use crate::{
    api::{Accepted, Entry, Reason, Shape, Span, Verification},
    cli::{
        output::{NEEDS_PERSON, PageFormat, out},
        report::searches::SearchesSection,
    },
    document::plan::Plan,
    search::{Engine, indices::IndexInfo},
    sync::adapters::EngineReader,
    verify::{forms::Leniency, searches::Search},
};

#[derive(clap::Args)]
#[command(mut_arg("file", |file| file.required(false).required_unless_present("searches")))]
pub struct Options {
    #[command(flatten)]
    session: SessionOptions,
    /// The index or alias to compare. Default: the spec's index.alias
    #[arg(long, value_name = "NAME")]
    index: Option<String>,
    /// How long its indexer may lag. A difference counts only if it is still there after this long
    #[arg(long, default_value = "10s", value_name = "DURATION")]
    settle: Span,
    #[command(flatten)]
    searches: SearchesOptions,
}

pub async fn run(options: Options) -> Result<ExitCode> {
    let searches = options.searches.read()?;
    if !options.session.input.is_given() {
        return compare_searches_alone(&options, &searches).await;
    }

    let connections = options.session.connect()?;
    let found = options.session.read_pipeline(&connections.database)?;
    let spec = &found.pipeline.spec;
    let name = options.index.as_ref().unwrap_or(&spec.index.alias);
    let interruption = interruption::watch()?;

    let auditing = async {
        let engine = &connections.engine;
        let judged =
            compare_searches(&options, engine, name, &searches, &spec.verification).await?;
        let mut session = Session::open(
            &options.session,
            &connections,
            &found,
            Planning::WithoutWriting,
            Bar::Shown,
        )
        .await?;
        let documents = audit(&mut session, &options, name).await?;
        Ok(Audit {
            documents: Some(documents),
            searches: judged,
        })
    };
    match interruption::unless_interrupted(&interruption, auditing).await {
        Ok(audit) => Ok(audit.print(options.session.output, &spec.cutover.accept)),
        Err(error) => give_up(error, &connections).await,
    }
}

/// With no spec there is no database to compare with, and only the search engine is needed.
async fn compare_searches_alone(options: &Options, searches: &[Search]) -> Result<ExitCode> {
    let name = options
        .index
        .as_ref()
        .context("name the new index with --index, or give a spec with -f")?;
    let engine = options.session.search.open()?;
    let comparing =
        compare_searches(options, &engine, name, searches, &Verification::default()).await;
    let audit = Audit {
        documents: None,
        searches: comparing.map_err(session::in_terms_of_options)?,
    };
    Ok(audit.print(options.session.output, &[]))
}

async fn compare_searches(
    options: &Options,
    engine: &Engine,
    name: &str,
    searches: &[Search],
    settings: &Verification,
) -> Result<Option<JudgedSearches>> {
    let Some(against) = &options.searches.against else {
        return Ok(None);
    };
    let index = resolve(engine, name, "--index").await?;
    ensure!(
        index != resolve(engine, against, "--against").await?,
        "both sides of the searches are {index}; name the new index with --index, and the one that \
         readers have today with --against"
    );
    options
        .searches
        .compare(engine, name, searches, settings, options.settle.0)
        .await
}

/// What an audit has compared: documents, searches or both.
struct Audit {
    documents: Option<IndexReport>,
    searches: Option<JudgedSearches>,
}

impl Audit {
    /// Prints the findings, and returns the exit code.
    fn print(&self, format: PageFormat, accept: &[Accepted]) -> ExitCode {
        let searches = self.searches.as_ref().map(|judged| SearchesSection {
            report: &judged.report,
            objections: &judged.objections,
        });
        if format == PageFormat::Json {
            let mut json = self
                .documents
                .as_ref()
                .map_or(json!({}), IndexReport::to_json);
            if let Some(searches) = &searches {
                json["searches"] = searches.to_json();
            }
            out(format!("{json:#}"));
        } else {
            let markup = format.markup();
            let mut blocks = Vec::new();
            blocks.extend(
                self.documents
                    .iter()
                    .map(|report| report.page(markup, accept)),
            );
            blocks.extend(searches.iter().flat_map(|searches| searches.blocks(markup)));
            out(blocks.join("\n\n"));
        }

        let do_searches_pass = searches.is_none_or(|searches| searches.objections.is_empty());
        if do_searches_pass
            && self
                .documents
                .as_ref()
                .is_none_or(IndexReport::equals_source)
        {
            ExitCode::SUCCESS
        } else {
            NEEDS_PERSON.into()
        }
    }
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

async fn audit(session: &mut Session<'_>, options: &Options, name: &str) -> Result<IndexReport> {
    let started_at = Instant::now();
    let index = resolve(session.engine, name, "--index").await?;

    // Only a pipeline's own table has the times of `changedAt`.
    let mut rules = session.rules();
    rules
        .ignore
        .extend(changed_at_paths(&session.spec().tables, &session.plan));
    rules.leniency = Some(Leniency::new(&session.plan, &session.mappings));

    // The name is used as it was given, since a login may have the right to read only through an alias.
    let survey = session.survey(name).await?;
    let engine = as_readers_see(session.engine, name).await?;
    let reader = Arc::new(EngineReader::new(&engine, name));
    let run = session.run(
        session.spec().sweep.rows_per_second,
        &CancellationToken::new(),
    );
    let findings = session
        .follow(run.audit(reader, &survey, &rules, options.settle.0))
        .await?;

    let checks = checks::run(session, name, options.settle.0).await;

    // An alias that has moved meanwhile has shown the comparison parts of two indices.
    let index_now = resolve(session.engine, name, "--index").await?;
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
async fn resolve(engine: &Engine, name: &str, option: &str) -> Result<String> {
    ensure!(
        !name.is_empty() && !name.contains(['*', ',']),
        "{option} takes the name of one index or alias, and no pattern"
    );
    let Some(indices) = engine.indices_with_documents(name).await? else {
        bail!(
            "the search engine has no index or alias {name}; name one with {option}, and check --search-url"
        );
    };
    match &indices[..] {
        [] => Ok(name.into()),
        [only] => Ok(only.clone()),
        [one, other, ..] => bail!(
            "{name} stands for several indices, such as {one} and {other}; name one with {option}"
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
