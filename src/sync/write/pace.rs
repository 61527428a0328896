//! How hard a backfill, a fan-out or a comparison may press on the search engine.
//!
//! The engine has one write queue for all its indices, so a change waits behind all that is in
//! flight. Each indexer sizes its background requests by how long they take. That keeps the queue
//! short however many indexers there are.

use std::time::Duration;

use crate::sync::contracts::Traffic;

/// With no change for this long, background work has the services to itself.
const QUIET_AFTER: Duration = Duration::from_secs(5);
/// A change is late if this much time passes from its commit to the engine's answer. A change that
/// meets no queue takes about half as long.
const LATE_AFTER: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

const FIRST_REQUEST_BYTES: usize = 256 << 10;
/// Below this size, the cost of a request outweighs the cost of its documents.
const MIN_REQUEST_BYTES: usize = 64 << 10;
pub const MAX_REQUEST_BYTES: usize = 2 << 20;
/// Requests grow by equal steps and shrink in proportion, which leads indexers to equal shares.
const GROWTH_BYTES: usize = 32 << 10;

/// Judges the traffic by an indexer's last batch of changes: how long ago that batch was indexed,
/// and its lag. A shadow gets the same changes as the live index and meets the same queues, so its
/// own changes tell how the live index is faring.
pub fn traffic(since_last_batch: Duration, lag: Duration) -> Traffic {
    if since_last_batch >= QUIET_AFTER {
        Traffic::Quiet
    } else if lag < LATE_AFTER {
        Traffic::Flowing
    } else {
        Traffic::Late
    }
}

pub fn requests_at_once(traffic: Traffic) -> usize {
    match traffic {
        Traffic::Quiet => 2,
        Traffic::Flowing | Traffic::Late => 1,
    }
}

/// Returns how long to pause after a piece of background work that took this long. The work keeps at
/// least half of its time, so that it ends however late the changes are.
pub fn pause_after(took: Duration, traffic: Traffic) -> Duration {
    match traffic {
        Traffic::Quiet | Traffic::Flowing => Duration::ZERO,
        Traffic::Late => took.min(LONGEST_PAUSE),
    }
}

fn wanted_request_time(traffic: Traffic) -> Duration {
    match traffic {
        Traffic::Quiet => Duration::from_secs(1),
        Traffic::Flowing | Traffic::Late => Duration::from_millis(200),
    }
}

/// The size of one loop's background requests.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    bytes: usize,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            bytes: FIRST_REQUEST_BYTES,
        }
    }
}

impl Pace {
    pub fn request_bytes(&self) -> usize {
        self.bytes
    }

    /// Adjusts the size after a request of `sent_bytes` has been answered.
    pub fn observe(&mut self, sent_bytes: usize, took: Duration, traffic: Traffic) {
        let wanted = wanted_request_time(traffic);
        let bytes = if took > wanted {
            let fitting_bytes = sent_bytes as f64 * wanted.div_duration_f64(took);
            self.bytes.min(fitting_bytes as usize)
        } else if took < wanted / 2 {
            self.bytes.max(2 * sent_bytes)
        } else {
            self.bytes.max(sent_bytes + GROWTH_BYTES)
        };
        self.bytes = bytes.clamp(MIN_REQUEST_BYTES, MAX_REQUEST_BYTES);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    /// Indexers whose requests share one queue. Gives the longest wait once they have settled.
    fn longest_wait(paces: &mut [Pace], bytes_per_second: f64, traffic: Traffic) -> f64 {
        let at_once = requests_at_once(traffic);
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
                    bytes: random.usize(MIN_REQUEST_BYTES..=MAX_REQUEST_BYTES),
                })
                .collect();
            let rate = f64::from(random.u32(500_000..50_000_000));
            for (traffic, requests, wanted) in
                [(Traffic::Quiet, 2, 1.0), (Traffic::Flowing, 1, 0.2)]
            {
                let unavoidable = (requests * MIN_REQUEST_BYTES * paces.len()) as f64 / rate;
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
        let mut paces = [Pace {
            bytes: MIN_REQUEST_BYTES,
        }; 2];
        longest_wait(&mut paces, 20e6, Traffic::Quiet);
        assert_eq!(paces.map(|pace| pace.bytes), [MAX_REQUEST_BYTES; 2]);
    }

    #[test]
    fn a_small_request_that_is_quick_says_nothing_of_large_ones() {
        let mut pace = Pace::default();
        pace.observe(500, Duration::from_millis(5), Traffic::Quiet);
        assert_eq!(pace.bytes, FIRST_REQUEST_BYTES);
    }

    #[test]
    fn work_pauses_only_while_changes_are_late_and_never_for_longer_than_it_worked() {
        let millis = Duration::from_millis;
        let pause = |ago, lag, took| {
            pause_after(millis(took), traffic(millis(ago), millis(lag))).as_millis()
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
