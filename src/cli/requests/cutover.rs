//! `indexpipe promote` and `rollback`, which decide where the alias may go.

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use crate::{
    api::{Condition, annotation},
    cli::{
        cluster::{self, Located, PipelineOptions},
        output::out,
    },
    wording,
};

/// The pin holds even if the operator is away, so a rollback waits no longer than this for it.
const NOTICED_WITHIN: Duration = Duration::from_secs(15);
const POLL_EVERY: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct RollbackOptions {
    #[command(flatten)]
    target: PipelineOptions,
    /// The revision or index to go back to, in place of the one before
    #[arg(long)]
    to: Option<String>,
}

/// Approves the shadow if there is one, and lifts a rollback's pin if there is one.
pub async fn promote(kubernetes: &cluster::Options, target: PipelineOptions) -> Result<ExitCode> {
    let mut located = kubernetes.locate(&target).await?;
    let status = located.current_status().await?;
    ensure!(
        located.pipeline.spec.cutover.pin.is_none(),
        "spec.cutover.pin holds the alias; remove it first"
    );

    match status.shadow.and_then(|shadow| shadow.revision) {
        Some(revision) => approve(&mut located, &revision).await?,
        None => lift_pin(&mut located).await?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Pins the alias to the index that `--to` names, or else to the index that was live before.
pub async fn rollback(kubernetes: &cluster::Options, options: RollbackOptions) -> Result<ExitCode> {
    let mut located = kubernetes.locate(&options.target).await?;
    let pin = match options.to {
        Some(named) => named,
        None => previous_revision_or_index(&mut located).await?,
    };

    let staleness = warning_of_staleness(&located, &pin);

    located.set_annotation(annotation::PIN, &pin).await?;
    wait_until_noticed(&mut located, &pin).await?;
    out(format!(
        "Pinned the alias to {pin} with the annotation {}; `indexpipe promote` lifts it.\n\
         In Git, revert the change, or set:\n{}",
        annotation::PIN,
        cutover_yaml("pin", &pin)
    ));
    if let Some(warning) = staleness {
        eprintln!("warning: {warning}");
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns the warning from status that the pinned revision is not kept current, if there is one.
fn warning_of_staleness(located: &Located, pin: &str) -> Option<String> {
    // A pin names either a revision or an index.
    let revision = located.pipeline.names().revision_of(pin).unwrap_or(pin);
    let opening = wording::not_kept_current(revision);
    let mut warnings = located.status().warnings.into_iter();
    warnings.find(|warning| warning.starts_with(&opening))
}

/// Waits until status shows that the operator has seen the pin.
///
/// An annotation raises no generation. So `indexpipe status`, run right after the rollback, could
/// not tell that the status is out of date.
async fn wait_until_noticed(located: &mut Located, pin: &str) -> Result<()> {
    let started_at = Instant::now();
    while started_at.elapsed() < NOTICED_WITHIN {
        let status = located.status();
        let is_ready = status.condition("Ready").is_some_and(Condition::is_true);
        let is_on_pin = status
            .live
            .is_some_and(|live| live.index == pin || live.revision.as_deref() == Some(pin));
        if is_on_pin || !is_ready {
            break;
        }
        tokio::time::sleep(POLL_EVERY).await;
        located.reload().await?;
    }
    Ok(())
}

/// Approves a revision, and lifts any pin in the same edit.
async fn approve(located: &mut Located, revision: &str) -> Result<()> {
    let was_pinned = located.pipeline.pin().is_some();
    let patch = json!({
        "metadata": {"annotations": {annotation::PIN: null}},
        "spec": {"cutover": {"approve": revision}},
    });
    located.patch(patch).await?;

    let lifted = if was_pinned { "Lifted the pin. " } else { "" };
    out(format!(
        "{lifted}Approved {revision}. The alias moves when the rest of the gate is open.\n\
         In Git, that is:\n{}",
        cutover_yaml("approve", revision)
    ));
    Ok(())
}

/// Lifts the pin of a pipeline that has no shadow.
async fn lift_pin(located: &mut Located) -> Result<()> {
    ensure!(
        located.pipeline.pin().is_some(),
        "there is no shadow to promote"
    );
    located.remove_annotation(annotation::PIN).await?;
    out("Lifted the pin. There is no shadow, so the alias stays where it is.");
    Ok(())
}

/// Returns the revision that was live before, or the name of that index if it is not one of ours.
async fn previous_revision_or_index(located: &mut Located) -> Result<String> {
    // After a rollback, the previous index is the one that the rollback left. A second rollback
    // must not undo the first.
    if let Some(pin) = located.pipeline.pin() {
        bail!(
            "the alias is already pinned to {pin}; name another index with --to, or lift the pin \
             with `indexpipe promote`"
        );
    }

    let status = located.current_status().await?;
    let previous = status.former_live().cloned().context(
        "no earlier index is kept; name one with --to, or revert the spec to build it again",
    )?;
    Ok(previous.revision.unwrap_or(previous.index))
}

/// Returns the lines of a manifest that set one key of `spec.cutover`.
fn cutover_yaml(key: &str, value: &str) -> String {
    format!("  spec:\n    cutover:\n      {key}: {value}")
}
