//! `indexpipe status`, which shows where a pipeline stands.

mod text;

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    api::{Class, Condition, Reason, Status, drop_nulls},
    cli::{
        cluster::{self, PipelineOptions},
        output::{Format, IN_PROGRESS, NEEDS_PERSON, out},
    },
};

const POLL_EVERY: Duration = Duration::from_millis(500);
/// Moves a terminal's cursor to the top, and clears the screen.
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    target: PipelineOptions,
    /// Follow it until it is Ready, is Stalled, or waits for a person
    #[arg(short, long)]
    watch: bool,
    /// With json, the resource's status; one line for each change when watching
    #[arg(short, long, default_value = "text")]
    output: Format,
}

pub async fn run(kubernetes: &cluster::Options, options: Options) -> Result<ExitCode> {
    let mut located = kubernetes.locate(&options.target).await?;
    let redraws = options.watch && options.output == Format::Text && io::stdout().is_terminal();

    let mut last_shown = String::new();
    loop {
        let is_current = located.is_status_current().await?;
        let status = located.status();
        let summary = if is_current {
            Summary::of(&status)
        } else {
            Summary::OutOfDate
        };
        let is_last = !options.watch || summary.ends_a_watch();

        let shown = match options.output {
            Format::Json if options.watch => as_json(&status).to_string(),
            Format::Json => format!("{:#}", as_json(&status)),
            Format::Text if is_last || redraws => {
                let page = text::StatusPage {
                    pipeline: &located.pipeline,
                    status: &status,
                    is_current,
                };
                page.render()
            }
            Format::Text => text::one_line(&status),
        };
        if shown != last_shown {
            let clear = if redraws { CLEAR_SCREEN } else { "" };
            out(format!("{clear}{shown}"));
            last_shown = shown;
        }

        if is_last {
            return Ok(summary.exit_code());
        }
        tokio::time::sleep(POLL_EVERY).await;
    }
}

/// A status in one word, which decides the exit code and whether a watch goes on.
#[derive(Clone, Copy)]
enum Summary {
    Ready,
    Stalled,
    /// Nothing is wrong, but the pipeline waits for an approval or is held.
    AwaitingPerson,
    InProgress,
    /// The operator has yet to write the latest status, so its conditions prove nothing.
    OutOfDate,
}

impl Summary {
    /// Sums up a status that is current.
    fn of(status: &Status) -> Self {
        let ready = status.condition("Ready");
        if ready.is_some_and(Condition::is_true) {
            return Self::Ready;
        }
        if status.condition("Stalled").is_some_and(Condition::is_true) {
            return Self::Stalled;
        }

        match ready.and_then(|ready| Reason::parse(&ready.reason)) {
            Some(Reason::AwaitingApproval) => Self::AwaitingPerson,
            Some(reason) if reason.class() == Class::Held => Self::AwaitingPerson,
            _ => Self::InProgress,
        }
    }

    fn ends_a_watch(self) -> bool {
        matches!(self, Self::Ready | Self::Stalled | Self::AwaitingPerson)
    }

    fn exit_code(self) -> ExitCode {
        match self {
            Self::Ready => ExitCode::SUCCESS,
            Self::Stalled => NEEDS_PERSON.into(),
            Self::AwaitingPerson | Self::InProgress | Self::OutOfDate => IN_PROGRESS.into(),
        }
    }
}

fn as_json(status: &Status) -> Value {
    let mut json = json!(status);
    drop_nulls(&mut json);
    json
}
