//! All that is known of former stored formats. The rest of the code sees only the present ones.
//!
//! Most is converted when a state is opened. Three things that were once not recorded can be
//! learnt only from the database, so a state has them as unknown until then:
//!
//! - A database's OID, which `complete_from_source` fills in.
//! - A server's boot and address. A `Lineage` leaves unknown parts empty.
//! - All of a catalog row's stamp but its definition. `fingerprint::has_changed` compares the parts
//!   that both sides have.

use k8s_openapi::api::core::v1::ConfigMap;
use serde::Deserialize;
use serde_json::Value;

use super::{
    fingerprint::Subject,
    lineage::Lineage,
    source_id::SourceId,
    state::{FORMAT, Freeze, KEY, Revision, State},
};
use crate::{
    api::Reason,
    document::{plan::Plan, version::TicketNumber},
    fault::{Fault, Result},
};

/// The key and the value by which an index's mark says that the index holds geometries as GeoJSON,
/// and vectors as arrays.
const RENDERING_KEY: &str = "valueForm";
const RENDERED_FOR_SEARCHING: &str = "Searchable";

/// A version has PostgreSQL's timeline above this many bits.
const TIMELINE_SHIFT: u32 = 48;

/// Reads the state from its ConfigMap, and converts it to the present format.
pub fn read_state(stored: &ConfigMap) -> Result<State> {
    if let Some(data) = &stored.data
        && let Some(text) = data.get(KEY)
        && let Some(state) = open_state(text)
    {
        return Ok(state);
    }

    let name = stored.metadata.name.as_deref().unwrap_or_default();
    let message = format!(
        "ConfigMap {name} is damaged or from a later release. Run the release that wrote it, or \
         delete it to have it rebuilt from what exists."
    );
    Err(Fault::new(Reason::StateUnreadable, message))
}

/// Parses a state, and converts it to the present format. Returns `None` if the text is damaged, or
/// is from a later release.
pub fn open_state(text: &str) -> Option<State> {
    let FormatNumber { format } = serde_json::from_str(text).ok()?;
    let mut state = match format {
        1 => from_format_1(serde_json::from_str(text).ok()?)?,
        _ => serde_json::from_str(text).ok()?,
    };
    if state.format == 2 {
        from_format_2(&mut state);
    }

    if state.format != FORMAT {
        return None;
    }
    Some(state)
}

/// Fills in the database's OID for the revisions of this server that lack it, as in format 1.
///
/// `slot_database` is the OID of the database that has the pipeline's slot. It is the revisions'
/// database even if the URI has changed since, and so it counts for more than the OID in `source`.
pub fn complete_from_source(state: &mut State, source: &SourceId, slot_database: Option<u32>) {
    for revision in &mut state.revisions {
        let own = &mut revision.source;
        if own.database.is_none() && own.system_id == source.system_id {
            own.database = slot_database.or(source.database);
        }
    }
}

/// Notes in a new index's mark how its plan renders the types of PostGIS and pgvector, if the plan
/// has any.
pub fn mark_rendering(plan: &Plan, mark: &mut Value) {
    if plan.types().iter().any(|ty| ty.extension.is_some()) {
        mark[RENDERING_KEY] = RENDERED_FOR_SEARCHING.into();
    }
}

/// Converts a new plan for an index that exists already, given that index's mark.
///
/// Format 1 rendered the types of PostGIS and pgvector as `to_json` does, and so wrote a vector as
/// text. A stored plan shows that in its types. If the plan is lost, only the index's mark is left
/// to show it.
pub fn fit_plan_to_index(plan: &mut Plan, mark: &Value) {
    if mark[RENDERING_KEY] != RENDERED_FOR_SEARCHING {
        plan.for_each_type(&mut |ty| ty.extension = None);
    }
}

/// The one member that every format has.
#[derive(Deserialize)]
struct FormatNumber {
    format: u32,
}

/// Converts a state from format 1 to format 2.
///
/// Format 2 added fields that have defaults, and dropped those that the operator can observe. It
/// also gave the fingerprints stable keys. Format 1 called the fingerprints `facts`, and used
/// sentences as their keys.
fn from_format_1(mut stored: Value) -> Option<State> {
    if let Some(Value::Array(revisions)) = stored.get_mut("revisions") {
        for revision in revisions {
            let members = revision.as_object_mut()?;
            if let Some(facts) = members.remove("facts") {
                members.insert("fingerprints".into(), facts);
            }
        }
    }

    let mut state: State = serde_json::from_str(&stored.to_string()).ok()?;
    state.format = 2;
    for revision in &mut state.revisions {
        let by_sentence = std::mem::take(&mut revision.fingerprints);
        for (sentence, value) in by_sentence {
            let key = subject_in_format_1(&sentence).map_or(sentence, |subject| subject.key());
            revision.fingerprints.insert(key, value);
        }
    }
    Some(state)
}

/// Converts a state from format 2 to format 3, which records the lineage of each revision's server.
/// Format 2 knew only PostgreSQL's timeline, as the upper bits of a version.
fn from_format_2(state: &mut State) {
    state.format = 3;
    for revision in &mut state.revisions {
        let timeline = timeline_in_format_2(revision, state.highest_ticket);
        revision.lineage = Some(Lineage {
            timeline,
            ..Lineage::default()
        });
    }
}

/// Returns the timeline of a revision's server, or an empty text if that is not known.
/// `present_ticket` is the highest ticket of the server that the URI leads to.
fn timeline_in_format_2(revision: &Revision, present_ticket: TicketNumber) -> String {
    let TicketNumber(version) = match revision.freeze() {
        Some(Freeze::Detached { highest_ticket }) => highest_ticket,
        Some(Freeze::Obsolete) | None => present_ticket,
    };
    let is_mysql = revision.source.system_id.contains('/');
    if is_mysql || version == 0 {
        return String::new();
    }
    (version >> TIMELINE_SHIFT).to_string()
}

/// Returns the subject of a fingerprint whose key in format 1 was this sentence.
///
/// The sentences here were stored, so they must stay as they are when a message is reworded.
fn subject_in_format_1(sentence: &str) -> Option<Subject> {
    match sentence {
        "PostgreSQL restarted or crashed" => return Some(Subject::ServerStart),
        "the source did not fit the plan for a time" => return Some(Subject::Fitness),
        "Kafka removed messages before they were read" => return Some(Subject::Retention),
        "an indexer noticed a gap" => return Some(Subject::GapNote),
        _ => {}
    }

    // The other sentences have a name in the place of `{}`. The first pattern that fits counts.
    type WithName = fn(String) -> Subject;
    let patterns: [(&str, WithName); 8] = [
        (
            "{} or its partitions were replaced, attached or detached",
            Subject::Table,
        ),
        ("{} was truncated or rewritten", Subject::TableStorage),
        (
            "the replica identity of {} changed",
            Subject::ReplicaIdentity,
        ),
        ("the publication of {} was altered", Subject::Publication),
        ("a column of {} was replaced", Subject::Columns),
        ("enum label or attribute {} was renamed", Subject::Label),
        ("the type of {} was altered", Subject::CompositeType),
        ("{} was replaced", Subject::Index),
    ];
    for (pattern, subject) in patterns {
        if let Some(name) = name_in(sentence, pattern) {
            return Some(subject(name.into()));
        }
    }
    None
}

/// Returns the part of a sentence that stands in the place of the pattern's `{}`.
fn name_in<'a>(sentence: &'a str, pattern: &str) -> Option<&'a str> {
    let (prefix, suffix) = pattern.split_once("{}")?;
    sentence.strip_prefix(prefix)?.strip_suffix(suffix)
}
