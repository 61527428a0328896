//! The commands that change a pipeline. Each makes an edit that could be made through Git too, and
//! says which edit that is.

pub mod cutover;
pub mod reindex;
mod request;
pub mod runs;
