//! The contracts, as the real database, search engine and ledger fulfil them.

mod database;
mod index;
mod ledger;
mod transform;

pub use database::{DatabaseSource, Tickets};
pub use index::{EngineIndex, EngineReader};
pub use ledger::{LedgerVectorQueue, StoredVectors};
