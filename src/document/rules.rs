//! The rules for a spec's entries that can be checked without a database.
//!
//! The CRD repeats some of these rules in CEL, so that a mistake already fails at `kubectl apply`.

use crate::api::{Entry, Follow, MAX_DEPTH, MAX_ENTRIES, MAX_LIST_LENGTH, Shape, Span};

const MIN_POLL: Span = Span::seconds(1);

/// The advice for an entry that seems to be meant as a second root.
pub const ONE_ROOT: &str = "A pipeline has one root. For several kinds of thing in one index, give \
    the first entry a query that joins them by UNION ALL, with a constant column for the kind and \
    an idFormat such as {kind}_{id}";

/// How the entries hang together. An entry is named by its position in the spec's `tables`.
pub struct Hierarchy {
    /// Each entry that leads to the root, with its parent. Parents come before their children.
    pub order: Vec<(usize, Option<usize>)>,
    /// Each broken rule, after the entry that breaks it. Some keep their entry out of `order`.
    pub problems: Vec<(usize, String)>,
}

/// Sorts the entries from the root down, and checks each of them. Returns an error only if there
/// are no entries or too many.
pub fn hierarchy(entries: &[Entry]) -> Result<Hierarchy, String> {
    if entries.is_empty() || entries.len() > MAX_ENTRIES {
        let count = entries.len();
        return Err(format!(
            "tables has {count} entries; give from 1 to {MAX_ENTRIES}"
        ));
    }

    let mut by_depth = Vec::new();
    let mut problems = Vec::new();
    for (position, entry) in entries.iter().enumerate() {
        let mut entry_problems = if position == 0 {
            root_problems(entry)
        } else {
            child_problems(entry)
        };
        entry_problems.extend(combination_problems(entry));
        entry_problems.extend(origin_problems(entry));

        match depth(entries, position) {
            Ok(Some(depth)) => by_depth.push((depth, position)),
            Ok(None) => {}
            Err(problem) => entry_problems.push(problem),
        }

        let is_below_ancestors =
            parent_of(entries, position).is_some_and(|parent| entries[parent].ancestors.is_some());
        if is_below_ancestors && entry.required == Some(true) {
            let problem = "required has no defined meaning below ancestors; remove it";
            entry_problems.push(problem.into());
        }

        for problem in entry_problems {
            problems.push((position, problem));
        }
    }

    by_depth.sort_unstable();
    let order = by_depth
        .into_iter()
        .map(|(_, position)| (position, parent_of(entries, position)))
        .collect();
    Ok(Hierarchy { order, problems })
}

/// Returns the position of the first entry that has this name.
fn position_of(entries: &[Entry], name: &str) -> Option<usize> {
    entries.iter().position(|entry| entry.name == name)
}

/// Returns the position of an entry's parent. Returns `None` for the root, and for an entry whose
/// `parent` names no entry.
fn parent_of(entries: &[Entry], position: usize) -> Option<usize> {
    if position == 0 {
        return None;
    }
    match &entries[position].parent {
        Some(name) => position_of(entries, name),
        None => Some(0),
    }
}

/// Returns how deep an entry is, where the root's depth is 1, or why it has no place in the tree.
///
/// Returns `Ok(None)` if an entry further up names an unknown parent. The problem is then reported
/// for that entry alone.
fn depth(entries: &[Entry], position: usize) -> Result<Option<usize>, String> {
    if position_of(entries, &entries[position].name) != Some(position) {
        return Err(
            "another entry has this name; rename one, and use `as` to keep its field's name".into(),
        );
    }
    if position > 0 && parent_of(entries, position).is_none() {
        return Err("its parent names no entry; use the `name` of one".into());
    }

    let mut depth = 1;
    let mut topmost = position;
    while let Some(parent) = parent_of(entries, topmost) {
        topmost = parent;
        depth += 1;
        if depth > entries.len() {
            return Err("its parents form a circle; lead them to the first entry".into());
        }
    }

    if depth > MAX_DEPTH {
        return Err(format!(
            "it is more than {MAX_DEPTH} entries deep; hang it closer to the root"
        ));
    }
    if topmost != 0 {
        return Ok(None);
    }
    Ok(Some(depth))
}

/// Finds the keys of the root that have a meaning only for a child.
fn root_problems(root: &Entry) -> Vec<String> {
    let child_keys = [
        ("parent", root.parent.is_some()),
        ("join", root.join.is_some()),
        ("through", root.through.is_some()),
        ("ancestors", root.ancestors.is_some()),
        ("as", root.field.is_some()),
        ("shape", root.shape.unwrap_or_default() != Shape::Object),
        ("value", root.value.is_some()),
        ("aggregates", root.aggregates.is_some()),
        ("orderBy", root.order_by.is_some()),
        ("limit", root.limit.is_some()),
        ("required", root.required == Some(true)),
        ("hidden", root.hidden == Some(true)),
    ];

    let mut problems = Vec::new();
    for (key, is_given) in child_keys {
        if is_given {
            problems.push(format!(
                "the first entry is the root, on which {key} has no meaning; remove it"
            ));
        }
    }
    problems
}

/// Finds the keys of a child that have a meaning only for the root.
fn child_problems(child: &Entry) -> Vec<String> {
    let mut problems = Vec::new();
    if child.id.is_some() || child.retention.is_some() {
        problems.push(format!(
            "id and retention belong on the first entry. {ONE_ROOT}"
        ));
    }
    if child.id_format.is_some() || child.routing.is_some() || child.omit.is_some() {
        problems.push(format!(
            "idFormat, routing and omit belong on the first entry. {ONE_ROOT}"
        ));
    }
    problems
}

/// Finds the keys of any entry that cannot go together, and the values that make no sense.
fn combination_problems(entry: &Entry) -> Vec<String> {
    let shape = entry.shape.unwrap_or_default();
    let mut problems = Vec::new();

    if entry.value.is_some() {
        if entry.spread.is_some() {
            problems.push("value leaves no object to spread into; use fields".into());
        }
        if entry.columns.is_some() || entry.fields.is_some() || entry.changed_at.is_some() {
            problems.push(
                "value stands in place of an object; remove it, or columns, fields and changedAt"
                    .into(),
            );
        }
        if shape == Shape::Flat {
            problems.push("Flat needs field names; use fields in place of value".into());
        }
    }
    if entry.field.is_some() && shape == Shape::Flat {
        problems.push("a Flat entry has no field of its own; remove `as`".into());
    }

    if entry.ancestors.is_some() {
        if shape != Shape::List {
            problems.push("ancestors gives many rows; set shape: List".into());
        }
        if entry.through.is_some() || entry.filter.is_some() || entry.order_by.is_some() {
            problems.push("ancestors cannot go with through, where or orderBy; remove them".into());
        }
    }
    if entry.limit.is_some() && shape != Shape::List {
        problems.push("limit applies to a list; set shape: List, or remove limit".into());
    }

    if entry.id.as_ref().is_some_and(Vec::is_empty) {
        problems.push("id is empty; name its columns, or remove it".into());
    }
    if has_empty_join(entry) {
        problems.push("a join is empty; give {own column: other column}, or remove it".into());
    }
    if let Some(limit) = entry.limit
        && !(1..=MAX_LIST_LENGTH as i32).contains(&limit)
    {
        problems.push(format!(
            "limit is {limit}; give from 1 to {MAX_LIST_LENGTH}"
        ));
    }
    problems
}

/// Finds the mistakes in the keys that say where an entry's rows come from, and how they change.
fn origin_problems(entry: &Entry) -> Vec<String> {
    let mut problems = Vec::new();
    if entry.table.is_empty() == entry.query.is_none() {
        problems.push("an entry takes its rows from one place; give either table or query".into());
    }

    let followed = entry.followed();
    for follow in followed {
        if let Some(problem) = follow_problem(follow, followed) {
            problems.push(format!("{} under follows {problem}", follow.table));
        }
    }

    let mut periods = followed
        .iter()
        .map(|follow| follow.poll)
        .chain([entry.poll]);
    if periods.any(|period| period.is_some_and(|period| period < MIN_POLL)) {
        problems.push(format!("poll is too short; give at least {MIN_POLL}"));
    }
    problems
}

/// Returns what is wrong with one item of `follows`. The text completes a sentence about its table.
fn follow_problem(follow: &Follow, followed: &[Follow]) -> Option<String> {
    let ways = [
        follow.join.is_some(),
        follow.all == Some(true),
        follow.poll.is_some(),
    ];
    if ways.iter().filter(|&&is_given| is_given).count() != 1 {
        return Some("needs exactly one of join, all: true and poll".into());
    }
    if follow.join.as_ref().is_some_and(|join| join.is_empty()) {
        return Some("has an empty join; give {its column: the entry's column}".into());
    }

    let via = follow.via.as_ref()?;
    if follow.join.is_none() {
        return Some("has via, which goes only with join; remove it".into());
    }
    let leads_on = followed
        .iter()
        .any(|other| other.table == *via && other != follow && other.poll.is_none());
    if !leads_on {
        return Some(format!(
            "goes via {via}, which must be in the same list with a join or all: true; add it"
        ));
    }
    None
}

/// Returns true if `join`, `ancestors` or the junction's `join` is given without any columns.
fn has_empty_join(entry: &Entry) -> bool {
    let junction_join = entry
        .through
        .as_ref()
        .and_then(|through| through.join.as_ref());
    let joins = [entry.join.as_ref(), entry.ancestors.as_ref(), junction_join];
    joins.into_iter().flatten().any(|join| join.is_empty())
}
