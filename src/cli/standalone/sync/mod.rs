//! `indexpipe sync`: builds an index, proves it and moves the alias. Run again, it repairs what differs.

mod aliases;
mod command;
mod decide;
mod once;
mod outcome;

pub use command::{Options, run};
