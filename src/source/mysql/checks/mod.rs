//! What keeps a plan from running, and what a DBA can do about it.

pub mod commands;
pub mod prerequisites;
