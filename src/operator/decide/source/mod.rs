//! The database: which server the URI leads to, whether it fits each plan, and that the pipeline
//! does it no harm.

pub(super) mod audit;
pub mod formers;
pub mod guard;
pub(super) mod lineage;
pub(super) mod uri;
