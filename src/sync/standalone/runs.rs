//! A load, an audit and a repair, each from its first job to its last.

use std::{mem, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{
    audit::WaitingSuspects,
    findings::Findings,
    jobs::{Job, Jobs, Progress, Reads, RunPhase, Settings},
    ledger::MemoryLedger,
    repair::Repair,
    tickets::TicketCounter,
};
use crate::{
    fault::Result,
    protocol::{
        scan::Watermarks,
        work::{ComparisonOrder, ComparisonRules},
    },
    sync::{
        build::Builder,
        compare::{ComparedIndex, Comparer, ComparisonResult, Pending},
        context::{Context, Priority, Target},
        contracts::IndexReader,
        work,
        write::Writer,
    },
};

/// What every run needs. A run keeps trying through faults, until the context's monitor gives up.
/// Dropping a run's future ends its workers.
#[derive(Clone)]
pub struct StandaloneRun {
    pub context: Context,
    pub settings: Settings,
    pub progress: Arc<dyn Progress>,
    /// Once this is cancelled the run takes no further job, and its result is incomplete.
    pub stop: CancellationToken,
}

/// What a search shows of an index, just before it is compared.
pub struct IndexSurvey {
    pub watermarks: Watermarks,
    pub documents: i64,
    /// The index takes the large searches that reading it in stored order needs.
    pub allows_stored_order: bool,
}

/// One comparison of a whole index. All its workers share this.
struct Comparison {
    run: StandaloneRun,
    rules: ComparisonRules,
    order: ComparisonOrder,
    findings: Mutex<Findings>,
}

/// One phase of a comparison. Each of its jobs must end before the next phase begins.
struct ComparisonPhase {
    phase: RunPhase,
    total: i64,
    jobs: Arc<Jobs>,
}

impl StandaloneRun {
    /// Writes every document into a new index. What is rejected here is found again by `repair`.
    pub async fn load(&self, target: &Target) {
        self.progress
            .begin(RunPhase::Loading, self.settings.estimated_rows);
        let jobs = Jobs::over_rows(&self.context, self.settings, Reads::Documents);
        let mut workers = JoinSet::new();
        for _ in 0..self.settings.workers {
            workers.spawn(self.clone().take_load_jobs(target.clone(), jobs.clone()));
        }
        workers.join_all().await;
    }

    /// Compares an index that somebody else keeps current, and writes nothing. A difference counts only
    /// if it is still there after `settle`.
    pub async fn audit(
        &self,
        index: Arc<dyn IndexReader>,
        survey: &IndexSurvey,
        rules: &ComparisonRules,
        settle: Duration,
    ) -> Findings {
        let comparison = Comparison::new(self, survey, rules);
        let mut waiting: Vec<WaitingSuspects> = (0..self.settings.workers)
            .map(|_| WaitingSuspects::new(settle))
            .collect();

        for ComparisonPhase { phase, total, jobs } in comparison.phases(survey) {
            self.progress.begin(phase, total);
            let mut workers = JoinSet::new();
            for suspects in waiting {
                workers.spawn(comparison.clone().take_audit_jobs(
                    index.clone(),
                    jobs.clone(),
                    suspects,
                ));
            }
            waiting = workers.join_all().await;
        }

        let unsettled: usize = waiting.iter().map(WaitingSuspects::len).sum();
        if unsettled > 0 {
            self.progress.begin(RunPhase::Settling, unsettled as i64);
            let mut workers = JoinSet::new();
            for suspects in waiting {
                workers.spawn(comparison.clone().settle_all(index.clone(), suspects));
            }
            workers.join_all().await;
        }
        mem::take(&mut comparison.findings.lock())
    }

    /// Compares an index that only these runs write to, and writes the documents that differ.
    /// `tickets` must be the counter from which the context's source takes its tickets.
    pub async fn repair(
        &self,
        target: &Target,
        survey: &IndexSurvey,
        rules: &ComparisonRules,
        tickets: &Arc<TicketCounter>,
    ) -> Findings {
        let comparison = Comparison::new(self, survey, rules);
        for ComparisonPhase { phase, total, jobs } in comparison.phases(survey) {
            self.progress.begin(phase, total);
            let mut workers = JoinSet::new();
            for _ in 0..self.settings.workers {
                workers.spawn(comparison.clone().take_repair_jobs(
                    target.clone(),
                    jobs.clone(),
                    tickets.clone(),
                ));
            }
            workers.join_all().await;
        }
        mem::take(&mut comparison.findings.lock())
    }

    async fn next_job(&self, jobs: &Jobs) -> Option<Job> {
        self.stop.run_until_cancelled(jobs.next()).await?
    }

    async fn take_load_jobs(self, target: Target, jobs: Arc<Jobs>) {
        let ledger = Arc::new(MemoryLedger::default());
        let context = self.context.with_ledger(ledger.clone());
        let mut writer = Writer::new(&context, &target, Priority::Background);
        while let Some(Job::Range(range)) = self.next_job(&jobs).await {
            let rows = loop {
                match work::load_range(&context, &mut writer, &range).await {
                    Ok(rows) => break rows,
                    Err(fault) => context.monitor.back_off(fault).await,
                }
            };
            self.progress.advance(rows);
            ledger.take();
        }
    }
}

impl Comparison {
    fn new(run: &StandaloneRun, survey: &IndexSurvey, rules: &ComparisonRules) -> Arc<Self> {
        // Only a row can tell where a routed document belongs, and buckets are counted from the rows.
        let needs_rows_first = run.context.plan().routing.is_some() || rules.count_by.is_some();
        let order = if needs_rows_first || !survey.allows_stored_order {
            ComparisonOrder::SourceFirst
        } else {
            ComparisonOrder::IndexFirst {
                scanned_to: survey.watermarks.clone(),
            }
        };
        Arc::new(Self {
            run: run.clone(),
            rules: rules.clone(),
            order,
            findings: Mutex::default(),
        })
    }

    fn phases(&self, survey: &IndexSurvey) -> [ComparisonPhase; 2] {
        let StandaloneRun {
            context, settings, ..
        } = &self.run;
        let of_index = |reads| ComparisonPhase {
            phase: RunPhase::ScanningIndex,
            total: survey.documents,
            jobs: Jobs::over_index(
                context,
                *settings,
                reads,
                &survey.watermarks,
                survey.documents,
            ),
        };
        let of_source = |reads| ComparisonPhase {
            phase: RunPhase::ScanningSource,
            total: settings.estimated_rows,
            jobs: Jobs::over_rows(context, *settings, reads),
        };
        match self.order {
            ComparisonOrder::SourceFirst => [of_source(Reads::Documents), of_index(Reads::Ids)],
            ComparisonOrder::IndexFirst { .. } => {
                [of_index(Reads::Documents), of_source(Reads::Ids)]
            }
        }
    }

    /// Returns the suspects that are still waiting when no job is left.
    async fn take_audit_jobs(
        self: Arc<Self>,
        index: Arc<dyn IndexReader>,
        jobs: Arc<Jobs>,
        mut waiting: WaitingSuspects,
    ) -> WaitingSuspects {
        let context = &self.run.context;
        let index = ComparedIndex::Audited(&*index);
        let mut builder = Builder::new(context, Priority::Background);
        while let Some(job) = self.run.next_job(&jobs).await {
            let result = self.compare(&mut builder, index, &job, &jobs).await;
            for address in result.unread {
                self.findings.lock().add_changing(address);
            }
            for rejection in result.unbuildable {
                self.findings
                    .lock()
                    .add_rejected(context.plan().id_of(&rejection.key), rejection.reason);
            }
            let suspects: Vec<Pending> = result.suspects.iter().map(Pending::from).collect();
            waiting.add(&suspects);

            while waiting.needs_settling() {
                waiting
                    .settle_next(&mut builder, index, &self.rules, &self.findings)
                    .await;
            }
        }
        waiting
    }

    async fn settle_all(
        self: Arc<Self>,
        index: Arc<dyn IndexReader>,
        mut waiting: WaitingSuspects,
    ) {
        let index = ComparedIndex::Audited(&*index);
        let mut builder = Builder::new(&self.run.context, Priority::Background);
        while waiting.len() > 0 {
            let settled = waiting
                .settle_next(&mut builder, index, &self.rules, &self.findings)
                .await;
            self.run.progress.advance(settled as i64);
        }
    }

    async fn take_repair_jobs(
        self: Arc<Self>,
        target: Target,
        jobs: Arc<Jobs>,
        tickets: Arc<TicketCounter>,
    ) {
        let ledger = Arc::new(MemoryLedger::default());
        let context = self.run.context.with_ledger(ledger.clone());
        let mut writer = Writer::new(&context, &target, Priority::Background);
        let index = ComparedIndex::Own(&*target.index);
        while let Some(job) = self.run.next_job(&jobs).await {
            let result = self.compare(writer.builder(), index, &job, &jobs).await;
            let repair = Repair {
                context: &context,
                writer: &mut writer,
                ledger: &ledger,
                tickets: &tickets,
                rules: &self.rules,
                findings: &self.findings,
            };
            repair.run(result).await;
        }
    }

    /// Takes one job, and keeps trying through faults. Its tally goes to the findings, and the rest of
    /// its result to the caller.
    async fn compare(
        &self,
        builder: &mut Builder<'_>,
        index: ComparedIndex<'_>,
        job: &Job,
        jobs: &Jobs,
    ) -> ComparisonResult {
        let monitor = self.run.context.monitor();
        loop {
            let mut comparer = Comparer::new(builder, &self.rules);
            let rows = match self.try_to_compare(&mut comparer, index, job).await {
                Ok(rows) => rows.unwrap_or(jobs.rows_per_job()),
                Err(fault) => {
                    monitor.back_off(fault).await;
                    continue;
                }
            };
            monitor.note_success();
            self.run.progress.advance(rows);

            let mut result = comparer.finish();
            // The ranges count each document once, whatever a repair has done to the index since its scan.
            if matches!(job, Job::Span(_)) {
                result.tally.checked = 0;
            }
            self.findings
                .lock()
                .add_step(mem::take(&mut result.tally), index.side());
            return result;
        }
    }

    /// Returns how many rows the job had, if it was a range of the source.
    async fn try_to_compare(
        &self,
        comparer: &mut Comparer<'_, '_>,
        index: ComparedIndex<'_>,
        job: &Job,
    ) -> Result<Option<i64>> {
        match (job, &self.order) {
            (Job::Range(range), order) => {
                let rows =
                    work::compare_range(&self.run.context, comparer, index, range, order).await?;
                return Ok(Some(rows));
            }
            (Job::Span(span), ComparisonOrder::SourceFirst) => {
                comparer.find_extras(index, *span).await?
            }
            (Job::Span(span), ComparisonOrder::IndexFirst { .. }) => {
                comparer.compare_stored_documents(index, *span).await?
            }
        }
        Ok(None)
    }
}
