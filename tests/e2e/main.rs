//! Tests on the real stack. `make test` starts it and runs them.

mod bench;
mod blockages;
mod cases;
mod chaos;
mod chart;
mod checks;
mod claims;
mod clocks;
mod commands;
#[path = "../common/mod.rs"]
mod common;
mod connectors;
mod deletion;
mod edits;
mod examples;
mod failover;
mod faults;
mod harness;
mod isolation;
mod live;
mod migrations;
mod mistakes;
mod proof;
mod races;
mod random_migrations;
mod random_schemas;
mod restarts;
mod restores;
mod revisions;
mod secured;
mod statuses;
mod strimzi;
mod types;
mod upgrade;
