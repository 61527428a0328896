//! Which index the readers get, and the gate through which a new index must pass.

pub mod further;
pub mod gate;
pub mod readers;
