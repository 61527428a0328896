//! Finds the specs that the CRD lets through and the operator cannot serve, and warns of specs that
//! are probably mistakes.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::{
        Embedding, Endpoint, INGEST_SETTINGS, Object, Reason, Span, Spec, is_index_name,
        split_settings,
    },
    document::{embedding, fields, plan::Plan},
    fault::Fault,
    protocol::state::Revision,
    search::{creation::VECTOR_SOURCE_SETTINGS, indices::IndexInfo},
};

/// Several plans must fit in one ConfigMap.
const MAX_PLAN_BYTES: usize = 180_000;

/// How the name of a parameter ends that probably holds a credential.
const SECRET_WORDS: [&str; 4] = ["key", "password", "secret", "token"];

/// Returns the problems that show only once the spec is planned.
pub fn plan_problems(plan: &Plan, spec: &Spec) -> Vec<Fault> {
    let given_mappings = spec.index.mappings.clone().unwrap_or_default();
    let mappings = fields::mappings(plan, &given_mappings);
    let mut problems = embedding::problems(&spec.embeddings, plan, &mappings);

    let stored = json!([plan, mappings, spec.index.settings]).to_string();
    if stored.len() > MAX_PLAN_BYTES {
        problems.push(format!(
            "The plan and its mappings pass {MAX_PLAN_BYTES} bytes. Index fewer columns."
        ));
    }

    problems
        .into_iter()
        .map(|problem| Fault::new(Reason::InvalidSpec, problem))
        .collect()
}

/// Returns a problem for each setting, mapping or alias of the spec under which the rules would not
/// hold.
pub fn setting_problems(spec: &Spec) -> Vec<Fault> {
    let (fixed, dynamic) = split_settings(spec.index.settings.as_ref());

    let mut problems = obstacles_to_writing(&fixed, &dynamic);
    problems.extend(obstacles_to_verifying(spec, &fixed));
    problems.extend(routing_problem(spec));
    problems.extend(alias_problems(spec));

    problems
        .into_iter()
        .map(|problem| Fault::new(Reason::InvalidSpec, problem))
        .collect()
}

/// Returns why the rules would not hold for an index as the engine has it. A sound spec is not
/// enough, since an index template adds to what the spec says.
pub fn index_problem(index: &str, info: &IndexInfo, revision: &Revision) -> Option<Fault> {
    let problem = match info.ingest_pipelines().first() {
        Some((setting, name)) if revision.ingested_fields.is_empty() => {
            let key = setting.trim_start_matches("index.");
            format!(
                "the {key} {name}, probably from an index template. It would make documents differ \
                 from the source. Set index.settings.{key}: _none, or list the fields that it \
                 writes in verification.ignoreFields."
            )
        }
        _ => {
            let problem = lasting_index_problem(info, revision)?;
            format!(
                "{problem}. Keep the index template that sets this away from it, then run \
                 `indexpipe rebuild`."
            )
        }
    };
    Some(Fault::new(
        Reason::SearchRefused,
        format!("{index} has {problem}"),
    ))
}

/// Returns a warning for each part of the spec that is allowed, but is hardly what was meant.
pub fn warnings(spec: &Spec) -> Vec<String> {
    let mut warnings = alias_warnings(spec);
    for embedding in &spec.embeddings {
        warnings.extend(embedding_warnings(spec, embedding));
    }
    if let Some(transform) = &spec.transform {
        warnings.extend(key_in_url_warning("transform.url", &transform.endpoint()));
    }
    warnings.extend(field_name_warnings(spec));
    warnings
}

/// Says whether the spec's settings have documents go through an ingest pipeline.
pub fn names_an_ingest_pipeline(spec: &Spec) -> bool {
    let (fixed, _) = split_settings(spec.index.settings.as_ref());
    INGEST_SETTINGS.iter().any(|key| fixed.contains_key(*key))
}

/// Describes the settings that would keep changes from reaching searches.
fn obstacles_to_writing(fixed: &Object, dynamic: &Object) -> Vec<&'static str> {
    let mut problems = Vec::new();
    if !is_unset_or_at_least(dynamic, "index.refresh_interval", Span::default()) {
        problems.push(
            "index.settings: refresh_interval must be a duration such as 1s, or changes are never \
             searchable.",
        );
    }
    if !is_unset_or_at_least(dynamic, "index.gc_deletes", Span::seconds(60)) {
        problems.push(
            "index.settings: gc_deletes must be 60s or more, or a late write can undo a delete.",
        );
    }
    if fixed.keys().any(|key| key.starts_with("index.blocks.")) {
        problems.push("index.settings: a block would stop the indexers. Remove it.");
    }
    problems
}

/// Says whether a setting is either unset, or a duration of `least` or more.
fn is_unset_or_at_least(settings: &Object, key: &str, least: Span) -> bool {
    match settings.get(key) {
        Some(value) => Span::deserialize(value).is_ok_and(|span| span >= least),
        None => true,
    }
}

/// Describes the settings and mappings under which the index could not be compared with the source.
fn obstacles_to_verifying(spec: &Spec, fixed: &Object) -> Vec<&'static str> {
    let mut problems = Vec::new();

    let source_mapping = given_mapping(spec, "_source");
    if source_mapping.is_some_and(|source| *source != json!({"enabled": true})) {
        problems.push("index.mappings: verification reads _source as it was sent. Remove _source.");
    }

    let source_mode = fixed.get("index.mapping.source.mode");
    if source_mode.is_some_and(|mode| mode != "stored") {
        problems.push(
            "index.settings: verification reads _source as it was sent. Remove \
             mapping.source.mode.",
        );
    }

    if fixed.contains_key("index.disable_sequence_numbers") {
        problems.push(
            "index.settings: verification reads sequence numbers. Remove disable_sequence_numbers.",
        );
    }

    let hides_vectors = VECTOR_SOURCE_SETTINGS
        .iter()
        .any(|key| fixed.get(*key).is_some_and(|value| value == "true"));
    if hides_vectors && !spec.embeddings.is_empty() {
        problems.push(
            "index.settings: verification reads vectors as they were sent. Remove \
             knn.derived_source.enabled and mapping.exclude_source_vectors.",
        );
    }

    if names_an_ingest_pipeline(spec) && spec.verification.ignore_fields.is_empty() {
        problems.push(
            "index.settings: an ingest pipeline makes the index differ from the source. List the \
             fields that it writes in verification.ignoreFields, or use SQL expressions in its \
             place.",
        );
    }
    problems
}

fn routing_problem(spec: &Spec) -> Option<&'static str> {
    let mapping = given_mapping(spec, "_routing")?;
    if mapping["required"] == true && spec.routing().is_none() {
        return Some(
            "index.mappings: _routing is required, and no document has a route. Give the first \
             entry a routing, or remove _routing.",
        );
    }
    None
}

fn given_mapping<'a>(spec: &'a Spec, key: &str) -> Option<&'a Value> {
    spec.index.mappings.as_ref()?.get(key)
}

fn alias_problems(spec: &Spec) -> Vec<&'static str> {
    let aliases = &spec.index.aliases;
    let mut problems = Vec::new();

    if aliases.keys().any(|name| !is_index_name(name)) {
        problems.push(
            "index.aliases: a name must be in lower case, with no space or any of \\/*?\"<>|,#: \
             and no -_+. at its start.",
        );
    }

    let shadow_alias = format!("{}-shadow", spec.index.alias);
    if aliases.contains_key(&shadow_alias) {
        problems.push("index.aliases: the name <alias>-shadow is the operator's. Choose another.");
    }

    let mut routes = aliases.values().filter_map(|alias| alias.routing.as_ref());
    if routes.any(|route| route.contains(',')) {
        problems.push("index.aliases: a routing is one route. Remove the comma, or use a filter.");
    }
    problems
}

/// Describes a problem of an index that only a rebuild can put right.
fn lasting_index_problem(info: &IndexInfo, revision: &Revision) -> Option<&'static str> {
    if !keeps_source_as_sent(info) {
        return Some("a _source that is not kept as it was sent, so it cannot be verified");
    }
    if info.mappings["_routing"]["required"] == true && revision.plan.routing.is_none() {
        return Some("a required _routing, and no document has a route");
    }
    None
}

fn keeps_source_as_sent(info: &IndexInfo) -> bool {
    let source = &info.mappings["_source"];
    let is_disabled = source["enabled"] == false;
    let is_filtered = lists_paths(&source["includes"]) || lists_paths(&source["excludes"]);

    let mode = info
        .settings
        .get("index.mapping.source.mode")
        .and_then(Value::as_str);
    let is_rebuilt = mode.is_some_and(|mode| !mode.eq_ignore_ascii_case("stored"));

    !is_disabled && !is_filtered && !is_rebuilt
}

fn lists_paths(filter: &Value) -> bool {
    filter.as_array().is_some_and(|paths| !paths.is_empty())
}

fn alias_warnings(spec: &Spec) -> Vec<String> {
    let mut warnings = Vec::new();
    for (name, alias) in &spec.index.aliases {
        if alias.routing.is_some() && spec.routing().is_none() {
            warnings.push(format!(
                "The alias {name} has a routing and the documents have none, so it finds only \
                 those of one shard. Remove its routing, or give the first entry one."
            ));
        }
    }
    warnings
}

fn embedding_warnings(spec: &Spec, embedding: &Embedding) -> Vec<String> {
    let field = &embedding.field;
    let mut warnings = Vec::new();

    let ignored_fields = &spec.verification.ignore_fields;
    if ignored_fields
        .iter()
        .any(|ignored| fields::covers(ignored, field))
    {
        warnings.push(format!(
            "verification.ignoreFields covers {field}, so a wrong vector goes unnoticed. Remove it."
        ));
    }

    let endpoint = embedding.endpoint();
    warnings.extend(key_in_url_warning(
        &format!("The url of embedding {field}"),
        &endpoint,
    ));

    let url = endpoint.address().trim_end_matches('/');
    let has_no_path = url.matches('/').count() == 2;
    if has_no_path || url.ends_with("/v1") {
        warnings.push(format!(
            "The url of embedding {field} is used as it is. Most end in /v1/embeddings."
        ));
    }
    warnings
}

fn key_in_url_warning(subject: &str, endpoint: &Endpoint) -> Option<String> {
    let is_secret = |name: &str| {
        let name = name.to_lowercase();
        SECRET_WORDS.iter().any(|word| name.ends_with(word))
    };
    if !endpoint.query_names().any(is_secret) {
        return None;
    }
    Some(format!(
        "{subject} seems to have a key in its query, where all who read the spec can see it. Put \
         the key in a Secret, and name that as apiKey."
    ))
}

fn field_name_warnings(spec: &Spec) -> Vec<String> {
    let mut warnings = Vec::new();
    for entry in &spec.tables {
        let named_expressions = entry.fields.iter().chain(&entry.aggregates);
        for name in named_expressions.flat_map(|named| named.keys()) {
            if name == "true" || name == "false" {
                warnings.push(format!(
                    "Entry {} has a field named {name}, which is what kubectl makes of an unquoted \
                     y, n, yes, no, on or off. Put the name in quotes.",
                    entry.name
                ));
            }
        }
    }
    warnings
}
