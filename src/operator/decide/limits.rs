//! Specs that the CRD lets through and the operator cannot serve.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::{Embedding, INGEST_SETTINGS, Reason, Span, Spec, is_index_name, split_settings},
    document::{embedding, fields, plan::Plan},
    fault::Fault,
    protocol::state::Revision,
    search::{creation::VECTOR_SOURCE_SETTINGS, indices::IndexInfo},
};

/// Several plans must fit in one ConfigMap.
const MAX_PLAN_BYTES: usize = 180_000;

/// What shows only once the spec is planned.
pub fn plan_problems(plan: &Plan, spec: &Spec) -> Vec<Fault> {
    let mappings = fields::mappings(plan, &spec.index.mappings.clone().unwrap_or_default());
    let mut problems = embedding::problems(&spec.embeddings, plan, &mappings);
    if json!([plan, mappings, spec.index.settings])
        .to_string()
        .len()
        > MAX_PLAN_BYTES
    {
        problems.push(format!(
            "The plan and its mappings pass {MAX_PLAN_BYTES} bytes. Index fewer columns."
        ));
    }
    problems
        .into_iter()
        .map(|problem| Fault::new(Reason::InvalidSpec, problem))
        .collect()
}

pub fn names_an_ingest_pipeline(spec: &Spec) -> bool {
    let (fixed, _) = split_settings(spec.index.settings.as_ref());
    INGEST_SETTINGS.iter().any(|key| fixed.contains_key(*key))
}

/// Settings under which the rules do not hold.
pub fn setting_problems(spec: &Spec) -> Vec<Fault> {
    let index = &spec.index;
    let is_routed = spec.routing().is_some();
    let (fixed, dynamic) = split_settings(index.settings.as_ref());
    let is_below = |key, least| {
        let is_enough = |value: &Value| Span::deserialize(value).is_ok_and(|span| span >= least);
        dynamic.get(key).is_some_and(|value| !is_enough(value))
    };
    let hides_vectors = VECTOR_SOURCE_SETTINGS
        .iter()
        .any(|key| fixed.get(*key).is_some_and(|value| value == "true"));
    let mapping = |key| {
        index
            .mappings
            .as_ref()
            .and_then(|mappings| mappings.get(key))
    };
    let problems = [
        (
            is_below("index.refresh_interval", Span::default()),
            "index.settings: refresh_interval must be a duration such as 1s, or changes are never searchable.",
        ),
        (
            is_below("index.gc_deletes", Span::seconds(60)),
            "index.settings: gc_deletes must be 60s or more, or a late write can undo a delete.",
        ),
        (
            fixed.keys().any(|key| key.starts_with("index.blocks.")),
            "index.settings: a block would stop the indexers. Remove it.",
        ),
        (
            mapping("_source").is_some_and(|source| *source != json!({"enabled": true})),
            "index.mappings: verification reads _source as it was sent. Remove _source.",
        ),
        (
            fixed
                .get("index.mapping.source.mode")
                .is_some_and(|mode| mode != "stored"),
            "index.settings: verification reads _source as it was sent. Remove mapping.source.mode.",
        ),
        (
            fixed.contains_key("index.disable_sequence_numbers"),
            "index.settings: verification reads sequence numbers. Remove disable_sequence_numbers.",
        ),
        (
            hides_vectors && !spec.embeddings.is_empty(),
            "index.settings: verification reads vectors as they were sent. Remove knn.derived_source.enabled and \
             mapping.exclude_source_vectors.",
        ),
        (
            names_an_ingest_pipeline(spec) && spec.verification.ignore_fields.is_empty(),
            "index.settings: an ingest pipeline makes the index differ from the source. List the fields that it writes \
             in verification.ignoreFields, or use SQL expressions in its place.",
        ),
        (
            mapping("_routing").is_some_and(|routing| routing["required"] == true) && !is_routed,
            "index.mappings: _routing is required, and no document has a route. Give the first entry a routing, or \
             remove _routing.",
        ),
        (
            index.aliases.keys().any(|name| !is_index_name(name)),
            "index.aliases: a name must be in lower case, with no space or any of \\/*?\"<>|,#: and no -_+. at its start.",
        ),
        (
            index
                .aliases
                .contains_key(&format!("{}-shadow", index.alias)),
            "index.aliases: the name <alias>-shadow is the operator's. Choose another.",
        ),
        (
            index.aliases.values().any(|alias| {
                alias
                    .routing
                    .as_ref()
                    .is_some_and(|route| route.contains(','))
            }),
            "index.aliases: a routing is one route. Remove the comma, or use a filter.",
        ),
    ];
    let applying = problems.into_iter().filter(|(applies, _)| *applies);
    applying
        .map(|(_, message)| Fault::new(Reason::InvalidSpec, message))
        .collect()
}

/// The same of an index as the engine has it, since an index template adds to what the spec says.
pub fn index_problem(index: &str, info: &IndexInfo, revision: &Revision) -> Option<Fault> {
    let setting = |key: &str| {
        info.settings
            .get(&format!("index.{key}"))
            .and_then(Value::as_str)
    };
    let refused = |problem: String| {
        Some(Fault::new(
            Reason::SearchRefused,
            format!("{index} has {problem}"),
        ))
    };
    if let Some((key, name)) = info
        .ingest_pipelines()
        .first()
        .filter(|_| revision.ingested_fields.is_empty())
    {
        let key = key.trim_start_matches("index.");
        return refused(format!(
            "the {key} {name}, probably from an index template. It would make documents differ from the source. \
             Set index.settings.{key}: _none, or list the fields that it writes in verification.ignoreFields."
        ));
    }
    let source = &info.mappings["_source"];
    let is_filtered = ["includes", "excludes"].iter().any(|key| {
        source[key]
            .as_array()
            .is_some_and(|paths| !paths.is_empty())
    });
    let is_rebuilt =
        setting("mapping.source.mode").is_some_and(|mode| !mode.eq_ignore_ascii_case("stored"));
    let problem = if source["enabled"] == false || is_filtered || is_rebuilt {
        "a _source that is not kept as it was sent, so it cannot be verified"
    } else if info.mappings["_routing"]["required"] == true && revision.plan.routing.is_none() {
        "a required _routing, and no document has a route"
    } else {
        return None;
    };
    refused(format!(
        "{problem}. Keep the index template that sets this away from it, then run `indexpipe rebuild`."
    ))
}

/// What is allowed, and hardly what was meant.
pub fn warnings(spec: &Spec) -> Vec<String> {
    let mut warnings = Vec::new();
    let is_routed = spec.routing().is_some();
    for (name, _) in spec
        .index
        .aliases
        .iter()
        .filter(|(_, alias)| alias.routing.is_some() && !is_routed)
    {
        warnings.push(format!(
            "The alias {name} has a routing and the documents have none, so it finds only those of one shard. Remove \
             its routing, or give the first entry one."
        ));
    }
    for Embedding { field, url, .. } in &spec.embeddings {
        if spec
            .verification
            .ignore_fields
            .iter()
            .any(|ignored| fields::covers(ignored, field))
        {
            warnings.push(format!(
                "verification.ignoreFields covers {field}, so a wrong vector goes unnoticed. Remove it."
            ));
        }
        if url.trim_end_matches('/').matches('/').count() == 2
            || url.trim_end_matches('/').ends_with("/v1")
        {
            warnings.push(format!(
                "The url of embedding {field} is used as it is. Most end in /v1/embeddings."
            ));
        }
    }
    for entry in &spec.tables {
        let names = entry
            .fields
            .iter()
            .chain(&entry.aggregates)
            .flat_map(|named| named.keys());
        for name in names.filter(|name| *name == "true" || *name == "false") {
            warnings.push(format!(
                "Entry {} has a field named {name}, which is what kubectl makes of an unquoted y, n, yes, no, on or \
                 off. Put the name in quotes.",
                entry.name
            ));
        }
    }
    warnings
}
