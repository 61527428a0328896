//! Cuts a run into jobs, and hands them to the workers no faster than the rate limit allows.

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use tokio::{sync::Mutex, time::Instant};

use crate::{
    document::key::{Key, KeyRange},
    protocol::scan::{ScanSpan, Watermarks},
    sync::context::Context,
};

/// Large jobs take few queries, and small ones spread a small table over the workers.
const ROWS_PER_JOB: RangeInclusive<i64> = 1000..=12_000;
/// Reading this many ids counts as much against the rate limit as reading one whole document.
const IDS_PER_DOCUMENT: f64 = 4.0;

#[derive(Clone, Copy)]
pub struct Settings {
    /// How many jobs run at once. Each uses one connection to the database.
    pub workers: usize,
    pub rows_per_second: i64,
    /// How many rows the root table is thought to have.
    pub estimated_rows: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunPhase {
    Loading,
    /// Going through the documents of the index.
    ScanningIndex,
    /// Going through the rows of the source.
    ScanningSource,
    /// Waiting to read the last suspects again.
    Settling,
}

/// Is told how far a run has come.
pub trait Progress: Send + Sync {
    /// `total` is an estimate, in rows or in documents.
    fn begin(&self, phase: RunPhase, total: i64);

    fn advance(&self, amount: i64);
}

pub enum Job {
    Range(KeyRange),
    Span(ScanSpan),
}

/// What a job reads of each row.
#[derive(Clone, Copy)]
pub enum Reads {
    Documents,
    Ids,
}

/// The jobs of one phase.
pub struct Jobs {
    context: Context,
    rows_per_job: i64,
    time_per_job: Duration,
    state: Mutex<State>,
}

struct State {
    remaining: Remaining,
    next_job_at: Instant,
}

enum Remaining {
    Rows {
        after: Option<Key>,
    },
    Spans {
        spans: Vec<ScanSpan>,
        /// An index has taken more writes than it has documents, since some were written over.
        writes_per_document: i64,
    },
    Nothing,
}

impl Jobs {
    /// Goes through the root table, range by range.
    pub fn over_rows(context: &Context, settings: Settings, reads: Reads) -> Arc<Self> {
        Self::new(context, settings, reads, Remaining::Rows { after: None })
    }

    /// Goes through an index of so many documents, span by span.
    pub fn over_index(
        context: &Context,
        settings: Settings,
        reads: Reads,
        watermarks: &Watermarks,
        documents: i64,
    ) -> Arc<Self> {
        let remaining = Remaining::Spans {
            spans: watermarks.spans(),
            writes_per_document: (watermarks.writes() / documents.max(1)).max(1),
        };
        Self::new(
            context,
            Settings {
                estimated_rows: documents,
                ..settings
            },
            reads,
            remaining,
        )
    }

    fn new(context: &Context, settings: Settings, reads: Reads, remaining: Remaining) -> Arc<Self> {
        let share = settings.estimated_rows / (2 * settings.workers as i64);
        let rows_per_job = share
            .clamp(*ROWS_PER_JOB.start(), *ROWS_PER_JOB.end())
            .min(settings.rows_per_second);
        let rows_per_second = match reads {
            Reads::Documents => settings.rows_per_second as f64,
            Reads::Ids => settings.rows_per_second as f64 * IDS_PER_DOCUMENT,
        };
        Arc::new(Self {
            context: context.clone(),
            rows_per_job,
            time_per_job: Duration::from_secs_f64(rows_per_job as f64 / rows_per_second),
            state: Mutex::new(State {
                remaining,
                next_job_at: Instant::now(),
            }),
        })
    }

    /// Returns about how many rows or documents each job has.
    pub fn rows_per_job(&self) -> i64 {
        self.rows_per_job
    }

    /// Waits until the rate limit allows the next job. Returns `None` when there are no more.
    pub async fn next(&self) -> Option<Job> {
        let mut state = self.state.lock().await;
        let job = self.cut_job(&mut state.remaining).await?;
        tokio::time::sleep_until(state.next_job_at).await;
        state.next_job_at = Instant::now() + self.time_per_job;
        Some(job)
    }

    async fn cut_job(&self, remaining: &mut Remaining) -> Option<Job> {
        match remaining {
            Remaining::Rows { after } => {
                let cut = || {
                    self.context
                        .source
                        .next_range(after.clone(), self.rows_per_job as usize)
                };
                let range = self.context.monitor().persist(cut).await;
                *remaining = match &range.until {
                    Some(until) => Remaining::Rows {
                        after: Some(until.clone()),
                    },
                    None => Remaining::Nothing,
                };
                Some(Job::Range(range))
            }
            Remaining::Spans {
                spans,
                writes_per_document,
            } => {
                let (first, rest) = spans
                    .pop()?
                    .split(self.rows_per_job.saturating_mul(*writes_per_document));
                spans.extend(rest);
                Some(Job::Span(first))
            }
            Remaining::Nothing => None,
        }
    }
}
