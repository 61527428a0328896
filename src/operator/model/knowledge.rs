//! All that a pipeline's task holds from one pass to the next.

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

    pub fn view(&self, now: Timestamp) -> View<'_> {
        let Self {
            pipeline,
            names,
            state,
            observed,
            memory,
        } = self;
        View {
            pipeline,
            names,
            state,
            observed,
            memory,
            now,
        }
    }
}
