//! The part of assembly that depends only on the plan, and so is worked out once for all batches.

use serde_json::json;

use super::reshape::Reshape;
use crate::document::{
    fields,
    plan::{Node, Output, Plan},
};

/// A plan, with all that is the same for each of its batches.
pub struct Layout {
    pub plan: Plan,
    /// One for each of the plan's nodes, in the same order.
    pub(super) nodes: Vec<NodeLayout>,
    /// Set if the plan uses `spread` or `omit`.
    pub(super) reshape: Option<Reshape>,
}

impl Layout {
    pub fn new(plan: Plan) -> Self {
        let nodes = (0..plan.nodes.len())
            .map(|index| NodeLayout::new(&plan, index))
            .collect();
        let reshape = Reshape::of(&plan);
        Self {
            plan,
            nodes,
            reshape,
        }
    }
}

/// What is needed to render the rows of one node.
///
/// A *label* is the text that comes before a member's value, such as `"name":`.
pub(super) struct NodeLayout {
    /// The label of the node itself, in its parent's object.
    pub label: Vec<u8>,
    pub fields: Vec<MemberLayout>,
    pub aggregates: Vec<MemberLayout>,
    /// The indexes of the children that put something in the document.
    pub children: Vec<usize>,
    /// The number of parts in the keys by which the node's rows are queried.
    pub key_width: usize,
    /// Whether the rows themselves are in the document, as opposed to only their aggregates.
    pub shows_rows: bool,
    /// What a Flat entry gives when it has no row, such as `"name":null,"city":null,`.
    pub null_members: Vec<u8>,
}

impl NodeLayout {
    fn new(plan: &Plan, index: usize) -> Self {
        let node = &plan.nodes[index];

        let mut null_members = Vec::new();
        for name in fields::names(plan, index) {
            null_members.extend(label(name));
            null_members.extend(b"null,");
        }

        Self {
            label: label(&node.field),
            fields: member_layouts(node, &node.fields),
            aggregates: member_layouts(node, &node.aggregates),
            children: plan.visible_children(index).collect(),
            key_width: plan.key_columns(index).len() + node.parent_columns().count(),
            shows_rows: plan.shows_rows(index),
            null_members,
        }
    }
}

/// What is needed to render one field or aggregate.
pub(super) struct MemberLayout {
    pub label: Vec<u8>,
    /// Whether the entry's `plainText` names it.
    pub is_html: bool,
}

fn member_layouts(node: &Node, outputs: &[Output]) -> Vec<MemberLayout> {
    let layouts = outputs.iter().map(|output| MemberLayout {
        label: label(&output.name),
        is_html: node.plain_text.contains(&output.name),
    });
    layouts.collect()
}

fn label(name: &str) -> Vec<u8> {
    format!("{}:", json!(name)).into_bytes()
}
