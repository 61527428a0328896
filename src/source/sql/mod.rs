//! What both dialects do alike with SQL.
//!
//! The first group of files reads SQL text, by tokens. The second writes the statements of a plan.
//! Each of those has the outline of some statements, and a trait by which a dialect words the
//! parts.

pub mod enclosure;
pub mod objections;
pub mod order;
pub mod qualified;
pub mod stored;
pub mod tokens;

pub mod exclusions;
pub mod lookups;
pub mod queries;
pub mod ranges;
pub mod rows;
pub mod script;
pub mod syntax;
