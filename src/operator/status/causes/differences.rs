//! Describes the ways in which an index can fail its verification, each with its fix.
//!
//! A sweep is not always the fix. If the index itself changes what it is sent, a sweep would write
//! the same documents again, and they would differ again.

use crate::{
    api::Reason,
    fault::Fault,
    operator::model::View,
    protocol::state::Revision,
    search::{creation, indices::IndexInfo},
    verify::tally::{Differences, Tally},
    wording,
};

/// Describes the differences that a comparison has found between an index and the source.
pub fn describe(view: View, revision: &Revision, tally: &Tally) -> Fault {
    if tally.rows_without_id > 0 {
        return rows_without_id(revision, tally.rows_without_id);
    }

    let differences = &tally.own;
    let fix = fix_in_the_index(view, revision, differences)
        .or_else(|| fix_for_transform(revision, differences));
    let message = format!(
        "Revision {} differs from the source: {} missing, {} extra, {} mismatched. \
         `indexpipe report` lists them; {}",
        revision.id,
        differences.missing.count,
        differences.extra.count,
        differences.mismatched.count,
        fix.as_deref().unwrap_or("`indexpipe sweep` repairs them.")
    );
    Fault::new(Reason::VerificationFailed, message)
}

pub fn failed_checks(names: &[String]) -> Fault {
    let message = format!(
        "Checks failed or could not run: {}. `indexpipe report` gives their counts.",
        names.join(", ")
    );
    Fault::new(Reason::CheckFailed, message)
}

pub fn rejected_documents(count: i64) -> Fault {
    let message = format!(
        "{} rejected. `indexpipe rejected` says why. Most often, a row or the mapping needs \
         correcting.",
        wording::counted(count, "document is", "documents are")
    );
    Fault::new(Reason::DocumentsRejected, message)
}

fn rows_without_id(revision: &Revision, count: i64) -> Fault {
    let message = format!(
        "Revision {} has no document for {} of {}, whose id is null or another row's too. \
         `indexpipe report` lists such rows as missing. Remove them, and REINDEX the key that let \
         them in.",
        revision.id,
        wording::counted(count, "row", "rows"),
        revision.plan.nodes[0].table
    );
    Fault::new(Reason::VerificationFailed, message)
}

/// Returns the fix for differences that the index's own settings may have caused.
fn fix_in_the_index(view: View, revision: &Revision, differences: &Differences) -> Option<String> {
    let indices = &view.observed.search.last()?.indices;
    let index = indices.get(&view.names.index(&revision.id))?;
    fix_for_vectors(index, revision, differences).or_else(|| fix_for_ingest(index, differences))
}

/// Returns a fix if a vector differs, and the index does not keep vectors as they were sent.
fn fix_for_vectors(
    index: &IndexInfo,
    revision: &Revision,
    differences: &Differences,
) -> Option<String> {
    let vector_paths = creation::vector_paths(&revision.mappings);
    let vector = vector_paths
        .iter()
        .find(|path| differences.fields.contains_key(*path))?;
    if creation::keeps_vectors(index) {
        return None;
    }

    let [derived, excluded] = creation::VECTOR_SOURCE_SETTINGS;
    Some(format!(
        "the index may not give {vector} back as it was sent. If the spec sets {derived} or \
         {excluded}, remove that; else run `indexpipe rebuild`, which turns them off."
    ))
}

/// Returns a fix if fields differ, and the index has an ingest pipeline that may have written them.
fn fix_for_ingest(index: &IndexInfo, differences: &Differences) -> Option<String> {
    if differences.fields.is_empty() {
        return None;
    }
    let (_setting, pipeline) = *index.ingest_pipelines().first()?;

    Some(format!(
        "if the ingest pipeline {pipeline} writes {}, add that to verification.ignoreFields; else \
         `indexpipe sweep` repairs them.",
        differences.name_first_fields()
    ))
}

/// Returns a fix if fields differ, and the revision has a transform whose answers may vary.
fn fix_for_transform(revision: &Revision, differences: &Differences) -> Option<String> {
    if revision.transform.is_none() || differences.fields.is_empty() {
        return None;
    }
    Some(format!(
        "if the transform gives another {} at each call, as with a time or an unsorted list, \
         correct that or add it to verification.ignoreFields; else `indexpipe sweep` repairs them.",
        differences.name_first_fields()
    ))
}
