//! `indexpipe rejected`, which lists the rejected documents (the dead letters).

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    cli::{
        cluster::{self, PipelineOptions, connections::EngineOptions},
        output::{Format, number, out, plain_table},
    },
    ledger::Ledger,
};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    target: PipelineOptions,
    /// The most to list for each revision
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    limit: u16,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: Format,
    #[command(flatten)]
    engine: EngineOptions,
}

struct ListedRejection {
    revision: String,
    id: String,
    reason: String,
}

pub async fn run(kubernetes: &cluster::Options, options: Options) -> Result<ExitCode> {
    let located = kubernetes.locate(&options.target).await?;
    let engine = options.engine.open(&located).await?;
    let state = located.state().await?;

    let mut listed = Vec::new();
    let mut total = 0;
    for revision in &state.revisions {
        if !revision.is_running() {
            continue;
        }
        let ledger = Ledger::new(&engine, &located.pipeline.names(), &revision.id);
        let listing = ledger.list_rejections(options.limit.into()).await?;
        total += listing.total;
        for rejection in listing.oldest {
            listed.push(ListedRejection {
                revision: revision.id.to_string(),
                id: revision.plan.id_of(&rejection.key),
                reason: rejection.reason,
            });
        }
    }

    match options.output {
        Format::Text => out(as_text(listed, total)),
        Format::Json => out(as_json(&listed)),
    }
    Ok(ExitCode::SUCCESS)
}

fn as_text(listed: Vec<ListedRejection>, total: i64) -> String {
    if total == 0 {
        return "No document is rejected.".into();
    }

    let shown = listed.len();
    let rows = listed.into_iter().map(|one| {
        let id = if one.id.is_empty() {
            "(none)".into()
        } else {
            one.id
        };
        vec![one.revision, id, one.reason]
    });
    let table = plain_table(&["REVISION", "ID", "REASON"], rows);
    format!("{table}\n\n{shown} of {} shown.", number(total))
}

fn as_json(listed: &[ListedRejection]) -> String {
    let array: Value = listed
        .iter()
        .map(|one| json!({"revision": one.revision, "id": one.id, "reason": one.reason}))
        .collect();
    format!("{array:#}")
}
