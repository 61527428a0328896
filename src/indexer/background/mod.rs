//! An indexer's small tasks, which run beside its loops and write no documents.

pub mod failing_joins;
mod health_reports;
mod live_index_sampler;
pub mod partitions;

pub use health_reports::HealthReporter;
pub use live_index_sampler::LiveIndexSampler;
