//! Opens a stored state of any released format.

use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::Value;

use super::{
    fingerprint::Subject,
    lineage::Lineage,
    state::{FORMAT, KEY, State},
};
use crate::{
    api::Reason,
    document::plan::Plan,
    fault::{Fault, Result},
};

pub fn read_state(stored: &ConfigMap) -> Result<State> {
    let text = stored.data.as_ref().and_then(|data| data.get(KEY));
    text.and_then(|text| open_state(text)).ok_or_else(|| {
        let name = stored.metadata.name.as_deref().unwrap_or_default();
        let fix =
            "Run the release that wrote it, or delete it to have it rebuilt from what exists.";
        Fault::new(
            Reason::StateUnreadable,
            format!("ConfigMap {name} is damaged or from a later release. {fix}"),
        )
    })
}

/// `None` if the text is damaged, or from a later release.
pub fn open_state(text: &str) -> Option<State> {
    let mut state: State = serde_json::from_str(text).ok()?;
    if state.format == 1 {
        from_format_1(&mut state);
    }
    if state.format == 2 {
        from_format_2(&mut state);
    }
    (state.format == FORMAT).then_some(state)
}

/// The key and the value by which an index says that it holds geometries as GeoJSON, and vectors as arrays.
const RENDERING_KEY: &str = "valueForm";
const RENDERED_FOR_SEARCHING: &str = "Searchable";

/// Notes in a new index's mark how its plan renders the types of PostGIS and pgvector, if it has any.
pub fn mark_rendering(plan: &Plan, mark: &mut Value) {
    if plan.types().iter().any(|ty| ty.extension.is_some()) {
        mark[RENDERING_KEY] = RENDERED_FOR_SEARCHING.into();
    }
}

/// Converts a new plan for an index that exists already, given that index's mark.
///
/// Format 1 rendered the types of PostGIS and pgvector as `to_json` does, and so a vector as text. A stored plan shows
/// that in its types. If the plan is lost, only the index's mark is left to show it.
pub fn fit_plan_to_index(plan: &mut Plan, mark: &Value) {
    if mark[RENDERING_KEY] != RENDERED_FOR_SEARCHING {
        plan.for_each_type(&mut |ty| ty.extension = None);
    }
}

/// Format 2 added fields that have defaults, dropped what is now observed, and gave fingerprints stable keys.
fn from_format_1(state: &mut State) {
    state.format = 2;
    for revision in &mut state.revisions {
        let by_sentence = std::mem::take(&mut revision.fingerprints);
        for (sentence, value) in by_sentence {
            let key = subject_in_format_1(&sentence).map_or(sentence, |subject| subject.key());
            revision.fingerprints.insert(key, value);
        }
    }
}

/// Format 3 records each revision's server. Of that, format 2 knew only PostgreSQL's timeline, which leads a version.
fn from_format_2(state: &mut State) {
    state.format = 3;
    for revision in &mut state.revisions {
        let version = revision
            .detached_at_version
            .unwrap_or(state.highest_version);
        let is_mysql = revision.source.system_id.contains('/');
        let timeline = if is_mysql || version == 0 {
            String::new()
        } else {
            (version >> 48).to_string()
        };
        revision.lineage = Some(Lineage {
            timeline,
            ..Lineage::default()
        });
    }
}

/// These sentences were format 1's keys, so they stay as they are when a message is reworded.
fn subject_in_format_1(sentence: &str) -> Option<Subject> {
    type Named = fn(String) -> Subject;
    let named: [(&str, &str, Named); 8] = [
        (
            "",
            " or its partitions were replaced, attached or detached",
            Subject::Table,
        ),
        ("", " was truncated or rewritten", Subject::TableStorage),
        (
            "the replica identity of ",
            " changed",
            Subject::ReplicaIdentity,
        ),
        ("the publication of ", " was altered", Subject::Publication),
        ("a column of ", " was replaced", Subject::Columns),
        ("enum label or attribute ", " was renamed", Subject::Label),
        ("the type of ", " was altered", Subject::CompositeType),
        ("", " was replaced", Subject::Index),
    ];
    match sentence {
        "PostgreSQL restarted or crashed" => Some(Subject::ServerStart),
        "the source did not fit the plan for a time" => Some(Subject::Fitness),
        "Kafka removed messages before they were read" => Some(Subject::Retention),
        "an indexer noticed a gap" => Some(Subject::GapNote),
        _ => named.iter().find_map(|(before, after, subject)| {
            let name = sentence.strip_prefix(before)?.strip_suffix(after)?;
            Some(subject(name.into()))
        }),
    }
}
