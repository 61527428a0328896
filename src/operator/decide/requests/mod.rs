//! The one-off requests that a user makes with an annotation.

pub mod annotations;
pub mod reindex;
pub mod wait;
