//! Runs work that may outlast a pass in the background.
//!
//! Each pass that still wants the result polls the job again, under the same key. A job is only for
//! work that cannot conflict with a later decision.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::{
    fault::{Fault, Result},
    operator::model::ActionReply,
};

/// How long a pass waits for an action that it has just begun as a job.
const FIRST_WAIT: Duration = Duration::from_secs(2);
/// How long a pass waits for a job that has failed or been slow before.
const LATER_WAIT: Duration = Duration::from_millis(100);
/// A job that has not been polled for this long is ended.
const ABANDON_AFTER: Duration = Duration::from_secs(300);

/// The jobs that have not succeeded yet, by key.
pub struct Jobs<T>(Mutex<BTreeMap<String, Job<T>>>);

struct Job<T> {
    /// The present attempt, if one is under way. A `JoinSet` ends its task when it is dropped.
    attempt: JoinSet<Result<T>>,
    last_fault: Option<Fault>,
    polled_at: Instant,
}

impl<T> Default for Jobs<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Send + 'static> Jobs<T> {
    /// Begins `work` unless an attempt with this key is under way, and waits a little for the
    /// result.
    ///
    /// While the attempt goes on, this returns the fault of the attempt before, or `None` if there
    /// was no earlier attempt.
    pub async fn poll(
        &self,
        key: String,
        first_wait: Duration,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Option<Result<T>> {
        let known = self.0.lock().remove(&key);
        let wait = if known.is_some() {
            LATER_WAIT
        } else {
            first_wait
        };
        let mut job = known.unwrap_or_else(Job::new);
        if job.attempt.is_empty() {
            job.attempt.spawn(work);
        }

        if let Ok(Some(ended)) = tokio::time::timeout(wait, job.attempt.join_next()).await {
            match ended.expect("a job's panic is the pass's") {
                Ok(answer) => return Some(Ok(answer)),
                Err(fault) => job.last_fault = Some(fault),
            }
        }

        let last_fault = job.last_fault.clone();
        job.polled_at = Instant::now();
        self.0.lock().insert(key, job);
        last_fault.map(Err)
    }

    /// Ends the jobs that no pass asks about any more.
    pub fn prune(&self) {
        let mut jobs = self.0.lock();
        jobs.retain(|_, job| job.polled_at.elapsed() < ABANDON_AFTER);
    }
}

impl Jobs<ActionReply> {
    /// Polls an action that runs as a job, and replies `Pending` while there is no result.
    pub async fn reply(
        &self,
        key: String,
        work: impl Future<Output = Result<ActionReply>> + Send + 'static,
    ) -> Result<ActionReply> {
        let result = self.poll(key, FIRST_WAIT, work).await;
        result.unwrap_or(Ok(ActionReply::Pending))
    }
}

impl<T> Job<T> {
    fn new() -> Self {
        Self {
            attempt: JoinSet::new(),
            last_fault: None,
            polled_at: Instant::now(),
        }
    }
}
