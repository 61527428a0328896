//! Takes one item of the work topic after another, and makes each durable.

use std::mem;

use tokio::time::Instant;

use super::{reindex, retries, steps, wide_fan_out};
use crate::{
    fault::{Fault, Result},
    protocol::{
        records::{StepFailure, StepOutcome, Suspect},
        work::{ComparisonRules, Step, Work},
    },
    sync::{
        context::{Context, PipelineServices, Priority, Target},
        contracts::Messages,
        write::{Writer, pace},
    },
};

pub struct WorkHandler<'a> {
    context: &'a Context,
    target: &'a Target,
    services: &'a PipelineServices,
    writer: Writer<'a>,
    /// Stands for the servers that this process uses. The operator counts a step only if they are
    /// the servers that it uses itself.
    connection: String,
}

impl<'a> WorkHandler<'a> {
    pub fn new(
        context: &'a Context,
        target: &'a Target,
        services: &'a PipelineServices,
        connection: String,
    ) -> Self {
        Self {
            context,
            target,
            services,
            writer: Writer::new(context, target, Priority::Background),
            connection,
        }
    }

    /// Returns when the messages' offsets may be committed (rule 4).
    pub async fn handle(&mut self, messages: Messages<'_>) {
        let monitor = self.context.monitor();
        loop {
            let Err(fault) = self.try_to_handle(messages).await else {
                monitor.note_success();
                return;
            };
            monitor.back_off(fault).await;

            // The operator sends a step or a reindex again if it still wants it. It may have given
            // the work up, as when the index to compare with is gone. Such an item would fail for
            // ever, and must not block its partition.
            if !messages.follows_loss
                && messages
                    .payloads
                    .iter()
                    .all(|payload| is_sent_again(payload))
            {
                return;
            }
        }
    }

    async fn try_to_handle(&mut self, messages: Messages<'_>) -> Result<()> {
        let reports = &self.services.reports;
        if messages.follows_loss {
            reports
                .record_gap("Kafka removed work items before they were read")
                .await?;
        }
        for payload in messages.payloads {
            match serde_json::from_slice(payload) {
                Ok(work) => self.do_work(work).await?,
                Err(_) => {
                    reports
                        .record_gap("the work topic held a message that is no work item")
                        .await?
                }
            }
        }
        Ok(())
    }

    async fn do_work(&mut self, work: Work) -> Result<()> {
        let context = self.context;
        match work {
            Work::Index {
                mut ids,
                committed_micros,
                routes,
                seen_by,
            } => {
                if let Some(seen_by) = seen_by {
                    ids = wide_fan_out::not_yet_written(context, self.writer.index(), ids, seen_by)
                        .await?;
                }
                let written = self.writer.update(ids, &routes, None).await;
                if let Some(ticket) = &written.last_ticket {
                    context.monitor.note_indexed(&[committed_micros], ticket);
                }
                Ok(())
            }
            Work::Reindex { request, selection } => {
                reindex::advance(
                    context,
                    self.services,
                    &mut self.writer,
                    request,
                    &selection,
                )
                .await
            }
            Work::Retry => retries::retry_rejected(context, &mut self.writer).await,
            Work::Step { run, step, rules } => {
                let taken = self.take_step(&run, &step, &rules).await;
                if let Err(fault) = &taken {
                    self.record_failure(&run, &step, fault).await?;
                }
                taken
            }
        }
    }

    async fn take_step(&mut self, run: &str, step: &Step, rules: &ComparisonRules) -> Result<()> {
        let reports = &*self.services.reports;
        let started_at = Instant::now();
        let mut result = if rules.is_spot_check {
            let context = self.context.with_source(self.services.original.clone());
            let mut writer = Writer::new(&context, self.target, Priority::Background);
            steps::take_step(&context, reports, &mut writer, step, rules).await?
        } else {
            steps::take_step(self.context, reports, &mut self.writer, step, rules).await?
        };

        // The suspects are recorded first, since the outcome tells the operator that they are there.
        let step_id = step.id(run);
        let suspected = mem::take(&mut result.comparison.suspects);
        let suspects: Vec<Suspect> = suspected
            .into_iter()
            .map(|suspected| suspected.suspect)
            .collect();
        if !suspects.is_empty() {
            // A step can be taken twice. The operator may have seen the first outcome, and will then
            // wait only for the changes from before that. Later suspects would be confirmed too early.
            if reports
                .outcome(&step_id)
                .await?
                .is_some_and(|outcome| self.counts(&outcome))
            {
                return Ok(());
            }
            reports.record_suspects(run, &step_id, &suspects).await?;
        }
        let outcome = StepOutcome {
            rows: result.rows,
            tally: result.comparison.tally,
            found: result.comparison.found,
            has_suspects: !suspects.is_empty(),
            connection: self.connection.clone(),
            failure: None,
            spot_check: result.spot_check,
        };
        reports.record_outcome(run, &step_id, &outcome).await?;

        // A load has already given way to changes, between its requests.
        if !matches!(step, Step::Load(_)) {
            let traffic = self.context.monitor.traffic();
            tokio::time::sleep(pace::pause_after(started_at.elapsed(), traffic)).await;
        }
        Ok(())
    }

    /// Returns true if the operator takes an outcome as its step's result.
    fn counts(&self, outcome: &StepOutcome) -> bool {
        outcome.failure.is_none() && outcome.connection == self.connection
    }

    /// A step may go to another pod each time, so only the ledger can count its failures.
    async fn record_failure(&self, run: &str, step: &Step, fault: &Fault) -> Result<()> {
        let reports = &self.services.reports;
        let step_id = step.id(run);
        let attempts = match reports.outcome(&step_id).await? {
            Some(StepOutcome {
                failure: Some(failure),
                ..
            }) => failure.attempts + 1,
            // The step was sent twice, and the other attempt has succeeded.
            Some(outcome) if self.counts(&outcome) => return Ok(()),
            _ => 1,
        };
        let outcome = StepOutcome {
            failure: Some(StepFailure {
                fault: fault.clone(),
                attempts,
            }),
            ..StepOutcome::default()
        };
        reports.record_outcome(run, &step_id, &outcome).await
    }
}

fn is_sent_again(payload: &[u8]) -> bool {
    matches!(
        serde_json::from_slice(payload),
        Ok(Work::Step { .. } | Work::Reindex { .. })
    )
}
