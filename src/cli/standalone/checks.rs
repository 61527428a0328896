//! Runs the spec's `verification.checks` against an index.

use std::time::Duration;

use super::session::Session;
use crate::{
    api::Check,
    fault::Result,
    verify::report::{CheckResult, CheckSample, CheckVerdict},
};

/// Runs each check. If one fails, it is run once more after `settle`, since the index may be behind.
pub async fn run(session: &Session<'_>, index: &str, settle: Duration) -> Vec<CheckResult> {
    let checks = &session.spec().verification.checks;
    let mut results = Vec::new();
    for check in checks {
        results.push(run_one(session, index, check).await);
    }

    if !settle.is_zero()
        && results
            .iter()
            .any(|result| result.verdict == CheckVerdict::Failed)
    {
        tokio::time::sleep(settle).await;
        for (check, result) in checks.iter().zip(&mut results) {
            if result.verdict == CheckVerdict::Failed {
                *result = run_one(session, index, check).await;
            }
        }
    }
    results
}

async fn run_one(session: &Session<'_>, index: &str, check: &Check) -> CheckResult {
    let sample = CheckSample {
        name: check.name.clone(),
        min_hits: check.min_hits.unwrap_or(0),
        counts: counts(session, index, check)
            .await
            .map_err(|fault| fault.message),
    };
    sample.judge(0)
}

/// Returns the hits, and the count from SQL if the check has any.
async fn counts(session: &Session<'_>, index: &str, check: &Check) -> Result<(i64, Option<i64>)> {
    let engine = session.engine.for_comparing(index).await?;
    let hits = engine.matches(index, check.search_body()).await?;
    let Some(statement) = &check.sql else {
        return Ok((hits, None));
    };
    let rows = session
        .database
        .count(&session.plan.search_path, statement)
        .await?;
    Ok((hits, Some(rows)))
}
