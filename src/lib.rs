//! A Kubernetes operator that keeps a search index equal to PostgreSQL or MySQL tables, and proves it.

pub mod api;
mod aws;
pub mod cli;
pub mod connect_worker;
pub mod document;
mod embedding;
pub mod fault;
mod http;
pub mod indexer;
pub mod operator;
pub mod protocol;
pub mod search;
pub mod secrets;
mod serve;
pub mod service_account;
pub mod source;
pub mod stream;
mod tls;
pub mod verify;
