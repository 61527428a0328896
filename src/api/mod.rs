//! The `IndexPipeline` resource, and the names and reasons that go with it.
//!
//! `crds/` is generated from the types that derive `JsonSchema`. Their doc comments become the
//! descriptions that `kubectl explain` shows, so they are written for users. Run `make crds` after
//! changing one.

mod crd;
mod names;
mod reason;
mod revision;
mod revision_id;
mod schema;
mod selection;
mod settings;
mod spec;
mod status;
mod units;
pub mod validation;

pub use crd::crd_yaml;
pub use names::{Names, annotation, digest};
pub use reason::{Class, Reason};
pub use revision::Definition;
pub use revision_id::RevisionId;
pub use schema::{Object, drop_nulls, is_default, is_index_name};
pub use selection::Selection;
pub use settings::{INGEST_SETTINGS, split_settings};
pub use spec::{
    connections::*,
    embedding::{Chunking, Chunks, Embedding, Recipe},
    logins::{Aws, BasicAuth, Endpoint, OAuth, Sasl, SecretRef, Tls},
    pipeline::*,
    pods::{IndexerPods, Pods},
    proof::*,
    source::*,
    tables::*,
    transform::Transform,
};
pub use status::*;
pub use units::{ByteSize, Span};
