//! The database that the documents come from.

pub mod postgres;
