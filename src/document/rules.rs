//! What can be refused without a database. The CRD repeats some of this in CEL, to fail at `kubectl apply`.

use crate::api::{Entry, MAX_DEPTH, MAX_ENTRIES, MAX_LIST_LENGTH, Shape};

/// Entries as `(position, parent's position)`, parents first, and what keeps any of them out of that order.
pub struct Hierarchy {
    pub order: Vec<(usize, Option<usize>)>,
    pub problems: Vec<(usize, String)>,
}

pub fn hierarchy(entries: &[Entry]) -> Result<Hierarchy, String> {
    if entries.is_empty() || entries.len() > MAX_ENTRIES {
        return Err(format!(
            "tables has {} entries; give from 1 to {MAX_ENTRIES}",
            entries.len()
        ));
    }
    let position = |name: &str| entries.iter().position(|entry| entry.name == name);
    let parent = |at: usize| {
        entries[at]
            .parent
            .as_deref()
            .map_or(Some(0), position)
            .filter(|_| at > 0)
    };
    let (mut depths, mut problems) = (Vec::new(), Vec::new());
    for (at, entry) in entries.iter().enumerate() {
        problems.extend(combinations(entry, at == 0).map(|problem| (at, problem)));
        let line: Vec<_> = std::iter::successors(Some(at), |&at| parent(at))
            .take(entries.len() + 1)
            .collect();
        if position(&entry.name) != Some(at) {
            problems.push((
                at,
                "another entry has this name; rename one, and use `as` to keep its field's name"
                    .into(),
            ));
        } else if at > 0 && parent(at).is_none() {
            problems.push((
                at,
                "its parent names no entry; use the `name` of one".into(),
            ));
        } else if line.len() > entries.len() {
            problems.push((
                at,
                "its parents form a circle; lead them to the first entry".into(),
            ));
        } else if line.len() > MAX_DEPTH {
            problems.push((
                at,
                format!("it is more than {MAX_DEPTH} entries deep; hang it closer to the root"),
            ));
        } else if line.last() == Some(&0) {
            depths.push((line.len(), at));
        }
        if entry.required == Some(true)
            && parent(at).is_some_and(|parent| entries[parent].ancestors.is_some())
        {
            problems.push((
                at,
                "required has no defined meaning below ancestors; remove it".into(),
            ));
        }
    }
    depths.sort_unstable();
    Ok(Hierarchy {
        order: depths.into_iter().map(|(_, at)| (at, parent(at))).collect(),
        problems,
    })
}

fn combinations(entry: &Entry, is_root: bool) -> impl Iterator<Item = String> {
    let shape = entry.shape.unwrap_or_default();
    let child_keys = [
        ("parent", entry.parent.is_some()),
        ("join", entry.join.is_some()),
        ("through", entry.through.is_some()),
        ("ancestors", entry.ancestors.is_some()),
        ("as", entry.field.is_some()),
        ("shape", shape != Shape::Object),
        ("value", entry.value.is_some()),
        ("aggregates", entry.aggregates.is_some()),
        ("orderBy", entry.order_by.is_some()),
        ("limit", entry.limit.is_some()),
        ("required", entry.required == Some(true)),
        ("hidden", entry.hidden == Some(true)),
    ];
    let on_root = child_keys
        .into_iter()
        .filter(move |(_, given)| is_root && *given);
    let has_fields =
        entry.columns.is_some() || entry.fields.is_some() || entry.changed_at.is_some();
    let orders_or_filters =
        entry.through.is_some() || entry.filter.is_some() || entry.order_by.is_some();
    let junction_join = entry
        .through
        .as_ref()
        .and_then(|through| through.join.as_ref());
    let has_address = entry.id_format.is_some() || entry.routing.is_some();
    let rules = [
        (
            !is_root && (entry.id.is_some() || entry.retention.is_some()),
            "id and retention belong on the first entry",
        ),
        (
            !is_root && (has_address || entry.omit.is_some()),
            "idFormat, routing and omit belong on the first entry",
        ),
        (
            entry.value.is_some() && entry.spread.is_some(),
            "value leaves no object to spread into; use fields",
        ),
        (
            entry.value.is_some() && has_fields,
            "value stands in place of an object; remove it, or columns, fields and changedAt",
        ),
        (
            entry.value.is_some() && shape == Shape::Flat,
            "Flat needs field names; use fields in place of value",
        ),
        (
            entry.field.is_some() && shape == Shape::Flat,
            "a Flat entry has no field of its own; remove `as`",
        ),
        (
            entry.ancestors.is_some() && shape != Shape::List,
            "ancestors gives many rows; set shape: List",
        ),
        (
            entry.ancestors.is_some() && orders_or_filters,
            "ancestors cannot go with through, where or orderBy; remove them",
        ),
        (
            entry.limit.is_some() && shape != Shape::List,
            "limit applies to a list; set shape: List, or remove limit",
        ),
        (
            entry.id.as_ref().is_some_and(Vec::is_empty),
            "id is empty; name its columns, or remove it",
        ),
        (
            entry
                .join
                .iter()
                .chain(&entry.ancestors)
                .chain(junction_join)
                .any(|pairs| pairs.is_empty()),
            "a join is empty; give {own column: other column}, or remove it",
        ),
    ];
    let bad_limit = entry
        .limit
        .filter(|limit| !(1..=MAX_LIST_LENGTH as i32).contains(limit));
    on_root
        .map(|(key, _)| {
            format!("the first entry is the root, on which {key} has no meaning; remove it")
        })
        .chain(
            rules
                .into_iter()
                .filter(|(broken, _)| *broken)
                .map(|(_, problem)| problem.into()),
        )
        .chain(bad_limit.map(|limit| format!("limit is {limit}; give from 1 to {MAX_LIST_LENGTH}")))
}
