//! `indexpipe report`: presence, values and lag, for the person who decides on a cut-over.

mod command;
mod page;
pub mod searches;
pub mod sections;

pub use command::{Options, run};
