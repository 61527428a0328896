//! What a batch of events does to one `changedAt` clock, in an order that can be written a few statements at a time.

use std::collections::BTreeMap;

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
pub struct ValueChange {
    pub happening: Happening,
    pub value: Option<String>,
    pub committed_micros: i64,
}

/// A row has left its key: it was deleted, or has another now.
#[derive(Clone, Debug, PartialEq)]
pub struct Departure {
    /// A move to another partition does not say where to.
    pub to: Option<Key>,
    pub committed_micros: i64,
    /// Orders the changes of one transaction.
    pub lsn: u64,
}

/// Its departures are written first, and then its ticks.
#[derive(Debug, Default)]
pub struct Round {
    /// By the key that was left.
    pub departures: BTreeMap<Key, Departure>,
    /// The latest for each row.
    pub ticks: BTreeMap<Key, ValueChange>,
}

#[derive(Debug, Default)]
pub struct ChangedAtUpdates {
    pub rounds: Vec<Round>,
}

impl ChangedAtUpdates {
    fn last_round(&mut self) -> &mut Round {
        if self.rounds.is_empty() {
            self.rounds.push(Round::default());
        }
        self.rounds.last_mut().expect("there is one")
    }

    pub fn tick(&mut self, key: Key, mut tick: ValueChange) {
        match self.last_round().ticks.get(&key) {
            Some(known) if known.committed_micros > tick.committed_micros => return,
            Some(known)
                if tick.happening == Happening::MayHaveChanged && known.value == tick.value =>
            {
                return;
            }
            Some(_) if tick.happening == Happening::MayHaveChanged => {
                tick.happening = Happening::Changed
            }
            _ => {}
        }
        self.last_round().ticks.insert(key, tick);
    }

    pub fn depart(&mut self, key: Key, departure: Departure) {
        // It must take its last change along.
        if self.last_round().ticks.contains_key(&key) {
            self.rounds.push(Round::default());
        }
        let tick = ValueChange {
            happening: Happening::Deleted,
            value: None,
            committed_micros: departure.committed_micros,
        };
        let round = self.last_round();
        round.ticks.insert(key.clone(), tick);
        round.departures.insert(key, departure);
    }
}
