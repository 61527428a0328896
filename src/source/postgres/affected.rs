//! Rule 1: an event only says where to look.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    decode::{self, Unreadable},
    event::{Change, Row},
    hindsight::{self, Trust},
    lookup::Lookup,
    ticks::{Departure, Happening, Tick, Ticks},
};
use crate::document::{
    key::Key,
    plan::{Clock, Column, Plan, TableName, TableUse},
};

/// Where a batch of changes says to look.
#[derive(Debug, Default)]
pub struct AffectedKeys {
    /// By position among the lookups.
    pub keys: BTreeMap<usize, BTreeSet<Key>>,
    /// By position among the plan's clocks.
    pub ticks: BTreeMap<usize, Ticks>,
    /// To be held against the catalog before the batch counts as done.
    pub trusted: BTreeMap<TableName, Trust>,
    /// Tables whose old and new values are not compared.
    distrusted: BTreeSet<TableName>,
}

impl AffectedKeys {
    pub fn distrusting(distrusted: BTreeSet<TableName>) -> Self {
        Self { distrusted, ..Self::default() }
    }

    /// Says whether the change can matter. An error means that it may, and that its documents cannot be found.
    pub fn follow(&mut self, plan: &Plan, lookups: &[Lookup], change: &Change) -> Result<bool, String> {
        let Some(used) = plan.table(&change.table) else { return Ok(false) };
        if !self.distrusted.contains(&change.table) && leaves_alone(used, change) {
            self.trust(change).has_compared = true;
            return Ok(false);
        }
        let unreadable = |Unreadable| format!("an event of {} had a key that was absent or unreadable", change.table);
        for (position, lookup) in lookups.iter().enumerate().filter(|(_, lookup)| lookup.table == change.table) {
            for row in change.before.iter().chain(&change.after) {
                let keys = self.keys.entry(position).or_default();
                if lookup.evaluation.is_some() {
                    keys.insert(Key::of_nullable(values(change, row, &lookup.columns).map_err(unreadable)?));
                } else if let Some(key) = key(change, row, &lookup.columns).map_err(unreadable)? {
                    keys.extend(with_twins(key, &lookup.columns));
                }
            }
        }
        for (position, clock) in plan.clocks.iter().enumerate().filter(|(_, clock)| clock.table == change.table) {
            self.follow_clock(position, clock, used, change).map_err(unreadable)?;
        }
        self.note_old_values(used, lookups, change);
        Ok(true)
    }

    fn trust(&mut self, change: &Change) -> &mut Trust {
        let trust = self.trusted.entry(change.table.clone()).or_default();
        trust.transactions.extend(change.transaction);
        trust
    }

    fn note_old_values(&mut self, used: &TableUse, lookups: &[Lookup], change: &Change) {
        if change.is_update && change.before.is_none() && used.full_identity {
            self.trust(change).lacks_old_row = true;
        }
        let (Some(before), None) = (&change.before, &change.after) else { return };
        for column in lookups.iter().filter(|lookup| lookup.table == used.name).flat_map(|lookup| &lookup.columns) {
            if before.get(&column.name).is_none_or(|json| hindsight::is_blank(json.get())) {
                self.trust(change).has_blank_key = true;
            } else if used.full_identity {
                self.trust(change).deleted.insert(column.name.clone());
            }
        }
    }

    fn follow_clock(&mut self, at: usize, clock: &Clock, used: &TableUse, change: &Change) -> Result<(), Unreadable> {
        let key_of = |row: &Option<Row>| row.as_ref().map_or(Ok(None), |row| key(change, row, &clock.key));
        let value_of = |row: &Option<Row>| row.as_ref().map(|row| value(change, row, &clock.column));
        if change.is_update && change.before.is_none() {
            return Ok(());
        }
        let committed_micros = change.committed_micros;
        let (old_key, new_key) = (key_of(&change.before)?, key_of(&change.after)?);
        if let Some(old_key) = old_key.clone().filter(|old_key| Some(old_key) != new_key.as_ref()) {
            // Debezium's own key may be another index than the clock's.
            let to = new_key.clone().or(key_of(&change.new_key).unwrap_or_default());
            self.ticks.entry(at).or_default().depart(old_key, Departure { to, committed_micros, lsn: change.lsn });
        }
        let (Some(key), Some(value)) = (new_key, value_of(&change.after)) else { return Ok(()) };
        let mut happening = Happening::Changed;
        if old_key.as_ref() == Some(&key) && value_of(&change.before).as_ref() == Some(&value) {
            if !self.distrusted.contains(&change.table) {
                self.trust(change).has_compared |= used.full_identity;
                return Ok(());
            }
            happening = Happening::MayHaveChanged;
        }
        self.ticks.entry(at).or_default().tick(key, Tick { happening, value: value?, committed_micros });
        Ok(())
    }
}

/// A column that either row lacks counts as touched.
fn leaves_alone(used: &TableUse, change: &Change) -> bool {
    let (Some(before), Some(after), true) = (&change.before, &change.after, used.full_identity) else { return false };
    used.columns.values().all(|column| match (before.get(&column.name), after.get(&column.name)) {
        (Some(old), Some(new)) => old.get() == new.get() && decode::is_exact(new.get(), &column.ty),
        _ => false,
    })
}

fn value(change: &Change, row: &Row, column: &Column) -> Result<Option<String>, Unreadable> {
    let candidates = [Some(row), change.before.as_ref()].into_iter().flatten();
    let mut available =
        candidates.filter_map(|row| row.get(&column.name)).filter(|json| !decode::is_unavailable(json.get()));
    row.get(&column.name).and(available.next()).map_or(Err(Unreadable), |json| decode::value(json.get(), &column.ty))
}

fn values(change: &Change, row: &Row, columns: &[Column]) -> Result<Vec<Option<String>>, Unreadable> {
    columns.iter().map(|column| value(change, row, column)).collect()
}

fn key(change: &Change, row: &Row, columns: &[Column]) -> Result<Option<Key>, Unreadable> {
    Ok(Key::new(values(change, row, columns)?))
}

fn with_twins(key: Key, columns: &[Column]) -> Vec<Key> {
    columns.iter().enumerate().fold(vec![key], |mut keys, (at, column)| {
        let twin = keys[0].parts().nth(at).and_then(|part| decode::twin(part, column.ty.kind));
        if let Some(twin) = twin {
            let replaced =
                |key: &Key| Key::new(key.parts().enumerate().map(|(n, part)| Some(if n == at { &twin } else { part })));
            keys.extend(keys.iter().filter_map(replaced).collect::<Vec<_>>());
        }
        keys
    })
}
