//! The loop over the changes topic.

use std::{collections::BTreeSet, sync::Arc};

use tokio::sync::mpsc::Sender;

use super::{
    context::Indexer,
    events::{self, EventBatch},
    health::Lane,
    writer::{Purpose, Writer},
};
use crate::{
    api::Reason,
    document::{address::Routes, key::Key, plan::Clock},
    fault::{Fault, Result},
    source::postgres::{
        clock_writes, clocks,
        database::STATEMENT_LIMIT,
        lookup::Lookup,
        snapshot::ReadError,
        ticket::{Ticket, Visibility},
    },
    stream::Inbox,
};

const MAX_EVENTS: usize = 4000;
/// A lookup that gives this many more ids than it had keys is a wide fan-out, and goes to the work topic.
const WIDE: usize = 500;
const IDS_AT_ONCE: usize = 2000;
const BYTES_AT_ONCE: usize = 128 << 10;

pub(super) async fn run(indexer: Arc<Indexer>, mut inbox: Inbox, samples: Sender<Key>) {
    let (plan, health) = (&indexer.layout.plan, &indexer.health);
    let mut writer = Writer::new(&indexer, Lane::Changes);
    if !plan.clocks.is_empty() {
        let schema = indexer.config.names.in_postgres();
        health.persist(Lane::Changes, || clocks::register(&indexer.reader.primary, plan, &schema)).await;
    }
    loop {
        health.rest(Lane::Changes);
        let Some(delivery) = indexer.shutdown.run_until_cancelled(inbox.receive(MAX_EVENTS)).await else { return };
        let batch = health.persist(Lane::Changes, || events::read(&indexer, &delivery)).await;
        health.events.inc_by(delivery.payloads.len() as u64);
        health.skipped.inc_by(batch.skipped);
        drop(delivery);
        let Located { ids, routes, ticket } = health.persist(Lane::Changes, || locate(&indexer, &batch)).await;
        let sample = ids.first().cloned();
        if let Some(ticket) = writer.sync(ids, &routes, ticket, Purpose::Change).await {
            health.indexed(&batch.committed_micros, &ticket);
        }
        inbox.done();
        health.recovered(Lane::Changes);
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
}

/// All that it does not give is durable when it returns.
async fn locate(indexer: &Indexer, batch: &EventBatch) -> Result<Located> {
    if let Some(cause) = &batch.gap {
        indexer.report_gap(cause).await?;
    }
    let Some(&oldest) = batch.committed_micros.iter().min() else { return Ok(Located::default()) };
    let (plan, reader) = (&indexer.layout.plan, &indexer.reader);
    let mut ticket = reader.ticket(&batch.transactions).await?;
    if batch.transactions.iter().any(|&xid| ticket.sees(xid) == Visibility::Future) {
        indexer.report_gap("an event named a transaction that this database has not begun").await?;
    }
    let mut arrivals = Vec::new();
    for (clock, ticks) in &batch.affected.ticks {
        let (clock, schema) = (&plan.clocks[*clock], indexer.config.names.in_postgres());
        let recorded = clock_writes::record(&reader.primary, plan, &schema, clock, ticks).await;
        if recorded.as_ref().is_err_and(|fault| fault.reason == Reason::SourceRefused) {
            // Its tables may have been dropped.
            clocks::register(&reader.primary, plan, &schema).await?;
        }
        arrivals.push((clock, recorded?));
    }
    if !arrivals.is_empty() {
        ticket = reader.ticket(&[]).await?;
    }
    let (mut ids, mut routes) = (BTreeSet::new(), Routes::new());
    for (position, lookup) in indexer.lookups.iter().enumerate() {
        let attempt = || {
            let keys = batch.affected.keys.get(&position).into_iter().flatten().cloned().collect();
            follow(indexer, lookup, keys, &arrivals, &ticket, oldest)
        };
        let mut found = attempt().await;
        // The last attempt is for a value that another task has learnt of, or that has gone, since the one before.
        let mut may_succeed = true;
        while may_succeed && matches!(found, Err(ReadError::BadRow(_))) {
            may_succeed = indexer.learns_of_failing_joins().await?;
            found = attempt().await;
        }
        match found {
            Ok(found) if lookup.is_for_routes => routes = plan.routes_in(&found),
            Ok(found) => ids.extend(found),
            Err(ReadError::Fault(fault)) => return Err(fault),
            Err(ReadError::TooSlow) => {
                let problem =
                    format!("Finding the documents that a change in {} affects takes too long.", lookup.table);
                return Err(Fault::new(Reason::SourceSlow, format!("{problem} Look for a join with no index.")));
            }
            Err(_) => {
                let cause = format!("an event of {} had a key that PostgreSQL cannot read", lookup.table);
                indexer.report_gap(&cause).await?;
            }
        }
    }
    // Work items carry routes only from the writer, so these ids go through it.
    ids.extend(routes.keys().cloned());
    Ok(Located { ids: ids.into_iter().collect(), routes, ticket: Some(ticket) })
}

/// Gives the ids of a narrow fan-out. Those of a wide one go to the work topic as they come.
async fn follow(
    indexer: &Indexer,
    lookup: &Lookup,
    mut keys: Vec<Key>,
    arrivals: &[(&Clock, Vec<Key>)],
    ticket: &Ticket,
    committed_micros: i64,
) -> Result<Vec<Key>, ReadError> {
    let arrivals: Vec<_> =
        arrivals.iter().filter(|(clock, rows)| clock.table == lookup.table && !rows.is_empty()).collect();
    if arrivals.is_empty() && (keys.is_empty() || (lookup.sql.is_none() && lookup.evaluation.is_none())) {
        return Ok(keys);
    }
    indexer.health.beat(Lane::Changes);
    let snapshot = indexer.reader.snapshot(&indexer.layout.plan, ticket, STATEMENT_LIMIT).await?;
    for (clock, rows) in arrivals {
        keys.extend(snapshot.look_up(&lookup.values_by(&clock.key), &clock.key, rows).await?.all().await?);
    }
    let (keys, has_failures) = snapshot.links(lookup, keys).await?;
    if has_failures {
        indexer.failing_join_seen.notify_one();
    }
    let Some(query) = &lookup.sql else {
        snapshot.end().await?;
        return Ok(keys);
    };
    let (mut ids, mut bytes, mut is_wide) = (Vec::new(), 0, false);
    let mut found = snapshot.look_up(query, &lookup.links, &keys).await?;
    indexer.health.queries.inc();
    while let Some(id) = found.next().await? {
        bytes += id.size();
        ids.push(id);
        is_wide |= ids.len() > keys.len() + WIDE;
        if (is_wide && ids.len() >= IDS_AT_ONCE) || bytes > BYTES_AT_ONCE {
            indexer.defer(&std::mem::take(&mut ids), &Routes::new(), committed_micros).await?;
            bytes = 0;
        }
    }
    drop(found);
    snapshot.end().await?;
    if is_wide {
        indexer.defer(&std::mem::take(&mut ids), &Routes::new(), committed_micros).await?;
    }
    Ok(ids)
}
