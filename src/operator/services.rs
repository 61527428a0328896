//! All the I/O that a pass needs. `runtime::worker` has the real one, and `tests/sim` a simulated one.

use jiff::Timestamp;

use super::model::{
    Action, ActionReply, Depth, Event, GuardOrders, MarkerOrders, Observation, View,
};
use crate::{
    api::{IndexPipeline, Status},
    fault::Result,
    protocol::state::State,
};

pub enum StoredState {
    Missing,
    /// It has the version that was asked about.
    Unchanged,
    Changed {
        version: String,
        state: Box<State>,
    },
}

/// Since the pipeline's task began.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub repaired: u64,
    pub status_write_failures: u64,
}

pub trait Services {
    fn now(&self) -> Timestamp;

    /// Adds the finalizer, reads the Secrets and makes the clients.
    fn prepare(&mut self, pipeline: &IndexPipeline) -> impl Future<Output = Result<()>>;

    /// After a panic, replaces whatever may have been left half-way. The guard goes on.
    fn start_afresh(&mut self);

    fn read_state(
        &self,
        pipeline: &IndexPipeline,
        version: Option<&str>,
    ) -> impl Future<Output = Result<StoredState>>;

    /// Fails unless `version` is the stored one. Gives the new version.
    fn write_state(
        &self,
        pipeline: &IndexPipeline,
        version: Option<&str>,
        state: &State,
    ) -> impl Future<Output = Result<String>>;

    fn observe(&self, view: View, depth: Depth) -> impl Future<Output = Observation>;

    fn perform(&self, view: View, action: &Action) -> impl Future<Output = Result<ActionReply>>;

    fn direct_guard(&self, orders: GuardOrders);

    fn direct_markers(&self, orders: MarkerOrders);

    fn write_status(
        &self,
        pipeline: &IndexPipeline,
        status: &Status,
    ) -> impl Future<Output = Result<()>>;

    fn send_event(&self, pipeline: &IndexPipeline, event: &Event) -> impl Future<Output = ()>;

    fn measure(&self, pipeline: &IndexPipeline, status: &Status, counts: Counts);
}
