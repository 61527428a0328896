//! What the operator observes and keeps in the database, so that changes can be followed.
//!
//! `observe` implements the operator's traits. It keeps the publication through `publishing`, and
//! the slot through `slot`. The other files notice a change in the catalog under a plan (rule 5).

pub mod definitions;
pub mod fingerprints;
pub mod observe;
pub mod publishing;
pub mod replanning;
pub mod slot;
