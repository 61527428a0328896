//! The loop over the changes topic.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::mpsc::Sender;

use super::{
    context::Indexer,
    events::{self, EventBatch},
    fan_out::{self, Errand},
    portion::Portion,
    repeats::{Keys, Repeats},
    timesheet::Activity,
    writer::{Purpose, Writer},
};
use crate::{
    api::Reason,
    document::{address::Routes, key::Key},
    fault::Result,
    protocol::records::IndexerLoop,
    source::{snapshot::ReadError, ticket::Ticket},
    stream::{Inbox, Progress},
};

const MAX_EVENTS: usize = 4000;
const IDLE: Duration = Duration::from_secs(1);
/// A batch costs the database nearly as much for one change as for a hundred, and no reader sees it before the next
/// refresh. So small batches begin this far apart, unless each brings its own refresh.
const SPACING: Duration = Duration::from_millis(150);
const SMALL_BATCH: usize = 500;
/// After lookups that took longer, the writer takes a new ticket, so that it has its whole time.
const FRESH_TICKET: Duration = Duration::from_secs(5);

pub(super) async fn run(
    indexer: Arc<Indexer>,
    mut inbox: Inbox,
    work: Progress,
    samples: Sender<Key>,
) {
    let (plan, health) = (&indexer.layout.plan, &indexer.health);
    let mut writer = Writer::new(&indexer, IndexerLoop::Changes);
    if !plan.changed_at.is_empty() {
        let reader = &indexer.reader;
        health
            .persist(IndexerLoop::Changes, || {
                reader.database.register_changed_at(plan, &reader.schema)
            })
            .await;
    }
    let (mut repeats, mut next_at) = (Repeats::default(), Instant::now());
    let portions: Vec<Mutex<Portion>> = indexer.lookups.iter().map(|_| Mutex::default()).collect();
    loop {
        health.rest(IndexerLoop::Changes);
        tokio::time::sleep_until(next_at.into()).await;
        let receive = inbox.receive(
            MAX_EVENTS,
            if repeats.is_holding() { SPACING } else { IDLE },
        );
        let Some(delivery) = indexer.shutdown.run_until_cancelled(receive).await else {
            return;
        };
        health.wake(IndexerLoop::Changes);
        if (1..SMALL_BATCH).contains(&delivery.payloads.len()) && !indexer.config.refresh_on_write {
            next_at = Instant::now() + SPACING;
        }
        let mut batch = health
            .persist(IndexerLoop::Changes, || events::read(&indexer, &delivery))
            .await;
        health.events.inc_by(delivery.payloads.len() as u64);
        health.skipped.inc_by(batch.skipped);
        drop(delivery);

        let (keys, committed) = (&mut batch.affected.keys, &mut batch.committed_micros);
        repeats.hold(keys, committed);
        repeats.release(keys, committed, Instant::now(), |ends| {
            work.has_passed(ends)
        });
        let located = health.persist(IndexerLoop::Changes, || locate(&indexer, &batch, &portions));
        let Located {
            ids,
            routes,
            ticket,
            wide,
        } = health
            .during(IndexerLoop::Changes, Activity::Database, located)
            .await;
        repeats.note_sent(wide, indexer.deferred.lock().clone(), Instant::now());

        let sample = ids.first().cloned();
        if let Some(ticket) = writer.sync(ids, &routes, ticket, Purpose::Change).await {
            health.indexed(IndexerLoop::Changes, &batch.committed_micros, &ticket);
        }
        if !repeats.is_holding() {
            inbox.done();
        }
        health.recovered(IndexerLoop::Changes);
        // While the sampler is busy, samples are dropped.
        if let Some(id) = sample {
            samples.try_send(id).ok();
        }
    }
}

#[derive(Default)]
struct Located {
    /// To be built now.
    ids: Vec<Key>,
    /// The old and new routes in the root's events.
    routes: Routes,
    /// It has seen the changes.
    ticket: Option<Ticket>,
    /// The keys whose ids have gone to the work topic.
    wide: Keys,
}

/// All that it does not give is durable when it returns.
async fn locate(
    indexer: &Indexer,
    batch: &EventBatch,
    portions: &[Mutex<Portion>],
) -> Result<Located> {
    if let Some(cause) = &batch.gap {
        indexer.report_gap(cause).await?;
    }
    let Some(&oldest) = batch.committed_micros.iter().min() else {
        return Ok(Located::default());
    };
    let (plan, reader) = (&indexer.layout.plan, &indexer.reader);
    let mut ticket = indexer.ticket(&batch.transactions).await?;
    if ticket.lacks_a_transaction {
        indexer
            .report_gap("an event named a transaction that this database has not begun")
            .await?;
    }
    let mut arrivals = Vec::new();
    for (clock, ticks) in &batch.affected.ticks {
        let clock = &plan.changed_at[*clock];
        let recorded = reader
            .database
            .record_changed_at(plan, &reader.schema, clock, ticks)
            .await;
        if recorded
            .as_ref()
            .is_err_and(|fault| fault.reason == Reason::SourceRefused)
        {
            // Its tables may have been dropped.
            reader
                .database
                .register_changed_at(plan, &reader.schema)
                .await?;
        }
        arrivals.push((clock, recorded?));
    }
    if !arrivals.is_empty() {
        ticket = indexer.ticket(&[]).await?;
    }
    let (mut ids, mut routes, mut wide) = (BTreeSet::new(), Routes::new(), Keys::new());
    let errand = Errand {
        indexer,
        ticket: &ticket,
        arrivals: &arrivals,
        committed_micros: oldest,
        began: Instant::now(),
    };
    for (position, lookup) in indexer.lookups.iter().enumerate() {
        let keys = || {
            batch
                .affected
                .keys
                .get(&position)
                .into_iter()
                .flatten()
                .cloned()
        };
        let attempt = || fan_out::follow(&errand, lookup, keys().collect(), &portions[position]);
        let mut found = attempt().await;
        // The last attempt is for a value that another task has learnt of, or that has gone, since the one before.
        let mut may_succeed = true;
        while may_succeed && matches!(found, Err(ReadError::BadRow(_))) {
            may_succeed = indexer.exclude_failing_join_rows().await?;
            found = attempt().await;
        }
        match found {
            Ok(found) if lookup.is_for_routes => routes = plan.routes_in(&found.ids),
            Ok(found) => {
                if found.is_wide {
                    wide.insert(position, keys().collect());
                }
                ids.extend(found.ids);
            }
            Err(ReadError::Fault(fault)) => return Err(fault),
            // Trying again would load the source for ever, and hold up every other change. A sweep needs no lookup.
            Err(ReadError::TooSlow) => {
                let cause = format!(
                    "finding the documents that a change in {} affects took too long; look for a join with no index",
                    lookup.table
                );
                indexer.report_gap(&cause).await?;
            }
            Err(_) => {
                let cause = format!(
                    "an event of {} had a key that the database cannot read",
                    lookup.table
                );
                indexer.report_gap(&cause).await?;
            }
        }
    }
    // Work items carry routes only from the writer, so these ids go through it.
    ids.extend(routes.keys().cloned());
    let is_fresh = ticket.taken.elapsed() < FRESH_TICKET;
    Ok(Located {
        ids: ids.into_iter().collect(),
        routes,
        ticket: is_fresh.then_some(ticket),
        wide,
    })
}
