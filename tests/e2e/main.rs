//! Tests on the real stack. `make test` starts it and runs them.

mod bench;
mod cases;
mod chaos;
mod chart;
mod claims;
mod commands;
#[path = "../common/mod.rs"]
mod common;
mod faults;
mod harness;
mod live;
mod mistakes;
mod proof;
mod races;
mod random_schemas;
mod revisions;
mod secured;
mod strimzi;
mod types;
mod upgrades_and_restarts;
