//! `indexpipe wait`: returns once all that was committed before it is searchable.

use std::{
    collections::BTreeSet,
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    cluster::{self, Target},
    output::{Format, IN_PROGRESS, NEEDS_PERSON, out},
};
use crate::api::{Span, Status, annotation};

const POLL_EVERY: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// Give up after this long
    #[arg(long, default_value = "5m", value_name = "DURATION")]
    timeout: Span,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: Format,
}

pub async fn run(kubernetes: &cluster::Options, options: Options) -> Result<ExitCode> {
    let start = Instant::now();
    let mut located = kubernetes.locate(&options.target).await?;
    ensure!(
        !located.pipeline.is_suspended(),
        "the pipeline is suspended, so the wait would not end; unset spec.suspend"
    );
    // Every value that takes the place of ours was set after this call began, so its echo will do as well.
    let mut values = BTreeSet::new();
    let is_searchable = loop {
        if values.is_empty() || located.pipeline.annotation(annotation::WAIT).is_none() {
            let value = format!("{}-{}", jiff::Timestamp::now(), std::process::id());
            located
                .patch(json!({"metadata": {"annotations": {annotation::WAIT: value}}}))
                .await?;
        }
        values.extend(
            located
                .pipeline
                .annotation(annotation::WAIT)
                .map(String::from),
        );
        if located
            .status()
            .requests
            .get(annotation::name(annotation::WAIT))
            .is_some_and(|done| values.contains(done))
        {
            break true;
        }
        if start.elapsed() > options.timeout.0 {
            break false;
        }
        tokio::time::sleep(POLL_EVERY).await;
        located.reload().await?;
    };
    let status = located.status();
    let rejected = status
        .live
        .as_ref()
        .and_then(|live| live.rejected)
        .unwrap_or(0);
    let (alias, waited) = (
        &located.pipeline.spec.index.alias,
        Span::rounded(start.elapsed()),
    );
    let (code, message) = match (is_searchable, rejected) {
        (true, 0) => (
            0,
            format!("Every earlier change is searchable in {alias}, after {waited}."),
        ),
        (true, _) => {
            let but =
                format!("but {rejected} documents are rejected; `indexpipe rejected` lists them");
            (
                NEEDS_PERSON,
                format!("Every earlier change has come through to {alias}, {but}."),
            )
        }
        (false, _) => {
            let code = if status.condition("Stalled").is_some() {
                NEEDS_PERSON
            } else {
                IN_PROGRESS
            };
            (
                code,
                format!(
                    "After {waited}, earlier changes are not known to be searchable in {alias}. {}",
                    cause(&status)
                ),
            )
        }
    };
    out(match options.output {
        Format::Text => message,
        Format::Json => {
            let index = status.live.map(|live| live.index);
            let result = json!({"searchable": code == 0, "timedOut": !is_searchable, "index": index, "rejected": rejected, "waited": waited, "message": message});
            format!("{result:#}")
        }
    });
    Ok(code.into())
}

fn cause(status: &Status) -> String {
    let conditions = ["Serving", "Capturing", "Fresh", "Ready", "Verified"]
        .into_iter()
        .filter_map(|kind| status.condition(kind));
    match conditions
        .into_iter()
        .find(|condition| !condition.is_true())
    {
        Some(failing) => format!(
            "{} is {}: {}",
            failing.kind, failing.status, failing.message
        ),
        None => match status.live.as_ref().and_then(|live| live.awaiting_vectors) {
            Some(documents @ 1..) => format!("{documents} documents wait for a vector. See Fresh."),
            _ => "Status shows no fault: check that the operator runs, or raise --timeout.".into(),
        },
    }
}
