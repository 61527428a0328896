//! The fields of each object in the document: their names, their collisions and their mappings.

mod mappings;
mod members;
mod paths;
mod problems;
mod properties;

pub use mappings::{add_dynamic_rules, guessed, has_path, mappings};
pub(super) use members::{Content, members, spread};
pub use members::{leaves, names};
pub use paths::covers;
pub(super) use paths::overlap;
pub(super) use problems::{Level, name_problem};
pub use problems::{collisions, unspreadable};
pub use properties::{mapped_fields, mapped_paths, property};
