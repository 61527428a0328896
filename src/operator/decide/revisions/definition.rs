//! Rule 8 for an index's definition: its analysers and mappings must stay the revision's.
//!
//! If they change, searches change although every stored document still equals the source. No
//! comparison can see that, and no sweep can repair it. Only a rebuild can.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::{
    api::{Object, digest},
    document::fields,
    operator::{decide::pass::Pass, model::SearchObservation},
    protocol::{
        fingerprint::Subject,
        state::{Alteration, IndexPosition, Revision},
    },
    search::indices::IndexInfo,
};

/// How the names of the settings begin that decide how texts are split and scored.
const ANALYSIS_SETTINGS: [&str; 2] = ["index.analysis.", "index.similarity."];

/// The parameters of a field that decide what a search finds. The others are left out, because a
/// new version of the engine may show further parameters with their defaults.
const SEARCH_PARAMETERS: [&str; 17] = [
    "analyzer",
    "coerce",
    "copy_to",
    "doc_values",
    "dynamic",
    "enabled",
    "fields",
    "format",
    "ignore_above",
    "ignore_malformed",
    "index",
    "normalizer",
    "norms",
    "null_value",
    "search_analyzer",
    "search_quote_analyzer",
    "similarity",
];

/// Where the two engines keep fields that are computed at each search. Such a field hides a stored
/// field of the same name.
const COMPUTED_FIELDS: [&str; 2] = ["runtime", "derived"];

/// Notes in the revision whether its index has been altered.
pub fn watch(
    pass: &mut Pass,
    position: usize,
    index: &str,
    info: &IndexInfo,
    search: &SearchObservation,
) {
    let writes_before = pass
        .state
        .index_positions
        .get(index)
        .map(IndexPosition::writes);
    let revision = &mut pass.state.revisions[position];

    if let Some(what) = find_change(revision, index, info) {
        revision.alteration.get_or_insert(Alteration {
            what: what.into(),
            writes_before: writes_before.unwrap_or(i64::MIN),
        });
        return;
    }

    // The definition may have been put back. Documents that were written meanwhile stay wrong.
    if let Some(shards) = search.all_shards(index) {
        let writes: i64 = shards.values().map(|shard| shard.highest).sum();
        revision
            .alteration
            .take_if(|alteration| alteration.writes_before == writes);
    }
}

/// Forgets the definition of an index that is gone. The next index is made from the revision.
pub fn forget(revision: &mut Revision, index: &str) {
    revision.alteration = None;
    for subject in [
        Subject::Analysers(index.into()),
        Subject::Mappings(index.into()),
    ] {
        revision.fingerprints.remove(&subject.key());
    }
}

/// Says what differs from how the index was when it was first seen. An index template can add to a
/// definition, and the engine rewords it, so the revision alone cannot tell what to expect.
fn find_change(revision: &mut Revision, index: &str, info: &IndexInfo) -> Option<&'static str> {
    let analysis = analysis_settings(&info.settings);
    let has_first_analysers = is_as_at_first(
        revision,
        Subject::Analysers(index.into()),
        digest(&analysis, 12),
    );
    if !has_first_analysers || contradicts(&revision.static_settings, &analysis) {
        return Some("analysers");
    }

    // A recovered revision may not know its mappings yet.
    if revision.mappings.is_null() {
        return None;
    }
    let mappings = digest(&declared_fields(&revision.mappings, &info.mappings), 12);
    if !is_as_at_first(revision, Subject::Mappings(index.into()), mappings) {
        return Some("mappings");
    }
    None
}

fn is_as_at_first(revision: &mut Revision, subject: Subject, fingerprint: String) -> bool {
    let first = revision
        .fingerprints
        .entry(subject.key())
        .or_insert(fingerprint.clone());
    *first == fingerprint
}

fn analysis_settings(settings: &Object) -> BTreeMap<&String, &Value> {
    let is_about_analysis = |name: &str| {
        ANALYSIS_SETTINGS
            .iter()
            .any(|start| name.starts_with(start))
    };
    settings
        .iter()
        .filter(|(name, _)| is_about_analysis(name))
        .collect()
}

/// Says whether the index lacks an analysis setting of the revision's, or has it with another text.
/// This finds a change from before the index was first seen, as after the loss of the state.
fn contradicts(wanted: &Object, found: &BTreeMap<&String, &Value>) -> bool {
    let wanted = analysis_settings(wanted);
    wanted
        .into_iter()
        .any(|(name, value)| value.is_string() && found.get(name) != Some(&value))
}

/// Returns how the index maps each field that the revision declares. Members that the engine has
/// mapped by itself come and go, and are left out.
fn declared_fields(wanted: &Value, found: &Value) -> BTreeMap<String, Value> {
    let declared: BTreeSet<String> = fields::mapped_fields(wanted)
        .into_iter()
        .map(|(path, _)| path)
        .collect();

    let mut by_path = BTreeMap::new();
    for (path, field) in fields::mapped_fields(found) {
        if !declared.contains(&path) {
            continue;
        }
        // An object shows its type only while it has no members.
        let field_type = field["type"].as_str().unwrap_or("object");
        let parameters = SEARCH_PARAMETERS.map(|name| &field[name]);
        let is_hidden = COMPUTED_FIELDS
            .iter()
            .any(|section| !found[section][&path].is_null());
        by_path.insert(path, json!([field_type, parameters, is_hidden]));
    }
    by_path
}

#[cfg(test)]
mod tests {
    use super::*;

    fn info(settings: Value, properties: Value) -> IndexInfo {
        serde_json::from_value(
            json!({"settings": settings, "mappings": {"properties": properties}}),
        )
        .unwrap()
    }

    #[test]
    fn only_what_changes_a_search_of_a_declared_field_counts() {
        let declared = json!({"name": {"type": "text"}, "extra": {"type": "object"}});
        let mut revision = Revision {
            mappings: json!({"properties": declared}),
            ..Revision::default()
        };
        let mut change =
            |settings, properties| find_change(&mut revision, "i", &info(settings, properties));
        assert_eq!(change(json!({}), declared.clone()), None);

        let grown = json!({
            "name": {"type": "text", "meta": {"unit": "none"}},
            "extra": {"properties": {"size": {"type": "double"}}},
        });
        assert_eq!(
            change(json!({"index.number_of_replicas": "2"}), grown),
            None
        );

        let other_default = json!({"index.analysis.analyzer.default.type": "keyword"});
        assert_eq!(change(other_default, declared), Some("analysers"));
        let reworded = json!({"name": {"type": "text", "search_analyzer": "keyword"}, "extra": {"type": "object"}});
        assert_eq!(change(json!({}), reworded), Some("mappings"));
    }
}
