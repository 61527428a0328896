//! The SQL expressions in a user's spec.
//!
//! An expression passes two checks. First `parsing` makes sure, from its `tokens` alone, that the
//! text is one expression. Then `analysis` has PostgreSQL parse the expression, and learns from the
//! `parse_tree` what it reads and whether `judgement` has an objection to it. A command that must
//! not write to the database uses `type_analysis` for the second check.
//!
//! `examination` does the like for a whole view or query, which `inference` reads by `grammar`.
//!
//! `references` deals with what an expression reads of other entries, and `joins` with the two
//! sides of a join.

pub mod analysis;
pub mod examination;
mod functions;
pub mod grammar;
pub mod joins;
mod judgement;
mod nodes;
mod parse_tree;
pub mod parsing;
mod read_relations;
pub mod references;
pub mod tokens;
pub mod type_analysis;
