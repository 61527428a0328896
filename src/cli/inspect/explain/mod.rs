//! `indexpipe explain`, which says why readers do not get a document, or get an old one.
//!
//! `observation` reads the document in the source and in the index. `judge` says what an
//! observation means, and `watch` observes until it is clear whether a difference will pass by
//! itself.

mod explanation;
mod judge;
mod next_change;
mod observation;
mod watch;

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::builder::NonEmptyStringValueParser;

use self::{explanation::Explanation, judge::Judge, observation::Observer};
use crate::{
    api::Status,
    cli::{
        cluster::{
            self, PipelineOptions,
            connections::{EngineOptions, SourceOptions},
        },
        documents::builder::DocumentBuilder,
        output::Format,
        transform_login::TransformOptions,
    },
    ledger::{Ledger, vector_cache::VectorCache},
    protocol::state::{Revision, State},
};

#[derive(clap::Args)]
pub struct Options {
    /// The document's id
    #[arg(allow_negative_numbers = true, value_parser = NonEmptyStringValueParser::new())]
    id: String,
    #[command(flatten)]
    target: PipelineOptions,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: Format,
    #[command(flatten)]
    source: SourceOptions,
    #[command(flatten)]
    engine: EngineOptions,
    #[command(flatten)]
    transform: TransformOptions,
}

pub async fn run(kubernetes: &cluster::Options, options: Options) -> Result<ExitCode> {
    let mut located = kubernetes.locate(&options.target).await?;
    let status = located.status();
    let state = located.state().await?;
    let (index, revision) = index_to_explain(&status, &state)?;

    let engine = options.engine.open(&located).await?;
    let database = options.source.open(&located).await?;
    let transform = options
        .transform
        .open(revision.transform.as_ref(), Some(&located.client))
        .await?;
    let names = located.pipeline.names();
    let observer = Observer {
        id: &options.id,
        index,
        revision,
        engine: &engine,
        ledger: Ledger::new(&engine, &names, &revision.id),
        cache: VectorCache::new(&engine, &names),
        builder: DocumentBuilder::new(&database, revision.plan.clone(), transform.as_ref()),
    };
    let judge = Judge {
        id: &options.id,
        index,
        revision,
    };
    let (observation, mut judgement) = watch::until_judged(&observer, &judge, &mut located).await?;

    if let Some(note) = note_on_readers(&located.status(), index) {
        judgement.message += &format!(" {note}");
    }
    // If the rows cannot be read, the judgement has said why already.
    let mut next_clock_change = None;
    if let Ok(found) = next_change::find(&database, &revision.plan, &options.id).await {
        if let Some(note) = next_change::describe(&revision.plan, found.as_ref()) {
            judgement.message += &format!(" {note}");
        }
        next_clock_change = found.map(|change| change.at);
    }

    let explanation = Explanation::new(&judge, &observation, &judgement, next_clock_change);
    match options.output {
        Format::Text => explanation.print_text(&observation),
        Format::Json => explanation.print_json()?,
    }
    Ok(judgement.verdict.exit_code())
}

/// Returns the name and the revision of the live index, if its plan is known. Otherwise returns
/// those of the shadow.
fn index_to_explain<'a>(status: &'a Status, state: &'a State) -> Result<(&'a str, &'a Revision)> {
    for index in status.live.iter().chain(&status.shadow) {
        if let Some(id) = &index.revision
            && let Some(revision) = state.revision(id)
            && revision.has_plan()
        {
            return Ok((&index.index, revision));
        }
    }
    bail!("the pipeline has no revision yet")
}

/// Says which index readers get, unless that is the index that has been explained.
fn note_on_readers(status: &Status, explained_index: &str) -> Option<String> {
    match &status.live {
        Some(live) if live.index == explained_index => None,
        Some(live) => Some(format!(
            "Readers get {}, which `indexpipe diff` shows beside it.",
            live.index
        )),
        None => Some("Readers get no index yet.".into()),
    }
}
