//! Decides how much each spot check compares.
//!
//! A check draws 100 documents from the index and 200 rows from the source. Drift in one document
//! of a hundred escapes one such sample with a chance of 37%, and ten in a row with a chance of
//! 0.004%. No sample could promise to find one document, so a small index is also compared whole,
//! in turns.

use std::time::Duration;

use crate::{
    api::DEFAULT_ROWS_PER_SECOND,
    operator::model::View,
    protocol::{
        spot_check::{MAX_WHOLE_ROWS, SpotCheck, WHOLE_UP_TO},
        state::Revision,
    },
    search::indices::IndexInfo,
};

pub const EVERY: Duration = Duration::from_secs(15);
/// Passes are a few seconds apart, so a check that is due within this time begins at once.
pub const EARLY_BY: Duration = Duration::from_secs(1);

/// This many ids are remembered, and each check looks for the oldest of them. All have had their
/// turn after eight checks.
pub const MAX_REMEMBERED: usize = 1000;
const REMEMBERED_PER_CHECK: usize = 125;

const FULL_SIZE: usize = 100;
/// The size for an index whose whole checks cover every document and every row.
const SIZE_BETWEEN_WHOLES: usize = 20;
const LEAST_SIZE: usize = 5;
/// The size of the first check, when nothing is known of what a document costs.
const FIRST_SIZE: usize = 20;
/// A check has three parts of its size: from the index, from the source, and the recent writes.
const PARTS: usize = 3;
/// Documents that are slow to build make for smaller checks, which take about this long.
const SECONDS_FOR_A_CHECK: f64 = 3.0;

/// A small index is compared whole at least once in this many checks.
const MOST_CHECKS_BETWEEN_WHOLES: i64 = 5;
const MAX_ROWS_PER_DOCUMENT: i64 = 20;
const MAX_TERMS: usize = 4000;

/// Returns the check that begins now, for an index of so many documents.
pub fn next(view: View, revision: &Revision, documents: i64) -> SpotCheck {
    let checks = &view.memory.spot_checks;
    let source = view.observed.source.last();
    let rows = source.map_or(0, |source| source.estimated_root_rows(&revision.plan));

    let search = view.observed.search.last();
    let index = search.and_then(|search| search.indices.get(&view.names.index(&revision.id)));
    let end_of_proof = revision.proof.as_ref().map(|proof| &proof.sequence_numbers);
    let written_after = checks.written_after.as_ref().or(end_of_proof);

    let remembered: Vec<String> = checks
        .remembered
        .iter()
        .take(REMEMBERED_PER_CHECK)
        .cloned()
        .collect();
    let still_remembered = checks.remembered.len() - remembered.len();

    let affordable = affordable_documents(view);
    let is_small = documents <= most_in_a_whole(affordable);
    let wanted_size = if is_small && rows <= MAX_WHOLE_ROWS as i64 {
        SIZE_BETWEEN_WHOLES
    } else {
        FULL_SIZE
    };
    // A small index gets its ids from the whole checks.
    let ids_wanted = if is_small {
        0
    } else {
        MAX_REMEMBERED - still_remembered
    };
    SpotCheck {
        seed: view.now.as_nanosecond() as u64,
        size: (affordable / PARTS).clamp(LEAST_SIZE, wanted_size),
        is_whole: is_small && is_whole_due(view, documents, rows),
        documents,
        rows_per_document: (rows / documents.max(1)).clamp(1, MAX_ROWS_PER_DOCUMENT) as usize,
        max_terms: index.map_or(MAX_TERMS, IndexInfo::max_terms).min(MAX_TERMS),
        written_after: written_after.cloned().unwrap_or_default(),
        has_rejections: view.rejected(revision) > 0,
        again: checks.drifted.clone(),
        remembered,
        ids_wanted,
    }
}

/// Returns how many documents one check can compare within its time, and within the rate that the
/// spec allows for comparisons.
fn affordable_documents(view: View) -> usize {
    let in_time = match view.memory.spot_checks.seconds_per_document {
        Some(seconds) => (SECONDS_FOR_A_CHECK / seconds) as usize,
        None => PARTS * FIRST_SIZE,
    };
    let rate = view
        .spec()
        .sweep
        .rows_per_second
        .unwrap_or(DEFAULT_ROWS_PER_SECOND);
    in_time.min(rate as usize * EVERY.as_secs() as usize)
}

/// Returns the most documents that an index may have, and still be compared whole.
fn most_in_a_whole(affordable: usize) -> i64 {
    WHOLE_UP_TO.min((affordable as i64).saturating_mul(MOST_CHECKS_BETWEEN_WHOLES))
}

/// Says whether it is a small index's turn to be compared whole. The smaller the index and its root
/// table, the more often that is.
fn is_whole_due(view: View, documents: i64, rows: i64) -> bool {
    let documents_per_check = WHOLE_UP_TO / MOST_CHECKS_BETWEEN_WHOLES;
    let checks = (documents.max(rows) / documents_per_check + 1).min(MOST_CHECKS_BETWEEN_WHOLES);
    let pause = EVERY * checks as u32 - 2 * EARLY_BY;
    view.is_older(view.memory.spot_checks.last_whole_at, pause)
}
