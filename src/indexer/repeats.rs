//! A row with many dependants may change faster than they can be rewritten. While one fan-out is under way, further
//! changes of that row wait here, and then share the next. Their offsets wait with them (rule 4).

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use crate::{document::key::Key, stream::Ends};

/// However fast the engine is, a row's dependants are not rewritten more often.
const LEAST_APART: Duration = Duration::from_secs(2);
/// A restart repeats every change since the hold began, so a hold must end.
const MOST_APART: Duration = Duration::from_secs(300);
const MAX_KEYS: usize = 10_000;

/// By position among the lookups.
pub type Keys = BTreeMap<usize, BTreeSet<Key>>;

#[derive(Default)]
pub struct Repeats {
    /// Those whose fan-out has gone to the work topic.
    sent: BTreeSet<(usize, Key)>,
    /// When the first of them went, and where the work topic then ended.
    first: Option<(Instant, Ends)>,
    held: Keys,
    /// The commit time of the oldest change that is held.
    oldest_micros: Option<i64>,
}

impl Repeats {
    pub fn is_holding(&self) -> bool {
        self.oldest_micros.is_some()
    }

    pub fn note_sent(&mut self, keys: Keys, ends: Ends, now: Instant) {
        if self.sent.len() > MAX_KEYS {
            self.sent.clear();
        }
        for (position, keys) in keys {
            self.sent
                .extend(keys.into_iter().map(|key| (position, key)));
            self.first.get_or_insert_with(|| (now, ends.clone()));
        }
    }

    /// Takes from a batch the keys whose fan-out may still be under way.
    pub fn hold(&mut self, keys: &mut Keys, committed_micros: &[i64]) {
        if self.sent.is_empty() {
            return;
        }
        for (&position, keys) in keys {
            for key in keys.extract_if(.., |key| self.sent.contains(&(position, key.clone()))) {
                self.held.entry(position).or_default().insert(key);
                self.oldest_micros = self
                    .oldest_micros
                    .or_else(|| committed_micros.iter().min().copied());
            }
        }
    }

    /// Gives the held keys back to a batch, once it is time. `is_done` says whether the work up to some ends is.
    pub fn release(
        &mut self,
        keys: &mut Keys,
        committed_micros: &mut Vec<i64>,
        now: Instant,
        is_done: impl FnOnce(&Ends) -> bool,
    ) {
        let (Some(oldest), Some((sent_at, ends))) = (self.oldest_micros, &self.first) else {
            return;
        };
        let waited = now - *sent_at;
        if waited < LEAST_APART || (waited < MOST_APART && !is_done(ends)) {
            return;
        }
        for (position, held) in std::mem::take(self).held {
            keys.entry(position).or_default().extend(held);
        }
        committed_micros.push(oldest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(ids: impl IntoIterator<Item = u32>) -> Keys {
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
            let (mut repeats, takes) = (Repeats::default(), random.i64(1..100));
            let (mut busy_until, mut owed, mut times_sent) = (0, BTreeSet::new(), BTreeMap::new());
            for tick in 0..2000 {
                let now = start + Duration::from_millis(100) * tick as u32;
                let mut batch = keys((0..6).filter(|_| tick < 600 && random.bool()));
                let (narrow, mut committed) = (&batch[&0] - &wide[&0], vec![tick]);
                owed.extend(batch[&0].clone());
                repeats.hold(&mut batch, &committed);
                repeats.release(&mut batch, &mut committed, now, |ends| ends[&0] <= tick);
                assert!(narrow.is_subset(&batch[&0]), "a narrow change was held");
                owed.retain(|key| !batch[&0].contains(key));
                assert_eq!(
                    repeats.is_holding(),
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
                    repeats.note_sent([(0, sent)].into(), [(0, busy_until)].into(), now);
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
        let (mut repeats, start, mut batch, mut committed) =
            (Repeats::default(), Instant::now(), keys([1]), vec![7]);
        repeats.note_sent(keys([1]), Ends::new(), start);
        repeats.hold(&mut batch, &committed);
        committed.clear();
        repeats.release(&mut batch, &mut committed, start + MOST_APART, |_| false);
        assert_eq!((batch, committed), (keys([1]), vec![7]));
    }
}
