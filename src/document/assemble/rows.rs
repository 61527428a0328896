//! The rows that a batch holds for one node, already rendered as JSON.
//!
//! Each distinct key that the parent's rows ask for gets a *slot*, which is a number counted from
//! zero. A parent's row keeps only the slot, and the slot leads to the key's rows and aggregates.
//! All the text lies in one buffer, so that a row needs no allocation of its own.

use std::{collections::HashMap, mem, ops::Range};

use crate::document::key::Key;

/// The number of a key among the distinct keys by which one node is queried.
pub(super) type Slot = u32;

/// The slot of a key that has a null, and so matches no rows.
pub(super) const NO_KEY: Slot = Slot::MAX;

/// Returns the slot of a position in a query's result. Positions count from 1, and position 0
/// stands for any key that has no rows.
pub(super) fn slot_at(position: i64) -> Slot {
    (position as u32).checked_sub(1).unwrap_or(NO_KEY)
}

#[derive(Default)]
pub(super) struct NodeRows {
    /// The rendered members of all the rows and aggregates.
    pub text: Vec<u8>,
    /// For each slot whose rows cannot be read, the reason.
    pub failures: HashMap<Slot, String>,
    /// For each slot that has several rows although it may have only one, the reason.
    pub ambiguities: HashMap<Slot, String>,
    /// The distinct keys that the parent's rows ask for, each with its slot.
    slots: HashMap<Key, Slot>,
    /// For each slot, the numbers of its rows.
    rows_by_slot: Vec<Range<u32>>,
    /// For each row, the place of its own members in `text`.
    row_texts: Vec<Range<u32>>,
    /// For each slot, and for `NO_KEY`, the place of its aggregates in `text`.
    aggregate_texts: HashMap<Slot, Range<u32>>,
    /// For each row in turn, its slot in each of the node's visible children.
    child_slots: Vec<Slot>,
}

impl NodeRows {
    /// Returns the slot of a key that a parent's row asks for. A new key gets the next free slot.
    pub fn assign_slot(&mut self, key: Key) -> Slot {
        let next_free = self.slots.len() as Slot;
        *self.slots.entry(key).or_insert(next_free)
    }

    /// Returns the keys in the order of their slots, and makes ready to receive their rows.
    pub fn take_keys(&mut self) -> Vec<Key> {
        let mut keys: Vec<(Key, Slot)> = mem::take(&mut self.slots).into_iter().collect();
        keys.sort_unstable_by_key(|(_, slot)| *slot);

        self.rows_by_slot = vec![0..0; keys.len()];
        keys.into_iter().map(|(key, _)| key).collect()
    }

    /// Records the text from `start` to the end of the buffer as the next row of `slot`.
    pub fn add_row(&mut self, slot: Slot, start: usize) {
        let row = self.row_texts.len() as u32;
        self.row_texts.push(self.written_since(start));

        // The root has no slots, because no parent asks for its rows.
        if let Some(rows) = self.rows_by_slot.get_mut(slot as usize) {
            let is_first_row = rows.start == rows.end;
            if is_first_row {
                rows.start = row;
            }
            rows.end = row + 1;
        }
    }

    /// Records the slot that the last row has in the next of the node's visible children.
    pub fn add_child_slot(&mut self, slot: Slot) {
        self.child_slots.push(slot);
    }

    /// Records the text from `start` to the end of the buffer as the aggregates of `slot`.
    pub fn add_aggregates(&mut self, slot: Slot, start: usize) {
        self.aggregate_texts.insert(slot, self.written_since(start));
    }

    /// Returns the numbers of a slot's rows.
    pub fn rows_of(&self, slot: Slot) -> Range<u32> {
        let rows = self.rows_by_slot.get(slot as usize);
        rows.cloned().unwrap_or_default()
    }

    /// Returns a row's own members, or its value if the node has a value in place of an object.
    pub fn row_text(&self, row: u32) -> &[u8] {
        self.slice(&self.row_texts[row as usize])
    }

    /// Returns a row's slot in each of the node's visible children, of which there are `children`.
    pub fn child_slots(&self, row: u32, children: usize) -> &[Slot] {
        let start = row as usize * children;
        &self.child_slots[start..start + children]
    }

    /// Returns a slot's aggregates, or else the aggregates of no rows, such as a count of 0.
    pub fn aggregates_text(&self, slot: Slot) -> Option<&[u8]> {
        let range = self
            .aggregate_texts
            .get(&slot)
            .or_else(|| self.aggregate_texts.get(&NO_KEY))?;
        Some(self.slice(range))
    }

    fn written_since(&self, start: usize) -> Range<u32> {
        start as u32..self.text.len() as u32
    }

    fn slice(&self, range: &Range<u32>) -> &[u8] {
        &self.text[range.start as usize..range.end as usize]
    }
}
