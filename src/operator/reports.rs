//! What indexers report through the ledger, and its upkeep.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{reconciler::Reconciler, services::Services};
use crate::{
    fault::Result,
    protocol::{
        records::{GapNote, Pulse, Rejection},
        state::Task,
        work::Work,
    },
    search::ledger::{self, Kind, Ledger},
    verify::lag::Lags,
};

/// A pulse that is older is from a pod that has gone.
const PULSE_MILLIS: i64 = 25_000;
const TIDY_EVERY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Chores {
    pub tidied_at: Option<Instant>,
    retried_at: Option<Instant>,
    /// Since when the number of rejected documents has stood still. Retries slow down while it does.
    rejected: Option<(i64, Instant)>,
}

impl Reconciler {
    /// What one revision's indexers have written down.
    pub(super) async fn read_reports(&mut self, services: &Services, at: usize) -> Result<()> {
        let id = self.state.revisions[at].id.clone();
        let ledger = Ledger::new(services.engine()?, &self.names, &id);
        if let Some(Some(note)) = ledger.get::<GapNote>(Kind::Gap, &[""]).await?.pop() {
            let noticed = note.noticed_at.to_string();
            if self.state.revisions[at].facts.insert("an indexer noticed a gap".into(), noticed.clone())
                != Some(noticed)
            {
                self.gap(&note.cause);
            }
        }
        let (rejected, _) = ledger.list::<Rejection>(Kind::Rejected, 0, 0).await?;
        let (_, pulses) =
            ledger.list::<Pulse>(Kind::Pulse, Timestamp::now().as_millisecond() - PULSE_MILLIS, 512).await?;
        let seen = self.seen.revision(&id);
        (seen.rejected, seen.lags) = (rejected, Lags::default());
        pulses.iter().for_each(|pulse| seen.lags.merge(&pulse.lags));
        seen.trouble = pulses.into_iter().rev().find_map(|pulse| pulse.trouble);
        Ok(())
    }

    pub(super) async fn read_ledger(&mut self, services: &Services) -> Result<()> {
        let engine = services.engine()?;
        let running: Vec<_> =
            (0..self.state.revisions.len()).filter(|&at| self.state.revisions[at].is_running()).collect();
        for &at in &running {
            self.read_reports(services, at).await?;
        }
        let indices: Vec<_> = self
            .state
            .revisions
            .iter()
            .map(|revision| self.names.index(&revision.id))
            .chain(self.seen.live.clone())
            .collect();
        self.seen.documents.clear();
        for index in indices {
            if self.seen.indices.0.contains_key(&index) && !self.seen.documents.contains_key(&index) {
                self.seen.documents.extend(engine.count(&index).await.ok().map(|count| (index, count)));
            }
        }
        if running.is_empty() || !self.acts() {
            return Ok(());
        }
        self.retry_rejected(services).await?;
        if self.chores.tidied_at.is_none_or(|at| at.elapsed() > TIDY_EVERY) {
            self.save().await?;
            let revisions: Vec<_> = self.state.revisions.iter().map(|revision| revision.id.as_str()).collect();
            let runs: Vec<_> =
                self.state.revisions.iter().filter_map(|revision| Some(revision.run.as_ref()?.id.as_str())).collect();
            let found_some = ledger::tidy(engine, &self.names, &revisions, &runs).await?;
            self.chores.tidied_at = (!found_some).then(Instant::now);
        }
        Ok(())
    }

    async fn retry_rejected(&mut self, services: &Services) -> Result<()> {
        let total = self.seen.revisions.values().map(|seen| seen.rejected).sum();
        let (_, since) = *self
            .chores
            .rejected
            .insert(self.chores.rejected.filter(|(known, _)| *known == total).unwrap_or((total, Instant::now())));
        let pause = (since.elapsed() / 4).min(Duration::from_secs(45));
        if total == 0 || self.chores.retried_at.is_some_and(|at| at.elapsed() < pause) {
            return Ok(());
        }
        self.chores.retried_at = Some(Instant::now());
        for revision in self.state.revisions.iter().filter(|revision| revision.is_running()) {
            let seen = self.view().of(revision);
            let is_loading = revision.run.as_ref().is_some_and(|run| run.task == Task::Backfill);
            if seen.rejected > 0 && seen.is_work_idle && !is_loading {
                self.send_work(services, &revision.id, &Work::Retry).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn send_work(&self, services: &Services, revision: &str, work: &Work) -> Result<()> {
        services
            .broker()?
            .outbox
            .send(&self.names.work_topic(revision), self.pipeline.spec.kafka.partitions(), work)
            .await
    }
}
