//! `(spec, state, observations, now) -> (state, actions)`. Nothing here does I/O or reads a clock.

mod admission;
mod alias;
mod connector;
mod decision;
mod deletion;
mod deployments;
mod embeddings;
pub mod formers;
mod further_aliases;
mod gaps;
mod gate;
pub mod guard;
mod history;
mod indices;
mod ledger;
mod life;
pub mod limits;
mod lineage;
pub mod pace;
mod pass;
pub mod placeholders;
mod proof;
mod recovery;
mod reindex;
mod requests;
mod reset;
mod retirement;
mod runs;
mod schedule;
mod slot;
mod source;
mod stages;
pub mod stream;
#[cfg(test)]
mod tests;
pub mod topics;
pub mod tracker;
mod trimming;
mod wait;
mod worker;

pub use decision::decide;
pub use pass::Decision;
