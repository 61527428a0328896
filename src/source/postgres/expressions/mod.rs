//! A user's expressions: whether each is one expression, what it reads and what type it has.

pub mod analysis;
pub mod parse_tree;
pub mod parsing;
pub mod references;
pub mod tokens;
pub mod type_analysis;
