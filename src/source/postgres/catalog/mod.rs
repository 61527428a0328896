//! The server, its tables and its publications as PostgreSQL's catalog describes them, and the
//! planning of a spec against that description.

pub mod inspect;
pub mod node_tree;
pub mod planning;
pub mod provider;
pub mod publication;
pub mod replica_identity;
pub mod server;
pub mod table;
pub mod views;
