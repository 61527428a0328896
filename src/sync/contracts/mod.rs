//! What the data path needs from the world, and what it may rely on.
//!
//! Any call can fail with a `Fault`. A call that has failed, or that never returned, may still have
//! taken effect, at once or later.

mod index;
mod ledger;
mod monitor;
mod queue;
mod source;
mod transform;
mod vectors;

pub use index::{DocumentScan, Index, IndexReader, Operation, WriteAction, WriteRequest};
pub use ledger::{DocumentLedger, Reports};
pub use monitor::{Activity, Counted, Monitor, Traffic};
pub use queue::{Messages, QueueMark, WorkQueue};
pub use source::{ChangeSource, Source};
pub use transform::Transformer;
pub use vectors::{Texts, VectorMaker, VectorQueue, VectorStore};
