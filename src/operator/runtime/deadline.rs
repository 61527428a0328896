//! Deadlines, so that no call can hold up a pipeline for ever.

use std::time::Duration;

use crate::{
    api::{Reason, Span},
    fault::{Fault, Result},
};

/// Waits for a call until the deadline. After that, drops the call and fails with a message that
/// begins with `service`.
pub async fn within<T>(
    deadline: Duration,
    service: &str,
    call: impl Future<Output = Result<T>>,
) -> Result<T> {
    match tokio::time::timeout(deadline, call).await {
        Ok(result) => result,
        Err(_elapsed) => {
            let deadline = Span(deadline);
            let message = format!("{service}: no answer in {deadline}. Check that service.");
            Err(Fault::new(Reason::TimedOut, message))
        }
    }
}
