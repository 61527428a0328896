//! The plan of a document, its fields and ids, and its assembly from rows. No SQL and no I/O.

pub mod assemble;
pub mod fields;
pub mod json;
pub mod key;
pub mod plan;
pub mod rules;
pub mod types;
