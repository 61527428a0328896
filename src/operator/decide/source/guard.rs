//! Rules 6 and 9: never hurt the source. These decisions need the spec and the database, and nothing else.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    api::{IndexPipeline, SlotPolicy},
    operator::model::{GuardObservation, GuardOrders, Protection},
    source::observation::Slot,
};

/// A connector that is only restarting is back within this time.
const WITHOUT_A_READER: Duration = Duration::from_secs(30);
/// Kafka Connect confirms a position once a minute, by default.
const WITHOUT_PROGRESS: Duration = Duration::from_secs(150);
/// How long a slot may go on growing past its budget while its position moves.
const WITHOUT_CATCHING_UP: Duration = Duration::from_secs(600);

pub fn orders(pipeline: &IndexPipeline) -> GuardOrders {
    if pipeline.is_suspended() {
        return GuardOrders::default();
    }
    let source = &pipeline.spec.source;
    GuardOrders {
        withdraws_tables: source.publication().is_none(),
        slot_policy: source.slot_policy(),
        wal_budget: source.wal_budget().0,
    }
}

/// What the guard has seen of the slot over time.
#[derive(Clone, Debug, Default)]
pub struct SlotWatch {
    position: Option<String>,
    /// When the position last moved, or a reader first came back after that.
    stalled_since: Option<Timestamp>,
    /// A connector that connects and fails in turn gets no more time for each attempt.
    has_had_a_reader_back: bool,
    unread_since: Option<Timestamp>,
    over_budget_since: Option<Timestamp>,
    /// The most that it has retained since then.
    peak_bytes: u64,
}

impl SlotWatch {
    /// Takes in an observation of the slot, and says whether the slot is over its budget and not catching up.
    fn is_hopeless(&mut self, slot: &Slot, budget: u64, now: Timestamp) -> bool {
        if self.stalled_since.is_none() || self.position != slot.confirmed {
            self.position.clone_from(&slot.confirmed);
            self.stalled_since = Some(now);
            self.has_had_a_reader_back = false;
            self.unread_since = None;
        }
        if slot.reader.is_none() {
            self.unread_since.get_or_insert(now);
        } else if self.unread_since.take().is_some() && !self.has_had_a_reader_back {
            self.stalled_since = Some(now);
            self.has_had_a_reader_back = true;
        }
        if slot.retained_bytes <= budget {
            self.over_budget_since = None;
            self.peak_bytes = 0;
            return false;
        }
        self.over_budget_since.get_or_insert(now);
        let is_at_a_new_peak = slot.retained_bytes > self.peak_bytes;
        self.peak_bytes = self.peak_bytes.max(slot.retained_bytes);

        let has_lasted = |since: Option<Timestamp>, time: Duration| {
            since.is_some_and(|since| since + time <= now)
        };
        // The reader may be too slow for good, or a transaction that stays open may hold the WAL behind its position.
        let keeps_growing = is_at_a_new_peak
            && slot.retained_bytes / 2 > budget
            && has_lasted(self.over_budget_since, WITHOUT_CATCHING_UP);
        has_lasted(self.unread_since, WITHOUT_A_READER)
            || has_lasted(self.stalled_since, WITHOUT_PROGRESS)
            || keeps_growing
    }
}

pub fn protections(
    orders: &GuardOrders,
    observation: &GuardObservation,
    watch: &mut SlotWatch,
    now: Timestamp,
) -> Vec<Protection> {
    let mut protections = Vec::new();
    if orders.withdraws_tables {
        protections.extend(
            observation
                .unsafe_tables
                .iter()
                .cloned()
                .map(Protection::Withdraw),
        );
        protections.extend(
            observation
                .lacks_generated
                .then_some(Protection::SendGenerated),
        );
    }
    let Some(slot) = &observation.slot else {
        *watch = SlotWatch::default();
        return protections;
    };
    let must_go = match orders.slot_policy {
        SlotPolicy::Keep => false,
        SlotPolicy::DropUnlessCatchingUp => watch.is_hopeless(slot, orders.wal_budget, now),
        SlotPolicy::DropAtOnce => slot.retained_bytes > orders.wal_budget,
    };
    if must_go {
        protections.push(Protection::DropSlot);
    }
    protections
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUDGET: u64 = 1000;

    fn slot(retained_bytes: u64, position: u64, has_reader: bool) -> Slot {
        Slot {
            retained_bytes,
            confirmed: Some(position.to_string()),
            reader: has_reader.then_some(1),
            ..Slot::default()
        }
    }

    /// Looks every 5 s for an hour, and gives the second at which the slot is dropped.
    fn dropped_at(slot_policy: SlotPolicy, slot_at: impl Fn(u64) -> Slot) -> Option<u64> {
        let orders = GuardOrders {
            withdraws_tables: false,
            slot_policy,
            wal_budget: BUDGET,
        };
        let mut watch = SlotWatch::default();
        (0..3600).step_by(5).find(|&second| {
            let observation = GuardObservation {
                slot: Some(slot_at(second)),
                ..GuardObservation::default()
            };
            let now = Timestamp::UNIX_EPOCH + Duration::from_secs(second);
            protections(&orders, &observation, &mut watch, now).contains(&Protection::DropSlot)
        })
    }

    fn by_default(slot_at: impl Fn(u64) -> Slot) -> Option<u64> {
        dropped_at(SlotPolicy::DropUnlessCatchingUp, slot_at)
    }

    #[test]
    fn a_slot_that_stands_still_goes_once_it_is_over_its_budget() {
        assert_eq!(by_default(|_| slot(BUDGET, 0, false)), None);
        assert_eq!(
            by_default(|second| slot(second, 0, false)),
            Some(BUDGET + 5)
        );
        assert_eq!(by_default(|_| slot(2000, 0, false)), Some(30));
        assert_eq!(by_default(|_| slot(2000, 0, true)), Some(150));
    }

    #[test]
    fn a_reader_that_comes_back_has_its_whole_time_but_only_once() {
        let comes_back = |second| slot(if second < 610 { 900 } else { 1100 }, 0, second >= 600);
        assert_eq!(by_default(comes_back), Some(750));
        assert_eq!(
            by_default(|second| slot(2000, 0, second % 20 == 10)),
            Some(160)
        );
    }

    #[test]
    fn a_slot_that_catches_up_is_left_however_far_behind_it_is() {
        let in_steps = |second: u64| {
            slot(
                50_000 - second / 60 * 700 + second % 60 * 10,
                second / 60,
                true,
            )
        };
        assert_eq!(by_default(in_steps), None);
    }

    #[test]
    fn a_slot_that_moves_and_only_grows_goes_at_twice_its_budget() {
        assert_eq!(
            by_default(|second| slot(second, second / 60, true)),
            Some(2 * BUDGET + 5)
        );
        assert_eq!(
            by_default(|second| slot(5000 + second, second / 60, true)),
            Some(600)
        );
    }

    #[test]
    fn a_policy_that_the_spec_sets_takes_no_account_of_progress() {
        assert_eq!(
            dropped_at(SlotPolicy::DropAtOnce, |second| slot(2000, second, true)),
            Some(0)
        );
        assert_eq!(
            dropped_at(SlotPolicy::Keep, |_| slot(1 << 40, 0, false)),
            None
        );
    }
}
