//! Holds back the changes of a row that has many dependants, while its fan-out is under way.
//!
//! Such a row may change faster than its dependants can be rewritten. If each change started its own
//! fan-out, the backlog would grow without end. So further changes of the row wait here, and then
//! share one fan-out. Their offsets wait with them (rule 4).

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    time::Duration,
};

use tokio::time::Instant;

use crate::{document::key::Key, sync::contracts::QueueMark};

/// However fast the engine is, a row's dependants are not rewritten more often than this.
const SHORTEST_HOLD: Duration = Duration::from_secs(2);
/// A restart repeats every change since the hold began, so a hold must end.
const LONGEST_HOLD: Duration = Duration::from_secs(300);
const MAX_HOT_KEYS: usize = 10_000;

/// The keys that events gave, by the position of their lookup.
pub type KeysByLookup = BTreeMap<usize, BTreeSet<Key>>;

/// The earliest fan-out that has gone to the work topic since changes were last released.
struct FirstFanOut {
    sent_at: Instant,
    /// Where the work topic ended once the fan-out had been sent.
    end: QueueMark,
}

#[derive(Default)]
pub struct HotRows {
    /// The keys whose fan-out has gone to the work topic, each with the position of its lookup.
    hot_keys: BTreeSet<(usize, Key)>,
    first_fan_out: Option<FirstFanOut>,
    held: KeysByLookup,
    /// The commit time of the oldest change that is held.
    oldest_held_micros: Option<i64>,
}

impl HotRows {
    pub fn is_holding(&self) -> bool {
        self.oldest_held_micros.is_some()
    }

    /// Takes note that the fan-out of these keys has gone to the work topic, and ends at `end`.
    pub fn note_fan_out(&mut self, keys: KeysByLookup, end: QueueMark, now: Instant) {
        if self.hot_keys.len() > MAX_HOT_KEYS {
            self.hot_keys.clear();
        }
        if !keys.is_empty() && self.first_fan_out.is_none() {
            self.first_fan_out = Some(FirstFanOut { sent_at: now, end });
        }
        for (position, keys) in keys {
            self.hot_keys
                .extend(keys.into_iter().map(|key| (position, key)));
        }
    }

    /// Takes out of a batch the keys whose fan-out may still be under way.
    pub fn hold(&mut self, batch_keys: &mut KeysByLookup, committed_micros: &[i64]) {
        if self.hot_keys.is_empty() {
            return;
        }
        for (&position, keys) in batch_keys {
            let is_hot = |key: &Key| self.hot_keys.contains(&(position, key.clone()));
            for key in keys.extract_if(.., is_hot) {
                self.held.entry(position).or_default().insert(key);
                if self.oldest_held_micros.is_none() {
                    self.oldest_held_micros = committed_micros.iter().min().copied();
                }
            }
        }
    }

    /// Puts the held keys into a batch, once the fan-out that they wait for is done or has taken too
    /// long. `is_done` says whether the work before a mark is done.
    pub fn release(
        &mut self,
        batch_keys: &mut KeysByLookup,
        committed_micros: &mut Vec<i64>,
        now: Instant,
        is_done: impl FnOnce(&QueueMark) -> bool,
    ) {
        let (Some(oldest_held_micros), Some(fan_out)) =
            (self.oldest_held_micros, &self.first_fan_out)
        else {
            return;
        };
        let waited = now - fan_out.sent_at;
        if waited < SHORTEST_HOLD {
            return;
        }
        if waited < LONGEST_HOLD && !is_done(&fan_out.end) {
            return;
        }

        for (position, held) in mem::take(self).held {
            batch_keys.entry(position).or_default().extend(held);
        }
        committed_micros.push(oldest_held_micros);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(ids: impl IntoIterator<Item = u32>) -> KeysByLookup {
        [(
            0,
            ids.into_iter()
                .filter_map(|id| Key::new([Some(id.to_string())]))
                .collect(),
        )]
        .into()
    }

    /// Rows 0 to 2 are wide, and change at random for a minute. Each fan-out takes the work loop `takes` ticks.
    #[test]
    fn no_change_is_lost_and_no_backlog_grows() {
        let (mut random, start, wide) = (fastrand::Rng::with_seed(15), Instant::now(), keys(0..3));
        for _ in 0..200 {
            let (mut hot_rows, takes) = (HotRows::default(), random.i64(1..100));
            let (mut busy_until, mut owed, mut times_sent) = (0, BTreeSet::new(), BTreeMap::new());
            for tick in 0..2000 {
                let now = start + Duration::from_millis(100) * tick as u32;
                let mut batch = keys((0..6).filter(|_| tick < 600 && random.bool()));
                let (narrow, mut committed) = (&batch[&0] - &wide[&0], vec![tick]);
                owed.extend(batch[&0].clone());
                hot_rows.hold(&mut batch, &committed);
                hot_rows.release(&mut batch, &mut committed, now, |mark| mark.0[&0] <= tick);
                assert!(narrow.is_subset(&batch[&0]), "a narrow change was held");
                owed.retain(|key| !batch[&0].contains(key));
                assert_eq!(
                    hot_rows.is_holding(),
                    !owed.is_empty(),
                    "offsets must wait just while a change does"
                );

                let sent = &batch[&0] & &wide[&0];
                sent.iter()
                    .for_each(|key| *times_sent.entry(key.clone()).or_insert(0) += 1);
                busy_until = busy_until.max(tick) + takes * sent.len() as i64;
                assert!(
                    busy_until - tick <= 6 * takes,
                    "more than two fan-outs of each row wait"
                );
                if !sent.is_empty() {
                    hot_rows.note_fan_out(
                        [(0, sent)].into(),
                        QueueMark([(0, busy_until)].into()),
                        now,
                    );
                }
            }
            assert!(owed.is_empty());
            assert!(
                times_sent.values().all(|times| *times <= 32),
                "{times_sent:?}"
            );
        }
    }

    #[test]
    fn a_work_loop_that_is_stuck_does_not_hold_offsets_for_ever() {
        let (mut hot_rows, start, mut batch, mut committed) =
            (HotRows::default(), Instant::now(), keys([1]), vec![7]);
        hot_rows.note_fan_out(keys([1]), QueueMark::default(), start);
        hot_rows.hold(&mut batch, &committed);
        committed.clear();
        hot_rows.release(&mut batch, &mut committed, start + LONGEST_HOLD, |_| false);
        assert_eq!((batch, committed), (keys([1]), vec![7]));
    }
}
