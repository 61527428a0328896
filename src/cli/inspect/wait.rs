//! `indexpipe wait`, which returns once all that was committed before it began is searchable.
//!
//! The command sets an annotation to a new value. The operator echoes that value in status when
//! every earlier change has come through to the live index.

use std::{
    collections::BTreeSet,
    process::{self, ExitCode},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::conditions;
use crate::{
    api::{Span, Status, annotation},
    cli::{
        cluster::{self, Located, PipelineOptions},
        output::{Format, IN_PROGRESS, NEEDS_PERSON, counted, out},
    },
};

const POLL_EVERY: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    target: PipelineOptions,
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

    let was_echoed = await_echo(&mut located, start, options.timeout.0).await?;
    let result = WaitResult {
        alias: &located.pipeline.spec.index.alias,
        status: located.status(),
        waited: Span::rounded(start.elapsed()),
        has_timed_out: !was_echoed,
    };
    match options.output {
        Format::Text => out(result.message()),
        Format::Json => out(format!("{:#}", result.json())),
    }
    Ok(result.exit_code())
}

/// Sets the annotation, and waits for its echo. Returns false if `timeout` has passed since `start`
/// without one.
async fn await_echo(located: &mut Located, start: Instant, timeout: Duration) -> Result<bool> {
    // Another wait may put its own value in the place of ours. That value was set after this wait
    // began, so its echo will do as well.
    let mut accepted_values = BTreeSet::new();
    loop {
        let is_annotated = located.pipeline.annotation(annotation::WAIT).is_some();
        if accepted_values.is_empty() || !is_annotated {
            let value = format!("{}-{}", Timestamp::now(), process::id());
            located.set_annotation(annotation::WAIT, &value).await?;
        }
        if let Some(value) = located.pipeline.annotation(annotation::WAIT) {
            accepted_values.insert(value.to_owned());
        }

        let status = located.status();
        let echo = status.requests.get(annotation::name(annotation::WAIT));
        if echo.is_some_and(|echo| accepted_values.contains(echo)) {
            return Ok(true);
        }

        if start.elapsed() > timeout {
            return Ok(false);
        }
        tokio::time::sleep(POLL_EVERY).await;
        located.reload().await?;
    }
}

/// How a wait has ended.
struct WaitResult<'a> {
    alias: &'a str,
    status: Status,
    waited: Span,
    has_timed_out: bool,
}

impl WaitResult<'_> {
    /// Returns the number of documents that the live index has rejected.
    fn rejected(&self) -> i64 {
        let live = self.status.live.as_ref();
        live.and_then(|live| live.rejected).unwrap_or(0)
    }

    fn is_searchable(&self) -> bool {
        !self.has_timed_out && self.rejected() == 0
    }

    fn exit_code(&self) -> ExitCode {
        let is_stalled = self.status.condition("Stalled").is_some();
        if self.is_searchable() {
            ExitCode::SUCCESS
        } else if self.has_timed_out && !is_stalled {
            IN_PROGRESS.into()
        } else {
            NEEDS_PERSON.into()
        }
    }

    fn message(&self) -> String {
        let Self { alias, waited, .. } = self;
        if self.has_timed_out {
            let cause = cause_of_timeout(&self.status);
            format!(
                "After {waited}, earlier changes are not known to be searchable in {alias}. {cause}"
            )
        } else if self.is_searchable() {
            format!("Every earlier change is searchable in {alias}, after {waited}.")
        } else {
            format!(
                "Every earlier change has come through to {alias}, but {} rejected; \
                 `indexpipe rejected` says why.",
                counted(self.rejected(), "document is", "documents are")
            )
        }
    }

    fn json(&self) -> Value {
        let index = self.status.live.as_ref().map(|live| &live.index);
        json!({
            "searchable": self.is_searchable(),
            "timedOut": self.has_timed_out,
            "index": index,
            "rejected": self.rejected(),
            "waited": self.waited,
            "message": self.message(),
        })
    }
}

fn cause_of_timeout(status: &Status) -> String {
    let kinds = ["Serving", "Capturing", "Fresh", "Ready", "Verified"];
    if let Some(failing) = conditions::first_failing(status, &kinds) {
        return conditions::describe(failing);
    }

    let awaiting_vectors = status.live.as_ref().and_then(|live| live.awaiting_vectors);
    match awaiting_vectors {
        Some(documents @ 1..) => format!(
            "{} for a vector. See Fresh.",
            counted(documents, "document waits", "documents wait")
        ),
        _ => "Status shows no fault: check that the operator runs, or raise --timeout.".into(),
    }
}
