//! `indexpipe status`.

use std::{io::IsTerminal, process::ExitCode, time::Duration};

use anyhow::Result;

use super::{
    cluster::{self, Target},
    output::{Colour, Format, IN_PROGRESS, NEEDS_PERSON, number, out, paint, table},
};
use crate::api::{Class, Condition, IndexPipeline, IndexStatus, Progress, Reason, Status};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// Follow it until it is Ready, is Stalled, or waits for a person
    #[arg(short, long)]
    watch: bool,
    /// With json, the resource's status; one line for each change when watching
    #[arg(short, long, default_value = "text")]
    output: Format,
}

pub async fn run(kubernetes: &cluster::Options, options: Options) -> Result<ExitCode> {
    let (mut located, mut shown) = (kubernetes.locate(&options.target).await?, String::new());
    let redraws =
        options.watch && options.output == Format::Text && std::io::stdout().is_terminal();
    loop {
        let is_current = located.is_status_current().await?;
        let status = located.status();
        let holds = |kind| is_current && status.condition(kind).is_some_and(Condition::is_true);
        let reason = status
            .condition("Ready")
            .and_then(|ready| Reason::parse(&ready.reason));
        let waits = is_current && reason.is_some_and(waits_for_a_person);
        let is_last = !options.watch || holds("Ready") || holds("Stalled") || waits;
        let text = match options.output {
            Format::Json => {
                let mut status = serde_json::json!(status);
                crate::api::drop_nulls(&mut status);
                if options.watch {
                    status.to_string()
                } else {
                    format!("{status:#}")
                }
            }
            Format::Text if is_last || redraws => whole(&located.pipeline, &status, is_current),
            Format::Text => line(&status),
        };
        if text != shown {
            out(format!(
                "{}{text}",
                if redraws { "\x1b[H\x1b[2J" } else { "" }
            ));
            shown = text;
        }
        if is_last {
            return Ok(if holds("Ready") {
                ExitCode::SUCCESS
            } else {
                if holds("Stalled") {
                    NEEDS_PERSON
                } else {
                    IN_PROGRESS
                }
                .into()
            });
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

fn waits_for_a_person(reason: Reason) -> bool {
    reason == Reason::AwaitingApproval || reason.class() == Class::Held
}

fn bar(progress: &Progress) -> String {
    let Progress { task, percent, .. } = progress;
    let (done, left) = (
        "#".repeat(*percent as usize / 5),
        progress
            .remaining
            .map_or(String::new(), |left| format!(", {left} left")),
    );
    format!(
        "{task} [{done:-<20}] {percent}%  {} of {} rows{left}",
        number(progress.rows),
        number(progress.total)
    )
}

fn roles(status: &Status) -> impl Iterator<Item = (&'static str, &IndexStatus)> {
    [
        ("live", &status.live),
        ("shadow", &status.shadow),
        ("previous", &status.previous),
    ]
    .into_iter()
    .filter_map(|(role, index)| Some((role, index.as_ref()?)))
}

/// For logs and pipes, where nothing can be redrawn.
fn line(status: &Status) -> String {
    // A continuous sweep never ends, and must not hide what the pipeline waits for.
    let is_routine = |index: &IndexStatus, progress: &Progress| {
        index.oldest_unchecked.is_some() && progress.task == "Sweep"
    };
    let progress = roles(status).find_map(|(_, index)| {
        index
            .progress
            .as_ref()
            .filter(|progress| !is_routine(index, progress))
    });
    match (status.condition("Ready"), progress) {
        (_, Some(progress)) => bar(progress),
        (Some(ready), None) => format!("{}: {}", ready.reason, ready.message),
        (None, None) => "Waiting for the operator.".into(),
    }
}

fn whole(pipeline: &IndexPipeline, status: &Status, is_current: bool) -> String {
    let mut lines = vec![format!(
        "Pipeline {}, alias {}\n",
        pipeline.names().owner(),
        pipeline.spec.index.alias
    )];
    if !is_current {
        lines.push(paint(
            Colour::Yellow,
            "This status is out of date: the operator has yet to write the latest.\n",
        ));
    }
    for condition in status
        .conditions
        .iter()
        .filter(|condition| !matches!(&*condition.kind, "Reconciling" | "Stalled"))
    {
        let colour = match &*condition.status {
            "True" => Colour::Green,
            "False" => Colour::Red,
            _ => Colour::Yellow,
        };
        let reason = if condition.is_true() {
            String::new()
        } else {
            format!("{}: ", condition.reason)
        };
        let message = condition.message.replace('\n', &format!("\n{:22}", ""));
        lines.push(format!(
            " {:<12} {} {reason}{message}",
            condition.kind,
            paint(colour, &format!("{:<7}", condition.status))
        ));
    }
    let figure = |value: Option<i64>| value.map_or("-".into(), number);
    let row = |(role, index): (&str, &IndexStatus)| {
        let lag = index.lag.map_or("-".into(), |lag| lag.to_string());
        vec![
            role.into(),
            index.index.clone(),
            figure(index.documents),
            figure(index.rejected),
            lag,
            figure(index.backlog),
        ]
    };
    if roles(status).count() > 0 {
        lines.push(format!(
            "\n{}",
            table(
                false,
                &["", "INDEX", "DOCUMENTS", "REJECTED", "LAG", "BACKLOG"],
                roles(status).map(row)
            )
        ));
    }
    lines.extend(
        roles(status).filter_map(|(role, index)| {
            Some(format!("\n {role}: {}", bar(index.progress.as_ref()?)))
        }),
    );
    lines.extend(roles(status).filter_map(|(role, index)| {
        Some(format!(
            "\n {role}: the oldest unchecked range is {} old",
            index.oldest_unchecked?
        ))
    }));
    lines.extend(roles(status).filter_map(|(role, index)| {
        let (documents, age) = (number(index.awaiting_vectors?), index.vector_lag?);
        Some(format!(
            "\n {role}: {documents} documents wait for a vector, the first for {age}"
        ))
    }));
    if let Some(sweep) = &status.sweep {
        lines.push(format!(
            "\n Last sweep: {}, {} checked, {} repaired, in revision {}",
            sweep.finished_at,
            number(sweep.checked),
            number(sweep.repaired),
            sweep.revision
        ));
    }
    if let Some(gap) = &status.gap {
        lines.push(format!(
            "\n Last gap: {}, {} ({})",
            gap.opened_at,
            gap.cause,
            if gap.open { "open" } else { "swept" }
        ));
    }
    lines.extend(
        status
            .warnings
            .iter()
            .map(|warning| format!("\n {} {warning}", paint(Colour::Yellow, "warning:"))),
    );
    lines.join("\n")
}
