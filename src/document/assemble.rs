//! Puts documents together from plain rows. A row that many documents share is held once.

use std::{collections::HashMap, ops::Range, time::Duration};

use super::{
    address::Route,
    fields, json,
    key::Key,
    plan::{Output, Plan},
    reshape::Reshape,
    types::{Kind, Type},
};
use crate::api::{MAX_DOCUMENT_BYTES, MAX_LIST_LENGTH, Shape};

const NO_KEY: u32 = u32::MAX;
/// What a row or a key costs besides its text, roughly.
const OVERHEAD_BYTES: usize = 32;

/// What is the same for every batch of a plan.
pub struct Layout {
    pub plan: Plan,
    nodes: Vec<NodeLayout>,
    reshape: Option<Reshape>,
}

/// Labels are `"name":`, and every member ends in a comma until its object closes.
struct NodeLayout {
    label: Vec<u8>,
    field_labels: Vec<Vec<u8>>,
    aggregate_labels: Vec<Vec<u8>>,
    children: Vec<usize>,
    /// The parts of the key by which its rows are asked for.
    key_width: usize,
    shows_rows: bool,
    /// What a Flat entry gives when it has no row.
    nulls: Vec<u8>,
}

impl Layout {
    pub fn new(plan: Plan) -> Self {
        let label = |name: &str| format!("{}:", serde_json::json!(name)).into_bytes();
        let labels =
            |outputs: &[Output]| outputs.iter().map(|output| label(&output.name)).collect();
        let nodes = plan
            .nodes
            .iter()
            .enumerate()
            .map(|(index, node)| NodeLayout {
                label: label(&node.field),
                field_labels: labels(&node.fields),
                aggregate_labels: labels(&node.aggregates),
                children: plan.visible_children(index).collect(),
                key_width: plan.key_columns(index).len() + node.parent_columns().count(),
                shows_rows: plan.shows_rows(index),
                nulls: fields::names(&plan, index)
                    .into_iter()
                    .flat_map(|name| [label(name), b"null,".into()].concat())
                    .collect(),
            });
        Self {
            nodes: nodes.collect(),
            reshape: Reshape::of(&plan),
            plan,
        }
    }
}

/// A root row that exists and passes its filters.
pub struct Root {
    pub key: Key,
    /// Its retention column, in seconds since 1970.
    pub dated: Option<f64>,
    pub route: Route,
}

impl Root {
    /// One whose row cannot be read.
    pub fn unread(key: Key) -> Self {
        Self {
            key,
            dated: None,
            route: None,
        }
    }

    /// `as_of` is in seconds since 1970.
    pub fn has_expired(&self, plan: &Plan, as_of: i64) -> bool {
        self.dated
            .zip(plan.retention.as_ref())
            .is_some_and(|(dated, expiry)| dated < as_of as f64 - expiry.keep.0.as_secs_f64())
    }

    pub fn read<'a>(
        plan: &Plan,
        cells: &mut impl Iterator<Item = Option<&'a str>>,
    ) -> Option<Self> {
        let key = Key::new(cells.take(plan.id.len()));
        let dated = plan
            .retention
            .as_ref()
            .and_then(|_| cells.next()??.parse().ok());
        let route = plan.route(cells);
        Some(Self {
            key: key?,
            dated,
            route,
        })
    }
}

#[derive(Default)]
struct NodeRows {
    /// The distinct keys that the parent's rows ask for, each with its slot.
    keys: HashMap<Key, u32>,
    /// For each slot, its rows.
    groups: Vec<Range<u32>>,
    /// For each slot, and for "no rows", its aggregates in `text`.
    aggregates: HashMap<u32, Range<u32>>,
    /// For each row, its own members in `text`.
    rows: Vec<Range<u32>>,
    /// For each row and each child, the child's slot.
    child_slots: Vec<u32>,
    text: Vec<u8>,
    /// For each slot whose rows cannot be read, why.
    failures: HashMap<u32, String>,
}

pub struct Batch<'a> {
    layout: &'a Layout,
    nodes: Vec<NodeRows>,
    pub roots: Vec<Root>,
    /// The rows that a filter leaves out or that have failed, where their routes or their age matter.
    pub excluded: Vec<Root>,
    /// The ids whose own rows cannot be read, and why.
    pub failed_roots: HashMap<Key, String>,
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
            bytes: 0,
        }
    }

    /// Notes that the rows of the key at `slot` cannot be read. Each document that needs them is rejected.
    pub fn push_failure(&mut self, index: usize, slot: usize, key: &Key, reason: String) {
        match index {
            0 => self.failed_roots.insert(key.clone(), reason),
            _ => self.nodes[index].failures.insert(slot as u32, reason),
        };
    }

    pub fn has_failures(&self) -> bool {
        !self.failed_roots.is_empty() || self.nodes.iter().any(|node| !node.failures.is_empty())
    }

    /// The keys to query a node with, in the order of their slots.
    pub fn take_keys(&mut self, node: usize) -> Vec<Key> {
        let rows = &mut self.nodes[node];
        let mut keys: Vec<_> = std::mem::take(&mut rows.keys).into_iter().collect();
        keys.sort_unstable_by_key(|(_, slot)| *slot);
        rows.groups = vec![0..0; keys.len()];
        keys.into_iter().map(|(key, _)| key).collect()
    }

    /// Takes a row that matched the key at `position`, counted from 1. The rows of one key come together.
    ///
    /// The cells are: for the root, those of `Root::read`; the node's fields or its value; the keys of its children.
    pub fn push_row<'c>(
        &mut self,
        index: usize,
        position: i64,
        mut cells: impl Iterator<Item = Option<&'c str>>,
    ) {
        let plan = &self.layout.plan;
        let node = &plan.nodes[index];
        let layout = &self.layout.nodes[index];
        if index == 0 {
            let Some(root) = Root::read(plan, &mut cells) else {
                return;
            };
            self.roots.push(root);
        }
        let rows = &mut self.nodes[index];
        let start = rows.text.len();
        write_outputs(
            &mut rows.text,
            &node.fields,
            &layout.field_labels,
            &mut cells,
        );
        if let Some(value) = &node.value {
            write_value(&mut rows.text, &value.ty, cells.next().flatten());
        }
        let text = start as u32..rows.text.len() as u32;
        self.bytes += text.len() + OVERHEAD_BYTES;
        let row = rows.rows.len() as u32;
        rows.rows.push(text);
        if let Some(group) = rows.groups.get_mut(slot_of(position) as usize) {
            if group.start == group.end {
                group.start = row;
            }
            group.end = row + 1;
        }
        for &child in &layout.children {
            let key = Key::new(cells.by_ref().take(self.layout.nodes[child].key_width));
            let keys = &mut self.nodes[child].keys;
            let next = keys.len() as u32;
            let slot = match key {
                Some(key) => *keys.entry(key).or_insert(next),
                None => NO_KEY,
            };
            self.nodes[index].child_slots.push(slot);
        }
    }

    /// Takes the aggregates of the key at `position`. Those at position 0 stand for any key that has no rows.
    pub fn push_aggregates<'c>(
        &mut self,
        index: usize,
        position: i64,
        mut cells: impl Iterator<Item = Option<&'c str>>,
    ) {
        let outputs = &self.layout.plan.nodes[index].aggregates;
        let rows = &mut self.nodes[index];
        let start = rows.text.len();
        write_outputs(
            &mut rows.text,
            outputs,
            &self.layout.nodes[index].aggregate_labels,
            &mut cells,
        );
        let text = start as u32..rows.text.len() as u32;
        self.bytes += text.len() + OVERHEAD_BYTES;
        rows.aggregates.insert(slot_of(position), text);
    }

    /// The document of `roots[root]`, or why there can be none.
    pub fn document(&self, root: usize) -> Result<Vec<u8>, String> {
        let mut json = Vec::with_capacity(1024);
        self.write_row(&mut json, 0, root as u32)?;
        match &self.layout.reshape {
            Some(reshape) => Ok(reshape
                .apply(str::from_utf8(&json).expect("it is made of text"))?
                .into_bytes()),
            None => Ok(json),
        }
    }

    fn write_row(&self, json: &mut Vec<u8>, index: usize, row: u32) -> Result<(), String> {
        if self.layout.plan.nodes[index].value.is_some() {
            self.write_members(json, index, row)?;
        } else {
            json.push(b'{');
            self.write_members(json, index, row)?;
            close(json, b'}');
        }
        if json.len() > MAX_DOCUMENT_BYTES {
            Err(too_large())
        } else {
            Ok(())
        }
    }

    fn write_members(&self, json: &mut Vec<u8>, index: usize, row: u32) -> Result<(), String> {
        let (rows, children) = (&self.nodes[index], &self.layout.nodes[index].children);
        json.extend(rows.slice(&rows.rows[row as usize]));
        for (&child, &slot) in children
            .iter()
            .zip(&rows.child_slots[row as usize * children.len()..])
        {
            self.write_child(json, child, slot)?;
        }
        Ok(())
    }

    fn write_child(&self, json: &mut Vec<u8>, index: usize, slot: u32) -> Result<(), String> {
        let (node, layout, rows) = (
            &self.layout.plan.nodes[index],
            &self.layout.nodes[index],
            &self.nodes[index],
        );
        if let Some(reason) = rows.failures.get(&slot) {
            return Err(reason.clone());
        }
        let mut group = rows.groups.get(slot as usize).cloned().unwrap_or_default();
        match node.shape {
            _ if !layout.shows_rows => {}
            Shape::Flat => match group.next() {
                Some(row) => self.write_members(json, index, row)?,
                None => json.extend(&layout.nulls),
            },
            Shape::Object => {
                json.extend(&layout.label);
                match group.next() {
                    Some(row) => self.write_row(json, index, row)?,
                    None => json.extend(b"null"),
                }
                json.push(b',');
            }
            Shape::List if group.len() > MAX_LIST_LENGTH => {
                return Err(format!(
                    "entry {} has over {MAX_LIST_LENGTH} rows; give it a limit",
                    node.name
                ));
            }
            Shape::List => {
                json.extend(&layout.label);
                json.push(b'[');
                let drops_nulls = node
                    .value
                    .as_ref()
                    .is_some_and(|value| value.ty.is_geometry());
                for row in group
                    .filter(|&row| !drops_nulls || rows.slice(&rows.rows[row as usize]) != b"null")
                {
                    self.write_row(json, index, row)?;
                    json.push(b',');
                }
                close(json, b']');
                json.push(b',');
            }
        }
        if let Some(aggregates) = rows
            .aggregates
            .get(&slot)
            .or_else(|| rows.aggregates.get(&NO_KEY))
        {
            json.extend(rows.slice(aggregates));
        }
        Ok(())
    }
}

pub fn too_large() -> String {
    format!(
        "it is over {} MiB; leave out a column, or give a list a limit",
        MAX_DOCUMENT_BYTES >> 20
    )
}

pub fn too_slow(limit: Duration) -> String {
    format!(
        "it takes over {} s to read; index its join columns, or simplify its expressions",
        limit.as_secs()
    )
}

impl NodeRows {
    fn slice(&self, range: &Range<u32>) -> &[u8] {
        &self.text[range.start as usize..range.end as usize]
    }
}

fn slot_of(position: i64) -> u32 {
    (position as u32).checked_sub(1).unwrap_or(NO_KEY)
}

fn write_outputs<'c>(
    json: &mut Vec<u8>,
    outputs: &[Output],
    labels: &[Vec<u8>],
    cells: &mut impl Iterator<Item = Option<&'c str>>,
) {
    for (output, label) in outputs.iter().zip(labels) {
        json.extend(label);
        write_value(json, &output.ty, cells.next().flatten());
        json.push(b',');
    }
}

fn close(json: &mut Vec<u8>, bracket: u8) {
    json.pop_if(|last| *last == b',');
    json.push(bracket);
}

fn write_value(json: &mut Vec<u8>, ty: &Type, cell: Option<&str>) {
    const NOT_FINITE: [&str; 3] = ["\"NaN\"", "\"Infinity\"", "\"-Infinity\""];
    let Some(text) = cell else {
        return json.extend(b"null");
    };
    match ty.kind {
        Kind::Text if !ty.array => {
            serde_json::to_writer(json, text).expect("memory takes any write")
        }
        Kind::Number if !ty.array && text.ends_with(['N', 'y']) => json.extend(b"null"),
        Kind::Date => write_dates(json, text),
        Kind::Number if text.contains(['N', 'y']) => {
            json.extend(
                NOT_FINITE
                    .iter()
                    .fold(text.to_owned(), |text, word| text.replace(word, "null"))
                    .bytes(),
            );
        }
        Kind::Json | Kind::Structured => json.extend(json::on_one_line(text).bytes()),
        _ => json.extend(text.as_bytes()),
    }
}

/// `text` is one date or an array of them. The engines take the years 1 to 9999, and any other becomes null.
fn write_dates(json: &mut Vec<u8>, text: &str) {
    for (at, piece) in text.split('"').enumerate() {
        let is_date = at % 2 == 1;
        if !is_date {
            json.extend(piece.bytes());
        } else if piece.find('-') == Some(4) && !piece.ends_with("BC") {
            json.extend([b"\"", piece.as_bytes(), b"\""].concat());
        } else {
            json.extend(b"null");
        }
    }
}
