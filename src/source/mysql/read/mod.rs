//! Rules 2 and 3: tickets, and the transactions that read rows on the primary or a replica.

pub mod counter;
pub mod ranges;
pub mod replica;
pub mod ticket;
pub mod transaction;
