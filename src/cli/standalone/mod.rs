//! `audit` and `sync`: the commands that compare or build an index with no cluster, Kafka or change
//! stream. They run the data path of `sync::standalone` in this process.

pub mod audit;
mod checks;
mod interruption;
mod output;
mod progress;
mod searches;
mod session;
mod source;
pub mod sync;
