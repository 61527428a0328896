//! Checks the shape of the source tree, and its agreement with the runbook.
//!
//! `paths` and `tree` find out what each file imports. Every other module holds one rule: a test
//! that the real tree keeps the rule, and tests that small made-up trees which break it are caught.

mod circles;
mod databases;
mod paths;
mod rows;
mod runbook;
mod tree;
