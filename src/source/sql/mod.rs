//! What both dialects do alike with SQL text.

pub mod enclosure;
pub mod qualified;
pub mod tokens;
