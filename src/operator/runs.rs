//! Drives a backfill, a verification or a sweep: a few steps at a time go to the indexers, and their outcomes come back.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{gate::Hold, reconciler::Reconciler, schedule, services::Services};
use crate::{
    api::digest,
    fault::Result,
    protocol::{
        records::Outcome,
        state::{Run, Stage, Task},
        work::{Rules, Step, Work},
    },
    search::ledger::{Kind, Ledger},
    verify::tally::Tally,
};

/// Reading pauses while this many steps wait for the stream to catch up.
const MAX_SUSPECT_STEPS: usize = 100;

impl Reconciler {
    pub(super) async fn advance_runs(&mut self, services: &Services) -> Result<()> {
        let mut result = Ok(());
        for at in 0..self.state.revisions.len() {
            let (view, revision) = (self.view(), &self.state.revisions[at]);
            let seen = view.of(revision);
            if !revision.is_running()
                || seen.unfit.is_some()
                || seen.index_fault.is_some()
                || self.state.capture.reset.is_some()
            {
                continue;
            }
            let live = schedule::live_index_beside(view, revision);
            let ongoing =
                revision.run.clone().filter(|run| run.rules.live_index.is_none() || run.rules.live_index == live);
            let Some(mut run) = ongoing.or_else(|| self.new_run(at)) else {
                self.state.revisions[at].run = None;
                continue;
            };
            let advanced = self.advance(services, at, &mut run).await;
            if self.state.revisions[at].run.as_ref() != Some(&run) {
                self.progressed_at = Instant::now();
            }
            self.state.revisions[at].run = Some(run.clone());
            result = result.and(match advanced {
                Ok(true) => self.finish(services, at, run).await,
                other => other.map(drop),
            });
        }
        result
    }

    fn new_run(&self, at: usize) -> Option<Run> {
        let (view, revision) = (self.view(), &self.state.revisions[at]);
        let (task, verification) = (schedule::next_task(view, revision)?, &self.pipeline.spec.verification);
        let is_whole = matches!(task, Task::Verify | Task::Sweep);
        let rules = Rules {
            repair: task == Task::Sweep,
            live_index: schedule::live_index_beside(view, revision).filter(|_| is_whole),
            ignore: verification.ignore_fields.clone(),
            count_by: verification.count_by.clone().filter(|_| is_whole),
            as_of: view.now.as_second(),
        };
        Some(Run {
            id: digest(&(&revision.id, view.now), 12),
            task,
            started_at: view.now,
            rules,
            settings: schedule::verification_settings(view),
            sweeps: self.state.sweeps,
            is_final_proof: is_whole && self.seen.hold == Some(Hold::FinalProof),
            stage: Stage::CatchingUp,
            pending: Vec::new(),
            suspects: Vec::new(),
            next_step_at: view.now,
            rows: 0,
            estimated_rows: view.of(revision).estimated_rows,
            tally: Tally::default(),
            found: Default::default(),
            numbers_at_start: Default::default(),
            sequence_numbers: Vec::new(),
        })
    }

    /// Says whether the run has ended.
    async fn advance(&self, services: &Services, at: usize, run: &mut Run) -> Result<bool> {
        let (revision, start) = (&self.state.revisions[at], Instant::now());
        self.collect(services, at, run).await?;
        let window = (2 * self.pipeline.spec.consumers as usize).clamp(2, 64);
        while run.pending.len() < window && start.elapsed() < Duration::from_secs(1) {
            let settled = run.suspects.iter().position(|(_, found_at)| self.view().has_caught_up(revision, *found_at));
            let stage = run.stage.clone();
            let step = match settled {
                Some(position) => Some(Step::Confirm(run.suspects.remove(position).0)),
                None if run.suspects.len() >= MAX_SUSPECT_STEPS || run.next_step_at > Timestamp::now() => None,
                None => self.next_step(services, at, run).await?,
            };
            match step {
                Some(step) => {
                    run.pending.push(step.clone());
                    self.send_step(services, at, run, step).await?;
                }
                None if run.stage == stage => break,
                None => {}
            }
        }
        Ok(match &run.stage {
            Stage::Checking { samples, taken_at, .. } => {
                samples.is_empty() || self.view().has_caught_up(revision, *taken_at)
            }
            _ => false,
        })
    }

    async fn send_step(&self, services: &Services, at: usize, run: &Run, step: Step) -> Result<()> {
        self.send_work(
            services,
            &self.state.revisions[at].id,
            &Work::Step { run: run.id.clone(), step, rules: run.rules.clone() },
        )
        .await
    }

    /// A step with no outcome, when nothing waits on the topic, was lost or given up.
    async fn collect(&self, services: &Services, at: usize, run: &mut Run) -> Result<()> {
        let revision = &self.state.revisions[at];
        let ids: Vec<_> = run.pending.iter().map(|step| step.id(&run.id)).collect();
        let ledger = Ledger::new(services.engine()?, &self.names, &revision.id);
        let outcomes =
            ledger.get::<Outcome>(Kind::Outcome, &ids.iter().map(String::as_str).collect::<Vec<_>>()).await?;
        for ((step, id), outcome) in std::mem::take(&mut run.pending).into_iter().zip(ids).zip(outcomes) {
            let Some(outcome) = outcome else {
                run.pending.push(step);
                continue;
            };
            run.rows += outcome.rows;
            run.tally.merge(&outcome.tally);
            outcome.found.iter().for_each(|(side, found)| *run.found.entry(*side).or_default() += found);
            run.suspects.extend(outcome.has_suspects.then(|| (id, Timestamp::now())));
        }
        if self.view().of(revision).is_work_idle {
            for step in &run.pending {
                self.send_step(services, at, run, step.clone()).await?;
            }
        }
        Ok(())
    }
}
