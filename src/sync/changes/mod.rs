//! Rule 1: from a batch of change events to the documents that they affect, and on to the index.

mod clock;
mod deferral;
mod events;
mod fan_out;
mod handler;
mod hot_rows;
mod lookup_size;

pub use clock::ClockFollower;
pub use events::EventBatch;
pub use handler::{ChangeHandler, Handled};
