//! The commands that tell how a pipeline in a cluster stands, or how one of its documents does.

mod conditions;
pub mod diff;
pub mod explain;
pub mod rejected;
pub mod status;
pub mod wait;
