//! `indexpipe check`, which finds all that the API server and the operator would hold against a
//! file, with no cluster.

mod command;
mod date_formats;
mod mapping_fit;
mod paths;
mod sample;
mod types_file;
mod warnings;

pub use command::{Options, run};
