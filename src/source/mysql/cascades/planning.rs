//! Records in a plan what each cascade does to the plan's documents.

use std::collections::BTreeMap;

use super::{
    effects::{Effect, RowChange, effects_of},
    paths::paths_of,
};
use crate::{
    api::Reason,
    document::plan::{Cascade, CascadeTrace, Column, Plan, TableName, TableUse},
    fault::Fault,
    source::mysql::{
        catalog::table::{CascadeRule, MySqlTable, find_table},
        types,
    },
};

/// Adds the cascades to a plan, with the tables that set them off. `tables` must have every table
/// that could set one off. Returns a problem for each such table that the user cannot see.
pub fn add_to_plan(plan: &mut Plan, tables: &[MySqlTable]) -> Vec<Fault> {
    let rules: Vec<_> = tables.iter().flat_map(|table| &table.rules).collect();

    // All cascades are worked out before any is added, since adding one adds tables to the plan.
    let mut found = Vec::new();
    let mut problems = Vec::new();
    for rule in &rules {
        for logged in [RowChange::Delete, RowChange::Update] {
            let mut effects = effects_of(rule, logged, &rules);
            effects.retain(|effect| matters(plan, effect));
            let first_effect = effects.first();
            let Some(used) = first_effect.and_then(|effect| plan.table(&effect.rule.table)) else {
                continue;
            };

            match find_table(tables, &rule.key.target) {
                Some(source) => found.push(FoundCascade {
                    cascade: describe_cascade(plan, rule, logged, source, &effects),
                    source,
                    entry: used.entry.clone(),
                }),
                None => problems.push(unseen_source(used, &rule.key.target)),
            }
        }
    }

    for found in found {
        let needs_handling = found.cascade.loses.is_some() || !found.cascade.leads.is_empty();
        if needs_handling {
            capture_source(plan, &found);
            plan.cascades.push(found.cascade);
        }
    }

    // Migration tools rename constraints, and that must leave the plan as it is.
    plan.cascades
        .sort_by_cached_key(|cascade| serde_json::json!(cascade).to_string());
    plan.cascades.dedup();
    problems.dedup();
    problems
}

/// A cascade that reaches one of the plan's tables.
struct FoundCascade<'a> {
    cascade: Cascade,
    /// The table whose logged change sets the cascade off.
    source: &'a MySqlTable,
    /// The entry that the cascade reaches first, to be named in messages about `source`.
    entry: String,
}

/// Returns true if an effect deletes rows that the plan uses, or changes a column that it uses.
fn matters(plan: &Plan, effect: &Effect) -> bool {
    match plan.table(&effect.rule.table) {
        // A transform may read any column.
        Some(_) if plan.is_transformed => true,
        Some(used) => effect.touches(|column| used.columns.contains_key(column)),
        None => false,
    }
}

/// Works out which of a cascade's effects can be followed from its event, and whether any cannot.
fn describe_cascade(
    plan: &Plan,
    rule: &CascadeRule,
    logged: RowChange,
    source: &MySqlTable,
    effects: &[Effect],
) -> Cascade {
    let paths = paths_of(plan);
    let mut cascade = Cascade {
        table: source.outline.name.clone(),
        on_delete: logged == RowChange::Delete,
        columns: rule.key.target_columns.clone(),
        leads: Vec::new(),
        loses: None,
    };

    for effect in effects {
        let table = &effect.rule.table;
        let trace = trace_of(effect, source);

        let mut is_trace_needed = false;
        let mut needs_sweep = spoils_changed_at(plan, effect);
        for path in &paths {
            if path.table != table || path.hangs_by(effect.rule) {
                continue;
            }
            if path.can_be_followed(&trace, effect.change) {
                is_trace_needed = true;
            } else {
                needs_sweep = true;
            }
        }

        if needs_sweep && cascade.loses.is_none() {
            cascade.loses = Some(table.clone());
        }
        if is_trace_needed && !cascade.leads.contains(&trace) {
            cascade.leads.push(trace);
        }
    }
    cascade
}

/// Returns what an event of `source` tells of an effect's rows.
fn trace_of(effect: &Effect, source: &MySqlTable) -> CascadeTrace {
    let mut columns = BTreeMap::new();
    for (&own_name, &name_in_event) in &effect.known {
        if let Some(column) = source.outline.column(name_in_event)
            && types::can_be_key(&column.ty)
        {
            columns.insert(own_name.clone(), Column::from(column));
        }
    }
    CascadeTrace {
        table: effect.rule.table.clone(),
        columns,
    }
}

/// Returns true if an effect changes a changed-at column, or the key of that column's table. Only a
/// sweep can then put `changedAt` right.
fn spoils_changed_at(plan: &Plan, effect: &Effect) -> bool {
    if effect.change == RowChange::Delete {
        return false;
    }

    plan.changed_at
        .iter()
        .filter(|watched| watched.table == effect.rule.table)
        .flat_map(|watched| watched.key.iter().chain([&watched.column]))
        .any(|column| effect.rule.key.columns.contains(&column.name))
}

/// Makes the plan capture the table that sets off a cascade, with the columns that it needs.
fn capture_source(plan: &mut Plan, found: &FoundCascade) {
    let source = &found.source.outline;
    let known = plan.tables.iter().position(|used| used.name == source.name);
    let index = known.unwrap_or(plan.tables.len());
    if known.is_none() {
        plan.tables.push(TableUse {
            name: source.name.clone(),
            entry: found.entry.clone(),
            other_entries: Default::default(),
            columns: Default::default(),
            identity: Default::default(),
            full_identity: true,
            ambiguous: Default::default(),
        });
    }

    let used = &mut plan.tables[index];
    for name in &found.cascade.columns {
        if let Some(column) = source.column(name) {
            used.columns.insert(column.name.clone(), column.into());
            used.identity.insert(column.name.clone());
        }
    }
}

fn unseen_source(used: &TableUse, source: &TableName) -> Fault {
    let message = format!(
        "Entry {}: changes in {source} cascade to {}, so they must be followed too, and the user \
         cannot see that table. `indexpipe sql` prints the grants.",
        used.entry, used.name
    );
    Fault::new(Reason::PermissionDenied, message)
}
