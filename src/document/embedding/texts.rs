//! Makes the text for a model from a document, and names that text in the vector cache.
//!
//! The text is the values at the embedding's `input` paths, each on a line of its own. With
//! `input: [name, tags]`, the document `{"name":"Tea","tags":["hot","green"]}` gives three lines.

use std::iter;

use crate::{
    api::{Embedding, digest},
    document::{
        fields::covers,
        json::{self, Json, MAX_NESTING},
    },
};

/// The fewest characters to which a text is cut. Any model takes this many, so a text that is
/// refused at this length is refused for another reason.
pub(super) const SHORTEST_CUT: usize = 100;

/// A digest of a text as it is first sent, together with the model and the dimensions.
///
/// It is the key of the vector cache, and so a stored format.
pub type TextId = String;

/// Returns the id under which the vector cache keeps the vector of `text`.
pub fn text_id(embedding: &Embedding, text: &str) -> TextId {
    digest(&(&embedding.model, embedding.dimensions, text), 32)
}

/// Returns, for each embedding, the id of a document's text, or `None` if it has no text.
pub fn text_ids(embeddings: &[Embedding], document: &str) -> Vec<Option<TextId>> {
    embeddings
        .iter()
        .map(|embedding| text(embedding, document).map(|text| text_id(embedding, &text)))
        .collect()
}

/// Returns a document's text as it is first sent to the model, which is cut to `maxCharacters`.
/// Returns `None` if the text is nothing but white space.
pub fn text(embedding: &Embedding, document: &str) -> Option<String> {
    let whole = whole_text(embedding, document);
    let text: String = whole.chars().take(embedding.max_characters()).collect();
    if text.trim().is_empty() {
        return None;
    }
    Some(text)
}

/// Returns true if `maxCharacters` cuts a document's text.
pub fn is_over_the_limit(embedding: &Embedding, document: &str) -> bool {
    whole_text(embedding, document).chars().count() > embedding.max_characters()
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

fn whole_text(embedding: &Embedding, document: &str) -> String {
    let mut lines = Vec::new();
    for path in &embedding.input {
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
