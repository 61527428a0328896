//! Ctrl-C and SIGTERM.

use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::net::serve;

/// The exit code that a shell gives a command which Ctrl-C has ended.
pub const EXIT_CODE: u8 = 130;
/// How long the jobs in hand may take after an interruption, and how long cleaning up may take.
pub const GRACE: Duration = Duration::from_secs(10);

/// The error of a command that was interrupted.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// Returns a token that is cancelled at an interruption. From then on, the signals no longer end the
/// process by themselves.
pub fn watch() -> Result<CancellationToken> {
    serve::shutdown()
}

/// Awaits something that may be dropped at any point, unless an interruption comes first.
pub async fn unless_interrupted<T>(
    interruption: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    match interruption.run_until_cancelled(work).await {
        Some(result) => result,
        None => Err(Interrupted.into()),
    }
}
