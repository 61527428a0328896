//! Keeps an audit's suspects until the other indexer has had its time, and then reads them again.

use std::{collections::VecDeque, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

use super::findings::Findings;
use crate::{
    protocol::work::ComparisonRules,
    sync::{
        build::Builder,
        compare::{ComparedIndex, Comparer, MAX_ROUNDS, Pending, Settlement},
    },
};

/// A worker that has this many suspects waiting takes no new job until some are settled.
const MAX_WAITING: usize = 50_000;
/// So few suspects have few enough field paths for each to be counted under its own name.
pub const SETTLED_AT_ONCE: usize = 500;

struct Batch {
    suspects: Vec<Pending>,
    due_at: Instant,
    /// Counts from 1.
    round: u32,
}

/// One worker's suspects, in the order in which they are due.
pub struct WaitingSuspects {
    wait: Duration,
    batches: VecDeque<Batch>,
    count: usize,
}

impl WaitingSuspects {
    pub fn new(wait: Duration) -> Self {
        Self {
            wait,
            batches: VecDeque::new(),
            count: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn add(&mut self, suspects: &[Pending]) {
        self.add_for_round(suspects, 1);
    }

    /// Returns true if a batch is due, or if so many suspects wait that one must be waited for.
    pub fn needs_settling(&self) -> bool {
        let is_due = self
            .batches
            .front()
            .is_some_and(|batch| batch.due_at <= Instant::now());
        is_due || self.count > MAX_WAITING
    }

    /// Waits until the first batch is due, and settles it. Returns how many suspects that has ended.
    pub async fn settle_next(
        &mut self,
        builder: &mut Builder<'_>,
        index: ComparedIndex<'_>,
        rules: &ComparisonRules,
        findings: &Mutex<Findings>,
    ) -> usize {
        let Some(batch) = self.batches.pop_front() else {
            return 0;
        };
        let count_before = self.count;
        self.count -= batch.suspects.len();
        tokio::time::sleep_until(batch.due_at).await;

        let settlement = settle(builder, index, rules, &batch.suspects).await;
        let mut findings = findings.lock();
        for finding in settlement.lasting {
            findings.add_difference(finding);
        }
        if batch.round < MAX_ROUNDS {
            self.add_for_round(&settlement.changing, batch.round + 1);
        } else {
            for suspect in settlement.changing {
                findings.add_changing(suspect.address);
            }
        }
        count_before - self.count
    }

    fn add_for_round(&mut self, suspects: &[Pending], round: u32) {
        let due_at = Instant::now() + self.wait;
        for chunk in suspects.chunks(SETTLED_AT_ONCE) {
            self.batches.push_back(Batch {
                suspects: chunk.to_vec(),
                due_at,
                round,
            });
        }
        self.count += suspects.len();
    }
}

/// Reads suspects again, and keeps trying through faults.
pub async fn settle(
    builder: &mut Builder<'_>,
    index: ComparedIndex<'_>,
    rules: &ComparisonRules,
    suspects: &[Pending],
) -> Settlement {
    let monitor = builder.context().monitor();
    loop {
        match Comparer::new(builder, rules).settle(index, suspects).await {
            Ok(settlement) => {
                monitor.note_success();
                return settlement;
            }
            Err(fault) => monitor.back_off(fault).await,
        }
    }
}
