//! Keeps two pipelines of one name, on two clusters, out of each other's way (rule 8).
//!
//! Such pipelines give the same names to their topics, connector, slot and ledger. So each pipeline
//! keeps an owner record in Kafka and in its ledger, and reads both before it does anything. One
//! that finds another's record stands back. It takes over only if the other has fallen silent.

mod contest;
mod records;
mod standing;

pub use contest::must_stand_back;
pub use records::renew as renew_records;
pub use standing::{Service, Standing, is_in_question, may_share_the_slot, standing};
