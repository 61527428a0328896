//! The server and its tables as the catalog describes them, and planning against those.

pub mod inspect;
pub mod node_tree;
pub mod planning;
pub mod provider;
pub mod publication;
pub mod replica_identity;
pub mod server;
pub mod table;
