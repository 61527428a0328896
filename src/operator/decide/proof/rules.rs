//! Chooses the rules of a run: which indices it compares, which fields it ignores, and in which
//! order it reads the documents.

use super::polls;
use crate::{
    operator::{decide::revisions::candidate, model::View},
    protocol::{
        state::{Revision, Task},
        work::ComparisonRules,
    },
    search::indices::IndexInfo,
    verify::forms::Leniency,
};

/// The gate does not judge by a live index of our own, so only about this many of that index's
/// documents are compared.
const LIVE_SAMPLE: i64 = 10_000;

/// Returns the rules for a run that begins now.
pub fn for_new_run(view: View, revision: &Revision, task: Task) -> ComparisonRules {
    let serves_as_poll = task != Task::Backfill && polls::expects_differences(view, revision);
    let mut rules = ComparisonRules {
        repair: task == Task::Sweep || serves_as_poll,
        ..for_own_index(view, revision)
    };
    if !compares_whole_index(task) {
        return rules;
    }

    rules.live_index = candidate::live_index_beside(view, revision);
    rules
        .count_by
        .clone_from(&view.spec().verification.count_by);
    let has_live_index = rules.live_index.is_some();
    let is_live_index_foreign = has_live_index && view.live().is_none();
    if is_live_index_foreign {
        rules.leniency = Some(Leniency::new(&revision.plan, &revision.mappings));
    }

    // Another indexer's index is compared whole. The buckets of `countBy` also need every document
    // of the source, and of both indices.
    if is_live_index_foreign || rules.count_by.is_some() {
        return rules;
    }

    if has_live_index {
        rules.live_one_in = sampling_interval(view, revision);
    }
    let reads_whole_live_index = has_live_index && rules.live_one_in.is_none();
    rules.values_by_scan = !reads_whole_live_index && can_be_read_in_stored_order(view, revision);
    rules
}

/// Returns the rules for a comparison that begins now, and looks only at the revision's own index.
pub fn for_own_index(view: View, revision: &Revision) -> ComparisonRules {
    ComparisonRules {
        ignore: ignored_fields(view, revision),
        as_of: view.now.as_second(),
        ..ComparisonRules::default()
    }
}

/// Says whether a run can still be finished under the rules that it began with.
pub fn still_apply(view: View, revision: &Revision, rules: &ComparisonRules) -> bool {
    let has_lost_live_index = rules.live_index.is_some()
        && rules.live_index != candidate::live_index_beside(view, revision);
    let has_lost_scans = rules.values_by_scan && !can_be_read_in_stored_order(view, revision);
    !has_lost_live_index && !has_lost_scans
}

/// Says whether a run with this task compares every document of the index.
pub fn compares_whole_index(task: Task) -> bool {
    matches!(task, Task::Verify | Task::Sweep)
}

/// Returns the fields that the spec ignores, and those that the index's ingest pipeline writes.
fn ignored_fields(view: View, revision: &Revision) -> Vec<String> {
    let in_spec = &view.spec().verification.ignore_fields;
    let mut ignored = in_spec.clone();
    for path in &revision.ingested_fields {
        if !in_spec.contains(path) {
            ignored.push(path.clone());
        }
    }
    ignored
}

/// Returns `n` such that comparing one live document in `n` gives a large enough sample. Returns
/// `None` if the index is so small that every document is compared.
fn sampling_interval(view: View, revision: &Revision) -> Option<usize> {
    let documents = view.documents(&view.names.index(&revision.id)).unwrap_or(0);
    let one_in = documents / LIVE_SAMPLE;
    if one_in > 1 {
        Some(one_in as usize)
    } else {
        None
    }
}

/// Says whether the documents can be compared in the order in which the engine stores them.
///
/// Routed documents cannot, since only a row can tell where such a document belongs. The searches
/// for this order also need the engine's usual limits.
fn can_be_read_in_stored_order(view: View, revision: &Revision) -> bool {
    let index = view.names.index(&revision.id);
    let info = view
        .observed
        .search
        .last()
        .and_then(|search| search.indices.get(&index));
    revision.plan.routing.is_none() && !info.is_some_and(IndexInfo::has_lowered_search_limits)
}
