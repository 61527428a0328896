//! Work that may outlast a pass. It is only for what cannot conflict with a later decision.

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

/// How long a pass waits for a job that it has just begun, and for one that has failed or been slow before.
const FIRST_WAIT: Duration = Duration::from_secs(2);
const LATER_WAIT: Duration = Duration::from_millis(100);
const ABANDON_AFTER: Duration = Duration::from_secs(300);

struct Job<T> {
    /// At most one task, which ends when this is dropped.
    task: JoinSet<Result<T>>,
    last_fault: Option<Fault>,
    polled_at: Instant,
}

pub struct Jobs<T>(Mutex<BTreeMap<String, Job<T>>>);

impl<T> Default for Jobs<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Send + 'static> Jobs<T> {
    /// Begins `work` unless it is under way. While it is, this gives the fault of the attempt before, or `None`.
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
        let mut job = known.unwrap_or(Job {
            task: JoinSet::new(),
            last_fault: None,
            polled_at: Instant::now(),
        });
        if job.task.is_empty() {
            job.task.spawn(work);
        }
        if let Ok(Some(ended)) = tokio::time::timeout(wait, job.task.join_next()).await {
            match ended.expect("a job's panic is the pass's") {
                Ok(answer) => return Some(Ok(answer)),
                Err(fault) => job.last_fault = Some(fault),
            }
        }
        let fault = job.last_fault.clone();
        job.polled_at = Instant::now();
        self.0.lock().insert(key, job);
        fault.map(Err)
    }

    /// Ends those that nobody asks about any more.
    pub fn prune(&self) {
        self.0
            .lock()
            .retain(|_, job| job.polled_at.elapsed() < ABANDON_AFTER);
    }
}

impl Jobs<ActionReply> {
    pub async fn reply(
        &self,
        key: String,
        work: impl Future<Output = Result<ActionReply>> + Send + 'static,
    ) -> Result<ActionReply> {
        self.poll(key, FIRST_WAIT, work)
            .await
            .unwrap_or(Ok(ActionReply::Pending))
    }
}
