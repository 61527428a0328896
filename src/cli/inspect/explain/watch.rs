//! Observes a document until it can be judged.
//!
//! A difference between the source and the index may be only a change on its way. It counts as
//! stale once status shows that every change from before the difference is in the index. Suppose
//! that status is at most 3 s old, and gives a lag of 1 s. Every change from more than 4 s ago has
//! then arrived, so the index should have a document that the source has not changed for 5 s.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{
    judge::{DocumentVerdict, Judge, Judgement},
    observation::{DocumentObservation, Observer},
};
use crate::{
    api::Status,
    cli::{cluster::Located, documents::in_source::InSource},
};

/// An operator at rest renews the lag in status at least this often, if the lag has changed.
const MAX_STATUS_AGE: Duration = Duration::from_secs(20);
/// The longest time from an observation by the operator until we can have seen its status.
const STATUS_DELAY: Duration = Duration::from_secs(2);
/// After this long, a difference that is not known to be stale is reported as on its way.
const WATCH_FOR: Duration = Duration::from_secs(30);
const POLL_EVERY: Duration = Duration::from_millis(500);

/// Observes the document until there is a judgement, and returns that with the last observation.
pub async fn until_judged(
    observer: &Observer<'_>,
    judge: &Judge<'_>,
    located: &mut Located,
) -> Result<(DocumentObservation, Judgement)> {
    let mut watch = Watch::new(judge, located.status());
    loop {
        // This is settled first, since only an index that is read afterwards must show the changes.
        let had_time_to_arrive = watch.has_had_time_to_arrive();
        let observed = observer.observe().await;

        if let Some(cause) = judge.blockage(&watch.status) {
            return judge_while_blocked(observer, judge, observed, cause).await;
        }

        let observation = observed?;
        let has_changed = watch.note_source(&observation.source);
        let circumstances = Circumstances {
            consumers: located.pipeline.spec.consumers,
            is_overdue: had_time_to_arrive && !has_changed,
        };
        if let Some(judgement) = watch.judge(&observation, circumstances) {
            return Ok((observation, judgement));
        }
        watch.poll_status(located).await?;
    }
}

/// Judges at once, since `cause` keeps all changes from the index and waiting would not help.
async fn judge_while_blocked(
    observer: &Observer<'_>,
    judge: &Judge<'_>,
    observed: Result<DocumentObservation>,
    cause: String,
) -> Result<(DocumentObservation, Judgement)> {
    match observed {
        Ok(observation) if !matches!(observation.source, InSource::Unbuildable(_)) => {
            let judgement = match judge.by_observation(&observation) {
                Some(judgement) => judgement,
                None => judge.of_difference(&observation, DocumentVerdict::Blocked, &cause),
            };
            Ok((observation, judgement))
        }
        // The fault that blocks the indexers has probably kept us from building the document too.
        Ok(_) | Err(_) => {
            let observation = observer.observe_index_alone(&cause).await?;
            Ok((observation, Judgement::new(DocumentVerdict::Blocked, cause)))
        }
    }
}

/// What is remembered from one observation to the next.
struct Watch<'a> {
    judge: &'a Judge<'a>,
    started_at: Instant,
    /// What the source gave last.
    source: Option<InSource>,
    source_unchanged_since: Instant,
    status: Status,
    /// A time before the operator wrote `status`. It is unknown until status changes while we
    /// watch.
    status_written_after: Option<Instant>,
}

/// What bears on a difference, besides status.
struct Circumstances {
    /// The number of indexers that the spec asks for.
    consumers: i32,
    /// The source's last change to the document should be in the index by now.
    is_overdue: bool,
}

impl<'a> Watch<'a> {
    fn new(judge: &'a Judge<'a>, status: Status) -> Self {
        let now = Instant::now();
        Self {
            judge,
            started_at: now,
            source: None,
            source_unchanged_since: now,
            status,
            status_written_after: None,
        }
    }

    /// Returns true if status shows that the source's last known change has reached the index.
    fn has_had_time_to_arrive(&self) -> bool {
        let index = self.judge.index_status(&self.status);
        let Some(lag) = index.and_then(|index| index.lag) else {
            return false;
        };
        let status_age = match self.status_written_after {
            Some(time) => MAX_STATUS_AGE.min(time.elapsed() + STATUS_DELAY),
            None => MAX_STATUS_AGE,
        };
        self.source_unchanged_since.elapsed() > status_age + lag.0
    }

    /// Remembers what the source gives. Returns true if that has changed, or is the first.
    fn note_source(&mut self, source: &InSource) -> bool {
        if self.source.as_ref() == Some(source) {
            return false;
        }
        self.source = Some(source.clone());
        self.source_unchanged_since = Instant::now();
        true
    }

    /// Judges an observation, or returns `None` if it is too early to tell.
    fn judge(
        &self,
        observation: &DocumentObservation,
        circumstances: Circumstances,
    ) -> Option<Judgement> {
        let judge = self.judge;
        if let Some(judgement) = judge.by_observation(observation) {
            return Some(judgement);
        }
        if let Some(judgement) = judge.by_vector_queue(observation, &self.status) {
            return Some(judgement);
        }
        if let Some(cause) = judge.cause_of_delay(&self.status, circumstances.consumers) {
            return Some(judge.of_difference(observation, DocumentVerdict::OnItsWay, &cause));
        }

        if circumstances.is_overdue
            && let Some(period) = judge.revision.plan.poll_period()
        {
            let reason = format!(
                "No event is on its way, but all documents are polled every {period}. \
                 `indexpipe reindex --id` brings it up to date now."
            );
            return Some(judge.of_difference(observation, DocumentVerdict::OnItsWay, &reason));
        }
        if circumstances.is_overdue {
            let reason = "No change is on its way. \
                          `indexpipe reindex --id` fixes it, and `indexpipe sweep` any others.";
            return Some(judge.of_difference(observation, DocumentVerdict::Stale, reason));
        }
        if self.started_at.elapsed() > WATCH_FOR {
            let reason = "A change to it has yet to come through.";
            return Some(judge.of_difference(observation, DocumentVerdict::OnItsWay, reason));
        }
        None
    }

    /// Waits a moment, and reads status again.
    async fn poll_status(&mut self, located: &mut Located) -> Result<()> {
        let before_poll = Instant::now();
        tokio::time::sleep(POLL_EVERY).await;
        located.reload().await?;

        let status = located.status();
        if status != self.status {
            self.status = status;
            self.status_written_after = Some(before_poll);
        }
        Ok(())
    }
}
