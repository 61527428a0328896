//! Scenarios that are played both against PostgreSQL alone and on the whole stack.

pub mod cases;
pub mod examples;
pub mod random_schemas;
pub mod scenario;
