//! The `IndexPipeline` resource. `crds/` is generated from these types.

mod connections;
mod crd;
mod embedding;
mod logins;
mod names;
mod pods;
mod proof;
mod reason;
mod revision;
mod revision_id;
mod schema;
mod selection;
mod source;
mod spec;
mod status;
mod tables;
mod units;
pub mod validation;

pub use connections::*;
pub use crd::crd_yaml;
pub use embedding::{Embedding, Recipe};
pub use logins::{Aws, BasicAuth, OAuth, Sasl, SecretRef, Tls};
pub use names::{Names, annotation, digest};
pub use pods::{IndexerPods, Pods};
pub use proof::*;
pub use reason::{Class, Reason};
pub use revision::{Definition, INGEST_SETTINGS, split_settings};
pub use revision_id::RevisionId;
pub use schema::{Object, drop_nulls, is_default, is_index_name};
pub use selection::Selection;
pub use source::*;
pub use spec::*;
pub use status::*;
pub use tables::*;
pub use units::{ByteSize, Span};
