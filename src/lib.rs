//! A Kubernetes operator that keeps a search index equal to PostgreSQL or MySQL tables, and proves it.

pub mod api;
pub mod cli;
pub mod connect_worker;
pub mod document;
mod embedding;
pub mod fault;
pub mod indexer;
pub mod ledger;
pub mod net;
pub mod operator;
pub mod protocol;
pub mod search;
pub mod source;
pub mod stream;
pub mod sync;
pub mod transform;
pub mod verify;
mod wording;
