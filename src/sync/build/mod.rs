//! Rule 1's one builder, which serves changes, backfills and comparisons alike.

mod builder;
mod documents;
mod roots;
mod sizing;
mod transforming;
mod witness;

pub use builder::Builder;
pub use documents::{Built, Documents};
pub use roots::present_roots;
pub use sizing::{DOCUMENT_TIME_LIMIT, MAX_BATCH};
