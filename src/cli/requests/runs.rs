//! `indexpipe verify`, `sweep` and `rebuild`, which ask for a run over all documents.

use std::process::ExitCode;

use anyhow::Result;

use super::request::{self, AnnotationRequest};
use crate::{
    api::{IndexStatus, Reason, Status, VerificationStatus, annotation},
    cli::{
        cluster::{self, PipelineOptions},
        output::{IN_PROGRESS, NEEDS_PERSON, counted, number, out},
    },
};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    target: PipelineOptions,
    /// Return when it is done; exits 4 if a document is rejected, or a verification has found a
    /// difference
    #[arg(long)]
    wait: bool,
}

pub async fn verify(kubernetes: &cluster::Options, options: Options) -> Result<ExitCode> {
    let Some(status) = ask(kubernetes, annotation::VERIFY, options).await? else {
        return Ok(ExitCode::SUCCESS);
    };
    let Some(verification) = &status.verification else {
        out("Done.");
        return Ok(ExitCode::SUCCESS);
    };
    Ok(report_verification(verification, &status))
}

pub async fn sweep(kubernetes: &cluster::Options, options: Options) -> Result<ExitCode> {
    let Some(status) = ask(kubernetes, annotation::SWEEP, options).await? else {
        return Ok(ExitCode::SUCCESS);
    };
    match &status.sweep {
        Some(sweep) => out(format!(
            "{} checked, {} repaired. That is revision {}.",
            number(sweep.checked),
            number(sweep.repaired),
            sweep.revision
        )),
        None => out("Done."),
    }

    let rejected = count_rejected(&status);
    if rejected > 0 {
        out(format!(
            "Rejected, and so not repaired: {}. `indexpipe rejected` says why.",
            number(rejected)
        ));
        return Ok(NEEDS_PERSON.into());
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn rebuild(kubernetes: &cluster::Options, options: Options) -> Result<ExitCode> {
    let status_when_done = ask(kubernetes, annotation::REBUILD, options).await?;
    if status_when_done.is_some() {
        out("Done.");
    }
    Ok(ExitCode::SUCCESS)
}

/// Makes the request whose annotation is `key`. With `--wait`, returns the pipeline's status once
/// the request is done. Otherwise returns `None` at once.
async fn ask(
    kubernetes: &cluster::Options,
    key: &'static str,
    options: Options,
) -> Result<Option<Status>> {
    let mut located = kubernetes.locate(&options.target).await?;
    let request = AnnotationRequest {
        key,
        value: request::timestamp(),
        will_wait: options.wait,
    };
    request.send(&mut located).await?;
    out(request.receipt());

    if !options.wait {
        return Ok(None);
    }
    request.await_echo(&mut located).await?;
    Ok(Some(located.status()))
}

/// Prints what a verification has found, and returns the exit code for it.
fn report_verification(verification: &VerificationStatus, status: &Status) -> ExitCode {
    let VerificationStatus {
        checked,
        missing,
        extra,
        mismatched,
        failed_checks,
        ..
    } = verification;
    let rejected = count_rejected(status);
    out(format!(
        "{} checked: {missing} missing, {extra} extra, {mismatched} mismatched, \
         {rejected} rejected.",
        number(*checked)
    ));

    if !failed_checks.is_empty() {
        let names = failed_checks.join(", ");
        out(format!(
            "These checks did not pass: {names}. `indexpipe report` says why."
        ));
        return NEEDS_PERSON.into();
    }
    if missing + extra + mismatched + rejected > 0 {
        return NEEDS_PERSON.into();
    }

    let has_unchecked_vectors = status
        .condition("Verified")
        .is_some_and(|verified| verified.reason == Reason::AwaitingVectors.as_str());
    if has_unchecked_vectors {
        let waiting: i64 = live_and_shadow(status)
            .filter_map(|index| index.awaiting_vectors)
            .sum();
        out(format!(
            "{} for a vector, which could not be checked.",
            counted(waiting, "document waits", "documents wait")
        ));
        return IN_PROGRESS.into();
    }
    ExitCode::SUCCESS
}

fn count_rejected(status: &Status) -> i64 {
    live_and_shadow(status)
        .filter_map(|index| index.rejected)
        .sum()
}

fn live_and_shadow(status: &Status) -> impl Iterator<Item = &IndexStatus> {
    status.live.iter().chain(&status.shadow)
}
