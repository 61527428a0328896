//! No call may hold up a pipeline for ever.

use std::time::Duration;

use crate::{
    api::{Reason, Span},
    fault::{Fault, Result},
};

pub async fn within<T>(
    deadline: Duration,
    service: &str,
    call: impl Future<Output = Result<T>>,
) -> Result<T> {
    let late = |_| {
        Fault::new(
            Reason::TimedOut,
            format!(
                "{service}: no answer in {}. Check that service.",
                Span(deadline)
            ),
        )
    };
    tokio::time::timeout(deadline, call).await.map_err(late)?
}
