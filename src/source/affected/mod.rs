//! Works out where a batch of events says to look.
//!
//! An event only says where to look (rule 1), and none of its values is copied into a document.
//! The old and the new join values of each changed row are collected as keys, which lookups later
//! turn into document ids. For example, a variant that moves from product 41 to product 42 gives
//! both keys.

mod assumptions;
mod values;

use std::collections::{BTreeMap, BTreeSet};

pub use self::assumptions::Assumptions;
use self::values::{EventValues, with_other_spellings};
use super::{
    changed_at::{ChangedAtUpdates, Departure, ValueChange, ValueChangeKind},
    dialect::Dialect,
    event::{Change, EventRow, Unreadable},
    statements::Lookup,
};
use crate::document::{
    key::Key,
    plan::{Cascade, CascadeTrace, ChangedAtColumn, Column, Plan, TableName, TableUse},
};

/// Where a batch of changes says to look.
pub struct AffectedKeys {
    dialect: &'static dyn Dialect,
    /// The keys to pass to each lookup, by the lookup's position.
    pub keys: BTreeMap<usize, BTreeSet<Key>>,
    /// What to record for each changed-at column, by the column's position in the plan.
    pub value_changes: BTreeMap<usize, ChangedAtUpdates>,
    /// What must be checked against the catalog before the batch counts as done.
    pub trusted: BTreeMap<TableName, Assumptions>,
    /// Set if documents may have changed to which no key leads. The text says why.
    pub gap: Option<String>,
    /// The tables in which a changed row had a null where it leads to documents.
    tables_with_null_link: BTreeSet<TableName>,
    /// The tables whose events may misstate the old row, so that no update can be skipped.
    distrusted: BTreeSet<TableName>,
}

impl AffectedKeys {
    pub fn new(dialect: &'static dyn Dialect, distrusted: BTreeSet<TableName>) -> Self {
        Self {
            dialect,
            keys: BTreeMap::new(),
            value_changes: BTreeMap::new(),
            trusted: BTreeMap::new(),
            gap: None,
            tables_with_null_link: BTreeSet::new(),
            distrusted,
        }
    }

    /// Adds the keys of one change, and returns true if the change can affect a document.
    ///
    /// An error means that the change may affect documents, and that they cannot be found.
    pub fn follow(
        &mut self,
        plan: &Plan,
        lookups: &[Lookup],
        change: &Change,
    ) -> Result<bool, String> {
        let Some(table) = plan.table(&change.table) else {
            return Ok(false);
        };
        // A transform may read columns that the plan does not use.
        if !plan.is_transformed
            && self.is_trusted(change)
            && self.leaves_used_columns_alone(table, change)
        {
            self.assumptions_for(change).has_compared = true;
            return Ok(false);
        }

        if let Err(Unreadable) = self.add_keys(plan, table, lookups, change) {
            return Err(format!(
                "an event of {} had a key that was absent or unreadable",
                change.table
            ));
        }
        self.note_doubtful_old_values(table, lookups, change);
        Ok(true)
    }

    /// Returns true if a change may have added or removed a row that has no id, in a root that is a
    /// view or a query.
    pub fn may_concern_rows_without_id(&self, plan: &Plan) -> bool {
        let mut id_tables = plan.root_tables().into_iter();
        plan.may_lack_id() && id_tables.any(|table| self.tables_with_null_link.contains(table))
    }

    fn is_trusted(&self, change: &Change) -> bool {
        !self.distrusted.contains(&change.table)
    }

    /// Returns true if the change is an update that kept the value of every column in use. A column
    /// that the old or the new row lacks counts as changed.
    fn leaves_used_columns_alone(&self, table: &TableUse, change: &Change) -> bool {
        if !table.full_identity {
            return false;
        }
        let (Some(before), Some(after)) = (&change.before, &change.after) else {
            return false;
        };

        table.columns.values().all(|column| {
            let Some(json) = unchanged_json(before, after, &column.name) else {
                return false;
            };
            self.dialect.is_exact(json, &column.ty) && !table.ambiguous.contains(&column.name)
        })
    }

    /// Passes the change to each lookup, cascade and changed-at column that it concerns.
    fn add_keys(
        &mut self,
        plan: &Plan,
        table: &TableUse,
        lookups: &[Lookup],
        change: &Change,
    ) -> Result<(), Unreadable> {
        for (position, lookup) in lookups.iter().enumerate() {
            if lookup.table == change.table {
                self.follow_lookup(position, lookup, &lookup.columns, change)?;
            }
        }
        for cascade in &plan.cascades {
            if sets_off(cascade, change) {
                self.follow_cascade(cascade, lookups, change)?;
            }
        }
        for (position, changed_at) in plan.changed_at.iter().enumerate() {
            if changed_at.table == change.table {
                self.follow_changed_at(position, changed_at, table, change)?;
            }
        }
        Ok(())
    }

    /// Adds the old row's key and the new row's key to the lookup at `position`. `columns` are the
    /// columns of the changed row that hold the lookup's values.
    fn follow_lookup(
        &mut self,
        position: usize,
        lookup: &Lookup,
        columns: &[Column],
        change: &Change,
    ) -> Result<(), Unreadable> {
        if lookup.gap.is_some() {
            self.gap.clone_from(&lookup.gap);
        }

        let event = EventValues::new(self.dialect, change);
        let mut has_null_link = false;
        for row in change.before.iter().chain(&change.after) {
            let keys = self.keys.entry(position).or_default();
            if lookup.evaluation.is_some() {
                // An expression can make a link of a null, so nulls are kept.
                let values = event.values(row, columns)?;
                has_null_link |= values.contains(&None);
                keys.insert(Key::of_nullable(values));
            } else if let Some(key) = event.key(row, columns)? {
                keys.extend(with_other_spellings(self.dialect, key, columns));
            } else {
                has_null_link = true;
            }
        }
        if has_null_link {
            self.tables_with_null_link.insert(lookup.table.clone());
        }
        Ok(())
    }

    /// Adds the keys of the rows that a cascade has changed without any event for them.
    fn follow_cascade(
        &mut self,
        cascade: &Cascade,
        lookups: &[Lookup],
        change: &Change,
    ) -> Result<(), Unreadable> {
        if let Some(lost_table) = &cascade.loses {
            self.gap = Some(describe_lost_cascade(cascade, lost_table));
        }

        for trace in &cascade.leads {
            for (position, lookup) in lookups.iter().enumerate() {
                if let Some(columns) = traced_columns(trace, lookup) {
                    self.follow_lookup(position, lookup, &columns, change)?;
                }
            }
        }
        Ok(())
    }

    /// Notes what the change means for the changed-at column at `position`: that the row has left
    /// its key, that the column has a new value, or both.
    fn follow_changed_at(
        &mut self,
        position: usize,
        changed_at: &ChangedAtColumn,
        table: &TableUse,
        change: &Change,
    ) -> Result<(), Unreadable> {
        // The key and the watched column are in the replica identity, so neither has changed.
        if change.is_update && change.before.is_none() {
            return Ok(());
        }

        let event = EventValues::new(self.dialect, change);
        let old_key = event.optional_key(&change.before, &changed_at.key)?;
        let new_key = event.optional_key(&change.after, &changed_at.key)?;
        let keeps_key = old_key == new_key;

        if !keeps_key && let Some(old_key) = old_key {
            let departure = Departure {
                to: new_key.clone().or_else(|| event.next_key(&changed_at.key)),
                committed_micros: change.committed_micros,
                lsn: change.lsn,
            };
            let updates = self.value_changes.entry(position).or_default();
            updates.depart(old_key, departure);
        }

        let (Some(new_key), Some(after)) = (new_key, &change.after) else {
            return Ok(());
        };
        let value = event.value(after, &changed_at.column);
        let looks_unchanged = match &change.before {
            Some(before) => keeps_key && event.value(before, &changed_at.column) == value,
            None => false,
        };
        if looks_unchanged && self.is_trusted(change) {
            self.assumptions_for(change).has_compared |= table.full_identity;
            return Ok(());
        }

        let happening = if looks_unchanged {
            ValueChangeKind::MayHaveChanged
        } else {
            ValueChangeKind::Changed
        };
        let updates = self.value_changes.entry(position).or_default();
        let value_change = ValueChange {
            happening,
            value: value?,
            committed_micros: change.committed_micros,
        };
        updates.add_value_change(new_key, value_change);
        Ok(())
    }

    /// Notes each sign that the event may lack the old values that lead to documents.
    fn note_doubtful_old_values(&mut self, table: &TableUse, lookups: &[Lookup], change: &Change) {
        if change.is_update && change.before.is_none() && table.full_identity {
            self.assumptions_for(change).lacks_old_row = true;
        }

        let (Some(deleted_row), None) = (&change.before, &change.after) else {
            return;
        };
        let own_lookups = lookups.iter().filter(|lookup| lookup.table == table.name);
        for column in own_lookups.flat_map(|lookup| &lookup.columns) {
            let is_blank = deleted_row
                .get(&column.name)
                .is_none_or(|json| self.dialect.is_blank(json.get()));
            if is_blank {
                self.assumptions_for(change).has_blank_key = true;
            } else if table.full_identity {
                let assumptions = self.assumptions_for(change);
                assumptions.deleted.insert(column.name.clone());
            }
        }
    }

    /// Returns the assumptions about the change's table, with the change's transaction added.
    fn assumptions_for(&mut self, change: &Change) -> &mut Assumptions {
        let assumptions = self.trusted.entry(change.table.clone()).or_default();
        if let Some(transaction) = &change.transaction {
            assumptions.transactions.insert(transaction.clone());
        }
        assumptions
    }
}

/// Returns a column's JSON if both rows have the column and spell its value alike.
fn unchanged_json<'a>(before: &EventRow, after: &EventRow<'a>, column: &str) -> Option<&'a str> {
    let old = before.get(column)?.get();
    let new = after.get(column)?.get();
    if old == new { Some(new) } else { None }
}

/// Returns true if the change makes the database run the cascade.
fn sets_off(cascade: &Cascade, change: &Change) -> bool {
    if cascade.table != change.table {
        return false;
    }
    // A change of key comes as a delete and an insert, but the database ran an update.
    if change.is_rekeying {
        return !cascade.on_delete;
    }

    match (&change.before, &change.after) {
        (Some(before), Some(after)) => {
            let has_changed = |column: &String| unchanged_json(before, after, column).is_none();
            !cascade.on_delete && cascade.columns.iter().any(has_changed)
        }
        (Some(_), None) => cascade.on_delete,
        (None, _) => false,
    }
}

/// Returns the event's columns that hold a lookup's values for the rows of a cascade. Returns
/// `None` if the lookup is for another table, or the event does not tell all its values.
fn traced_columns(trace: &CascadeTrace, lookup: &Lookup) -> Option<Vec<Column>> {
    if lookup.table != trace.table {
        return None;
    }
    lookup
        .columns
        .iter()
        .map(|column| trace.columns.get(&column.name).cloned())
        .collect()
}

fn describe_lost_cascade(cascade: &Cascade, lost_table: &TableName) -> String {
    let cause = if cascade.on_delete {
        "a delete"
    } else {
        "a change of key"
    };
    format!(
        "{cause} in {} may have cascaded to {lost_table}, which the log does not show",
        cascade.table
    )
}
