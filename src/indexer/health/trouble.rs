//! A run of faults in one loop: how long to pause for it, and when it is worth telling.

use std::time::Duration;

use tokio::time::Instant;

use crate::{fault::Fault, protocol::records::IndexerLoop};

/// A shorter trouble is routine, and stays out of status.
const WORTH_TELLING_AFTER: Duration = Duration::from_secs(5);
/// This is longer than any one attempt. A fault that has not come again by then was about work that
/// has been given up.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(70);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

pub struct Trouble {
    /// The latest fault.
    pub fault: Fault,
    began_at: Instant,
    last_seen_at: Instant,
}

impl Trouble {
    /// Returns the trouble that a fault begins, or continues.
    pub fn after(earlier: Option<&Self>, fault: Fault, now: Instant) -> Self {
        let began_at = match earlier {
            Some(earlier) if !earlier.is_forgotten(now) => earlier.began_at,
            _ => now,
        };
        Self {
            fault,
            began_at,
            last_seen_at: now,
        }
    }

    pub fn is_forgotten(&self, now: Instant) -> bool {
        now - self.last_seen_at >= FORGOTTEN_AFTER
    }

    /// The longer the trouble has lasted, the longer the pause before the next attempt.
    pub fn pause(&self) -> Duration {
        let lasted = self.last_seen_at - self.began_at;
        (lasted / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
    }

    pub fn is_worth_telling(&self, indexer_loop: IndexerLoop, now: Instant) -> bool {
        // Changes are never given up, so their trouble lasts through the next attempt, which may hang.
        let lasted_until = match indexer_loop {
            IndexerLoop::Changes => now,
            IndexerLoop::Work | IndexerLoop::Vectors | IndexerLoop::Clock => self.last_seen_at,
        };
        lasted_until - self.began_at > WORTH_TELLING_AFTER && !self.is_forgotten(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Reason;

    #[test]
    fn one_fault_of_given_up_work_is_never_told_and_a_lasting_one_is() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let fault = Fault::new(Reason::SearchUnavailable, "away");

        let once = Trouble::after(None, fault.clone(), at(0));
        assert!(!once.is_worth_telling(IndexerLoop::Work, at(20)));
        assert!(once.is_worth_telling(IndexerLoop::Changes, at(20)));

        let again = Trouble::after(Some(&once), fault.clone(), at(20));
        assert!(again.is_worth_telling(IndexerLoop::Work, at(21)));
        assert!(!again.is_worth_telling(IndexerLoop::Work, at(100)));
        assert_eq!(
            (once.pause(), again.pause()),
            (SHORTEST_PAUSE, LONGEST_PAUSE)
        );

        let much_later = Trouble::after(Some(&again), fault, at(100));
        assert_eq!(much_later.pause(), SHORTEST_PAUSE);
    }
}
