//! The application's own service, through which each document passes.

use async_trait::async_trait;

use crate::{
    fault::{Fault, Result},
    transform::{Answer, Failure, Input, Lane, RequestSize},
};

/// The service may ignore what it is sent, and load the rows itself. It must then read the primary,
/// so that a call which follows a ticket sees all that the ticket has waited for (rule 2).
#[async_trait]
pub trait Transformer: Send + Sync {
    /// Returns how many requests one caller may have open at once.
    fn concurrency(&self, lane: Lane) -> usize;

    /// Returns how much the next request should hold.
    fn request_size(&self) -> RequestSize;

    /// Fails while the service has asked to be left alone.
    fn require_no_pause(&self) -> Result<()>;

    /// Returns the fault of a service that answers with an error for every document.
    fn fault_of_only_errors(&self) -> Fault;

    /// Sends one request, and returns the answer for each input. The ids must be distinct.
    async fn send(&self, inputs: &[Input], lane: Lane) -> Result<Vec<Answer>, Failure>;
}
