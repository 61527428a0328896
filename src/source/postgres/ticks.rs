//! What a batch of events does to one `changedAt` clock, in an order that can be written a few statements at a time.

use std::collections::{BTreeMap, BTreeSet};

use crate::document::key::Key;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Happening {
    Changed,
    /// The event shows no change, and cannot be believed.
    MayHaveChanged,
    Deleted,
}

/// A value of the watched column, or the end of its row.
#[derive(Clone, Debug, PartialEq)]
pub struct Tick {
    pub happening: Happening,
    pub value: Option<String>,
    pub committed_micros: i64,
}

/// A row that has taken another key, and takes its clock along.
#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    pub to: Key,
    pub committed_micros: i64,
}

/// Its moves are written first, and then its ticks.
#[derive(Debug, Default)]
pub struct Round {
    /// By the old key.
    pub moves: BTreeMap<Key, Move>,
    /// The latest for each row.
    pub ticks: BTreeMap<Key, Tick>,
    /// The new keys among `moves`.
    arrivals: BTreeSet<Key>,
}

#[derive(Debug, Default)]
pub struct Ticks {
    pub rounds: Vec<Round>,
}

impl Round {
    fn touches(&self, key: &Key) -> bool {
        self.ticks.contains_key(key) || self.moves.contains_key(key) || self.arrivals.contains(key)
    }
}

impl Ticks {
    fn last_round(&mut self) -> &mut Round {
        if self.rounds.is_empty() {
            self.rounds.push(Round::default());
        }
        self.rounds.last_mut().expect("there is one")
    }

    pub fn tick(&mut self, key: Key, mut tick: Tick) {
        match self.last_round().ticks.get(&key) {
            Some(known) if known.committed_micros > tick.committed_micros => return,
            Some(known) if tick.happening == Happening::MayHaveChanged && known.value == tick.value => return,
            Some(_) if tick.happening == Happening::MayHaveChanged => tick.happening = Happening::Changed,
            // The row may have gone to another partition, and must take its last change along.
            Some(_) if tick.happening == Happening::Deleted => self.rounds.push(Round::default()),
            _ => {}
        }
        self.last_round().ticks.insert(key, tick);
    }

    pub fn moved(&mut self, from: Key, moved: Move) {
        let round = self.last_round();
        if round.touches(&from) || round.touches(&moved.to) {
            self.rounds.push(Round::default());
        }
        let round = self.last_round();
        round.arrivals.insert(moved.to.clone());
        round.moves.insert(from, moved);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The time of each row's last change.
    type Store = BTreeMap<Key, i64>;

    fn write(store: &mut Store, round: &Round) {
        let carried: Vec<_> =
            round.moves.iter().filter_map(|(from, to)| Some((to.to.clone(), *store.get(from)?))).collect();
        store.extend(carried);
        for (key, tick) in &round.ticks {
            match tick.happening {
                Happening::Deleted => store.remove(key),
                _ => store.insert(key.clone(), tick.committed_micros),
            };
        }
    }

    #[test]
    fn rounds_end_as_the_events_would_one_by_one() {
        let mut random = fastrand::Rng::with_seed(12);
        for _ in 0..2000 {
            let (mut ticks, mut wanted) = (Ticks::default(), Store::new());
            for committed_micros in 0..random.i64(1..30) {
                let [key, to] = [(); 2].map(|()| Key::new([Some(random.u8(..4).to_string())]).unwrap());
                let tick = |happening| Tick { happening, value: None, committed_micros };
                if random.bool() {
                    wanted.insert(key.clone(), committed_micros);
                    ticks.tick(key, tick(Happening::Changed));
                } else if let Some(at) = wanted.remove(&key) {
                    if key != to && !wanted.contains_key(&to) {
                        wanted.insert(to.clone(), at);
                        ticks.moved(key.clone(), Move { to, committed_micros });
                    }
                    ticks.tick(key, tick(Happening::Deleted));
                }
            }
            let mut store = Store::new();
            ticks.rounds.iter().for_each(|round| write(&mut store, round));
            assert_eq!(store, wanted);
        }
    }
}
