//! The runs that load an index and compare it with the source, and the ledger in which indexers
//! report on those runs.
//!
//! `schedule` says which run is due, and `rules` says what that run compares. `runs` drives a run
//! through its `stages`, collects the `outcomes` of its steps, and records its `results`.
//! `spot_checks` keeps looking between the runs, and `drift` says what follows when it finds
//! something. `polls` says when differences are expected. `searches` has the same searches run on
//! the candidate and the live index.

mod causes;
pub mod drift;
pub mod ledger;
mod outcomes;
pub mod polls;
mod results;
mod rules;
pub mod runs;
mod scans;
pub mod schedule;
pub mod searches;
mod spot_check_size;
pub mod spot_checks;
mod stages;
mod throttle;
