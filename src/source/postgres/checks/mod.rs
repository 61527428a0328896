//! What keeps a plan from running, and what a DBA can do about it.

pub mod commands;
pub mod dba_statements;
pub mod prerequisites;
pub mod script;
pub mod table_problems;
pub mod trial_calls;
pub mod warnings;
