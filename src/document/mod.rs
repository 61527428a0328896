//! The plan of a document, its fields and ids, and its assembly from rows. No SQL and no I/O.

pub mod address;
pub mod assemble;
pub mod dynamic;
pub mod embedding;
pub mod fields;
pub mod json;
pub mod key;
pub mod plan;
mod plan_types;
pub mod reshape;
pub mod rules;
pub mod template;
pub mod types;
pub mod version;
