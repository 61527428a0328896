//! A request to the operator, which is made by setting an annotation on the pipeline.
//!
//! When the operator has done what was asked, it echoes the annotation's value in
//! `status.requests`.

use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use crate::{api::annotation, cli::cluster::Located};

const POLL_EVERY: Duration = Duration::from_millis(500);

pub struct AnnotationRequest {
    pub key: &'static str,
    pub value: String,
    /// Whether the command is going to wait for the echo.
    pub will_wait: bool,
}

impl AnnotationRequest {
    /// Sets the annotation. Fails instead if nothing would come of the request.
    pub async fn send(&self, located: &mut Located) -> Result<()> {
        ensure!(
            !located.pipeline.is_suspended(),
            "the pipeline is suspended, so it would not {}; unset spec.suspend",
            self.name()
        );
        if self.will_wait {
            ensure!(
                located.pipeline.spec.consumers > 0,
                "consumers is 0, so the wait would not end; raise it, or leave out --wait"
            );
        }
        located.set_annotation(self.key, &self.value).await
    }

    /// Returns the message that tells a user what was set, and where the echo will be.
    pub fn receipt(&self) -> String {
        format!(
            "Asked for with the annotation {}={}. status.requests.{} echoes it when done.",
            self.key,
            self.value,
            self.name()
        )
    }

    /// Waits until status echoes the request, and meanwhile tells the user of each new stall.
    pub async fn await_echo(&self, located: &mut Located) -> Result<()> {
        let mut last_stall = None;
        loop {
            let status = located.status();
            if status.requests.get(self.name()) == Some(&self.value) {
                return Ok(());
            }

            let stall = status
                .condition("Stalled")
                .map(|stalled| stalled.message.clone());
            if stall != last_stall
                && let Some(message) = &stall
            {
                eprintln!("Waiting, while the pipeline is stalled: {message}");
            }
            last_stall = stall;

            ensure!(
                located.pipeline.annotation(self.key) == Some(self.value.as_str()),
                "another request has taken this one's place"
            );
            tokio::time::sleep(POLL_EVERY).await;
            located.reload().await?;
        }
    }

    /// Returns the request's key in `status.requests`, such as `sweep`.
    fn name(&self) -> &str {
        annotation::name(self.key)
    }
}

/// Returns the present time to the millisecond, which makes a request's value a new one.
pub fn timestamp() -> String {
    format!("{:.3}", Timestamp::now())
}
