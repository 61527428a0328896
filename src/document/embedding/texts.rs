//! Makes the text for a model from a document, and names that text in the vector cache.
//!
//! The text is the values at the embedding's `input` paths, each on a line of its own. With
//! `input: [name, tags]`, the document `{"name":"Tea","tags":["hot","green"]}` gives three lines.

use std::{collections::BTreeSet, iter};

use super::chunks;
use crate::{
    api::{Chunking, Embedding, digest},
    document::{
        fields::covers,
        json::{self, Json, MAX_NESTING},
    },
};

/// The fewest characters to which a text is cut. Any model takes this many, so a text that is
/// refused at this length is refused for another reason.
pub(super) const SHORTEST_CUT: usize = 100;

/// A digest of a text as it is first sent, together with the model, the dimensions and the
/// parameters.
///
/// It is the key of the vector cache, and so a stored format.
pub type TextId = String;

/// What one vector is made from.
#[derive(Debug, PartialEq)]
pub struct Text {
    /// What is first sent to the model.
    pub input: String,
    /// For an embedding with chunks, the part of `input` that goes into the document.
    pub passage: Option<String>,
}

/// The texts of one document for one embedding.
#[derive(Debug, Default, PartialEq)]
pub struct DocumentTexts {
    /// Is empty if the document has nothing but white space.
    pub texts: Vec<Text>,
    /// Whether `maxCharacters` or the limit on chunks leaves something out.
    pub is_cut: bool,
}

/// Returns the id under which the vector cache keeps the vector of `text`.
pub fn text_id(embedding: &Embedding, text: &str) -> TextId {
    let Embedding {
        model, dimensions, ..
    } = embedding;
    match &embedding.parameters {
        Some(parameters) if !parameters.is_empty() => {
            digest(&(model, dimensions, text, parameters), 32)
        }
        _ => digest(&(model, dimensions, text), 32),
    }
}

/// Returns what a document gives to an embedding's model.
pub fn texts(embedding: &Embedding, document: &str) -> DocumentTexts {
    let whole = text_at(&embedding.input, document);
    if let Some(chunking) = embedding.chunking() {
        let prefix = text_at(&chunking.prefix, document);
        return chunked_texts(embedding, &chunking, &prefix, &whole);
    }

    let input = first_characters(&whole, embedding.max_characters());
    let mut texts = Vec::new();
    if !input.trim().is_empty() {
        texts.push(Text {
            input: input.into(),
            passage: None,
        });
    }
    DocumentTexts {
        texts,
        is_cut: input.len() < whole.len(),
    }
}

/// Returns every path from which these embeddings take text.
pub fn input_paths(embeddings: &[Embedding]) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for embedding in embeddings {
        paths.extend(embedding.input.clone());
        if let Some(chunking) = embedding.chunking() {
            paths.extend(chunking.prefix);
        }
    }
    paths
}

/// Returns true if a document has a value at this path that would go into a text.
pub fn has_text_at(path: &str, document: &str) -> bool {
    let mut lines = Vec::new();
    collect_lines(document, path, 0, &mut lines);
    !lines.is_empty()
}

fn chunked_texts(
    embedding: &Embedding,
    chunking: &Chunking,
    whole_prefix: &str,
    whole: &str,
) -> DocumentTexts {
    // A long prefix must not crowd the chunk out of `maxCharacters`.
    let room = embedding.max_characters().saturating_sub(chunking.size + 1);
    let prefix = first_characters(whole_prefix, room);

    let max_chunks = embedding.max_chunks();
    let passages = chunks::split(whole, chunking, max_chunks);
    let mut texts = Vec::new();
    for &passage in passages.iter().take(max_chunks) {
        let input = if prefix.is_empty() {
            passage.into()
        } else {
            format!("{prefix}\n{passage}")
        };
        texts.push(Text {
            input,
            passage: Some(passage.into()),
        });
    }
    DocumentTexts {
        texts,
        is_cut: passages.len() > max_chunks || prefix.len() < whole_prefix.len(),
    }
}

fn first_characters(text: &str, count: usize) -> &str {
    match text.char_indices().nth(count) {
        Some((end, _)) => &text[..end],
        None => text,
    }
}

/// Returns the texts to send in turn after a model has refused `text`. Each is the start of
/// `text`, and a quarter shorter than the one before.
///
/// Models count tokens, and the number of characters does not tell the number of tokens, so the
/// length that fits must be found by trying. The cuts depend on the text alone, so that a lost
/// cache is filled again with the same vectors.
pub fn cuts(text: &str) -> impl Iterator<Item = &str> {
    let mut length = text.chars().count();
    iter::from_fn(move || {
        length = length * 3 / 4;
        if length < SHORTEST_CUT {
            return None;
        }

        let (end, _) = text.char_indices().nth(length)?;
        let cut = &text[..end];
        if cut.trim().is_empty() {
            return None;
        }
        Some(cut)
    })
}

fn text_at(paths: &[String], document: &str) -> String {
    let mut lines = Vec::new();
    for path in paths {
        collect_lines(document, path, 0, &mut lines);
    }
    lines.join("\n")
}

/// Adds a line for each value at `path` within `json`. An empty path takes every value.
fn collect_lines(json: &str, path: &str, depth: usize, lines: &mut Vec<String>) {
    if depth > MAX_NESTING {
        return;
    }
    match Json::of(json) {
        Json::Array(items) => {
            for item in items {
                collect_lines(item.get(), path, depth + 1, lines);
            }
        }
        Json::Object(members) => {
            // A name can itself hold a dot, so the path cannot simply be split at its dots.
            for (name, value) in members {
                if path.is_empty() || covers(&name, path) {
                    let rest_of_path = path.get(name.len() + 1..).unwrap_or_default();
                    collect_lines(value.get(), rest_of_path, depth + 1, lines);
                }
            }
        }
        Json::Scalar(scalar) => {
            let has_content = !matches!(scalar, "null" | "\"\"");
            if path.is_empty() && has_content {
                lines.push(json::unquoted(scalar));
            }
        }
    }
}
