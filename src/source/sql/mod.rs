//! What both dialects do alike with SQL.
//!
//! The first group of files reads SQL text, by tokens. The second writes the statements of a plan.
//! Each of those has the outline of some statements, and a trait by which a dialect words the
//! parts.

pub mod enclosure;
pub mod grammar;
pub mod objections;
pub mod one_select;
pub mod order;
pub mod qualified;
pub mod stored;
pub mod tokens;

pub mod crossings;
pub mod exclusions;
pub mod ids;
pub mod lookups;
mod paths;
pub mod queries;
pub mod ranges;
pub mod rows;
pub mod script;
pub mod syntax;
