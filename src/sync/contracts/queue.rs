//! The queues that bring change events and work, and the way to put work off.

use std::collections::BTreeMap;

use async_trait::async_trait;

use crate::{fault::Result, protocol::work::Work};

/// Messages that were received together.
///
/// Each message is delivered at least once. It may come again, to any indexer, until its offset has
/// been committed. Rule 4 therefore allows that commit only once the message's work is durable.
#[derive(Clone, Copy)]
pub struct Messages<'a> {
    pub payloads: &'a [Vec<u8>],
    /// Messages before these were removed unread.
    pub follows_loss: bool,
}

/// A place in the work queue: for some of its partitions, the offset after an item.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct QueueMark(pub BTreeMap<i32, i64>);

/// Takes work that would hold up changes, for the work loop of any of the revision's indexers.
#[async_trait]
pub trait WorkQueue: Send + Sync {
    /// Adds an item. The item is durable once this has returned.
    async fn send(&self, work: &Work) -> Result<()>;

    /// Returns the place after all that `send` has added so far.
    fn mark(&self) -> QueueMark;

    /// Returns true if all the work before a mark is known to be done.
    fn is_done(&self, mark: &QueueMark) -> bool;
}
