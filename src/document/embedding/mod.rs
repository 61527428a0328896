//! The text that a document gives to a model, and the vectors that then go into the document.

mod chunks;
mod problems;
#[cfg(test)]
mod tests;
mod texts;
mod vectors;

pub use problems::problems;
pub use texts::{DocumentTexts, Text, TextId, cuts, has_text_at, input_paths, text_id, texts};
pub use vectors::{EmbeddedText, FieldVectors, Vector, add_vectors, refusal};
