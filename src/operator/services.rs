//! All the I/O that a pass needs, as one trait.
//!
//! `runtime::real_services` implements the trait with real clients, and `tests/sim` with simulated
//! services.

use jiff::Timestamp;

use super::model::{
    Action, ActionReply, Depth, Event, GuardOrders, MarkerOrders, Observation, View,
};
use crate::{
    api::{IndexPipeline, Status},
    fault::Result,
    protocol::state::State,
};

/// The world outside the passes of one pipeline.
pub trait Services {
    fn now(&self) -> Timestamp;

    /// Adds the finalizer, reads the Secrets and makes the clients.
    fn prepare(&mut self, pipeline: &IndexPipeline) -> impl Future<Output = Result<()>>;

    /// Replaces whatever a panic may have left half-way. The guard keeps running.
    fn start_afresh(&mut self);

    /// Reads the stored state. `version` is the version that the caller has already, if any.
    fn read_state(
        &self,
        pipeline: &IndexPipeline,
        version: Option<&str>,
    ) -> impl Future<Output = Result<StoredState>>;

    /// Replaces the stored state, and returns its new version. Fails unless `version` is the
    /// version that is stored, where `None` means that nothing is.
    fn write_state(
        &self,
        pipeline: &IndexPipeline,
        version: Option<&str>,
        state: &State,
    ) -> impl Future<Output = Result<String>>;

    /// Observes the services. A service that fails has its fault in the observation.
    fn observe(&self, view: View, depth: Depth) -> impl Future<Output = Observation>;

    /// Carries out one action. `view` has the state that was decided together with the action.
    fn perform(&self, view: View, action: &Action) -> impl Future<Output = Result<ActionReply>>;

    /// Tells the guard what it may do from now on.
    fn direct_guard(&self, orders: GuardOrders);

    /// Tells the markers' task whether to send markers from now on.
    fn direct_markers(&self, orders: MarkerOrders);

    /// Replaces the resource's whole status.
    fn write_status(
        &self,
        pipeline: &IndexPipeline,
        status: &Status,
    ) -> impl Future<Output = Result<()>>;

    /// Sends a Kubernetes event. An event that cannot be sent is not tried again.
    fn send_event(&self, pipeline: &IndexPipeline, event: &Event) -> impl Future<Output = ()>;

    /// Updates the pipeline's metrics.
    fn measure(&self, pipeline: &IndexPipeline, status: &Status, counts: Counts);
}

/// What [`Services::read_state`] finds.
pub enum StoredState {
    Missing,
    /// The stored state has the version that the caller named.
    Unchanged,
    Changed {
        version: String,
        state: Box<State>,
    },
}

/// The counters for the metrics, counted since the pipeline's task began.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// The documents that sweeps have repaired.
    pub repaired: u64,
    pub status_write_failures: u64,
}
