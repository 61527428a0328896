//! Which index the readers get, and the gate through which a new index must pass.
//!
//! Start reading at `readers`, which chooses the index. `evidence` gathers what the `gate` judges,
//! and `moves` takes the alias to the chosen index.

pub mod claim;
mod evidence;
pub mod further;
mod gate;
mod moves;
pub mod readers;
