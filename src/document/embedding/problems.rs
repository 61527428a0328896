//! Checks a spec's embeddings against the document that they belong to.

use serde_json::Value;

use crate::{
    api::{Chunking, Embedding},
    document::{
        fields::{self, Level, covers},
        plan::Plan,
    },
};

/// The most fields that a message suggests in place of an unknown input.
const MAX_SUGGESTIONS: usize = 12;

/// The keys that only the mapping of a vector has, in one engine or the other.
const VECTOR_KEYS: [&str; 6] = [
    "dimension",
    "dims",
    "index_options",
    "method",
    "similarity",
    "space_type",
];

/// Returns a message for each thing that keeps the embeddings from fitting a plan and its mappings.
pub fn problems(embeddings: &[Embedding], plan: &Plan, mappings: &Value) -> Vec<String> {
    let mut messages = Vec::new();
    let mut taken_names = fields::names(plan, 0);

    for embedding in embeddings {
        let mut problems = Vec::new();
        problems.extend(field_problem(&embedding.field, &taken_names));
        for path in &embedding.input {
            problems.extend(path_problem(plan, "input", path));
        }
        if let Some(chunking) = embedding.chunking() {
            for path in &chunking.prefix {
                problems.extend(path_problem(plan, "prefix", path));
            }
            problems.extend(chunking_problem(embedding, &chunking, mappings));
        }
        problems.extend(parameters_problem(embedding));
        problems.extend(dimensions_problem(embedding, mappings));

        for problem in problems {
            messages.push(format!("Embedding {}: {problem}.", embedding.field));
        }
        taken_names.push(&embedding.field);
    }
    messages
}

/// Checks that a vector can have the name `field` at the top of the document.
fn field_problem(field: &str, taken_names: &[&str]) -> Option<String> {
    let collision = taken_names.iter().find(|name| fields::overlap(name, field));
    let problem = match collision {
        Some(name) => format!("collides with the field {name}"),
        None => fields::name_problem(field, Level::Top)?.to_owned(),
    };
    Some(format!("its field {problem}; give it another name"))
}

/// Checks that a path names a value of the document, and not an entry's object. `key` is the key of
/// the spec that has the path.
fn path_problem(plan: &Plan, key: &str, path: &str) -> Option<String> {
    // Only the transform knows which fields its documents have, so the proof checks this path.
    if plan.is_transformed {
        return None;
    }

    let leaves: Vec<String> = fields::leaves(plan)
        .into_iter()
        .map(|(leaf, _)| leaf)
        .collect();

    let leaf_below = leaves
        .iter()
        .find(|leaf| *leaf != path && covers(path, leaf));
    if let Some(leaf) = leaf_below {
        return Some(format!(
            "the {key} {path} is an object; name its fields, such as {leaf}"
        ));
    }

    if fields::has_path(plan, path) {
        return None;
    }
    let suggestions = leaves[..leaves.len().min(MAX_SUGGESTIONS)].join(", ");
    Some(format!(
        "the {key} {path} is no field of the document; add it to tables, or name one of \
         {suggestions}"
    ))
}

fn chunking_problem(
    embedding: &Embedding,
    chunking: &Chunking,
    mappings: &Value,
) -> Option<String> {
    let Chunking { size, overlap, .. } = chunking;
    if 2 * overlap > *size {
        return Some(format!(
            "chunks.overlap is over half of chunks.size; give at most {}",
            size / 2
        ));
    }
    let max_characters = embedding.max_characters();
    let needed = size + usize::from(!chunking.prefix.is_empty());
    if needed > max_characters {
        return Some(format!(
            "chunks of {size} characters, with any prefix, do not fit in maxCharacters, which is \
             {max_characters}; raise that, or lower chunks.size"
        ));
    }

    let (_, mapping) = fields::mapped_fields(mappings)
        .into_iter()
        .find(|(path, _)| *path == embedding.field)?;
    let has_other_type = mapping.get("type").is_some_and(|given| given != "nested");
    let has_vector_keys = VECTOR_KEYS.iter().any(|key| mapping.get(key).is_some());
    if !has_other_type && !has_vector_keys {
        return None;
    }
    Some(format!(
        "with chunks its field is a nested list; in index.mappings, move the vector's keys to \
         {}.properties.vector",
        embedding.field
    ))
}

fn parameters_problem(embedding: &Embedding) -> Option<String> {
    let parameters = embedding.parameters.as_ref()?;
    for name in ["input", "model"] {
        if parameters.contains_key(name) {
            return Some(format!(
                "parameters has {name}, which the embedding itself gives; remove it"
            ));
        }
    }
    let format = parameters.get("encoding_format")?;
    if format == "float" {
        return None;
    }
    Some("only the encoding_format float can be read; give that under parameters".into())
}

/// Checks that the mappings give the vector's field the embedding's dimensions, if they give any.
fn dimensions_problem(embedding: &Embedding, mappings: &Value) -> Option<String> {
    let (_, mapping) = fields::mapped_fields(mappings)
        .into_iter()
        .find(|(path, _)| *path == embedding.vector_path())?;

    // OpenSearch calls the setting `dimension`, and Elasticsearch calls it `dims`.
    let given = mapping.get("dimension").or(mapping.get("dims"))?;
    let wanted = embedding.dimensions;
    if *given == wanted || given.as_str() == Some(&wanted.to_string()) {
        return None;
    }
    Some(format!(
        "index.mappings gives it {given} dimensions, and the embedding {wanted}; make them agree"
    ))
}
