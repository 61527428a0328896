//! The server and its tables as the catalog describes them, and planning against those.

mod generated_columns;
mod inspection;
mod resolution;
pub mod server;
pub mod table;
pub mod tables;
mod trial;
pub mod views;
