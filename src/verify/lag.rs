//! Lag measurements that can be added up across indexers.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

/// Each bucket's upper bound is this much above the last.
const GROWTH: f64 = 1.1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram(BTreeMap<u16, u64>);

impl Histogram {
    pub fn record(&mut self, lag: Duration) {
        *self
            .0
            .entry((lag.as_secs_f64() * 1000.0).max(1.0).log(GROWTH).ceil() as u16)
            .or_default() += 1;
    }

    pub fn count(&self) -> u64 {
        self.0.values().sum()
    }

    /// Errs high, by a tenth at most.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        let (rank, mut seen) = ((self.count() as f64 * share).ceil() as u64, 0);
        let (bucket, _) = self.0.iter().find(|(_, count)| {
            seen += **count;
            seen >= rank
        })?;
        Duration::try_from_secs_f64(GROWTH.powi((*bucket).into()) / 1000.0).ok()
    }

    fn merge(&mut self, other: &Self) {
        other
            .0
            .iter()
            .for_each(|(bucket, count)| *self.0.entry(*bucket).or_default() += count);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lags {
    /// From each change's commit until the engine acknowledged it.
    pub commit_to_index: Histogram,
    /// Sampled changes that the live index had already.
    pub live_ahead: u64,
    /// How much later it had the others.
    pub live_behind: Histogram,
    /// Those that it did not get while we watched.
    pub live_never: u64,
}

impl Lags {
    pub fn merge(&mut self, other: &Self) {
        self.commit_to_index.merge(&other.commit_to_index);
        self.live_behind.merge(&other.live_behind);
        self.live_ahead += other.live_ahead;
        self.live_never += other.live_never;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_is_never_low_and_at_most_a_tenth_high() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut lags: Vec<_> = (0..1000)
            .map(|_| Duration::from_millis(random.u64(1..100_000)))
            .collect();
        let mut histogram = Histogram::default();
        lags.iter().for_each(|lag| histogram.record(*lag));
        lags.sort();
        for (share, exact) in [(0.5, lags[499]), (0.99, lags[989])] {
            let ratio = histogram.quantile(share).unwrap().as_secs_f64() / exact.as_secs_f64();
            assert!((0.999_999..=GROWTH).contains(&ratio), "{ratio}");
        }
        assert_eq!(Histogram::default().quantile(0.5), None);
    }
}
