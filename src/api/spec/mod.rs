//! What a user writes. [`pipeline`] has the top level of the spec, and each other file has a part.

pub mod connections;
pub mod embedding;
pub mod logins;
pub mod pipeline;
pub mod pods;
pub mod proof;
pub mod source;
pub mod tables;
pub mod transform;
