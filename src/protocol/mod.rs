//! All that is stored, or sent between processes. A release must read what the one before it wrote.

pub mod indexer_config;
pub mod records;
pub mod state;
pub mod work;
