//! What keeps a plan from running, and what a DBA can do about it.
//!
//! `prerequisites` gathers the problems that `table_problems` and `publication_problems` find, and
//! `warnings` adds what stops nothing yet. `dba_statements` and `script` write the fixes.
//! `commands` serves `indexpipe check` and `indexpipe sql`.

pub mod commands;
pub mod dba_statements;
pub mod prerequisites;
pub mod publication_problems;
mod scans;
pub mod script;
pub mod table_problems;
pub mod trial_calls;
mod view_problems;
pub mod warnings;
