//! All that is stored, or sent between processes. A release must read what every earlier one wrote.

pub mod cached;
pub mod fingerprint;
pub mod indexer_config;
pub mod lineage;
pub mod logins;
pub mod migration;
pub mod owner;
pub mod records;
pub mod scan;
pub mod source_id;
pub mod spot_check;
pub mod state;
pub mod sync_mark;
pub mod work;
pub mod worker_config;
