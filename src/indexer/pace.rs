//! How hard a backfill, a fan-out or a comparison may press.
//!
//! The engine has one write queue for all its indices, so a change waits behind all that is in flight. Each indexer
//! sizes its requests by how long they take, which keeps that queue short however many indexers there are.

use std::time::Duration;

/// With no change for this long, bulk work has the services to itself.
const QUIET_AFTER: Duration = Duration::from_secs(5);
/// From commit to the engine's answer. A change that meets no queue takes about half of it.
const LATE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const FIRST: usize = 256 << 10;
/// Below this, the cost of a request outweighs that of its documents.
const LEAST: usize = 64 << 10;
pub const MOST: usize = 2 << 20;
/// Growing by equal steps and shrinking in proportion leads the indexers to equal shares.
const STEP: usize = 32 << 10;

/// How this indexer's changes are faring. A shadow gets the same changes as the live index, and meets the same queues.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Traffic {
    Quiet,
    Flowing,
    Late,
}

impl Traffic {
    /// `last` is how long ago the last batch of changes was indexed, and its lag.
    pub fn of(last: Option<(Duration, Duration)>) -> Self {
        match last.filter(|(ago, _)| *ago < QUIET_AFTER) {
            None => Self::Quiet,
            Some((_, lag)) if lag < LATE => Self::Flowing,
            Some(_) => Self::Late,
        }
    }

    pub fn requests_at_once(self) -> usize {
        if self == Self::Quiet { 2 } else { 1 }
    }

    fn time_for_a_request(self) -> Duration {
        Duration::from_millis(if self == Self::Quiet { 1000 } else { 200 })
    }

    /// Work keeps at least half of its time, so that it ends however late the changes are.
    pub fn pause_after(self, took: Duration) -> Duration {
        if self == Self::Late {
            took.min(LONGEST_PAUSE)
        } else {
            Duration::ZERO
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub bytes: usize,
}

impl Default for Pace {
    fn default() -> Self {
        Self { bytes: FIRST }
    }
}

impl Pace {
    pub fn observe(&mut self, sent: usize, took: Duration, traffic: Traffic) {
        let wanted = traffic.time_for_a_request();
        let bytes = if took > wanted {
            self.bytes
                .min((sent as f64 * wanted.div_duration_f64(took)) as usize)
        } else {
            self.bytes.max(if took < wanted / 2 {
                2 * sent
            } else {
                sent + STEP
            })
        };
        self.bytes = bytes.clamp(LEAST, MOST);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    /// Indexers whose requests share one queue. Gives the longest wait once they have settled.
    fn longest_wait(paces: &mut [Pace], bytes_per_second: f64, traffic: Traffic) -> f64 {
        let at_once = traffic.requests_at_once();
        let senders = (0..at_once * paces.len()).map(|request| request / at_once);
        let mut queue: VecDeque<_> = senders
            .map(|sender| (sender, paces[sender].bytes, 0.0))
            .collect();
        let (mut now, mut longest) = (0.0, 0.0);
        for answered in 0..200 * paces.len() {
            let (sender, bytes, sent_at) = queue.pop_front().unwrap();
            now += bytes as f64 / bytes_per_second;
            paces[sender].observe(bytes, Duration::from_secs_f64(now - sent_at), traffic);
            queue.push_back((sender, paces[sender].bytes, now));
            if answered > 100 * paces.len() {
                longest = f64::max(longest, now - sent_at);
            }
        }
        longest
    }

    #[test]
    fn the_queue_stays_short_for_any_number_of_indexers() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..200 {
            let mut paces: Vec<_> = (0..random.usize(1..=64))
                .map(|_| Pace {
                    bytes: random.usize(LEAST..=MOST),
                })
                .collect();
            let rate = f64::from(random.u32(500_000..50_000_000));
            for (traffic, requests, wanted) in
                [(Traffic::Quiet, 2, 1.0), (Traffic::Flowing, 1, 0.2)]
            {
                let unavoidable = (requests * LEAST * paces.len()) as f64 / rate;
                let longest = longest_wait(&mut paces, rate, traffic);
                assert!(
                    longest < 2.0 * unavoidable.max(wanted),
                    "{longest} s for {} indexers at {rate}",
                    paces.len()
                );
            }
        }
    }

    #[test]
    fn an_engine_with_room_gets_full_requests() {
        let mut paces = [Pace { bytes: LEAST }; 2];
        longest_wait(&mut paces, 20e6, Traffic::Quiet);
        assert_eq!(paces.map(|pace| pace.bytes), [MOST; 2]);
    }

    #[test]
    fn a_small_request_that_is_quick_says_nothing_of_large_ones() {
        let mut pace = Pace::default();
        pace.observe(500, Duration::from_millis(5), Traffic::Quiet);
        assert_eq!(pace.bytes, FIRST);
    }

    #[test]
    fn work_pauses_only_while_changes_are_late_and_never_for_longer_than_it_worked() {
        let millis = Duration::from_millis;
        let pause = |ago, lag, took| {
            Traffic::of(Some((millis(ago), millis(lag))))
                .pause_after(millis(took))
                .as_millis()
        };
        assert_eq!(
            [
                pause(0, 200, 150),
                pause(0, 900, 150),
                pause(0, 60_000, 9000),
                pause(6000, 900, 150)
            ],
            [0, 150, 1000, 0]
        );
    }
}
