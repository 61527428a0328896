//! What a batch of events does to one changed-at column.
//!
//! The changes are gathered in *rounds*, so that a whole batch can be written with a few
//! statements. A round writes the rows that have left their keys first, and the new values second.
//! One round is enough unless a row changes and then leaves its key. For example, if row 1 gets a
//! new price and is then renumbered to 2, the time of the new price must be written before it can
//! be carried to key 2. So the renumbering begins a second round.

use std::collections::BTreeMap;

use crate::document::key::Key;

/// What has happened to the watched column of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ValueChangeKind {
    Changed,
    /// The event shows no change, but its old row cannot be believed.
    MayHaveChanged,
    Deleted,
}

/// A new value of the watched column, or the end of its row.
#[derive(Clone, Debug, PartialEq)]
pub struct ValueChange {
    pub happening: ValueChangeKind,
    pub value: Option<String>,
    pub committed_micros: i64,
}

/// A row has left its key, because the row was deleted or was given another key.
#[derive(Clone, Debug, PartialEq)]
pub struct Departure {
    /// The row's new key, if the event tells it. A move to another partition does not.
    pub to: Option<Key>,
    pub committed_micros: i64,
    /// The position in the log, which orders the changes of one transaction.
    pub lsn: u64,
}

/// Changes that can be written together: the departures first, and then the value changes.
#[derive(Debug, Default)]
pub struct Round {
    /// The departures, by the key that was left.
    pub departures: BTreeMap<Key, Departure>,
    /// The latest value change of each row.
    pub value_changes: BTreeMap<Key, ValueChange>,
}

/// All that a batch has to record for one changed-at column.
#[derive(Debug, Default)]
pub struct ChangedAtUpdates {
    /// The rounds, in the order in which they must be written.
    pub rounds: Vec<Round>,
}

/// Which time is given to the rows that the changed-at table does not know yet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NewRows {
    /// They are older than the pipeline, and take the time in the spec's `initial` column.
    TakeInitialTime,
    /// Their events were lost, so they take the present time as an estimate.
    TakePresentTime,
}

impl ChangedAtUpdates {
    /// Adds a change of a row's value, unless the round has a later change or this one adds
    /// nothing.
    pub fn add_value_change(&mut self, key: Key, mut change: ValueChange) {
        let round = self.last_round();

        if let Some(known) = round.value_changes.get(&key) {
            if known.committed_micros > change.committed_micros {
                return;
            }
            // The row's previous value is at hand, and settles whether the value has changed.
            if change.happening == ValueChangeKind::MayHaveChanged {
                if known.value == change.value {
                    return;
                }
                change.happening = ValueChangeKind::Changed;
            }
        }
        round.value_changes.insert(key, change);
    }

    /// Notes that a row has left `key`, and marks that key as deleted.
    pub fn depart(&mut self, key: Key, departure: Departure) {
        // The row must take its last change along, so that change has to be written first.
        if self.last_round().value_changes.contains_key(&key) {
            self.rounds.push(Round::default());
        }

        let deletion = ValueChange {
            happening: ValueChangeKind::Deleted,
            value: None,
            committed_micros: departure.committed_micros,
        };
        let round = self.last_round();
        round.value_changes.insert(key.clone(), deletion);
        round.departures.insert(key, departure);
    }

    fn last_round(&mut self) -> &mut Round {
        if self.rounds.is_empty() {
            self.rounds.push(Round::default());
        }
        self.rounds.last_mut().expect("there is a round")
    }
}
