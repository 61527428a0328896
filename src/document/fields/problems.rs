//! Finds the fields that a document cannot have as the spec describes them.

use super::{
    members::{Content, Member, members},
    paths::{covers, overlap},
};
use crate::{api::Shape, document::plan::Plan};

/// The search engines keep these top-level names for themselves.
const RESERVED_NAMES: [&str; 16] = [
    "_id",
    "_index",
    "_source",
    "_routing",
    "_version",
    "_seq_no",
    "_primary_term",
    "_type",
    "_field_names",
    "_ignored",
    "_nested_path",
    "_tier",
    "_doc_count",
    "_data_stream_timestamp",
    "_feature",
    "_size",
];

/// Where in the document a field is.
#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    /// In the document's own object.
    Top,
    /// In the object of an entry below the root.
    Inner,
}

/// Finds the fields whose names collide, or would be refused by the search engines. Returns for
/// each the name of its entry, and then the problem.
pub fn collisions(plan: &Plan) -> Vec<(String, String)> {
    let mut problems = Vec::new();
    for (index, node) in plan.nodes.iter().enumerate() {
        // The members of a Flat entry are checked with those of its parent.
        if node.shape == Shape::Flat || node.hidden {
            continue;
        }

        let level = if index == 0 { Level::Top } else { Level::Inner };
        let members = members(plan, index);
        for (position, member) in members.iter().enumerate() {
            if let Some(problem) = member_problem(member, &members[..position], level) {
                let name = member.name;
                let message = format!("field {name} {problem}; rename it with `fields` or `as`");
                problems.push((member.entry.to_owned(), message));
            }
        }
    }
    problems
}

/// Returns the names in a node's `spread` that are not fields which can hold a JSON object.
pub fn unspreadable(plan: &Plan, index: usize) -> impl Iterator<Item = &String> {
    let mut spreadable = Vec::new();
    for member in members(plan, index) {
        if matches!(member.content, Content::Value(ty) if ty.can_be_an_object()) {
            spreadable.push(member.name);
        }
    }

    let named = plan.nodes[index].spread.iter();
    named.filter(move |name| !spreadable.contains(&name.as_str()))
}

/// Returns the reason why the search engines would refuse a field's name, if they would.
pub fn name_problem(name: &str, level: Level) -> Option<&'static str> {
    if name.split('.').any(|part| part.trim().is_empty()) {
        return Some("has an empty part, which the search engine refuses");
    }
    if level == Level::Top && RESERVED_NAMES.iter().any(|reserved| covers(reserved, name)) {
        return Some("has a name that the search engine reserves");
    }
    None
}

/// Checks a member's name against the `earlier` members of its object, and then by itself.
fn member_problem(member: &Member, earlier: &[Member], level: Level) -> Option<String> {
    match earlier
        .iter()
        .find(|other| overlap(other.name, member.name))
    {
        Some(Member { name, entry, .. }) => {
            Some(format!("collides with field {name} of entry {entry}"))
        }
        None => name_problem(member.name, level).map(String::from),
    }
}
