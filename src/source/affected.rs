//! Rule 1: an event only says where to look.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    changed_at::{ChangedAtUpdates, Departure, Happening, ValueChange},
    dialect::Dialect,
    event::{Change, Row, Unreadable},
    statements::Lookup,
    ticket::Transaction,
};
use crate::document::{
    key::Key,
    plan::{Cascade, ChangedAtColumn, Column, Plan, TableName, TableUse},
};

/// What a batch took on trust from one table's events.
#[derive(Debug, Default)]
pub struct Assumptions {
    pub transactions: BTreeSet<Transaction>,
    /// Some update was taken to leave a column as it was.
    pub has_compared: bool,
    /// Some update came with no old row, although the replica identity was to be FULL.
    pub lacks_old_row: bool,
    /// Some delete gave null or zero for a column that leads to documents.
    pub has_blank_key: bool,
    /// Such columns for which a delete gave another value, which may be the default.
    pub deleted: BTreeSet<String>,
}

/// Where a batch of changes says to look.
pub struct AffectedKeys {
    dialect: &'static dyn Dialect,
    /// By position among the lookups.
    pub keys: BTreeMap<usize, BTreeSet<Key>>,
    /// By position among the plan's clocks.
    pub ticks: BTreeMap<usize, ChangedAtUpdates>,
    /// To be held against the catalog before the batch counts as done.
    pub trusted: BTreeMap<TableName, Assumptions>,
    /// Why some documents have changed to which no key leads.
    pub gap: Option<String>,
    /// Tables whose old and new values are not compared.
    distrusted: BTreeSet<TableName>,
}

impl AffectedKeys {
    pub fn new(dialect: &'static dyn Dialect, distrusted: BTreeSet<TableName>) -> Self {
        Self {
            dialect,
            keys: BTreeMap::new(),
            ticks: BTreeMap::new(),
            trusted: BTreeMap::new(),
            gap: None,
            distrusted,
        }
    }

    /// Says whether the change can matter. An error means that it may, and that its documents cannot be found.
    pub fn follow(
        &mut self,
        plan: &Plan,
        lookups: &[Lookup],
        change: &Change,
    ) -> Result<bool, String> {
        let Some(used) = plan.table(&change.table) else {
            return Ok(false);
        };
        if !self.distrusted.contains(&change.table) && self.leaves_alone(used, change) {
            self.trust(change).has_compared = true;
            return Ok(false);
        }
        let unreadable = |Unreadable| {
            format!(
                "an event of {} had a key that was absent or unreadable",
                change.table
            )
        };
        for (position, lookup) in lookups
            .iter()
            .enumerate()
            .filter(|(_, lookup)| lookup.table == change.table)
        {
            self.follow_lookup(position, lookup, &lookup.columns, change)
                .map_err(unreadable)?;
        }
        for cascade in plan
            .cascades
            .iter()
            .filter(|cascade| sets_off(cascade, change))
        {
            self.follow_cascade(cascade, lookups, change)
                .map_err(unreadable)?;
        }
        for (position, clock) in plan
            .changed_at
            .iter()
            .enumerate()
            .filter(|(_, clock)| clock.table == change.table)
        {
            self.follow_clock(position, clock, used, change)
                .map_err(unreadable)?;
        }
        self.note_old_values(used, lookups, change);
        Ok(true)
    }

    /// `columns` are those of the changed row that hold the lookup's values.
    fn follow_lookup(
        &mut self,
        at: usize,
        lookup: &Lookup,
        columns: &[Column],
        change: &Change,
    ) -> Result<(), Unreadable> {
        let dialect = self.dialect;
        for row in change.before.iter().chain(&change.after) {
            let keys = self.keys.entry(at).or_default();
            if lookup.evaluation.is_some() {
                keys.insert(Key::of_nullable(values(dialect, change, row, columns)?));
            } else if let Some(key) = key(dialect, change, row, columns)? {
                keys.extend(with_twins(dialect, key, columns));
            }
        }
        Ok(())
    }

    fn follow_cascade(
        &mut self,
        cascade: &Cascade,
        lookups: &[Lookup],
        change: &Change,
    ) -> Result<(), Unreadable> {
        if let Some(lost) = &cascade.loses {
            let what = if cascade.on_delete {
                "a delete"
            } else {
                "a change of key"
            };
            self.gap = Some(format!(
                "{what} in {} may have cascaded to {lost}, which the log does not show",
                cascade.table
            ));
        }
        for lead in &cascade.leads {
            for (position, lookup) in lookups
                .iter()
                .enumerate()
                .filter(|(_, lookup)| lookup.table == lead.table)
            {
                let columns = lookup
                    .columns
                    .iter()
                    .map(|column| lead.columns.get(&column.name).cloned());
                if let Some(columns) = columns.collect::<Option<Vec<_>>>() {
                    self.follow_lookup(position, lookup, &columns, change)?;
                }
            }
        }
        Ok(())
    }

    /// A column that either row lacks counts as touched.
    fn leaves_alone(&self, used: &TableUse, change: &Change) -> bool {
        let (Some(before), Some(after), true) = (&change.before, &change.after, used.full_identity)
        else {
            return false;
        };
        used.columns.values().all(|column| {
            match (before.get(&column.name), after.get(&column.name)) {
                (Some(old), Some(new)) => {
                    old.get() == new.get()
                        && self.dialect.is_exact(new.get(), &column.ty)
                        && !used.ambiguous.contains(&column.name)
                }
                _ => false,
            }
        })
    }

    fn trust(&mut self, change: &Change) -> &mut Assumptions {
        let trust = self.trusted.entry(change.table.clone()).or_default();
        trust.transactions.extend(change.transaction.clone());
        trust
    }

    fn note_old_values(&mut self, used: &TableUse, lookups: &[Lookup], change: &Change) {
        if change.is_update && change.before.is_none() && used.full_identity {
            self.trust(change).lacks_old_row = true;
        }
        let (Some(before), None) = (&change.before, &change.after) else {
            return;
        };
        for column in lookups
            .iter()
            .filter(|lookup| lookup.table == used.name)
            .flat_map(|lookup| &lookup.columns)
        {
            if before
                .get(&column.name)
                .is_none_or(|json| self.dialect.is_blank(json.get()))
            {
                self.trust(change).has_blank_key = true;
            } else if used.full_identity {
                self.trust(change).deleted.insert(column.name.clone());
            }
        }
    }

    fn follow_clock(
        &mut self,
        at: usize,
        clock: &ChangedAtColumn,
        used: &TableUse,
        change: &Change,
    ) -> Result<(), Unreadable> {
        let dialect = self.dialect;
        let key_of = |row: &Option<Row>| {
            row.as_ref()
                .map_or(Ok(None), |row| key(dialect, change, row, &clock.key))
        };
        let value_of = |row: &Option<Row>| {
            row.as_ref()
                .map(|row| value(dialect, change, row, &clock.column))
        };
        if change.is_update && change.before.is_none() {
            return Ok(());
        }
        let committed_micros = change.committed_micros;
        let (old_key, new_key) = (key_of(&change.before)?, key_of(&change.after)?);
        if let Some(old_key) = old_key
            .clone()
            .filter(|old_key| Some(old_key) != new_key.as_ref())
        {
            // Debezium's own key may be another index than the clock's.
            let to = new_key
                .clone()
                .or(key_of(&change.new_key).unwrap_or_default());
            self.ticks.entry(at).or_default().depart(
                old_key,
                Departure {
                    to,
                    committed_micros,
                    lsn: change.lsn,
                },
            );
        }
        let (Some(key), Some(value)) = (new_key, value_of(&change.after)) else {
            return Ok(());
        };
        let mut happening = Happening::Changed;
        if old_key.as_ref() == Some(&key) && value_of(&change.before).as_ref() == Some(&value) {
            if !self.distrusted.contains(&change.table) {
                self.trust(change).has_compared |= used.full_identity;
                return Ok(());
            }
            happening = Happening::MayHaveChanged;
        }
        self.ticks.entry(at).or_default().tick(
            key,
            ValueChange {
                happening,
                value: value?,
                committed_micros,
            },
        );
        Ok(())
    }
}

fn sets_off(cascade: &Cascade, change: &Change) -> bool {
    match (&change.before, &change.after) {
        _ if cascade.table != change.table => false,
        _ if change.is_rekeying => !cascade.on_delete,
        (Some(before), Some(after)) => {
            let is_same = |name: &String| {
                before
                    .get(name)
                    .zip(after.get(name))
                    .is_some_and(|(old, new)| old.get() == new.get())
            };
            !cascade.on_delete && !cascade.columns.iter().all(is_same)
        }
        (Some(_), None) => cascade.on_delete,
        (None, _) => false,
    }
}

fn value(
    dialect: &dyn Dialect,
    change: &Change,
    row: &Row,
    column: &Column,
) -> Result<Option<String>, Unreadable> {
    let candidates = [Some(row), change.before.as_ref()].into_iter().flatten();
    let mut available = candidates
        .filter_map(|row| row.get(&column.name))
        .filter(|json| !dialect.is_unavailable(json.get()));
    row.get(&column.name)
        .and(available.next())
        .map_or(Err(Unreadable), |json| {
            dialect.value(json.get(), &column.ty)
        })
}

fn values(
    dialect: &dyn Dialect,
    change: &Change,
    row: &Row,
    columns: &[Column],
) -> Result<Vec<Option<String>>, Unreadable> {
    columns
        .iter()
        .map(|column| value(dialect, change, row, column))
        .collect()
}

fn key(
    dialect: &dyn Dialect,
    change: &Change,
    row: &Row,
    columns: &[Column],
) -> Result<Option<Key>, Unreadable> {
    Ok(Key::new(values(dialect, change, row, columns)?))
}

fn with_twins(dialect: &dyn Dialect, key: Key, columns: &[Column]) -> Vec<Key> {
    columns
        .iter()
        .enumerate()
        .fold(vec![key], |mut keys, (at, column)| {
            let other_spelling = keys[0]
                .parts()
                .nth(at)
                .and_then(|part| dialect.other_spelling(part, column.ty.kind));
            if let Some(other_spelling) = other_spelling {
                let replaced = |key: &Key| {
                    Key::new(
                        key.parts()
                            .enumerate()
                            .map(|(n, part)| Some(if n == at { &other_spelling } else { part })),
                    )
                };
                keys.extend(keys.iter().filter_map(replaced).collect::<Vec<_>>());
            }
            keys
        })
}
