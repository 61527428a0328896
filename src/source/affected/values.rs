//! Reads values and keys out of the rows of an event.

use crate::{
    document::{key::Key, plan::Column},
    source::{
        dialect::Dialect,
        event::{Change, EventRow, Unreadable},
    },
};

/// Reads the rows of one change.
pub struct EventValues<'a> {
    dialect: &'a dyn Dialect,
    change: &'a Change<'a>,
}

impl<'a> EventValues<'a> {
    pub fn new(dialect: &'a dyn Dialect, change: &'a Change<'a>) -> Self {
        Self { dialect, change }
    }

    /// Returns a column's value in one of the change's rows, or `None` for null.
    pub fn value(&self, row: &EventRow, column: &Column) -> Result<Option<String>, Unreadable> {
        let mut json = row.get(&column.name).ok_or(Unreadable)?.get();

        // A large value that an update left alone is not in the new row, but may be in the old one.
        if self.dialect.is_unavailable(json) {
            let before = self.change.before.as_ref().ok_or(Unreadable)?;
            json = before.get(&column.name).ok_or(Unreadable)?.get();
            if self.dialect.is_unavailable(json) {
                return Err(Unreadable);
            }
        }
        self.dialect.value(json, &column.ty)
    }

    pub fn values(
        &self,
        row: &EventRow,
        columns: &[Column],
    ) -> Result<Vec<Option<String>>, Unreadable> {
        columns
            .iter()
            .map(|column| self.value(row, column))
            .collect()
    }

    /// Returns the columns' values as a key, or `None` if any of them is null.
    pub fn key(&self, row: &EventRow, columns: &[Column]) -> Result<Option<Key>, Unreadable> {
        let values = self.values(row, columns)?;
        Ok(Key::new(values))
    }

    /// Returns the key of a row that the change may lack. A missing row has no key.
    pub fn optional_key(
        &self,
        row: &Option<EventRow>,
        columns: &[Column],
    ) -> Result<Option<Key>, Unreadable> {
        match row {
            Some(row) => self.key(row, columns),
            None => Ok(None),
        }
    }

    /// Returns the key that the row moves to, if the change is the first half of a change of key.
    ///
    /// Debezium's own key may come from another index and lack these columns, which is no error.
    pub fn next_key(&self, columns: &[Column]) -> Option<Key> {
        self.optional_key(&self.change.new_key, columns)
            .unwrap_or_default()
    }
}

/// Returns the key, and every other key that an event would spell the same way. Each part that has
/// another spelling doubles the number of keys.
pub fn with_other_spellings(dialect: &dyn Dialect, key: Key, columns: &[Column]) -> Vec<Key> {
    let mut keys = vec![key];
    for (position, column) in columns.iter().enumerate() {
        let Some(part) = keys[0].parts().nth(position) else {
            continue;
        };
        let Some(other_spelling) = dialect.other_spelling(part, column.ty.kind) else {
            continue;
        };

        let respelt: Vec<Key> = keys
            .iter()
            .filter_map(|key| with_part_replaced(key, position, &other_spelling))
            .collect();
        keys.extend(respelt);
    }
    keys
}

fn with_part_replaced(key: &Key, position: usize, replacement: &str) -> Option<Key> {
    let parts = key.parts().enumerate().map(|(index, part)| {
        if index == position {
            Some(replacement)
        } else {
            Some(part)
        }
    });
    Key::new(parts)
}
