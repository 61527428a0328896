//! Finds a pipeline's last verification, and prints it.

use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{page::Page, searches::SearchesSection};
use crate::{
    cli::{
        cluster::{self, PipelineOptions},
        output::{NEEDS_PERSON, PageFormat, out},
    },
    protocol::state::Proof,
    verify::tally::Differences,
};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    target: PipelineOptions,
    /// markdown suits a pull request
    #[arg(short, long, default_value = "text")]
    output: PageFormat,
}

pub async fn run(kubernetes: &cluster::Options, options: Options) -> Result<ExitCode> {
    let located = kubernetes.locate(&options.target).await?;
    let state = located.state().await?;
    let status = located.status();
    let revision = status
        .verification
        .and_then(|verification| state.revision(&verification.revision));
    let proof = revision
        .and_then(|revision| revision.proof.as_ref())
        .context("no verification has finished yet; follow it with `indexpipe status --watch`")?;

    let compared = revision.and_then(|revision| revision.searches.as_ref());
    let min_overlap = located.pipeline.spec.verification.min_overlap();
    let objections =
        compared.map_or_else(Vec::new, |compared| compared.report.objections(min_overlap));
    let searches = compared.map(|compared| SearchesSection {
        report: &compared.report,
        objections: &objections,
    });

    let report = &proof.report;
    let is_of_live_index =
        report.live_index.is_none() && status.live.is_some_and(|live| live.index == report.index);
    let page = Page {
        report,
        accept: &located.pipeline.spec.cutover.accept,
        role: if is_of_live_index { "live" } else { "shadow" },
        markup: options.output.markup(),
        searches: searches.as_ref(),
    };
    out(match options.output {
        PageFormat::Json => format!("{:#}", to_json(proof, searches.as_ref())),
        PageFormat::Text | PageFormat::Markdown => page.render(verdict(proof)),
    });
    let is_approved = located.pipeline.spec.cutover.approves(&report.revision);
    let is_held_by_searches = !objections.is_empty() && !is_of_live_index && !is_approved;
    Ok(if equals_source(proof) && !is_held_by_searches {
        ExitCode::SUCCESS
    } else {
        NEEDS_PERSON.into()
    })
}

fn equals_source(proof: &Proof) -> bool {
    proof.report.is_clean() && proof.report.rejected == 0 && !proof.void
}

fn verdict(proof: &Proof) -> &'static str {
    if equals_source(proof) {
        "equals the source"
    } else if proof.void {
        "must be compared again: a gap has opened since, or a sweep has repaired it"
    } else if proof.report.tally.own.total() + proof.report.rejected > 0 {
        "does NOT equal the source"
    } else {
        "equals the source, but a check did NOT pass"
    }
}

fn to_json(proof: &Proof, searches: Option<&SearchesSection>) -> Value {
    let report = &proof.report;
    let tally = &report.tally;

    let mut buckets = Vec::new();
    for (key, bucket) in &tally.buckets {
        buckets.push(json!({
            "key": key,
            "source": bucket.source,
            "own": bucket.source + bucket.own_surplus,
            "live": report.live_index.as_ref().map(|_| bucket.source + bucket.live_surplus),
        }));
    }
    json!({
        "revision": report.revision,
        "equalsSource": equals_source(proof),
        "void": proof.void,
        "startedAt": report.started_at,
        "finishedAt": report.finished_at,
        "checked": tally.checked,
        "rechecked": report.rechecked,
        "rejected": report.rejected,
        "own": differences_to_json(&report.index, &tally.own),
        "live": report.live_index.as_ref().map(|index| differences_to_json(index, &tally.live)),
        "liveSample": tally.live_sample,
        "buckets": buckets,
        "aliasesLeft": report.aliases_left,
        "checks": report.checks,
        "searches": searches.map(SearchesSection::to_json),
        "lag": report.lag,
    })
}

fn differences_to_json(index: &str, found: &Differences) -> Value {
    json!({
        "index": index,
        "missing": found.missing,
        "extra": found.extra,
        "mismatched": found.mismatched,
        "fields": found.fields,
        "forms": found.forms,
    })
}
