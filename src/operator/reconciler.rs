//! One pass over one pipeline: observe, decide, act.

use std::{sync::Arc, time::Duration};

use super::{
    act::executor::Executor,
    decide::{self, pace},
    model::{Area, Depth, Knowledge, Memory, NextObservation, StreamMemory, View},
    services::Services,
};
use crate::{
    api::IndexPipeline,
    fault::{Fault, Result},
    protocol::state::State,
};

const PAUSE_AFTER_A_PANIC: Duration = Duration::from_secs(10);

/// Runs the passes of one pipeline, and holds what each pass leaves for the next.
pub struct Reconciler<S> {
    services: S,
    known: Knowledge,
    executor: Executor,
}

impl<S: Services> Reconciler<S> {
    pub fn new(services: S, pipeline: Arc<IndexPipeline>) -> Self {
        let executor = Executor::new(&pipeline, services.now());
        Self {
            services,
            known: Knowledge::new(pipeline),
            executor,
        }
    }

    /// Runs one pass, and returns the time until the next. Status is written on every way out.
    pub async fn pass(&mut self, pipeline: Arc<IndexPipeline>) -> Duration {
        self.update_pipeline(pipeline);

        let depth = pace::depth(self.view());
        if depth == Depth::Full
            && let Err(fault) = self.prepare().await
            && !self.known.pipeline.is_abandoned()
        {
            return self.halt(fault).await;
        }

        let observation = self.services.observe(self.view(), depth).await;
        self.known.observed.update(observation, self.services.now());

        let decision = decide::decide(self.view());

        let executed = self
            .executor
            .execute(&self.services, &mut self.known, decision)
            .await;
        match executed {
            Ok(()) => pace::pause(self.view()),
            Err(fault) => self.halt(fault).await,
        }
    }

    /// Cleans up after a pass that panicked, and reports the panic in status. Returns the time
    /// until the next pass, which starts from the stored state.
    pub async fn recover_from_panic(&mut self) -> Duration {
        tracing::error!("a pass panicked; starting afresh from the stored state");
        self.services.start_afresh();

        // The markers start over, but the guard goes on counting the slots that it has dropped.
        let earlier = &self.known.memory.stream;
        let stream = StreamMemory {
            generation: earlier.generation + 1,
            slots_dropped: earlier.slots_dropped,
            ..StreamMemory::default()
        };
        self.known = Knowledge::new(self.known.pipeline.clone());
        self.known.memory.stream = stream;

        self.executor
            .recover_from_panic(&self.services, &self.known.pipeline)
            .await;
        PAUSE_AFTER_A_PANIC
    }

    fn view(&self) -> View<'_> {
        self.known.view(self.services.now())
    }

    /// Takes in the latest version of the resource.
    fn update_pipeline(&mut self, pipeline: Arc<IndexPipeline>) {
        let known = &mut self.known;
        if !pipeline.asks_the_same_as(&known.pipeline) {
            known.memory.next_observation = NextObservation::FullAtOnce;

            // The faults arose under the former spec, and must not be reported of the new one.
            let faults = &mut known.observed.action_faults;
            faults.retain(|area, _| matches!(area, Area::Former(_)));
        }
        known.pipeline = pipeline;
    }

    /// Gets ready for a full observation: makes the clients, and reads the stored state.
    async fn prepare(&mut self) -> Result<()> {
        let pipeline = self.known.pipeline.clone();

        // The guard needs no state. It gets its orders first, so that it works even if the state
        // cannot be read.
        let guard_orders = decide::source::guard::orders(self.view());
        self.services.direct_guard(guard_orders);
        self.services.prepare(&pipeline).await?;

        let store = &mut self.executor.store;
        if let Some(stored) = store.refresh(&self.services, &pipeline).await?
            && stored != self.known.state
        {
            self.adopt_state(stored);
        }
        self.known.observed.action_faults.remove(&Area::State);
        Ok(())
    }

    /// Goes on from a stored state, and forgets what was decided from the state that it replaces.
    fn adopt_state(&mut self, stored: State) {
        self.known.state = stored;
        self.known.memory = Memory {
            // The guard and the markers go on counting.
            stream: self.known.memory.stream.clone(),
            ..Memory::default()
        };
        self.known.observed.performed.clear();
    }

    /// Ends a pass that cannot read or save its state. Returns the time until the next pass.
    async fn halt(&mut self, fault: Fault) -> Duration {
        self.executor
            .halt(&self.services, &mut self.known, fault)
            .await;
        pace::AT_REST
    }
}
