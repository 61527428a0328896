//! Collects the rows that are read for some documents, and gives those documents.

use std::collections::{HashMap, HashSet};

use super::{
    cells::{write_members, write_value},
    layout::Layout,
    limits,
    root::Root,
    rows::{NO_KEY, NodeRows, Slot, slot_at},
    writer::write_document,
};
use crate::document::key::Key;

/// Roughly the memory that a row or a key takes besides its text.
const OVERHEAD_BYTES: usize = 32;

/// All the rows of some documents. A node is named by its index in the plan, and the root is 0.
pub struct Batch<'a> {
    layout: &'a Layout,
    /// One for each of the plan's nodes, in the same order.
    nodes: Vec<NodeRows>,
    /// The root rows that exist and pass their filters. Each of them has a document.
    pub roots: Vec<Root>,
    /// The root rows that a filter leaves out or that have failed. They are read only if their
    /// routes or their age matter.
    pub excluded: Vec<Root>,
    /// For each root row that cannot be read, the reason.
    pub failed_roots: HashMap<Key, String>,
    /// For a view or a query, each root row so far with the position of the key that it matched.
    matched_roots: HashSet<(i64, Key)>,
    /// The ids that several rows of a view or a query have.
    shared_ids: HashSet<Key>,
    /// An estimate of the memory that the rows take.
    pub bytes: usize,
}

impl<'a> Batch<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        Self {
            layout,
            nodes: layout.nodes.iter().map(|_| NodeRows::default()).collect(),
            roots: Vec::new(),
            excluded: Vec::new(),
            failed_roots: HashMap::new(),
            matched_roots: HashSet::new(),
            shared_ids: HashSet::new(),
            bytes: 0,
        }
    }

    /// Returns the keys by which to query a node, in the order of their slots.
    ///
    /// Call this once for each node but the root, after its parent's rows have all been pushed.
    pub fn take_keys(&mut self, node: usize) -> Vec<Key> {
        self.nodes[node].take_keys()
    }

    /// Adds a row that matched the key at `position`, which counts from 1. The rows of one key
    /// must be pushed one after the other.
    ///
    /// The cells are, in this order:
    ///
    /// 1. for the root, the cells that [`Root::read`] takes;
    /// 2. the node's fields, or its value;
    /// 3. the key of each visible child.
    pub fn push_row<'c>(
        &mut self,
        node: usize,
        position: i64,
        mut cells: impl Iterator<Item = Option<&'c str>>,
    ) {
        if node == 0 {
            let Some(root) = Root::read(&self.layout.plan, &mut cells) else {
                return;
            };
            let is_derived = self.layout.plan.derived_root().is_some();
            if is_derived && !self.matched_roots.insert((position, root.key.clone())) {
                self.shared_ids.insert(root.key.clone());
            }
            self.roots.push(root);
        }

        let planned = &self.layout.plan.nodes[node];
        let slot = slot_at(position);
        let rows = &mut self.nodes[node];
        if planned.rejects_second_row && !rows.rows_of(slot).is_empty() {
            rows.ambiguities.insert(slot, limits::several_rows(planned));
            return;
        }
        self.push_own_members(node, slot, &mut cells);
        self.push_child_keys(node, &mut cells);
    }

    /// Adds the aggregates of the key at `position`, which counts from 1. The aggregates at
    /// position 0 stand for any key that has no rows.
    pub fn push_aggregates<'c>(
        &mut self,
        node: usize,
        position: i64,
        mut cells: impl Iterator<Item = Option<&'c str>>,
    ) {
        let aggregates = &self.layout.plan.nodes[node].aggregates;
        let layouts = &self.layout.nodes[node].aggregates;
        let rows = &mut self.nodes[node];

        let start = rows.text.len();
        write_members(&mut rows.text, aggregates, layouts, &mut cells);
        rows.add_aggregates(slot_at(position), start);

        self.bytes += rows.text.len() - start + OVERHEAD_BYTES;
    }

    /// Records that the rows of `key` cannot be read, which rejects each document that needs them.
    /// `slot` is the key's index among the keys of the query, and counts from 0.
    pub fn push_failure(&mut self, node: usize, slot: usize, key: &Key, reason: String) {
        if node == 0 {
            self.failed_roots.insert(key.clone(), reason);
        } else {
            self.nodes[node].failures.insert(slot as Slot, reason);
        }
    }

    /// Returns true if the rows of any key, in any node, cannot be read.
    pub fn has_failures(&self) -> bool {
        !self.failed_roots.is_empty() || self.nodes.iter().any(|rows| !rows.failures.is_empty())
    }

    /// Returns the JSON of the document of `roots[root]`, or the reason why it is rejected.
    pub fn document(&self, root: usize) -> Result<Vec<u8>, String> {
        if self.shared_ids.contains(&self.roots[root].key) {
            return Err(limits::shared_id(&self.layout.plan));
        }
        let json = write_document(self.layout, &self.nodes, root as u32)?;
        let Some(reshape) = &self.layout.reshape else {
            return Ok(json);
        };

        let json = str::from_utf8(&json).expect("it is made of text");
        Ok(reshape.apply(json)?.into_bytes())
    }

    /// Renders a row's fields, or its value, and files the text under `slot`.
    fn push_own_members<'c>(
        &mut self,
        node: usize,
        slot: Slot,
        cells: &mut impl Iterator<Item = Option<&'c str>>,
    ) {
        let planned = &self.layout.plan.nodes[node];
        let layouts = &self.layout.nodes[node].fields;
        let rows = &mut self.nodes[node];

        let start = rows.text.len();
        write_members(&mut rows.text, &planned.fields, layouts, cells);
        if let Some(value) = &planned.value {
            write_value(&mut rows.text, &value.ty, cells.next().flatten());
        }
        rows.add_row(slot, start);

        self.bytes += rows.text.len() - start + OVERHEAD_BYTES;
    }

    /// Notes the key that the last row of `node` asks of each child.
    fn push_child_keys<'c>(
        &mut self,
        node: usize,
        cells: &mut impl Iterator<Item = Option<&'c str>>,
    ) {
        for &child in &self.layout.nodes[node].children {
            let key_width = self.layout.nodes[child].key_width;
            let slot = match Key::new(cells.take(key_width)) {
                Some(key) => self.nodes[child].assign_slot(key),
                None => NO_KEY,
            };
            self.nodes[node].add_child_slot(slot);
        }
    }
}
