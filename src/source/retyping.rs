//! Following a column's new type: in place where the index's ids and mappings stay, and otherwise by a rebuild.

use std::collections::BTreeMap;

use crate::document::{
    fields,
    plan::{Column, Node, Output, Plan, TableUse},
    types::{Kind, Type},
};

/// What an index rests on, by a name that messages and the file of `check --types` use.
pub type Footprint = BTreeMap<String, String>;

/// How the types under a plan have changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Retyping {
    /// A sentence for each column, or expression, without its full stop.
    pub changes: Vec<String>,
    /// Why the index cannot stay. `None` if the new types are followed in place.
    pub rebuild_cause: Option<String>,
}

impl Retyping {
    /// `None` if every type that a user would name is the same.
    pub fn between(was: &Plan, now: &Plan) -> Option<Self> {
        let rebuild_cause = rebuild_cause(&footprint(was), &footprint(now));
        let mut changes = Vec::new();
        for (used, was, now) in
            columns(was, now).filter(|(_, was, now)| was.declared != now.declared)
        {
            let name = format!("{}.{}", used.name, was.name);
            changes.push(column_change(
                used.entry_of(&was.name),
                &name,
                &was.declared,
                &now.declared,
            ));
        }
        if changes.is_empty() && rebuild_cause.is_some() {
            // A function was redefined, or a column changed within what the database calls one type.
            let retyped = outputs(was, now).find(|(_, was, now)| was.ty != now.ty);
            changes.push(match retyped {
                Some((node, output, _)) => {
                    format!("Entry {}: {} now gives another type", node.name, output.sql)
                }
                None => format!(
                    "Entry {}: its key or its routing has another type",
                    now.nodes[0].name
                ),
            });
        }
        (!changes.is_empty()).then_some(Self {
            changes,
            rebuild_cause,
        })
    }

    pub fn describe(&self) -> String {
        format!(
            "{}. {}",
            self.changes.join(". "),
            consequence(self.rebuild_cause.as_deref())
        )
    }
}

pub fn column_change(entry: &str, column: &str, was: &str, now: &str) -> String {
    let [was, now] = [was, now].map(|name| name.trim_start_matches("pg_catalog."));
    format!("Entry {entry}: {column} changed from {was} to {now}")
}

pub fn consequence(rebuild_cause: Option<&str>) -> String {
    match rebuild_cause {
        Some(cause) => format!(
            "That is followed by a rebuild, since {cause}. The live index takes no changes until the new one has passed \
             the gate."
        ),
        None => "That is followed in place, with a sweep and no rebuild.".into(),
    }
}

pub fn footprint(plan: &Plan) -> Footprint {
    let mut footprint = Footprint::new();
    for (path, ty) in fields::leaves(plan) {
        footprint.insert(
            format!("mapping of {path}"),
            ty.mapping()["type"].as_str().unwrap_or_default().into(),
        );
    }
    for (what, columns) in [
        ("form of ids", &plan.id[..]),
        ("form of routes", plan.routing_columns()),
    ] {
        if !columns.is_empty() {
            let spellings: Vec<_> = columns.iter().map(|column| spelling(&column.ty)).collect();
            footprint.insert(what.into(), spellings.join(", "));
        }
    }
    footprint
}

/// Only what both have is compared, since a spec may have gained or lost a field between them.
pub fn rebuild_cause(was: &Footprint, now: &Footprint) -> Option<String> {
    was.iter().find_map(|(what, was)| {
        let now = now.get(what).filter(|now| *now != was)?;
        Some(format!("the {what} changes from {was} to {now}"))
    })
}

/// Types that have this in common spell a value alike in an id or a route.
fn spelling(ty: &Type) -> String {
    match ty.kind {
        Kind::Integer | Kind::Unsigned => "integer".into(),
        Kind::Text | Kind::Enum => "text".into(),
        _ => ty.sql.replace('"', ""),
    }
}

/// Whether indexers that still run `was` may misread an event, or build another document than `now` would.
pub fn outdates_indexers(was: &Plan, now: &Plan) -> bool {
    let is_widened = |was: &Type, now: &Type| {
        was.kind == now.kind
            && was.array == now.array
            && matches!(was.kind, Kind::Integer | Kind::Text)
    };
    let of_columns = columns(was, now).map(|(_, was, now)| (&was.ty, &now.ty));
    let of_outputs = outputs(was, now).map(|(_, was, now)| (&was.ty, &now.ty));
    of_columns
        .chain(of_outputs)
        .any(|(was, now)| was != now && !is_widened(was, now))
}

/// Each column in use that both plans have, as it was and as it is.
fn columns<'a>(
    was: &'a Plan,
    now: &'a Plan,
) -> impl Iterator<Item = (&'a TableUse, &'a Column, &'a Column)> {
    now.tables.iter().flat_map(|used| {
        let former = was.table(&used.name);
        used.columns
            .values()
            .filter_map(move |column| Some((used, former?.columns.get(&column.name)?, column)))
    })
}

/// The same for the values of two plans of one spec.
fn outputs<'a>(
    was: &'a Plan,
    now: &'a Plan,
) -> impl Iterator<Item = (&'a Node, &'a Output, &'a Output)> {
    let nodes = was.nodes.iter().zip(&now.nodes);
    nodes.flat_map(|(was, now)| {
        was.outputs()
            .zip(now.outputs())
            .map(move |(before, after)| (now, before, after))
    })
}
