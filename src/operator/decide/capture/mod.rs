//! The way of a change from the database's log to the indexers: the connector, its worker, the
//! topics, and the markers that show how far each revision has come.

mod commits;
pub(super) mod connector;
pub mod placeholders;
pub(super) mod reset;
pub(super) mod restarts;
pub mod stream;
pub mod topics;
pub mod tracker;
pub(super) mod trimming;
pub(super) mod worker;
