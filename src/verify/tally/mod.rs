//! Counts what a comparison finds.
//!
//! Each step of a comparison has a tally, and the operator merges them into the pipeline's state.
//! A tally must therefore stay small, however many documents differ. It keeps only a few examples,
//! and counts the fields and buckets beyond a limit together.

mod bounded;
mod differences;
mod finding;

use std::collections::{BTreeMap, BTreeSet};

use bounded::bounded_entry;
pub use bounded::{OTHERS, ROUTING};
pub use differences::{Count, Differences, FormCount};
pub use finding::{Difference, Finding, Side};
use serde::{Deserialize, Serialize};

use crate::api::is_default;

/// The most `countBy` buckets that are counted one by one.
const MAX_BUCKETS: usize = 400;

/// The counts of a comparison, or of a part of one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// The number of the source's documents that were compared.
    pub checked: i64,
    /// How the revision's own index differs from the source.
    pub own: Differences,
    /// How the live index differs from the source, if it was compared beside a shadow.
    pub live: Differences,
    /// The counts for `countBy`, by the name of each bucket.
    pub buckets: BTreeMap<String, Bucket>,
    /// The number of documents that retention has removed.
    pub expired: i64,
    /// Whether a stored version is above any ticket of this database, and so is no ticket.
    pub versions_ahead: bool,
    /// The number of rows whose id is null, or is another row's id too. They are also counted in
    /// `own.missing`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rows_without_id: i64,
    /// The size of the sample, if `live` is about only a sample of the documents.
    #[serde(default, skip_serializing_if = "is_default")]
    pub live_sample: Option<i64>,
    /// The number of differences whose document had just been written.
    #[serde(default, skip_serializing_if = "is_default")]
    pub just_written: i64,
    /// The number of documents that were brought up to date with what is polled. They are not
    /// counted in `own`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub polled: i64,
    /// With a transform, the inputs of the embeddings at which some document has a value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub filled_inputs: BTreeSet<String>,
}

/// The documents that have one value, or one period, of the `countBy` field.
///
/// The count of each index is kept as a surplus over the source's count, and only a finding
/// changes a surplus. A change that is still on its way to an index therefore moves neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bucket {
    pub source: i64,
    pub own_surplus: i64,
    pub live_surplus: i64,
}

impl Tally {
    /// Counts one of the source's documents as compared, and counts it in its bucket if it has one.
    pub fn count(&mut self, bucket: Option<&str>) {
        self.checked += 1;
        if let Some(name) = bucket {
            self.bucket(name).source += 1;
        }
    }

    /// Counts one document that differs.
    pub fn record(&mut self, finding: &Finding) {
        match finding.side {
            Side::Own => self.own.record(finding),
            Side::Live => self.live.record(finding),
        }
        self.just_written += i64::from(finding.was_just_written);

        if finding.source_bucket == finding.index_bucket {
            return;
        }
        if let Some(name) = &finding.source_bucket {
            *self.bucket(name).surplus(finding.side) -= 1;
        }
        if let Some(name) = &finding.index_bucket {
            *self.bucket(name).surplus(finding.side) += 1;
        }
    }

    /// Counts rows that can have no document, because their id is null or is not unique.
    pub fn record_rows_without_id(&mut self, rows: &Count) {
        self.rows_without_id += rows.count;
        self.own.missing.merge(rows);
    }

    /// Returns the number of differences that a sweep puts right. A sweep can do nothing for the
    /// rows that can have no document.
    pub fn repairable(&self) -> i64 {
        self.own.total() - self.rows_without_id
    }

    /// Moves the differences that have been repaired from `own` to `polled`.
    pub fn count_repairs_as_polled(&mut self) {
        self.polled += self.repairable();
        let mut left = Differences::default();
        if self.rows_without_id > 0 {
            left.missing = self.own.missing.clone();
            left.missing.count = self.rows_without_id;
        }
        self.own = left;
        self.just_written = 0;
        for bucket in self.buckets.values_mut() {
            bucket.own_surplus = 0;
        }
    }

    /// Adds the counts of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.checked += other.checked;
        self.expired += other.expired;
        self.rows_without_id += other.rows_without_id;
        self.just_written += other.just_written;
        self.polled += other.polled;
        self.versions_ahead |= other.versions_ahead;
        self.filled_inputs.extend(other.filled_inputs.clone());
        if let Some(sample_size) = other.live_sample {
            *self.live_sample.get_or_insert(0) += sample_size;
        }

        self.own.merge(&other.own);
        self.live.merge(&other.live);
        for (name, bucket) in &other.buckets {
            self.bucket(name).merge(bucket);
        }
    }

    fn bucket(&mut self, name: &str) -> &mut Bucket {
        bounded_entry(&mut self.buckets, name, MAX_BUCKETS)
    }
}

impl Bucket {
    fn surplus(&mut self, side: Side) -> &mut i64 {
        match side {
            Side::Own => &mut self.own_surplus,
            Side::Live => &mut self.live_surplus,
        }
    }

    fn merge(&mut self, other: &Self) {
        self.source += other.source;
        self.own_surplus += other.own_surplus;
        self.live_surplus += other.live_surplus;
    }
}

#[cfg(test)]
mod tests {
    use super::{
        differences::{MAX_EXAMPLES, MAX_FIELDS},
        *,
    };
    use crate::document::address::Address;

    #[test]
    fn merging_loses_no_count_and_stays_small() {
        let mut random = fastrand::Rng::with_seed(6);
        let mut whole = Tally::default();
        for _ in 0..50 {
            let mut part = Tally::default();
            for id in 0..200 {
                let bucket = random.u32(..5000).to_string();
                part.count(Some(&bucket));
                let difference = Difference::Values([random.u32(..5000).to_string()].into());
                part.record(&Finding::new(
                    Side::Own,
                    &Address::unrouted(id.to_string()),
                    difference,
                ));
            }
            whole.merge(&part);
        }
        assert_eq!(
            (whole.checked, whole.own.total(), whole.live.total()),
            (10_000, 10_000, 0)
        );
        assert_eq!(
            whole
                .own
                .fields
                .values()
                .map(|field| field.count)
                .sum::<i64>(),
            10_000
        );
        assert_eq!(
            whole
                .buckets
                .values()
                .map(|bucket| bucket.source)
                .sum::<i64>(),
            10_000
        );
        assert_eq!(
            (whole.own.fields.len(), whole.buckets.len()),
            (MAX_FIELDS + 1, MAX_BUCKETS + 1)
        );
        assert_eq!(whole.own.mismatched.examples.len(), MAX_EXAMPLES);
    }
}
