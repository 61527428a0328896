//! What to say of an index that differs from the source. A sweep is not always the fix.

use crate::{
    api::Reason,
    fault::Fault,
    operator::model::View,
    protocol::state::Revision,
    search::{creation, indices::IndexInfo},
    verify::tally::{Differences, Tally},
};

const MOST_FIELDS_NAMED: usize = 8;

pub fn describe(view: View, revision: &Revision, tally: &Tally) -> Fault {
    if tally.rows_without_id > 0 {
        return rows_without_id(revision, tally.rows_without_id);
    }
    let Differences {
        missing,
        extra,
        mismatched,
        ..
    } = &tally.own;
    let index = view
        .observed
        .search
        .last()
        .and_then(|search| search.indices.get(&view.names.index(&revision.id)));
    let fix = index.and_then(|index| fix_in_the_index(index, revision, &tally.own));
    let message = format!(
        "Revision {} differs from the source: {} missing, {} extra, {} mismatched. `indexpipe report` lists them; {}",
        revision.id,
        missing.count,
        extra.count,
        mismatched.count,
        fix.as_deref().unwrap_or("`indexpipe sweep` repairs them.")
    );
    Fault::new(Reason::VerificationFailed, message)
}

fn fix_in_the_index(index: &IndexInfo, revision: &Revision, found: &Differences) -> Option<String> {
    let vector = creation::vector_paths(&revision.mappings)
        .into_iter()
        .find(|path| found.fields.contains_key(path));
    if let Some(vector) = vector.filter(|_| !creation::keeps_vectors(index)) {
        let [derived, excluded] = creation::VECTOR_SOURCE_SETTINGS;
        return Some(format!(
            "the index may not give {vector} back as it was sent. If the spec sets {derived} or {excluded}, remove \
             that; else run `indexpipe rebuild`, which turns them off."
        ));
    }
    let (_, pipeline) = *index
        .ingest_pipelines()
        .first()
        .filter(|_| !found.fields.is_empty())?;
    let fields: Vec<_> = found
        .fields
        .keys()
        .take(MOST_FIELDS_NAMED)
        .map(String::as_str)
        .collect();
    Some(format!(
        "if the ingest pipeline {pipeline} writes {}, add that to verification.ignoreFields; else `indexpipe sweep` \
         repairs them.",
        fields.join(", ")
    ))
}

fn rows_without_id(revision: &Revision, count: i64) -> Fault {
    let message = format!(
        "{count} rows of {} have no document in revision {}, since their id is null or another row's too. \
         `indexpipe report` lists them as missing. Remove them, and REINDEX the key that let them in.",
        revision.plan.nodes[0].table, revision.id
    );
    Fault::new(Reason::VerificationFailed, message)
}
