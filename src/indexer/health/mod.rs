//! How an indexer is faring: its metrics, its troubles, its lag, and where its time goes.

mod metrics;
mod state;
mod timesheet;
mod trouble;

pub use state::Health;
