//! When the next request may go to a model, and how large it may be.

use std::time::{Duration, Instant};

use crate::fault::Fault;

const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// A shorter outage is routine, and stays out of status.
const WORTH_TELLING: Duration = Duration::from_secs(5);

pub struct Failure {
    pub fault: Fault,
    pub retry_after: Option<Duration>,
    /// A request that times out has shown an outage for all its time.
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

struct Outage {
    since: Instant,
    until: Instant,
    fault: Fault,
}

pub struct Throttle {
    texts_per_second: usize,
    most_texts: usize,
    /// It halves when a request fails, which gets past a server that is too slow, or that hangs on one text.
    pub texts: usize,
    next_at: Instant,
    outage: Option<Outage>,
}

impl Throttle {
    pub fn new(batch_size: usize, texts_per_second: usize, now: Instant) -> Self {
        let most_texts = batch_size.min(texts_per_second);
        Self {
            texts_per_second,
            most_texts,
            texts: most_texts,
            next_at: now,
            outage: None,
        }
    }

    /// Gives the time at which these texts may be sent.
    pub fn reserve(&mut self, texts: usize, now: Instant) -> Instant {
        let start = self.next_at.max(now);
        self.next_at = start + Duration::from_secs_f64(texts as f64 / self.texts_per_second as f64);
        start
    }

    pub fn is_paused(&self, now: Instant) -> bool {
        self.outage
            .as_ref()
            .is_some_and(|outage| outage.until > now)
    }

    /// Whether the last request has failed.
    pub fn is_out(&self) -> bool {
        self.outage.is_some()
    }

    pub fn trouble(&self) -> Option<&Fault> {
        let is_lasting = |outage: &&Outage| outage.until - outage.since > WORTH_TELLING;
        self.outage
            .as_ref()
            .filter(is_lasting)
            .map(|outage| &outage.fault)
    }

    pub fn failed(
        &mut self,
        Failure {
            fault,
            retry_after,
            began,
        }: Failure,
        now: Instant,
    ) {
        let (since, until) = self
            .outage
            .as_ref()
            .map_or((began, now), |outage| (outage.since, outage.until));
        let back_off = ((now - since) / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let pause = retry_after.map_or(back_off, |asked| {
            asked.clamp(SHORTEST_PAUSE, LONGEST_RETRY_AFTER)
        });
        self.texts = match retry_after {
            _ if fault.reason.needs_person() => 1,
            // A rate limit may count requests, so smaller ones would not help.
            Some(_) => self.texts,
            None => self.texts.div_ceil(2),
        };
        self.outage = Some(Outage {
            since,
            until: until.max(now + pause),
            fault,
        });
    }

    /// An answer to a request that was already on its way does not end a pause.
    pub fn succeeded(&mut self, now: Instant) {
        match &mut self.outage {
            Some(outage) if outage.until > now => outage.since = now,
            _ => {
                self.outage = None;
                self.texts = self.most_texts.min(2 * self.texts);
            }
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
                let texts = random.usize(1..=throttle.texts);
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
        throttle.failed(
            Failure {
                fault: fault.clone(),
                retry_after: Some(Duration::from_secs(30)),
                began: start,
            },
            start,
        );
        throttle.failed(fault.into(), at(1));
        throttle.succeeded(at(2));
        assert!(
            throttle.is_paused(at(29))
                && throttle.trouble().is_some()
                && !throttle.is_paused(at(30))
        );
        assert_eq!(throttle.texts, 16);
        throttle.succeeded(at(31));
        assert!(!throttle.is_out() && throttle.texts == 32);
    }
}
