//! What is known of a document's vectors, and how they are added to the document.

use std::sync::Arc;

use serde_json::json;

use crate::api::Embedding;

/// What is known of one document's vector for one embedding.
#[derive(Clone, Debug, PartialEq)]
pub enum Vector {
    /// The document has no text, and so needs no vector.
    NoText,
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
    /// Returns true if the vector stands for only the start of its text.
    pub fn is_cut(&self) -> bool {
        matches!(self, Self::Known { is_cut: true, .. })
    }

    /// Returns true if the text should be sent to the model.
    pub fn needs_model(&self) -> bool {
        matches!(self, Self::Unknown | Self::Refused { is_due: true, .. })
    }
}

/// Adds each known vector to the JSON of a document. `vectors` has one for each embedding.
pub fn add_vectors(document: &mut Vec<u8>, embeddings: &[Embedding], vectors: &[Vector]) {
    for (embedding, vector) in embeddings.iter().zip(vectors) {
        let Vector::Known { numbers, .. } = vector else {
            continue;
        };

        // The new member replaces the closing brace. It can always begin with a comma, because a
        // document that has a text has at least one member.
        document.pop();
        document.extend(format!(",{}:", json!(embedding.field)).bytes());
        serde_json::to_writer(&mut *document, &numbers[..]).expect("memory takes any write");
        document.push(b'}');
    }
}

/// Returns the reason for rejecting a document, if a model has refused its text.
pub fn refusal(embeddings: &[Embedding], vectors: &[Vector]) -> Option<String> {
    for (embedding, vector) in embeddings.iter().zip(vectors) {
        if let Vector::Refused { reason, .. } = vector {
            let Embedding { model, field, .. } = embedding;
            return Some(format!(
                "model {model} refuses its text ({reason}), so it has no {field}"
            ));
        }
    }
    None
}
