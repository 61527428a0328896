//! InnoDB carries out a foreign key's CASCADE or SET NULL below the log, which shows only the row that set it off.
//!
//! So each rule is followed down, through any tables, to the plan's. Rows that it changes there are *covered* if every
//! way from them to a document is. One is covered if the event has the values by which the rows join, or if they hang
//! from the row above by that very foreign key: the row above has then changed too, and answers for them.

use std::collections::{BTreeMap, BTreeSet};

use super::tables::{self, Action, Rule, Table};
use crate::{
    api::Reason,
    document::plan::{Cascade, CascadeTrace, Column, Join, Plan, TableName, TableUse},
    fault::Fault,
    source::mysql::types,
};

/// What becomes of some rows of one table.
#[derive(Clone)]
struct Effect<'a> {
    rule: &'a Rule,
    /// Or else the rule's columns change.
    deletes: bool,
    /// For some of the table's columns, the event's column that has their value.
    known: BTreeMap<&'a String, &'a String>,
}

/// One way in which a table's rows reach documents.
struct Way<'a> {
    table: &'a TableName,
    side: Vec<Column>,
    /// What the rows hang from.
    above: Option<(&'a TableName, &'a Join)>,
    /// The side makes an id or a route, so equal values will not do.
    is_spelt: bool,
    /// A null in it leads somewhere too.
    is_evaluated: bool,
}

/// Adds the cascades to a plan, with the tables that set them off. `tables` has all that could.
pub fn add(plan: &mut Plan, tables: &[Table]) -> Vec<Fault> {
    let rules: Vec<_> = tables.iter().flat_map(|table| &table.rules).collect();
    let (mut cascades, mut problems) = (Vec::new(), Vec::new());
    for (&rule, on_delete) in rules.iter().flat_map(|rule| [(rule, true), (rule, false)]) {
        let mut effects = effects(rule, on_delete, &rules);
        effects.retain(|effect| matters(plan, effect));
        let Some(used) = effects
            .first()
            .and_then(|effect| plan.table(&effect.rule.table))
        else {
            continue;
        };
        match tables::find(tables, &rule.key.target) {
            Some(source) => cascades.push((
                used.entry.clone(),
                source,
                judge(plan, rule, on_delete, source, &effects),
            )),
            None => problems.push(unseen(used, &rule.key.target)),
        }
    }
    for (entry, source, cascade) in cascades {
        if cascade.loses.is_some() || !cascade.leads.is_empty() {
            capture(plan, entry, source, &cascade.columns);
            plan.cascades.push(cascade);
        }
    }
    // Migration tools rename constraints, and that must leave the plan as it is.
    plan.cascades
        .sort_by_cached_key(|cascade| serde_json::json!(cascade).to_string());
    plan.cascades.dedup();
    problems.dedup();
    problems
}

fn unseen(used: &TableUse, source: &TableName) -> Fault {
    let message = format!(
        "Entry {}: changes in {source} cascade to {}, so they must be followed too, and the user cannot see that table. \
         `indexpipe sql` prints the grants.",
        used.entry, used.name
    );
    Fault::new(Reason::PermissionDenied, message)
}

fn capture(plan: &mut Plan, entry: String, source: &Table, columns: &[String]) {
    let name = &source.outline.name;
    let at = plan
        .tables
        .iter()
        .position(|used| used.name == *name)
        .unwrap_or_else(|| {
            plan.tables.push(TableUse {
                name: name.clone(),
                entry,
                other_entries: Default::default(),
                columns: Default::default(),
                identity: Default::default(),
                full_identity: true,
                ambiguous: Default::default(),
            });
            plan.tables.len() - 1
        });
    for column in columns
        .iter()
        .filter_map(|name| source.outline.column(name))
    {
        plan.tables[at]
            .columns
            .insert(column.name.clone(), column.into());
        plan.tables[at].identity.insert(column.name.clone());
    }
}

/// All that follows from a delete in the rule's target, or from a change of the columns that it points at.
fn effects<'a>(first: &'a Rule, on_delete: bool, rules: &[&'a Rule]) -> Vec<Effect<'a>> {
    let apply = |rule: &'a Rule, is_deleted: bool, known: &BTreeMap<&'a String, &'a String>| {
        let action = if is_deleted {
            rule.on_delete
        } else {
            rule.on_update
        }?;
        let pairs = rule.key.columns.iter().zip(&rule.key.target_columns);
        let known = pairs
            .filter_map(|(own, target)| Some((own, *known.get(target)?)))
            .collect();
        Some(Effect {
            rule,
            deletes: is_deleted && action == Action::Cascade,
            known,
        })
    };
    let of_the_event = first
        .key
        .target_columns
        .iter()
        .map(|name| (name, name))
        .collect();
    let mut effects: Vec<_> = apply(first, on_delete, &of_the_event).into_iter().collect();
    let mut next = 0;
    while let Some(cause) = effects.get(next).cloned() {
        let is_touched = |rule: &Rule| {
            cause.deletes
                || rule
                    .key
                    .target_columns
                    .iter()
                    .any(|name| cause.rule.key.columns.contains(name))
        };
        let set_off = rules
            .iter()
            .filter(|rule| rule.key.target == cause.rule.table && is_touched(rule));
        for effect in set_off.filter_map(|rule| apply(rule, cause.deletes, &cause.known)) {
            let is_the_same = |known: &Effect| {
                std::ptr::eq(known.rule, effect.rule)
                    && known.deletes == effect.deletes
                    && known.known == effect.known
            };
            if !effects.iter().any(is_the_same) {
                effects.push(effect);
            }
        }
        next += 1;
    }
    effects
}

fn matters(plan: &Plan, effect: &Effect) -> bool {
    let is_touched = |used: &TableUse| {
        effect.deletes
            || effect
                .rule
                .key
                .columns
                .iter()
                .any(|name| used.columns.contains_key(name))
    };
    plan.table(&effect.rule.table).is_some_and(is_touched)
}

fn judge(plan: &Plan, rule: &Rule, on_delete: bool, source: &Table, effects: &[Effect]) -> Cascade {
    let columns = rule.key.target_columns.clone();
    let mut cascade = Cascade {
        table: source.outline.name.clone(),
        on_delete,
        columns,
        leads: Vec::new(),
        loses: None,
    };
    for effect in effects {
        let table = &effect.rule.table;
        let known = effect.known.iter().filter_map(|(&own, &theirs)| {
            Some((own.clone(), Column::from(source.outline.column(theirs)?)))
        });
        let lead = CascadeTrace {
            table: table.clone(),
            columns: known
                .filter(|(_, column)| types::can_be_key(&column.ty))
                .collect(),
        };
        let open: Vec<_> = ways(plan)
            .into_iter()
            .filter(|way| way.table == table && !hangs_by(way, effect.rule))
            .collect();
        let (led, lost): (Vec<_>, Vec<_>) = open
            .iter()
            .partition(|way| is_led(way, &lead, effect.deletes));
        if !lost.is_empty() || resets_a_clock(plan, effect) {
            cascade.loses.get_or_insert(table.clone());
        }
        if !led.is_empty() && !cascade.leads.contains(&lead) {
            cascade.leads.push(lead);
        }
    }
    cascade
}

fn ways(plan: &Plan) -> Vec<Way<'_>> {
    let side = [&plan.id[..], plan.routing_columns()].concat();
    let mut ways = vec![Way {
        table: &plan.nodes[0].table,
        side,
        above: None,
        is_spelt: true,
        is_evaluated: plan.routing.is_some(),
    }];
    let mut add = |table, join: &Join, above| {
        let is_evaluated = join
            .own
            .iter()
            .any(|column| column.computed.is_some() || column.ty.array);
        ways.push(Way {
            table,
            side: join.own.clone(),
            above,
            is_spelt: is_evaluated,
            is_evaluated,
        });
    };
    for node in &plan.nodes {
        let Some(mut above) = node.parent.map(|parent| &plan.nodes[parent].table) else {
            continue;
        };
        if let Some(junction) = &node.through {
            add(
                &junction.table,
                &junction.join,
                Some((above, &junction.join)),
            );
            above = &junction.table;
        }
        // An ancestor belongs to a document by the rows below it.
        add(
            &node.table,
            &node.join,
            node.ancestors.is_none().then_some((above, &node.join)),
        );
        if let Some(step) = &node.ancestors {
            add(&node.table, step, None);
        }
    }
    ways
}

fn hangs_by(way: &Way, rule: &Rule) -> bool {
    let Some((_, join)) = way.above.filter(|(table, _)| **table == rule.key.target) else {
        return false;
    };
    let plain = join
        .own
        .iter()
        .zip(&join.other)
        .filter(|(own, other)| own.computed.is_none() && other.computed.is_none());
    let pairs: BTreeSet<_> = plain.map(|(own, other)| (&own.name, &other.name)).collect();
    rule.key
        .columns
        .iter()
        .zip(&rule.key.target_columns)
        .all(|pair| pairs.contains(&pair))
}

fn is_led(way: &Way, lead: &CascadeTrace, deletes: bool) -> bool {
    let is_known = |column: &Column| {
        lead.columns
            .get(&column.name)
            .is_some_and(|known| !way.is_spelt || types::has_one_spelling(&known.ty))
    };
    (deletes || !way.is_evaluated) && way.side.iter().flat_map(Column::reads).all(is_known)
}

/// Only a sweep can then put its `changedAt` right.
fn resets_a_clock(plan: &Plan, effect: &Effect) -> bool {
    let clocks = plan
        .changed_at
        .iter()
        .filter(|clock| clock.table == effect.rule.table && !effect.deletes);
    clocks
        .flat_map(|clock| clock.key.iter().chain([&clock.column]))
        .any(|column| effect.rule.key.columns.contains(&column.name))
}

/// Says beforehand which statements will cost a sweep.
pub fn warnings(plan: &Plan) -> Vec<String> {
    let (mut deletes, mut updates) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
    for cascade in &plan.cascades {
        let Some(lost) = &cascade.loses else { continue };
        if cascade.on_delete {
            deletes
                .entry(&cascade.table)
                .or_default()
                .insert(lost.to_string());
        } else {
            updates.insert(format!(
                "{} ({})",
                cascade.table,
                cascade.columns.join(", ")
            ));
        }
    }
    let about = |(table, lost): (&TableName, BTreeSet<String>)| {
        format!("{table} (to {})", Vec::from_iter(lost).join(", "))
    };
    let mut warnings = Vec::new();
    if !deletes.is_empty() {
        warnings.push(format!(
            "Each delete in these tables costs a sweep, since it cascades to rows that MySQL does not log and nothing else \
             leads to: {}. Where such deletes are frequent, make the foreign keys that point at that table RESTRICT, and \
             have the application change those rows first.",
            Vec::from_iter(deletes.into_iter().map(about)).join("; ")
        ));
    }
    if !updates.is_empty() {
        warnings.push(format!(
            "A change of one of these keys costs a sweep, since it cascades: {}.",
            Vec::from_iter(updates).join(", ")
        ));
    }
    warnings
}
