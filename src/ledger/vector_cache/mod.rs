//! An index of the pipeline's own, with the vector of each text that a model has been paid for.
//!
//! | A record's id | The record | Kept by |
//! |---|---|---|
//! | The text's id | The text's vector | `vectors` |
//! | `refusal-...` | That a model has refused a text | `vectors` |
//! | `claim-...` | That an indexer is sending a text to the model | `claims` |
//! | `tidy-since` | From when on unused vectors can be recognised | `tidy` |

mod claims;
mod index;
mod tidy;
mod vectors;

pub use claims::CLAIM_DURATION;
pub use index::{VectorCache, create};
pub use vectors::{CacheAccess, TextAnswer};
