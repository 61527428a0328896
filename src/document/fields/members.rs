//! Works out which members each object of the document has.
//!
//! The object of an entry holds the entry's own fields, and then whatever each child adds. A child
//! adds its aggregates, and one member for its rows. A Flat child adds its own members instead.

use crate::{
    api::Shape,
    document::{
        plan::{Node, Output, Plan},
        types::Type,
    },
};

/// One member of an object in the document.
pub struct Member<'a> {
    pub name: &'a str,
    /// The name of the entry that declares the member, for messages.
    pub entry: &'a str,
    pub content: Content<'a>,
}

/// What a member holds.
pub enum Content<'a> {
    /// A value of this type, or a list of such values.
    Value(&'a Type),
    /// The object or objects of the node with this index.
    Rows(usize),
}

/// Returns the members of a node's objects, as they are before `spread` and `omit`.
pub fn members(plan: &Plan, index: usize) -> Vec<Member<'_>> {
    let node = &plan.nodes[index];
    let mut all = Vec::new();
    for field in &node.fields {
        all.push(Member::of_output(node, field));
    }

    for child_index in plan.visible_children(index) {
        let child = &plan.nodes[child_index];
        for aggregate in &child.aggregates {
            all.push(Member::of_output(child, aggregate));
        }

        if child.shape == Shape::Flat {
            all.extend(members(plan, child_index));
        } else if plan.shows_rows(child_index) {
            all.push(Member::of_rows(child, child_index));
        }
    }
    all
}

/// Returns the names of the members of a node's objects.
pub fn names(plan: &Plan, index: usize) -> Vec<&str> {
    members(plan, index)
        .iter()
        .map(|member| member.name)
        .collect()
}

/// Returns the names of the members that are spread into a node's objects. The members that its
/// Flat children spread count too, since those children have no objects of their own.
pub fn spread(plan: &Plan, index: usize) -> Vec<&str> {
    let own = &plan.nodes[index].spread;
    let mut names: Vec<&str> = own.iter().map(String::as_str).collect();
    for child in plan.visible_children(index) {
        if plan.nodes[child].shape == Shape::Flat {
            names.extend(spread(plan, child));
        }
    }
    names
}

/// Returns the path and the type of every value in the document.
pub fn leaves(plan: &Plan) -> Vec<(String, &Type)> {
    let mut leaves = Vec::new();
    let mut pending_objects = vec![(String::new(), 0)];
    while let Some((prefix, index)) = pending_objects.pop() {
        for Member { name, content, .. } in members(plan, index) {
            match content {
                Content::Value(ty) => leaves.push((format!("{prefix}{name}"), ty)),
                Content::Rows(child) => pending_objects.push((format!("{prefix}{name}."), child)),
            }
        }
    }
    leaves
}

impl<'a> Member<'a> {
    /// Returns the member for one of a node's fields or aggregates.
    fn of_output(node: &'a Node, output: &'a Output) -> Self {
        Self {
            name: &output.name,
            entry: &node.name,
            content: Content::Value(&output.ty),
        }
    }

    /// Returns the member that holds a node's rows in its parent's object.
    fn of_rows(node: &'a Node, index: usize) -> Self {
        let content = match &node.value {
            Some(value) => Content::Value(&value.ty),
            None => Content::Rows(index),
        };
        Self {
            name: &node.field,
            entry: &node.name,
            content,
        }
    }
}
