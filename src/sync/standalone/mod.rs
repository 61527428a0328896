//! Loads, audits and repairs a whole index in one process, with no operator, queue or change stream.
//!
//! A pipeline's operator cuts such a run into steps, and its indexers take them. Here a few workers do
//! both, with the same builder, writer and comparer.

mod audit;
mod findings;
mod jobs;
mod ledger;
mod repair;
mod runs;
mod tickets;

pub use findings::Findings;
pub use jobs::{Progress, RunPhase, Settings};
pub use ledger::MemoryLedger;
pub use runs::{IndexSurvey, StandaloneRun};
pub use tickets::TicketCounter;
