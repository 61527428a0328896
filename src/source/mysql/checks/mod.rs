//! What keeps a plan from running, and what a DBA can do about it.

mod commands;
mod indexes;
pub mod prerequisites;
pub mod privileges;
mod scans;
pub mod server;
