//! Rule 1: an event only says where to look.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    decode::{self, Unreadable},
    event::{Change, Row},
    lookup::Route,
};
use crate::document::{
    key::Key,
    plan::{Column, Plan, TableUse},
};

/// A new value of a `changedAt` column, or the end of its row.
#[derive(Clone, Debug, PartialEq)]
pub struct Tick {
    pub value: Option<String>,
    pub deleted: bool,
    pub committed_micros: i64,
}

/// Where a batch of changes says to look.
#[derive(Debug, Default)]
pub struct AffectedKeys {
    /// By position among the routes.
    pub keys: BTreeMap<usize, BTreeSet<Key>>,
    /// By position among the plan's clocks, the latest for each row.
    pub ticks: BTreeMap<usize, BTreeMap<Key, Tick>>,
}

impl AffectedKeys {
    /// Says whether the change can matter. An error means that it may, and that its documents cannot be found.
    pub fn follow(&mut self, plan: &Plan, routes: &[Route], change: &Change) -> Result<bool, String> {
        let Some(used) = plan.table(&change.table) else { return Ok(false) };
        if leaves_alone(used, change) {
            return Ok(false);
        }
        let unreadable = |Unreadable| format!("an event of {} had a key that was absent or unreadable", change.table);
        for (position, route) in routes.iter().enumerate().filter(|(_, route)| route.table == change.table) {
            for row in change.before.iter().chain(&change.after) {
                let key = key(change, row, &route.columns).map_err(unreadable)?;
                self.keys
                    .entry(position)
                    .or_default()
                    .extend(key.map_or(Vec::new(), |key| with_twins(key, &route.columns)));
            }
        }
        for (position, clock) in plan.clocks.iter().enumerate().filter(|(_, clock)| clock.table == change.table) {
            let Some(row) = change.after.as_ref().or(change.before.as_ref()) else { continue };
            let new = value(change, row, &clock.column);
            let old = change.before.as_ref().map(|before| value(change, before, &clock.column));
            if change.is_update && old.is_none_or(|old| old == new) {
                continue;
            }
            let Some(key) = key(change, row, &clock.key).map_err(unreadable)? else { continue };
            let (deleted, committed_micros) = (change.after.is_none(), change.committed_micros);
            let ticks = self.ticks.entry(position).or_default();
            if ticks.get(&key).is_none_or(|known| known.committed_micros <= committed_micros) {
                ticks.insert(key, Tick { value: new.map_err(unreadable)?, deleted, committed_micros });
            }
        }
        Ok(true)
    }
}

/// A column that either row lacks counts as touched.
fn leaves_alone(used: &TableUse, change: &Change) -> bool {
    let (Some(before), Some(after), true) = (&change.before, &change.after, used.full_identity) else { return false };
    used.columns.values().all(|column| match (before.get(&column.name), after.get(&column.name)) {
        (Some(old), Some(new)) => column.ty.is_exact_in_events() && old.get() == new.get(),
        _ => false,
    })
}

fn value(change: &Change, row: &Row, column: &Column) -> Result<Option<String>, Unreadable> {
    let candidates = [Some(row), change.before.as_ref()].into_iter().flatten();
    let mut available =
        candidates.filter_map(|row| row.get(&column.name)).filter(|json| !decode::is_unavailable(json.get()));
    row.get(&column.name)
        .and(available.next())
        .map_or(Err(Unreadable), |json| decode::to_postgres(json.get(), column.ty.kind))
}

fn key(change: &Change, row: &Row, columns: &[Column]) -> Result<Option<Key>, Unreadable> {
    Ok(Key::new(columns.iter().map(|column| value(change, row, column)).collect::<Result<Vec<_>, _>>()?))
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
