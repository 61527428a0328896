//! One pass over one pipeline: observe, decide, act.

use std::{sync::Arc, time::Duration};

use super::{
    act::executor::Executor,
    decide::{self, pace},
    model::{Area, Depth, Knowledge, Memory, NextObservation, StreamMemory},
    services::Services,
};
use crate::{api::IndexPipeline, fault::Result};

const AFTER_A_PANIC: Duration = Duration::from_secs(10);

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

    /// Gives the time until the next pass. Status is written on every way out.
    pub async fn pass(&mut self, pipeline: Arc<IndexPipeline>) -> Duration {
        self.take(pipeline);
        let depth = pace::depth(self.known.view(self.services.now()));
        if depth == Depth::Full
            && let Err(fault) = self.prepare().await
            && !self.known.pipeline.is_abandoned()
        {
            self.executor
                .halt(&self.services, &mut self.known, fault)
                .await;
            return pace::AT_REST;
        }

        let observation = self
            .services
            .observe(self.known.view(self.services.now()), depth)
            .await;
        self.known.observed.update(observation, self.services.now());

        let decision = decide::decide(self.known.view(self.services.now()));

        if let Err(fault) = self
            .executor
            .execute(&self.services, &mut self.known, decision)
            .await
        {
            self.executor
                .halt(&self.services, &mut self.known, fault)
                .await;
            return pace::AT_REST;
        }
        pace::pause(self.known.view(self.services.now()))
    }

    /// For a pass that did not return. Says so in status, and gives the time until the next pass, which starts from the
    /// stored state.
    pub async fn recover_from_panic(&mut self) -> Duration {
        tracing::error!("a pass panicked; starting afresh from the stored state");
        self.services.start_afresh();
        let StreamMemory {
            generation,
            slots_dropped,
            ..
        } = self.known.memory.stream;
        self.known = Knowledge::new(self.known.pipeline.clone());
        // The guard goes on counting, and the markers start over.
        self.known.memory.stream = StreamMemory {
            generation: generation + 1,
            slots_dropped,
            ..Default::default()
        };
        self.executor
            .recover_from_panic(&self.services, &self.known.pipeline)
            .await;
        AFTER_A_PANIC
    }

    fn take(&mut self, pipeline: Arc<IndexPipeline>) {
        let known = &mut self.known;
        if !pipeline.asks_the_same_as(&known.pipeline) {
            known.memory.next_observation = NextObservation::FullAtOnce;
            // They were the former spec's, and must not be reported of this one.
            known
                .observed
                .action_faults
                .retain(|area, _| matches!(area, Area::Former(_)));
        }
        known.pipeline = pipeline;
    }

    async fn prepare(&mut self) -> Result<()> {
        let pipeline = self.known.pipeline.clone();
        // The guard needs no state, so it works even if that cannot be read.
        self.services
            .direct_guard(decide::source::guard::orders(&pipeline));
        self.services.prepare(&pipeline).await?;
        let stored = self
            .executor
            .store
            .refresh(&self.services, &pipeline)
            .await?;
        if let Some(stored) = stored.filter(|stored| *stored != self.known.state) {
            // The tasks beside the pass go on counting.
            let stream = self.known.memory.stream.clone();
            self.known.state = stored;
            self.known.memory = Memory {
                stream,
                ..Memory::default()
            };
            self.known.observed.performed.clear();
        }
        self.known.observed.action_faults.remove(&Area::State);
        Ok(())
    }
}
