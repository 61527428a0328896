//! What these tests share with those of PostgreSQL.

#[path = "../common/random_schemas.rs"]
pub mod random_schemas;
#[path = "../common/scenario.rs"]
pub mod scenario;
