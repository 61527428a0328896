//! The text that a document gives to a model, and the vectors that then go into the document.

mod problems;
#[cfg(test)]
mod tests;
mod texts;
mod vectors;

pub use problems::problems;
pub use texts::{TextId, cuts, is_over_the_limit, text, text_id, text_ids};
pub use vectors::{Vector, add_vectors, refusal};
