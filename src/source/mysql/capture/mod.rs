//! What the operator observes and keeps in the database, so that changes can be followed.

mod creation;
mod fingerprints;
mod operator;
mod plan_fit;
