//! What a run that has ended leaves behind: a loaded index, a report, a closed gap.

use std::time::Duration;

use jiff::Timestamp;

use super::{reconciler::Reconciler, services::Services};
use crate::{
    api::SweepStatus,
    fault::Result,
    protocol::state::{Phase, Proof, Run, Stage, Task},
    source::postgres::clocks,
    verify::{
        report::{LagSummary, Report},
        tally::Tally,
    },
};

impl Reconciler {
    pub(super) async fn finish(&mut self, services: &Services, at: usize, run: Run) -> Result<()> {
        let (engine, id) = (services.engine()?, self.state.revisions[at].id.clone());
        let (index, now) = (self.names.index(&id), Timestamp::now());
        self.look_again_soon();
        if run.task == Task::Backfill {
            let revision = &mut self.state.revisions[at];
            (revision.phase, revision.run) = (Phase::Loaded, None);
            if std::mem::take(&mut revision.adopted) {
                self.gap(&format!("{index} was there before this revision"));
            }
            self.publisher.event("BackfillFinished", false, format!("Loaded {} rows into {index}.", run.rows));
            return self.ensure_settings(engine, at).await;
        }
        let Stage::Checking { samples, writes_before, .. } = &run.stage else { return Ok(()) };
        let writes = if samples.is_empty() {
            0
        } else {
            engine.sequence_numbers(&index).await?.iter().sum::<i64>() - writes_before
        };
        let has_clocks = run.task == Task::Sweep && !self.state.revisions[at].plan.clocks.is_empty();
        let estimated_clocks =
            if has_clocks { clocks::estimated(services.database()?, &self.names.in_postgres()).await? } else { 0 };
        self.read_reports(services, at).await?;
        let (view, revision) = (self.view(), &self.state.revisions[at]);
        let seen = view.of(revision);
        let refresh = if self.pipeline.spec.index.refresh_on_write == Some(true) {
            Duration::ZERO
        } else {
            view.refresh_interval()
        };
        let report = Report {
            revision: id.clone(),
            index,
            live_index: run.rules.live_index.clone(),
            started_at: run.started_at,
            finished_at: now,
            tally: run.tally.clone(),
            rejected: seen.rejected,
            checks: samples.iter().map(|sample| sample.judge(writes)).collect(),
            lag: LagSummary::of(&seen.lags, refresh, view.lag(revision)),
            rechecked: 0,
        };
        // A gap that has just come to light has ended a verification.
        if self.state.revisions[at].run.take().is_some() {
            self.record(at, &run, report, estimated_clocks);
        }
        Ok(())
    }

    fn record(&mut self, at: usize, run: &Run, report: Report, estimated_clocks: i64) {
        let (revision, now, own) = (&mut self.state.revisions[at], report.finished_at, &run.tally.own);
        if run.task == Task::Sweep {
            revision.swept = run.sweeps;
            revision.gap_until.take_if(|until| *until <= run.sweeps);
            self.state.last_swept_at = Some(now);
            let (missing, extra, mismatched, repaired) =
                (own.missing.count, own.extra.count, own.mismatched.count, own.total());
            let (checked, expired) = (run.tally.checked, run.tally.expired);
            // A shadow's clean sweep must not hide that the live index had drifted.
            if self
                .state
                .last_sweep
                .as_ref()
                .is_none_or(|last| last.finished_at < run.started_at || last.repaired <= repaired)
            {
                let revision = revision.id.clone();
                self.state.last_sweep = Some(SweepStatus {
                    revision,
                    finished_at: now,
                    checked,
                    repaired,
                    missing,
                    extra,
                    mismatched,
                    expired,
                    estimated_clocks,
                });
            }
            self.context.metrics.repaired(&self.pipeline, repaired as u64);
            let found = format!(
                "Swept {}: {checked} checked; repaired {missing} missing, {extra} extra and {mismatched} mismatched.",
                report.index
            );
            match repaired > 0 && run.sweeps > revision.last_gap {
                true => self.publisher.event(
                    "DriftRepaired",
                    true,
                    format!("{found} No gap explains this: find what else writes to the index."),
                ),
                false => self.publisher.event("SweepFinished", false, found),
            }
        }
        let mut proof = match (run.task, revision.proof.take()) {
            (Task::Soak, Some(mut proof)) => {
                proof.report.rechecked += run.tally.checked;
                proof.report.tally.merge(&Tally { checked: 0, ..run.tally.clone() });
                proof.report.lag = report.lag;
                proof
            }
            _ => Proof { report, settings: run.settings.clone(), ..Proof::default() },
        };
        (proof.sequence_numbers, proof.rechecked_at) = (run.sequence_numbers.clone(), now);
        proof.void = revision.gap_until.is_some() || (run.task == Task::Sweep && own.total() > 0);
        revision.clean_since = (proof.report.is_clean() && !proof.void).then(|| revision.clean_since.unwrap_or(now));
        revision.owes_final_proof &= !run.is_final_proof;
        revision.proof = Some(proof);
        if run.tally.versions_ahead {
            self.start_over("the index holds versions that are ahead of its tickets");
        }
    }
}
