//! The warnings about a spec that only `indexpipe check` gives.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    api::{Connect, Spec},
    cli::output::number,
    document::{
        embedding::{self, DocumentTexts},
        fields,
        plan::{PathEnd, Plan},
    },
    operator::decide::limits,
    source::backend::WholeScan,
    stream::connect::has_placeholder,
    verify::tally::ROUTING,
};

/// A scan of fewer rows takes a few milliseconds.
const LARGE_TABLE_ROWS: i64 = 10_000;

/// Many models read 512 tokens, which are about this many characters, and ignore the rest.
const LONG_TEXT_CHARACTERS: usize = 2000;

/// Warns of a placeholder for a shared Kafka Connect, which the operator must be allowed to send.
pub fn about_placeholders(connect: &Connect) -> Option<String> {
    let config_values = connect.config.iter().flat_map(|config| config.values());
    let uses_placeholder = config_values
        .chain(&connect.password)
        .any(|value| has_placeholder(value));
    if connect.url.is_none() || !uses_placeholder {
        return None;
    }

    let warning = "A config placeholder with connect.url needs the chart value \
                   allowConnectPlaceholders or watchNamespace.";
    Some(warning.into())
}

/// Warns of each embedding that makes one vector of a long text in these documents.
pub fn about_long_texts(spec: &Spec, documents: &[Value]) -> Vec<String> {
    // Only the transform knows what texts it gives.
    if spec.transform.is_some() {
        return Vec::new();
    }

    let mut warnings = Vec::new();
    for embedding in spec
        .embeddings
        .iter()
        .filter(|embedding| embedding.chunks.is_none())
    {
        let is_long = |document: &&Value| {
            let DocumentTexts { texts, is_cut } =
                embedding::texts(embedding, &document.to_string());
            is_cut
                || texts
                    .iter()
                    .any(|text| text.input.chars().count() > LONG_TEXT_CHARACTERS)
        };
        let long = documents.iter().filter(is_long).count();
        if long > 0 {
            warnings.push(format!(
                "Embedding {}: the text is long in {long} of the first {} documents, and one vector \
                 may stand for only its start. Give it chunks.",
                embedding.field,
                documents.len()
            ));
        }
    }
    warnings
}

/// Warns of each declared path that can find only the documents which still exist.
pub fn about_paths(plan: &Plan) -> Vec<String> {
    let mut warnings = Vec::new();
    for node in &plan.nodes {
        for path in &node.following.paths {
            if matches!(path.end, PathEnd::Rows(_)) {
                warnings.push(format!(
                    "Entry {}: the path from {} is looked up among the entry's present rows, so a \
                     row that a change there removes is missed until the next comparison. If that \
                     can happen, lead the path to the entry's id or join columns, with via.",
                    node.name, path.table
                ));
            }
        }
    }
    warnings
}

/// Warns of each large table that the database would read whole for one document.
pub fn about_scans(plan: &Plan, scans: &BTreeSet<WholeScan>) -> Vec<String> {
    let large = scans.iter().filter(|scan| scan.rows >= LARGE_TABLE_ROWS);
    let warnings = large.map(|scan| {
        format!(
            "Entry {}: for one document the database would scan all of {}, about {} rows, so each \
             change costs that much. Index the columns by which it is joined, or move its \
             subquery into a LATERAL join or an entry of its own.",
            plan.nodes[scan.node].name,
            scan.table,
            number(scan.rows)
        )
    });
    warnings.collect()
}

/// Warns of each path in the spec that names no field of the document. If a whole object is
/// missing, one warning stands for all the paths in that object.
pub fn about_unknown_fields(spec: &Spec, plan: &Plan) -> Vec<String> {
    let mut warnings = Vec::new();
    for NamedField { key, path } in named_fields(spec) {
        if is_known_field(spec, plan, &path) {
            continue;
        }
        let path = outermost_unknown(spec, plan, &path);
        let unless = if key == "cutover.accept" {
            ", unless the index to take over has it"
        } else {
            ""
        };
        let warning = format!(
            "{key} names {path}, which is no field of the document. Correct or remove it{unless}."
        );
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    warnings
}

/// Returns the shortest start of an unknown path in which documents have nothing.
fn outermost_unknown<'p>(spec: &Spec, plan: &Plan, path: &'p str) -> &'p str {
    let mut objects = path.match_indices('.').map(|(dot, _)| &path[..dot]);
    let missing_object = objects.find(|object| {
        let mut embeddings = spec.embeddings.iter();
        let holds_vector = embeddings.any(|embedding| fields::covers(object, &embedding.field));
        !holds_vector && !is_known_field(spec, plan, object)
    });
    missing_object.unwrap_or(path)
}

/// A field's path, and the key of the spec that names it.
struct NamedField {
    key: &'static str,
    path: String,
}

impl NamedField {
    fn new(key: &'static str, path: &str) -> Self {
        Self {
            key,
            path: path.into(),
        }
    }
}

fn named_fields(spec: &Spec) -> Vec<NamedField> {
    let mut named = Vec::new();
    if let Some(mappings) = &spec.index.mappings {
        for path in fields::mapped_paths(mappings) {
            named.push(NamedField::new("index.mappings", &path));
        }
    }
    if let Some(count) = &spec.verification.count_by {
        named.push(NamedField::new("verification.countBy", &count.field));
    }
    for path in &spec.verification.ignore_fields {
        named.push(NamedField::new("verification.ignoreFields", path));
    }
    for accepted in &spec.cutover.accept {
        if let Some(path) = &accepted.field {
            named.push(NamedField::new("cutover.accept", path));
        }
    }
    named
}

/// Returns true if documents have this path, whether from the plan or from a later step.
fn is_known_field(spec: &Spec, plan: &Plan, path: &str) -> bool {
    let is_embedded = spec
        .embeddings
        .iter()
        .any(|embedding| fields::covers(&embedding.field, path));

    // With an ingest pipeline, `ignoreFields` lists the fields that the ingest pipeline writes.
    let ignored = &spec.verification.ignore_fields;
    let is_ingested = limits::names_an_ingest_pipeline(spec)
        && ignored.iter().any(|field| fields::covers(field, path));

    path == ROUTING || is_embedded || is_ingested || fields::has_path(plan, path)
}
