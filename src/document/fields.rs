//! The fields of each object in the document: their names, collisions and mappings.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{dynamic, plan::Plan, types::Type};
use crate::api::{Object, Shape};

/// The engines keep these top-level names for themselves.
const RESERVED: &str = "_id _index _source _routing _version _seq_no _primary_term _type _field_names _ignored \
    _nested_path _tier _doc_count _data_stream_timestamp _feature _size";

pub(super) enum Content<'a> {
    Value(&'a Type),
    /// The object or objects of a node.
    Rows(usize),
}

pub(super) struct Member<'a> {
    pub name: &'a str,
    entry: &'a str,
    pub content: Content<'a>,
}

pub(super) fn members(plan: &Plan, index: usize) -> Vec<Member<'_>> {
    fn outputs<'a>(
        outputs: &'a [super::plan::Output],
        entry: &'a str,
    ) -> impl Iterator<Item = Member<'a>> {
        outputs.iter().map(move |output| Member {
            name: &output.name,
            entry,
            content: Content::Value(&output.ty),
        })
    }
    let mut all: Vec<_> = outputs(&plan.nodes[index].fields, &plan.nodes[index].name).collect();
    for child in plan.visible_children(index) {
        let node = &plan.nodes[child];
        all.extend(outputs(&node.aggregates, &node.name));
        if node.shape == Shape::Flat {
            all.extend(members(plan, child));
        } else if plan.shows_rows(child) {
            let content = node
                .value
                .as_ref()
                .map_or(Content::Rows(child), |value| Content::Value(&value.ty));
            all.push(Member {
                name: &node.field,
                entry: &node.name,
                content,
            });
        }
    }
    all
}

/// The members of an object whose own members land in it. Those of its Flat entries count too.
pub(super) fn spread(plan: &Plan, index: usize) -> Vec<&str> {
    let flat = plan
        .visible_children(index)
        .filter(|&child| plan.nodes[child].shape == Shape::Flat);
    plan.nodes[index]
        .spread
        .iter()
        .map(String::as_str)
        .chain(flat.flat_map(|child| spread(plan, child)))
        .collect()
}

/// What a node's `spread` names and cannot spread.
pub fn unspreadable(plan: &Plan, index: usize) -> impl Iterator<Item = &String> {
    let members = members(plan, index);
    let is_json =
        |member: &Member| matches!(member.content, Content::Value(ty) if ty.can_be_an_object());
    let named = plan.nodes[index].spread.iter();
    named.filter(move |name| {
        !members
            .iter()
            .any(|member| member.name == *name && is_json(member))
    })
}

pub fn names(plan: &Plan, index: usize) -> Vec<&str> {
    members(plan, index)
        .iter()
        .map(|member| member.name)
        .collect()
}

/// Whether `path` is `prefix` or lies below it. The engines read a dot as a step into an object.
pub fn covers(prefix: &str, path: &str) -> bool {
    path.strip_prefix(prefix)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Why the engines would refuse a field's name.
pub(super) fn name_problem(name: &str, is_at_the_top: bool) -> Option<&'static str> {
    if name.split('.').any(|part| part.trim().is_empty()) {
        return Some("has an empty part, which the search engine refuses");
    }
    let is_reserved = is_at_the_top
        && RESERVED
            .split_whitespace()
            .any(|reserved| covers(reserved, name));
    is_reserved.then_some("has a name that the search engine reserves")
}

/// Gives `(entry, problem)`.
pub fn collisions(plan: &Plan) -> Vec<(String, String)> {
    let mut problems = Vec::new();
    for index in (0..plan.nodes.len()).filter(|&index| plan.nodes[index].shape != Shape::Flat) {
        let members = if plan.nodes[index].hidden {
            Vec::new()
        } else {
            members(plan, index)
        };
        for (at, Member { name, entry, .. }) in members.iter().enumerate() {
            let earlier = members[..at]
                .iter()
                .find(|other| covers(other.name, name) || covers(name, other.name));
            let problem = if let Some(other) = earlier {
                format!(
                    "collides with field {} of entry {}",
                    other.name, other.entry
                )
            } else if let Some(problem) = name_problem(name, index == 0) {
                problem.into()
            } else {
                continue;
            };
            problems.push((
                (*entry).into(),
                format!("field {name} {problem}; rename it with `fields` or `as`"),
            ));
        }
    }
    problems
}

/// The inferred mappings, with the given ones laid over them field by field.
pub fn mappings(plan: &Plan, given: &Object) -> Value {
    fn inferred(plan: &Plan, index: usize) -> Value {
        let mut mapping = json!({"properties": {}});
        let spread = spread(plan, index);
        for member in members(plan, index)
            .into_iter()
            .filter(|member| !spread.contains(&member.name))
        {
            *property(&mut mapping, member.name) = match member.content {
                Content::Value(ty) => ty.mapping(),
                Content::Rows(child) => inferred(plan, child),
            };
        }
        mapping
    }
    let mut mapping = inferred(plan, 0);
    overlay(&mut mapping, given);
    add_dynamic_rules(plan, &mut mapping);
    mapping
}

/// For a document that can have members which its mappings do not declare.
pub fn add_dynamic_rules(plan: &Plan, mappings: &mut Value) {
    let is_open = |field: &Value| {
        field["enabled"] != false
            && field
                .get("type")
                .is_none_or(|ty| ty == "object" || ty == "nested")
    };
    let json_leaves: Vec<_> = leaves(plan)
        .into_iter()
        .filter(|(_, ty)| ty.element().can_be_an_object())
        .collect();
    let has_open_json = mapped_fields(mappings)
        .iter()
        .any(|(path, field)| is_open(field) && json_leaves.iter().any(|(leaf, _)| leaf == path));
    if has_open_json || plan.nodes.iter().any(|node| !node.spread.is_empty()) {
        dynamic::add_rules(mappings);
    }
}

/// The members that an index has mapped by their first value, each with its type. `wanted` are its revision's mappings.
pub fn guessed<'a>(wanted: &Value, found: &'a Value) -> Vec<(String, &'a str)> {
    let declared: BTreeSet<_> = mapped_fields(wanted)
        .into_iter()
        .map(|(path, _)| path)
        .collect();
    let typed = mapped_fields(found)
        .into_iter()
        .filter_map(|(path, field)| Some((path, field["type"].as_str()?)));
    typed
        .filter(|(path, ty)| !declared.contains(path) && dynamic::is_a_guess(wanted, ty))
        .collect()
}

/// Every value of the document, by its path.
pub fn leaves(plan: &Plan) -> Vec<(String, &Type)> {
    let (mut leaves, mut objects) = (Vec::new(), vec![(String::new(), 0)]);
    while let Some((prefix, index)) = objects.pop() {
        for Member { name, content, .. } in members(plan, index) {
            match content {
                Content::Value(ty) => leaves.push((format!("{prefix}{name}"), ty)),
                Content::Rows(child) => objects.push((format!("{prefix}{name}."), child)),
            }
        }
    }
    leaves
}

/// Whether the path is a field of the document, or lies within one whose content is free, such as JSON. With
/// `spread`, any path can be.
pub fn has_path(plan: &Plan, path: &str) -> bool {
    if plan.nodes.iter().any(|node| !node.spread.is_empty()) {
        return true;
    }
    let inferred = mappings(plan, &Object::new());
    let mut mapping = &inferred;
    for part in path.split('.') {
        if mapping["enabled"] == false
            || mapping["type"] == "geo_point"
            || mapping["type"] == "geo_shape"
        {
            return true;
        }
        mapping = &mapping["properties"][part];
    }
    !mapping.is_null()
}

/// The paths of the given mappings that are meant for a field of the document. An alias, or the target of a
/// `copy_to`, is not.
pub fn mapped_paths(given: &Object) -> Vec<String> {
    let (mut paths, mut copies) = (Vec::new(), Vec::new());
    let mut objects = vec![(String::new(), given)];
    while let Some((prefix, object)) = objects.pop() {
        for (name, field) in object
            .get("properties")
            .and_then(Value::as_object)
            .into_iter()
            .flatten()
        {
            let path = format!("{prefix}{name}");
            let targets = field["copy_to"]
                .as_array()
                .map_or(std::slice::from_ref(&field["copy_to"]), Vec::as_slice);
            copies.extend(targets.iter().filter_map(Value::as_str));
            match field.as_object() {
                Some(inner) if inner.contains_key("properties") => {
                    objects.push((format!("{path}."), inner))
                }
                _ if field["type"] == "alias" || field["type"] == "constant_keyword" => {}
                _ => paths.push(path),
            }
        }
    }
    paths.retain(|path| !copies.contains(&path.as_str()));
    paths
}

/// Every field of some mappings, by its path.
pub fn mapped_fields(mappings: &Value) -> Vec<(String, &Value)> {
    let (mut fields, mut objects) = (Vec::new(), vec![(String::new(), mappings)]);
    while let Some((prefix, object)) = objects.pop() {
        for (name, field) in object["properties"].as_object().into_iter().flatten() {
            fields.push((format!("{prefix}{name}"), field));
            objects.push((format!("{prefix}{name}."), field));
        }
    }
    fields
}

/// Makes it if it is not there.
pub fn property<'a>(mapping: &'a mut Value, path: &str) -> &'a mut Value {
    path.split('.').fold(mapping, |mapping, part| {
        if !mapping.is_object()
            || !(mapping["properties"].is_object() || mapping["properties"].is_null())
        {
            *mapping = json!({});
        }
        &mut mapping["properties"][part]
    })
}

fn overlay(mapping: &mut Value, given: &Object) {
    let stays_an_object = given
        .get("type")
        .is_none_or(|ty| ty == "object" || ty == "nested")
        && given.get("enabled").is_none_or(|enabled| enabled != false);
    if mapping.get("properties").is_none() || !stays_an_object {
        *mapping = given.clone().into();
        return;
    }
    for (key, value) in given {
        match value.as_object().filter(|_| key == "properties") {
            Some(properties) => {
                properties
                    .iter()
                    .for_each(|(name, field)| match field.as_object() {
                        Some(field) => overlay(property(mapping, name), field),
                        None => *property(mapping, name) = field.clone(),
                    })
            }
            None => mapping[key] = value.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::types::Kind;

    #[test]
    fn given_mappings_replace_leaves_and_keep_their_siblings() {
        let text = Type {
            sql: String::new(),
            kind: Kind::Text,
            array: false,
            extension: None,
        }
        .mapping();
        let mut mapping =
            json!({"properties": {"a": text, "list": {"properties": {"b": text, "c": text}}}});
        let given = json!({"dynamic": false, "properties": {
            "a": {"type": "keyword"}, "list": {"type": "nested"}, "list.b": {"type": "long"}}});
        overlay(&mut mapping, given.as_object().unwrap());
        let list = json!({"type": "nested", "properties": {"b": {"type": "long"}, "c": text}});
        assert_eq!(
            mapping,
            json!({"dynamic": false, "properties": {"a": {"type": "keyword"}, "list": list}})
        );
    }
}
