//! What is known of a document's vectors, and how they are added to the document.

use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use super::texts::{DocumentTexts, TextId, text_id};
use crate::api::Embedding;

/// What is known of the vector of one text.
#[derive(Clone, Debug, PartialEq)]
pub enum Vector {
    Known {
        numbers: Arc<[f32]>,
        /// Whether the model took only the start of the text.
        is_cut: bool,
    },
    /// The model has yet to be asked.
    Unknown,
    /// The model has refused the text.
    Refused {
        /// The model's reason, which may quote the text.
        reason: String,
        /// Whether it is time to ask the model again.
        is_due: bool,
    },
}

impl Vector {
    pub fn numbers(&self) -> Option<&[f32]> {
        match self {
            Self::Known { numbers, .. } => Some(numbers),
            Self::Unknown | Self::Refused { .. } => None,
        }
    }

    /// Returns true if the vector stands for only the start of its text.
    pub fn is_cut(&self) -> bool {
        matches!(self, Self::Known { is_cut: true, .. })
    }

    /// Returns true if the text should be sent to the model.
    pub fn needs_model(&self) -> bool {
        matches!(self, Self::Unknown | Self::Refused { is_due: true, .. })
    }
}

/// One text of a document, with what is known of its vector. The two are kept together, so that no
/// passage can be written beside another text's vector.
#[derive(Clone, Debug, PartialEq)]
pub struct EmbeddedText {
    pub id: TextId,
    /// Is set if the embedding has chunks.
    pub passage: Option<String>,
    pub vector: Vector,
}

/// The texts of one document for one embedding: none, one, or one for each chunk.
pub type FieldVectors = Vec<EmbeddedText>;

/// A chunk as the document has it.
#[derive(Serialize)]
struct Passage<'a> {
    text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    vector: Option<&'a [f32]>,
}

impl DocumentTexts {
    /// Returns the texts with their ids, as they are before the cache has been asked.
    pub fn into_unknown_vectors(self, embedding: &Embedding) -> FieldVectors {
        let texts = self.texts.into_iter().map(|text| EmbeddedText {
            id: text_id(embedding, &text.input),
            passage: text.passage,
            vector: Vector::Unknown,
        });
        texts.collect()
    }
}

/// Adds each passage and each known vector to the JSON of a document. `fields` has one item for
/// each embedding.
pub fn add_vectors(document: &mut Vec<u8>, embeddings: &[Embedding], fields: &[FieldVectors]) {
    for (embedding, texts) in embeddings.iter().zip(fields) {
        let Some(first) = texts.first() else {
            continue;
        };
        if embedding.chunks.is_some() {
            let passages = texts.iter().map(|text| Passage {
                text: text.passage.as_deref().unwrap_or_default(),
                vector: text.vector.numbers(),
            });
            add_member(document, &embedding.field, &Vec::from_iter(passages));
        } else if let Some(numbers) = first.vector.numbers() {
            add_member(document, &embedding.field, &numbers);
        }
    }
}

/// The new member replaces the closing brace. It can always begin with a comma, because a document
/// that has a text has at least one member.
fn add_member(document: &mut Vec<u8>, name: &str, value: &impl Serialize) {
    document.pop();
    document.extend(format!(",{}:", json!(name)).bytes());
    serde_json::to_writer(&mut *document, value).expect("memory takes any write");
    document.push(b'}');
}

/// Returns the reason for rejecting a document, if a model has refused one of its texts.
pub fn refusal(embeddings: &[Embedding], fields: &[FieldVectors]) -> Option<String> {
    for (embedding, texts) in embeddings.iter().zip(fields) {
        let Embedding { model, field, .. } = embedding;
        for (position, text) in texts.iter().enumerate() {
            let Vector::Refused { reason, .. } = &text.vector else {
                continue;
            };
            return Some(match text.passage {
                Some(_) => format!(
                    "model {model} refuses the text of {field}[{position}] ({reason}), so that has \
                     no vector"
                ),
                None => format!("model {model} refuses its text ({reason}), so it has no {field}"),
            });
        }
    }
    None
}
