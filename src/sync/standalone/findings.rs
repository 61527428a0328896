//! What a run has found, in bounded space.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
    mem,
};

use crate::{
    document::address::Address,
    verify::tally::{Count, Finding, Side, Tally},
};

const MAX_EXAMPLES: usize = 5;
/// This many hashes take about 10 MB.
const MAX_REMEMBERED: usize = 900_000;

/// The run compares one index, so both tallies have its differences under `own`.
#[derive(Default)]
pub struct Findings {
    /// What was compared, and how the index differs at the end of the run.
    pub tally: Tally,
    /// The differences that were found and written over. An audit has none.
    pub repaired: Tally,
    /// Counts the documents that were removed because their rows are past their retention.
    pub expired: i64,
    /// The documents that cannot be built, or that the engine refuses.
    pub rejected: Count,
    /// The reason for each of the examples in `rejected`. A reason may quote its document.
    pub rejection_reasons: Vec<String>,
    /// The documents that differed each time, but whose rows kept changing.
    pub changing: Count,
    /// How those documents differed when a repair last read them.
    unsettled: Tally,
    /// A document that is written during the run can be met twice, and must count only once.
    counted: HashSet<u64>,
}

#[derive(Hash)]
enum CountedAs {
    Different,
    Repaired,
    Rejected,
    Changing,
    Unsettled,
}

impl Findings {
    /// Counts the documents that kept changing as differences, if they are over a tenth of all.
    /// Returns true if it has.
    ///
    /// This is for a repair through a transform. An answer that varies between calls looks just like
    /// a row that keeps changing, but rows seldom do so in such numbers.
    pub fn count_widespread_changes_as_differences(&mut self) -> bool {
        if self.unsettled.own.total() * 10 <= self.tally.checked {
            return false;
        }
        self.tally.merge(&mem::take(&mut self.unsettled));
        self.changing = Count::default();
        true
    }

    /// Adds what one step has compared. `side` is where its differences were counted.
    pub(super) fn add_step(&mut self, mut tally: Tally, side: Side) {
        if side == Side::Live {
            // Rows that have no id always count under `own`.
            let rows_without_id = mem::replace(&mut tally.own, mem::take(&mut tally.live)).missing;
            tally.rows_without_id = 0;
            tally.record_rows_without_id(&rows_without_id);
            for bucket in tally.buckets.values_mut() {
                bucket.own_surplus = mem::take(&mut bucket.live_surplus);
            }
        }
        self.tally.merge(&tally);
    }

    pub(super) fn add_difference(&mut self, finding: Finding) {
        if self.is_new(CountedAs::Different, &finding.address()) {
            self.tally.record(&Finding {
                side: Side::Own,
                ..finding
            });
        }
    }

    pub(super) fn add_repaired(&mut self, finding: &Finding) {
        if self.is_new(CountedAs::Repaired, &finding.address()) {
            self.repaired.record(finding);
        }
    }

    pub(super) fn add_rejected(&mut self, id: String, reason: String) {
        if self.is_new(CountedAs::Rejected, &Address::unrouted(&id))
            && count(&mut self.rejected, id)
        {
            self.rejection_reasons.push(reason);
        }
    }

    pub(super) fn add_changing(&mut self, address: Address) {
        if self.is_new(CountedAs::Changing, &address) {
            count(&mut self.changing, address.id);
        }
    }

    pub(super) fn add_unsettled(&mut self, finding: &Finding) {
        if self.is_new(CountedAs::Unsettled, &finding.address()) {
            self.unsettled.record(finding);
        }
    }

    /// Returns false for a document that has been counted in this way before. Past `MAX_REMEMBERED`
    /// documents, a few may count twice.
    fn is_new(&mut self, counted_as: CountedAs, address: &Address) -> bool {
        let mut hasher = DefaultHasher::new();
        (counted_as, &address.id, &address.route).hash(&mut hasher);
        let hash = hasher.finish();
        if self.counted.len() >= MAX_REMEMBERED {
            return !self.counted.contains(&hash);
        }
        self.counted.insert(hash)
    }
}

/// Counts an id. Returns true if it was kept as an example.
fn count(counted: &mut Count, id: String) -> bool {
    counted.count += 1;
    let has_room = counted.examples.len() < MAX_EXAMPLES;
    if has_room {
        counted.examples.push(id);
    }
    has_room
}
