//! Checks a spec's embeddings against the document that they belong to.

use serde_json::Value;

use crate::{
    api::Embedding,
    document::{
        fields::{self, Level, covers},
        plan::Plan,
    },
};

/// The most fields that a message suggests in place of an unknown input.
const MAX_SUGGESTIONS: usize = 12;

/// Returns a message for each thing that keeps the embeddings from fitting a plan and its mappings.
pub fn problems(embeddings: &[Embedding], plan: &Plan, mappings: &Value) -> Vec<String> {
    let mut messages = Vec::new();
    let mut taken_names = fields::names(plan, 0);

    for embedding in embeddings {
        let mut problems = Vec::new();
        problems.extend(field_problem(&embedding.field, &taken_names));
        for path in &embedding.input {
            problems.extend(input_problem(plan, path));
        }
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

/// Checks that an input names a value of the document, and not an entry's object.
fn input_problem(plan: &Plan, path: &str) -> Option<String> {
    let leaves: Vec<String> = fields::leaves(plan)
        .into_iter()
        .map(|(leaf, _)| leaf)
        .collect();

    let leaf_below = leaves
        .iter()
        .find(|leaf| *leaf != path && covers(path, leaf));
    if let Some(leaf) = leaf_below {
        return Some(format!(
            "the input {path} is an object; name its fields, such as {leaf}"
        ));
    }

    if fields::has_path(plan, path) {
        return None;
    }
    let suggestions = leaves[..leaves.len().min(MAX_SUGGESTIONS)].join(", ");
    Some(format!(
        "the input {path} is no field of the document; add it to tables, or name one of \
         {suggestions}"
    ))
}

/// Checks that the mappings give the vector's field the embedding's dimensions, if they give any.
fn dimensions_problem(embedding: &Embedding, mappings: &Value) -> Option<String> {
    let (_, mapping) = fields::mapped_fields(mappings)
        .into_iter()
        .find(|(path, _)| *path == embedding.field)?;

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
