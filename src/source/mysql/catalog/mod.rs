//! The server and its tables as the catalog describes them, and planning against those.

pub mod cascades;
pub mod planning;
pub mod server;
pub mod tables;
