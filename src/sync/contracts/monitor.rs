//! Who is told how a loop of the data path is faring, and who decides how long it waits after a fault.

use async_trait::async_trait;

use crate::{
    fault::{Fault, Result},
    source::ticket::Ticket,
};

/// What a loop is spending its time on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    Idle,
    /// Decoding events, and putting documents together.
    Computing,
    Database,
    Engine,
    Transform,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Counted {
    Events,
    /// Events that touched no column in use.
    SkippedEvents,
    Queries,
    BuiltDocuments,
    /// Documents for which the transform has answered.
    TransformedDocuments,
    /// Writes and deletes that the engine acknowledged.
    WrittenDocuments,
    RejectedDocuments,
}

/// How the changes are faring that background work must give way to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Traffic {
    /// There have been none for a while.
    Quiet,
    /// They are indexed promptly.
    Flowing,
    Late,
}

/// Watches one loop. The defaults are for a caller that has no metrics, and no changes to follow.
#[async_trait]
pub trait Monitor: Send + Sync {
    /// Takes a fault, and returns when the work should be tried again. A caller that wants to give
    /// up never returns from this, and drops the work. The work may be dropped at any point.
    async fn back_off(&self, fault: Fault);

    /// Takes note that the work has succeeded, so that any earlier fault is over.
    fn note_success(&self);

    /// Takes note that the loop is not stuck.
    fn note_progress(&self) {}

    /// Takes note of what the loop does from now on, and returns what it did before. An idle loop
    /// may wait for any length of time without counting as stuck.
    fn switch_to(&self, _activity: Activity) -> Activity {
        Activity::Computing
    }

    fn count(&self, _counted: Counted, _amount: usize) {}

    /// Takes note that changes with these commit times have been indexed under a ticket.
    fn note_indexed(&self, _committed_micros: &[i64], _ticket: &Ticket) {}

    fn traffic(&self) -> Traffic {
        Traffic::Quiet
    }
}

impl dyn Monitor {
    /// Awaits a call, and counts its time towards an activity.
    pub async fn during<T>(&self, activity: Activity, call: impl Future<Output = T>) -> T {
        let former_activity = self.switch_to(activity);
        let answer = call.await;
        self.switch_to(former_activity);
        answer
    }

    /// Makes attempts until one succeeds, and backs off after each that fails.
    pub async fn persist<T, F>(&self, attempt: impl Fn() -> F) -> T
    where
        F: Future<Output = Result<T>>,
    {
        loop {
            self.note_progress();
            match attempt().await {
                Ok(value) => return value,
                Err(fault) => self.back_off(fault).await,
            }
        }
    }
}
