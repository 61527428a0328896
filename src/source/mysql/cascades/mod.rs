//! Plans for the rows that a foreign key's CASCADE or SET NULL changes.
//!
//! InnoDB carries out a cascade below the binlog. If deleting a product also deletes its variants,
//! the binlog shows only the product. So each foreign key's rule is followed down, through any
//! tables, to the plan's tables (`effects`).
//!
//! The rows that a cascade changes there are *covered* if every path from them to a document is
//! covered (`paths`). A path is covered in two cases:
//!
//! - The event has the values by which the rows join.
//! - The rows hang from the row above them by that very foreign key. The row above has then changed
//!   too, and leads to the same documents.
//!
//! The plan records what the event tells of covered rows (`planning`). Rows that are not covered
//! cost a sweep (`warnings`).

mod effects;
mod paths;
pub mod planning;
pub mod warnings;
