//! Decides when the next request may go to a model, and how many texts the request may hold.
//!
//! Requests are spaced so as to keep to the spec's rate. A failure begins an outage: requests
//! pause, for longer the longer the outage has lasted, and batches shrink. After the outage, each
//! success doubles the batches until they have their full size again.

use std::time::{Duration, Instant};

use crate::fault::Fault;

const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
/// The longest pause that we choose ourselves.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// An outage up to this long is routine, and stays out of status.
const LONGEST_ROUTINE_OUTAGE: Duration = Duration::from_secs(5);

/// A failure of the model as a whole, as opposed to the refusal of one text.
pub struct Failure {
    pub fault: Fault,
    /// The pause that the server has asked for.
    pub retry_after: Option<Duration>,
    /// When the failed request was sent. A request that times out has shown an outage for all the
    /// time that it took.
    pub began: Instant,
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self {
            fault,
            retry_after: None,
            began: Instant::now(),
        }
    }
}

pub struct Throttle {
    texts_per_second: usize,
    full_batch_size: usize,
    batch_size: usize,
    /// The earliest time at which the rate allows the next request.
    next_request_at: Instant,
    outage: Option<Outage>,
}

struct Outage {
    since: Instant,
    paused_until: Instant,
    /// The fault of the latest failure.
    fault: Fault,
}

impl Throttle {
    pub fn new(batch_size: usize, texts_per_second: usize, now: Instant) -> Self {
        let full_batch_size = batch_size.min(texts_per_second);
        Self {
            texts_per_second,
            full_batch_size,
            batch_size: full_batch_size,
            next_request_at: now,
            outage: None,
        }
    }

    /// Returns the most texts that a request may hold at present.
    pub fn batch_size(&self) -> usize {
        self.batch_size
    }

    /// Books a request of `text_count` texts, and returns the time at which it may be sent.
    pub fn reserve(&mut self, text_count: usize, now: Instant) -> Instant {
        let send_at = self.next_request_at.max(now);
        let seconds = text_count as f64 / self.texts_per_second as f64;
        self.next_request_at = send_at + Duration::from_secs_f64(seconds);
        send_at
    }

    /// Returns true while no request may be sent, because of a failure.
    pub fn is_paused(&self, now: Instant) -> bool {
        self.outage
            .as_ref()
            .is_some_and(|outage| outage.paused_until > now)
    }

    /// Returns true from a failure until the first success after the pause.
    pub fn is_in_outage(&self) -> bool {
        self.outage.is_some()
    }

    /// Returns the outage's fault, unless the outage is routine. The present pause counts towards
    /// the length of the outage.
    pub fn lasting_fault(&self) -> Option<&Fault> {
        let outage = self.outage.as_ref()?;
        let length = outage.paused_until - outage.since;
        if length > LONGEST_ROUTINE_OUTAGE {
            Some(&outage.fault)
        } else {
            None
        }
    }

    /// Begins an outage, or prolongs the present one.
    pub fn record_failure(&mut self, failure: Failure, now: Instant) {
        let since = match &self.outage {
            Some(outage) => outage.since,
            None => failure.began,
        };
        let pause = match failure.retry_after {
            Some(asked) => asked.max(SHORTEST_PAUSE),
            None => ((now - since) / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE),
        };
        let paused_until = match &self.outage {
            Some(outage) => outage.paused_until.max(now + pause),
            None => now + pause,
        };

        self.batch_size = self.batch_size_after(&failure);
        self.outage = Some(Outage {
            since,
            paused_until,
            fault: failure.fault,
        });
    }

    /// Ends the outage, if its pause is over, and lets the batches grow.
    pub fn record_success(&mut self, now: Instant) {
        // A success during a pause answers a request that was already on its way. The pause stays.
        if let Some(outage) = &mut self.outage
            && outage.paused_until > now
        {
            outage.since = now;
            return;
        }

        self.outage = None;
        self.batch_size = self.full_batch_size.min(2 * self.batch_size);
    }

    fn batch_size_after(&self, failure: &Failure) -> usize {
        if failure.fault.reason.needs_person() {
            // One text is enough to find out whether the fault has been corrected.
            1
        } else if failure.retry_after.is_some() {
            // A rate limit may count requests, so smaller requests would not help.
            self.batch_size
        } else {
            // Halving gets past a server that is too slow, or that hangs on one text.
            self.batch_size.div_ceil(2)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Reason;

    #[test]
    fn no_stretch_of_time_holds_more_texts_than_the_rate_and_one_request() {
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..200 {
            let (mut now, rate) = (Instant::now(), random.usize(1..100));
            let mut throttle = Throttle::new(32, rate, now);
            let mut sent = Vec::new();
            for _ in 0..30 {
                now += Duration::from_millis(random.u64(..1500));
                let texts = random.usize(1..=throttle.batch_size());
                sent.push((throttle.reserve(texts, now), texts));
            }
            for (first, last) in
                (0..sent.len()).flat_map(|last| (0..last).map(move |first| (first, last)))
            {
                let texts: usize = sent[first..last].iter().map(|(_, texts)| texts).sum();
                assert!(
                    texts as f64
                        <= (sent[last].0 - sent[first].0).as_secs_f64() * rate as f64 + 0.001
                );
            }
        }
    }

    #[test]
    fn a_pause_lasts_as_long_as_the_server_has_asked() {
        let (start, fault) = (Instant::now(), Fault::new(Reason::ModelUnavailable, ""));
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut throttle = Throttle::new(32, 1000, start);
        throttle.record_failure(
            Failure {
                fault: fault.clone(),
                retry_after: Some(Duration::from_secs(30)),
                began: start,
            },
            start,
        );
        throttle.record_failure(fault.into(), at(1));
        throttle.record_success(at(2));
        assert!(
            throttle.is_paused(at(29))
                && throttle.lasting_fault().is_some()
                && !throttle.is_paused(at(30))
        );
        assert_eq!(throttle.batch_size(), 16);
        throttle.record_success(at(31));
        assert!(!throttle.is_in_outage() && throttle.batch_size() == 32);
    }
}
