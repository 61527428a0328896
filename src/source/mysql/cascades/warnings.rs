//! Tells the user beforehand which statements will cost a sweep.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    document::plan::{Plan, TableName},
    source::text::list,
};

/// Returns at most one warning about deletes, and one about changes of keys.
pub fn costly_statements(plan: &Plan) -> Vec<String> {
    let mut warnings = Vec::new();
    warnings.extend(costly_deletes(plan));
    warnings.extend(costly_key_changes(plan));
    warnings
}

fn costly_deletes(plan: &Plan) -> Option<String> {
    let mut lost_by_source = BTreeMap::<&TableName, BTreeSet<String>>::new();
    for cascade in &plan.cascades {
        if cascade.on_delete
            && let Some(lost) = &cascade.loses
        {
            let lost_tables = lost_by_source.entry(&cascade.table).or_default();
            lost_tables.insert(lost.to_string());
        }
    }
    if lost_by_source.is_empty() {
        return None;
    }

    let sources: Vec<_> = lost_by_source
        .iter()
        .map(|(table, lost)| format!("{table} (to {})", list(lost)))
        .collect();
    Some(format!(
        "Each delete in these tables costs a sweep, since it cascades to rows that MySQL does not \
         log and nothing else leads to: {}. Where such deletes are frequent, make the foreign keys \
         that point at that table RESTRICT, and have the application change those rows first.",
        sources.join("; ")
    ))
}

fn costly_key_changes(plan: &Plan) -> Option<String> {
    let mut keys = BTreeSet::new();
    for cascade in &plan.cascades {
        if !cascade.on_delete && cascade.loses.is_some() {
            keys.insert(format!("{} ({})", cascade.table, list(&cascade.columns)));
        }
    }
    if keys.is_empty() {
        return None;
    }

    Some(format!(
        "A change of one of these keys costs a sweep, since it cascades: {}.",
        list(keys)
    ))
}
