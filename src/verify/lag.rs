//! Measurements of lag, in a form that can be added up across indexers.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

/// The upper bound of each bucket is this many times the upper bound of the bucket before it.
const GROWTH: f64 = 1.1;

/// The lags that have been measured for one revision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lags {
    /// The time from each change's commit until the search engine acknowledged its write.
    pub commit_to_index: Histogram,
    /// How many of the sampled changes the live index had already.
    pub live_ahead: u64,
    /// How much later the live index had each of the other sampled changes.
    pub live_behind: Histogram,
    /// How many of the sampled changes the live index did not get while we watched.
    pub live_never: u64,
}

impl Lags {
    /// Adds the measurements of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.commit_to_index.merge(&other.commit_to_index);
        self.live_behind.merge(&other.live_behind);
        self.live_ahead += other.live_ahead;
        self.live_never += other.live_never;
    }
}

/// The number of lags in each bucket. Bucket `n` holds the lags of up to `GROWTH^n` milliseconds
/// that no lower bucket holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram(BTreeMap<u16, u64>);

impl Histogram {
    /// Counts one lag.
    pub fn record(&mut self, lag: Duration) {
        *self.0.entry(bucket_of(lag)).or_default() += 1;
    }

    /// Returns how many lags have been recorded.
    pub fn count(&self) -> u64 {
        self.0.values().sum()
    }

    /// Returns the lag that `share` of all the lags do not exceed, or `None` if there are none.
    ///
    /// The result is a bucket's upper bound, so it is never too low, and at most a tenth too high.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        let rank = (self.count() as f64 * share).ceil() as u64;
        let mut seen = 0;
        for (&bucket, &count) in &self.0 {
            seen += count;
            if seen >= rank {
                return upper_bound(bucket);
            }
        }
        None
    }

    fn merge(&mut self, other: &Self) {
        for (&bucket, &count) in &other.0 {
            *self.0.entry(bucket).or_default() += count;
        }
    }
}

fn bucket_of(lag: Duration) -> u16 {
    let milliseconds = (lag.as_secs_f64() * 1000.0).max(1.0);
    milliseconds.log(GROWTH).ceil() as u16
}

/// Returns the longest lag in a bucket, or `None` if it is too long for a `Duration`.
fn upper_bound(bucket: u16) -> Option<Duration> {
    let milliseconds = GROWTH.powi(bucket.into());
    Duration::try_from_secs_f64(milliseconds / 1000.0).ok()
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
