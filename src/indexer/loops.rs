//! The loops that follow the topics and the clock. Each notes its progress only once the work is
//! durable.

use std::time::Duration;

use async_trait::async_trait;
use tokio::{sync::mpsc::Sender, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::{
    document::key::Key,
    stream::Delivery,
    sync::{
        Context, PipelineServices, Target,
        changes::{ChangeHandler, ClockFollower},
        contracts::{Activity, Messages},
        work::WorkHandler,
    },
};

const MAX_EVENTS: usize = 4000;
/// How long a loop waits for a message before it comes round.
const IDLE_WAIT: Duration = Duration::from_secs(1);
/// A batch costs the database nearly as much for one change as for a hundred, and no reader sees it
/// before the next refresh. So small batches begin this far apart, unless each brings its own refresh.
const BATCH_SPACING: Duration = Duration::from_millis(150);
const SMALL_BATCH: usize = 500;

/// A member of a consumer group, on one topic.
#[async_trait]
pub trait Consumer: Send {
    /// Waits up to `patience` for a message, and then takes what else is there.
    async fn receive(&mut self, max_messages: usize, patience: Duration) -> Delivery;

    /// Commits the offsets of all that has been received. The commit may be late or lost, which only
    /// has those messages delivered again.
    fn commit(&mut self);
}

/// What a loop works with.
pub struct LoopParts {
    pub context: Context,
    pub target: Target,
    pub services: PipelineServices,
    /// Ends the loop, once the batch in hand is done.
    pub shutdown: CancellationToken,
}

/// Follows the changes topic. Now and then it offers an id that it has written to `samples`.
pub async fn follow_changes(parts: LoopParts, mut consumer: impl Consumer, samples: Sender<Key>) {
    let monitor = parts.context.monitor();
    let mut handler = ChangeHandler::start(&parts.context, &parts.target, &parts.services).await;
    let mut next_batch_at = Instant::now();
    loop {
        monitor.switch_to(Activity::Idle);
        tokio::time::sleep_until(next_batch_at).await;
        let patience = if handler.is_holding_changes() {
            BATCH_SPACING
        } else {
            IDLE_WAIT
        };
        let receiving = consumer.receive(MAX_EVENTS, patience);
        let Some(delivery) = parts.shutdown.run_until_cancelled(receiving).await else {
            return;
        };
        monitor.switch_to(Activity::Computing);

        let is_small = (1..SMALL_BATCH).contains(&delivery.payloads.len());
        if is_small && !parts.target.refresh_on_write {
            next_batch_at = Instant::now() + BATCH_SPACING;
        }

        let batch = handler.decode(messages_of(&delivery)).await;
        drop(delivery);
        let handled = handler.handle(batch).await;
        if handled.may_commit {
            consumer.commit();
        }

        if let Some(id) = handled.sample {
            // While the receiver is busy, samples are dropped.
            samples.try_send(id).ok();
        }
    }
}

/// Follows the revision's work topic. `connection` stands for the servers that this process uses.
pub async fn follow_work(parts: LoopParts, mut consumer: impl Consumer, connection: String) {
    let monitor = parts.context.monitor();
    let mut handler = WorkHandler::new(&parts.context, &parts.target, &parts.services, connection);
    loop {
        monitor.switch_to(Activity::Idle);
        let receiving = consumer.receive(1, IDLE_WAIT);
        let Some(delivery) = parts.shutdown.run_until_cancelled(receiving).await else {
            return;
        };
        monitor.switch_to(Activity::Computing);

        if !delivery.is_empty() {
            handler.handle(messages_of(&delivery)).await;
        }
        consumer.commit();
    }
}

/// Follows the clock, in turns with the revision's other indexers.
pub async fn follow_clock(parts: LoopParts) {
    let monitor = parts.context.monitor();
    let mut follower = ClockFollower::new(&parts.context, &parts.target, &parts.services);
    while !parts.shutdown.is_cancelled() {
        monitor.switch_to(Activity::Computing);
        match follower.take_turn().await {
            Ok(pause) => {
                monitor.switch_to(Activity::Idle);
                let pausing = tokio::time::sleep(pause);
                parts.shutdown.run_until_cancelled(pausing).await;
            }
            Err(fault) => monitor.back_off(fault).await,
        }
    }
}

fn messages_of(delivery: &Delivery) -> Messages<'_> {
    Messages {
        payloads: &delivery.payloads,
        follows_loss: delivery.follows_loss,
    }
}
