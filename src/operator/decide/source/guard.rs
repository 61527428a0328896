//! The decisions of the guard, which keeps rules 6 and 9: never hurt the source.
//!
//! These decisions need only the spec and the database, so the guard goes on when all else hangs.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    api::SlotPolicy,
    operator::model::{GuardObservation, GuardOrders, Protection, View},
    source::observation::Slot,
};

/// How long a slot over its budget may have no reader. A connector that is only restarting is back
/// within this time.
const WITHOUT_A_READER: Duration = Duration::from_secs(30);
/// How long a slot over its budget may stand still. Kafka Connect confirms a position once a
/// minute, by default.
const WITHOUT_PROGRESS: Duration = Duration::from_secs(150);
/// How long a slot may go on growing past its budget while its position moves.
const WITHOUT_CATCHING_UP: Duration = Duration::from_secs(600);

/// Returns what the spec allows the guard to do. A suspended pipeline allows nothing, and nor does
/// one whose slot may belong to another cluster.
pub fn orders(view: View) -> GuardOrders {
    let other_cluster = view.memory.other_cluster.as_ref();
    let may_be_anothers = other_cluster.is_some_and(|other| other.may_have_the_slot);
    if view.pipeline.is_suspended() || may_be_anothers {
        return GuardOrders::default();
    }
    let source = &view.spec().source;
    GuardOrders {
        withdraws_tables: source.publication().is_none(),
        slot_policy: source.slot_policy(),
        wal_budget: source.wal_budget().0,
    }
}

/// Returns what the guard must do now to protect the database, and brings `watch` up to date.
pub fn protections(
    orders: &GuardOrders,
    observation: &GuardObservation,
    watch: &mut SlotWatch,
    now: Timestamp,
) -> Vec<Protection> {
    let mut protections = Vec::new();
    if orders.withdraws_tables {
        for table in &observation.unsafe_tables {
            protections.push(Protection::Withdraw(table.clone()));
        }
        if observation.lacks_generated {
            protections.push(Protection::SendGenerated);
        }
    }

    let Some(slot) = &observation.slot else {
        *watch = SlotWatch::default();
        return protections;
    };
    let must_drop_slot = match orders.slot_policy {
        SlotPolicy::Keep => false,
        SlotPolicy::DropUnlessCatchingUp => watch.is_hopeless(slot, orders.wal_budget, now),
        SlotPolicy::DropAtOnce => slot.retained_bytes > orders.wal_budget,
    };
    if must_drop_slot {
        protections.push(Protection::DropSlot);
    }
    protections
}

/// What the guard has seen of the slot over time.
#[derive(Clone, Debug, Default)]
pub struct SlotWatch {
    /// The position that the slot's reader has last confirmed.
    position: Option<String>,
    /// When the position last moved, or when a reader first came back after that.
    stalled_since: Option<Timestamp>,
    /// Whether a reader has come back since the position last moved. A connector that connects and
    /// fails in turn gets no more time for each attempt.
    has_had_a_reader_back: bool,
    unread_since: Option<Timestamp>,
    over_budget_since: Option<Timestamp>,
    /// The most WAL that the slot has retained since it passed its budget.
    peak_bytes: u64,
}

impl SlotWatch {
    /// Takes in an observation of the slot. Returns true if the slot is over its budget, and is not
    /// catching up.
    fn is_hopeless(&mut self, slot: &Slot, budget: u64, now: Timestamp) -> bool {
        self.note_position(slot, now);
        self.note_reader(slot, now);

        if slot.retained_bytes <= budget {
            self.over_budget_since = None;
            self.peak_bytes = 0;
            return false;
        }
        self.over_budget_since.get_or_insert(now);
        let is_at_a_new_peak = slot.retained_bytes > self.peak_bytes;
        self.peak_bytes = self.peak_bytes.max(slot.retained_bytes);

        let is_unread = has_lasted(self.unread_since, WITHOUT_A_READER, now);
        let is_stalled = has_lasted(self.stalled_since, WITHOUT_PROGRESS, now);
        // The reader may be too slow for good. Or a transaction that stays open may hold the WAL
        // behind the reader's position.
        let keeps_growing = is_at_a_new_peak
            && slot.retained_bytes / 2 > budget
            && has_lasted(self.over_budget_since, WITHOUT_CATCHING_UP, now);
        is_unread || is_stalled || keeps_growing
    }

    /// Gives the reader its whole time again if the slot's position has moved.
    fn note_position(&mut self, slot: &Slot, now: Timestamp) {
        let is_first_observation = self.stalled_since.is_none();
        if is_first_observation || self.position != slot.confirmed {
            self.position.clone_from(&slot.confirmed);
            self.stalled_since = Some(now);
            self.has_had_a_reader_back = false;
            self.unread_since = None;
        }
    }

    /// Notes when the reader leaves. The first reader that comes back gets its whole time.
    fn note_reader(&mut self, slot: &Slot, now: Timestamp) {
        if slot.reader.is_none() {
            self.unread_since.get_or_insert(now);
            return;
        }

        let has_come_back = self.unread_since.is_some();
        self.unread_since = None;
        if has_come_back && !self.has_had_a_reader_back {
            self.stalled_since = Some(now);
            self.has_had_a_reader_back = true;
        }
    }
}

/// Says whether a condition that began at `since` has held for `time` or longer.
fn has_lasted(since: Option<Timestamp>, time: Duration, now: Timestamp) -> bool {
    since.is_some_and(|since| since + time <= now)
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

    /// Observes every 5 s for an hour, and returns the second at which the slot is dropped.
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
