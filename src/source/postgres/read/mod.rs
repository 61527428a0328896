//! Rules 2 and 3: tickets, and the transactions that read rows on the primary or a replica.

pub mod failing_joins;
pub mod failing_keys;
pub mod partitions;
pub mod ranges;
pub mod replica;
pub mod ticket;
pub mod timeline;
pub mod transaction;
