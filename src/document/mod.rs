//! What a document is, and how it is made from rows. This module has no SQL and no I/O.
//!
//! A [`plan::Plan`] describes the documents of one revision, and everything else here starts from
//! a plan:
//!
//! - [`key`], [`template`], [`address`] and [`version`] give a document's id, route and version.
//! - [`fields`], [`types`] and [`dynamic`] give its fields and their mappings.
//! - [`assemble`] writes its JSON, and [`embedding`] adds its vectors.
//!
//! [`rules`] checks a spec's entries before there is a plan.

pub mod address;
pub mod assemble;
pub mod dynamic;
pub mod embedding;
pub mod fields;
mod html;
pub mod json;
pub mod key;
pub mod plan;
mod plan_types;
pub mod rules;
pub mod template;
pub mod types;
pub mod version;
