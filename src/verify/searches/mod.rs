//! Compares what two indices answer to the same searches.
//!
//! Equal documents can still be searched differently, as under another analyser. The searches come
//! from a user's `file`, or are made by `generate`. `request` says what is sent for each, `results`
//! reads the answers, `outcome` judges one search, and `report` sums them all up.

mod file;
mod generate;
mod outcome;
mod report;
mod request;
mod results;
#[cfg(test)]
mod tests;

pub use file::parse_file;
pub use generate::{SharedField, generate, shared_fields};
pub use outcome::{Outcome, Reply, SearchError};
pub use report::{Example, Listed, SearchReport, Times};
pub use request::{Search, SearchName};
pub use results::{Results, overlap};
