//! The commands that change a pipeline. Each makes an edit that Git could make too, and says which.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::{
    cluster::{self, Located, Target},
    output::{IN_PROGRESS, NEEDS_PERSON, number, out},
};
use crate::api::{Reason, annotation};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// Return when it is done; a verification then exits 4 if it found a difference
    #[arg(long)]
    wait: bool,
}

/// Sets a request's annotation, unless nothing would come of it.
pub async fn annotate(
    located: &mut Located,
    key: &str,
    value: &str,
    will_wait: bool,
) -> Result<()> {
    let request = annotation::name(key);
    ensure!(
        !located.pipeline.is_suspended(),
        "the pipeline is suspended, so it would not {request}; unset spec.suspend"
    );
    ensure!(
        !will_wait || located.pipeline.spec.consumers > 0,
        "consumers is 0, so the wait would not end; raise it, or leave out --wait"
    );
    located
        .patch(json!({"metadata": {"annotations": {key: value}}}))
        .await
}

pub fn receipt(key: &str, value: &str) -> String {
    format!(
        "Asked for with the annotation {key}={value}. status.requests.{} echoes it when done.",
        annotation::name(key)
    )
}

pub async fn await_echo(located: &mut Located, key: &str, value: &str) -> Result<()> {
    let mut told = None;
    while located
        .status()
        .requests
        .get(annotation::name(key))
        .is_none_or(|done| done != value)
    {
        let stalled = located
            .status()
            .condition("Stalled")
            .map(|stalled| stalled.message.clone());
        if let Some(message) = stalled.as_ref().filter(|_| stalled != told) {
            eprintln!("Waiting, while the pipeline is stalled: {message}");
        }
        told = stalled;
        ensure!(
            located.pipeline.annotation(key) == Some(value),
            "another request has taken this one's place"
        );
        tokio::time::sleep(Duration::from_millis(500)).await;
        located.reload().await?;
    }
    Ok(())
}

pub async fn ask(kubernetes: &cluster::Options, key: &str, options: Options) -> Result<ExitCode> {
    let (mut located, value) = (
        kubernetes.locate(&options.target).await?,
        format!("{:.3}", jiff::Timestamp::now()),
    );
    annotate(&mut located, key, &value, options.wait).await?;
    out(receipt(key, &value));
    if !options.wait {
        return Ok(ExitCode::SUCCESS);
    }
    await_echo(&mut located, key, &value).await?;
    let status = located.status();
    let rejected: i64 = [&status.live, &status.shadow]
        .into_iter()
        .flatten()
        .filter_map(|index| index.rejected)
        .sum();
    let waiting: i64 = [&status.live, &status.shadow]
        .into_iter()
        .flatten()
        .filter_map(|index| index.awaiting_vectors)
        .sum();
    let has_unchecked_vectors = status
        .condition("Verified")
        .is_some_and(|verified| verified.reason == Reason::AwaitingVectors.as_str());
    match (key, status.verification, status.sweep) {
        (annotation::VERIFY, Some(found), _) => {
            out(format!(
                "{} checked: {} missing, {} extra, {} mismatched, {rejected} rejected.",
                number(found.checked),
                found.missing,
                found.extra,
                found.mismatched
            ));
            if !found.failed_checks.is_empty() {
                let names = found.failed_checks.join(", ");
                out(format!(
                    "These checks did not pass: {names}. `indexpipe report` says why."
                ));
            }
            if found.missing + found.extra + found.mismatched + rejected > 0
                || !found.failed_checks.is_empty()
            {
                return Ok(NEEDS_PERSON.into());
            }
            if has_unchecked_vectors {
                out(format!(
                    "{waiting} documents wait for a vector, which could not be checked."
                ));
                return Ok(IN_PROGRESS.into());
            }
        }
        (annotation::SWEEP, _, Some(sweep)) => out(format!(
            "{} checked, {} repaired. That is revision {}.",
            number(sweep.checked),
            number(sweep.repaired),
            sweep.revision
        )),
        _ => out("Done."),
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn promote(kubernetes: &cluster::Options, target: Target) -> Result<()> {
    let mut located = kubernetes.locate(&target).await?;
    let status = located.current_status().await?;
    ensure!(
        located.pipeline.spec.cutover.pin.is_none(),
        "spec.cutover.pin holds the alias; remove it first"
    );
    let Some(revision) = status.shadow.and_then(|shadow| shadow.revision) else {
        ensure!(
            located.pipeline.pin().is_some(),
            "there is no shadow to promote"
        );
        located
            .patch(json!({"metadata": {"annotations": {annotation::PIN: null}}}))
            .await?;
        out("Lifted the pin. There is no shadow, so the alias stays where it is.");
        return Ok(());
    };
    let lifted = if located.pipeline.pin().is_some() {
        "Lifted the pin. "
    } else {
        ""
    };
    located
        .patch(
            json!({"metadata": {"annotations": {annotation::PIN: null}}, "spec": {"cutover": {"approve": revision}}}),
        )
        .await?;
    out(format!(
        "{lifted}Approved {revision}. The alias moves when the rest of the gate is open.\nIn Git, that is:\n  spec:\n    cutover:\n      approve: {revision}"
    ));
    Ok(())
}

#[derive(clap::Args)]
pub struct RollbackOptions {
    #[command(flatten)]
    target: Target,
    /// The revision or index to go back to, in place of the one before
    #[arg(long)]
    to: Option<String>,
}

pub async fn rollback(kubernetes: &cluster::Options, options: RollbackOptions) -> Result<()> {
    let mut located = kubernetes.locate(&options.target).await?;
    // After a rollback the previous index is the one that was left, and a second rollback must not undo the first.
    if let (None, Some(pin)) = (&options.to, located.pipeline.pin()) {
        anyhow::bail!(
            "the alias is already pinned to {pin}; name another index with --to, or lift the pin with `indexpipe promote`"
        );
    }
    let pin = match options.to {
        Some(named) => named,
        None => {
            let previous = located.current_status().await?.previous;
            let previous = previous
                .context("no earlier index is kept; name one with --to, or revert the spec to build it again")?;
            previous.revision.unwrap_or(previous.index)
        }
    };
    located
        .patch(json!({"metadata": {"annotations": {annotation::PIN: pin}}}))
        .await?;
    out(format!(
        "Pinned the alias to {pin} with the annotation {}; `indexpipe promote` lifts it.\nIn Git, revert the change, or set:\n  spec:\n    cutover:\n      pin: {pin}",
        annotation::PIN
    ));
    Ok(())
}
