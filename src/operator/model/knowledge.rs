//! Everything that a pipeline's task holds from one pass to the next.

use std::sync::Arc;

use jiff::Timestamp;

use super::{memory::Memory, observed::Observed, view::View};
use crate::{
    api::{IndexPipeline, Names},
    protocol::state::State,
};

pub struct Knowledge {
    pub pipeline: Arc<IndexPipeline>,
    pub names: Names,
    /// The only part that is stored, and so outlasts the process.
    pub state: State,
    pub observed: Observed,
    pub memory: Memory,
}

impl Knowledge {
    pub fn new(pipeline: Arc<IndexPipeline>) -> Self {
        let names = pipeline.names();
        Self {
            pipeline,
            names,
            state: State::empty(),
            observed: Observed::default(),
            memory: Memory::default(),
        }
    }

    /// Borrows everything, for a decision or a status at the time `now`.
    pub fn view(&self, now: Timestamp) -> View<'_> {
        View {
            pipeline: &self.pipeline,
            names: &self.names,
            state: &self.state,
            observed: &self.observed,
            memory: &self.memory,
            now,
        }
    }
}
