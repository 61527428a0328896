//! Puts documents together from plain rows.
//!
//! The caller runs the queries of each node of the plan, parents first, and pushes the rows into a
//! [`Batch`]. Each row is rendered as JSON once, when it is pushed. A document is then written by
//! copying the text of its rows, so a row that many documents share is held only once.
//!
//! For example, take 500 products that belong to 3 brands. As the products are pushed, the batch
//! collects the 3 distinct brand keys. The caller takes those keys, queries the brands, and pushes
//! 3 rows. Every product's document then copies the text of one of the 3.

mod batch;
mod cells;
mod layout;
mod limits;
mod reshape;
mod root;
mod rows;
mod writer;

pub use batch::Batch;
pub use layout::Layout;
pub use limits::{lacks_id, too_large, too_slow};
pub use root::Root;
