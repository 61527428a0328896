//! Writes one document by copying the text of a batch's rows.
//!
//! Every member and every item of a list is written with a comma after it. The last comma is taken
//! back when the object or the list closes, so nothing needs to know whether it comes last.

use std::ops::Range;

use super::{
    layout::Layout,
    limits::{list_too_long, too_large},
    rows::{NodeRows, Slot},
};
use crate::api::{MAX_DOCUMENT_BYTES, MAX_LIST_LENGTH, Shape};

/// Returns the JSON of a root row's document, or the reason why the document is rejected.
pub(super) fn write_document(
    layout: &Layout,
    nodes: &[NodeRows],
    root_row: u32,
) -> Result<Vec<u8>, String> {
    let mut writer = DocumentWriter {
        layout,
        nodes,
        json: Vec::with_capacity(1024),
    };
    writer.write_row(0, root_row)?;
    Ok(writer.json)
}

struct DocumentWriter<'a> {
    layout: &'a Layout,
    nodes: &'a [NodeRows],
    json: Vec<u8>,
}

impl DocumentWriter<'_> {
    /// Writes a row as an object, or as a bare value if its node has a value.
    fn write_row(&mut self, node: usize, row: u32) -> Result<(), String> {
        if self.layout.plan.nodes[node].value.is_some() {
            self.write_members(node, row)?;
        } else {
            self.json.push(b'{');
            self.write_members(node, row)?;
            self.close(b'}');
        }

        if self.json.len() > MAX_DOCUMENT_BYTES {
            return Err(too_large());
        }
        Ok(())
    }

    /// Writes a row's own members and then the members that its children add, without braces.
    fn write_members(&mut self, node: usize, row: u32) -> Result<(), String> {
        let rows = &self.nodes[node];
        self.json.extend(rows.row_text(row));

        let children = &self.layout.nodes[node].children;
        let slots = rows.child_slots(row, children.len());
        for (&child, &slot) in children.iter().zip(slots) {
            self.write_child(child, slot)?;
        }
        Ok(())
    }

    /// Writes the members that a child adds to its parent's object: its rows and its aggregates.
    fn write_child(&mut self, node: usize, slot: Slot) -> Result<(), String> {
        let rows = &self.nodes[node];
        if let Some(reason) = rows.failures.get(&slot).or(rows.ambiguities.get(&slot)) {
            return Err(reason.clone());
        }

        if self.layout.nodes[node].shows_rows {
            let mut matching = rows.rows_of(slot);
            match self.layout.plan.nodes[node].shape {
                Shape::Flat => self.write_flat(node, matching.next())?,
                Shape::Object => self.write_object(node, matching.next())?,
                Shape::List => self.write_list(node, matching)?,
            }
        }

        if let Some(aggregates) = rows.aggregates_text(slot) {
            self.json.extend(aggregates);
        }
        Ok(())
    }

    fn write_flat(&mut self, node: usize, row: Option<u32>) -> Result<(), String> {
        match row {
            Some(row) => self.write_members(node, row)?,
            None => self.json.extend(&self.layout.nodes[node].null_members),
        }
        Ok(())
    }

    fn write_object(&mut self, node: usize, row: Option<u32>) -> Result<(), String> {
        self.json.extend(&self.layout.nodes[node].label);
        match row {
            Some(row) => self.write_row(node, row)?,
            None => self.json.extend(b"null"),
        }
        self.json.push(b',');
        Ok(())
    }

    fn write_list(&mut self, node: usize, rows: Range<u32>) -> Result<(), String> {
        let planned = &self.layout.plan.nodes[node];
        if rows.len() > MAX_LIST_LENGTH {
            return Err(list_too_long(&planned.name));
        }

        // The search engines refuse a null in a list of geometries.
        let skips_nulls = planned
            .value
            .as_ref()
            .is_some_and(|value| value.ty.is_geometry());

        self.json.extend(&self.layout.nodes[node].label);
        self.json.push(b'[');
        for row in rows {
            if skips_nulls && self.nodes[node].row_text(row) == b"null" {
                continue;
            }
            self.write_row(node, row)?;
            self.json.push(b',');
        }
        self.close(b']');
        self.json.push(b',');
        Ok(())
    }

    /// Ends an object or a list, and takes back the comma after its last member or item.
    fn close(&mut self, bracket: u8) {
        self.json.pop_if(|last| *last == b',');
        self.json.push(bracket);
    }
}
