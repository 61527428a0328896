//! A consumer that never joins its group. The operator uses such consumers to look at topics and
//! groups from outside, without causing a rebalance.

use std::time::Duration;

use rdkafka::{
    consumer::{BaseConsumer, Consumer},
    error::KafkaResult,
    message::BorrowedMessage,
};

use super::{
    blocking::{BlockingClient, unblock},
    cluster::{Cluster, ClusterContext},
};
use crate::fault::Result;

/// The consumer's queue counts as empty after this many empty polls in a row. A poll that meets a
/// log line comes back as empty as a poll that meets nothing, and an outage queues many log lines.
const EMPTY_POLLS: usize = 200;

pub(super) type Observer = BaseConsumer<ClusterContext>;

/// Makes an observer that reads and commits offsets in the name of `group`.
pub(super) async fn new_observer(
    cluster: &Cluster,
    group: &str,
) -> Result<BlockingClient<Observer>> {
    let cluster = cluster.clone();
    let group = group.to_owned();
    unblock(move || {
        let settings = [
            ("group.id", group.as_str()),
            ("enable.auto.commit", "false"),
            ("session.timeout.ms", "10000"),
            ("auto.offset.reset", "earliest"),
            // A fetch is answered as soon as there is a message. So a long wait delays nothing, and
            // spares the broker empty fetches.
            ("fetch.wait.max.ms", "3000"),
        ];
        let observer = cluster.client(cluster.context.clone(), &settings)?;
        Ok(BlockingClient::new(observer))
    })
    .await
}

/// Returns the next message that has already arrived, and discards the errors that are queued
/// before that message.
pub(super) fn next_queued_message(observer: &Observer) -> Option<BorrowedMessage<'_>> {
    let mut empty_polls = 0;
    while empty_polls < EMPTY_POLLS {
        match observer.poll(Duration::ZERO) {
            Some(Ok(message)) => return Some(message),
            Some(Err(_)) => empty_polls = 0,
            None => empty_polls += 1,
        }
    }
    None
}

/// Runs a query with an observer that reads no messages, on a thread that may block.
pub(super) async fn ask<T: Send + 'static>(
    observer: &BlockingClient<Observer>,
    query: impl FnOnce(&Observer) -> KafkaResult<T> + Send + 'static,
) -> Result<T> {
    observer
        .call(move |observer| {
            let result = query(observer);
            // Errors pile up in the queue until they are polled for.
            while next_queued_message(observer).is_some() {}
            result.map_err(|error| observer.client().context().fault(error))
        })
        .await
}
