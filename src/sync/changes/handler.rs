//! Takes one batch of change events after another, and makes each durable.

use std::{collections::BTreeSet, time::Duration};

use tokio::time::Instant;

use super::{
    deferral::Deferral,
    events::{self, EventBatch},
    fan_out::{Lookups, MovedRows},
    hot_rows::{HotRows, KeysByLookup},
    lookup_size::LookupSize,
};
use crate::{
    api::Reason,
    document::{address::Routes, key::Key},
    fault::Result,
    source::{snapshot::ReadError, statements::Lookup, ticket::Ticket},
    sync::{
        context::{Context, PipelineServices, Priority, Target},
        contracts::{Activity, Counted, Messages},
        write::Writer,
    },
};

/// If the lookups took longer than this, the writer takes a new ticket, so that it has its whole time.
const TICKET_REUSED_WITHIN: Duration = Duration::from_secs(5);

pub struct ChangeHandler<'a> {
    context: &'a Context,
    services: &'a PipelineServices,
    writer: Writer<'a>,
    lookups: Vec<Lookup>,
    /// One for each lookup.
    lookup_sizes: Vec<LookupSize>,
    hot_rows: HotRows,
}

pub struct Handled {
    /// Rule 4: all the events that have been handled so far are durable, so their offsets may be
    /// committed. This is false while changes of a hot row are being held.
    pub may_commit: bool,
    /// One of the ids that were written.
    pub sample: Option<Key>,
}

/// The documents that a batch of events affects.
#[derive(Default)]
struct Affected {
    /// The ids whose documents are to be built now.
    ids: BTreeSet<Key>,
    /// The old and the new routes in the root's events.
    routes: Routes,
    /// A ticket that has seen the changes, unless it is too old to write with.
    ticket: Option<Ticket>,
    /// The keys whose ids have gone to the work topic.
    wide_keys: KeysByLookup,
}

impl<'a> ChangeHandler<'a> {
    /// Returns once the database has all that handling changes needs.
    pub async fn start(
        context: &'a Context,
        target: &'a Target,
        services: &'a PipelineServices,
    ) -> Self {
        if !context.plan().changed_at.is_empty() {
            context
                .monitor()
                .persist(|| services.changes.prepare_changed_at())
                .await;
        }
        let lookups = context.source.dialect().lookups(context.plan());
        Self {
            context,
            services,
            writer: Writer::new(context, target, Priority::Changes),
            lookup_sizes: vec![LookupSize::default(); lookups.len()],
            lookups,
            hot_rows: HotRows::default(),
        }
    }

    /// Returns true while changes are held. The caller must then go on handling batches, even empty
    /// ones, since those release the changes.
    pub fn is_holding_changes(&self) -> bool {
        self.hot_rows.is_holding()
    }

    /// Decodes events. The result is much smaller than the messages, which the caller can then drop.
    pub async fn decode(&self, messages: Messages<'_>) -> EventBatch {
        let monitor = self.context.monitor();
        let read = || {
            events::read(
                self.context,
                &*self.services.changes,
                &self.lookups,
                messages,
            )
        };
        let batch = monitor.persist(read).await;
        monitor.count(Counted::Events, messages.payloads.len());
        monitor.count(Counted::SkippedEvents, batch.skipped);
        batch
    }

    /// Returns when each change is in the index, in the ledger as rejected, on the work topic, or held.
    pub async fn handle(&mut self, mut batch: EventBatch) -> Handled {
        let monitor = self.context.monitor();
        let queue = &*self.services.queue;

        let keys = &mut batch.affected.keys;
        self.hot_rows.hold(keys, &batch.committed_micros);
        self.hot_rows
            .release(keys, &mut batch.committed_micros, Instant::now(), |mark| {
                queue.is_done(mark)
            });

        let affected = monitor
            .during(Activity::Database, self.find_affected(&batch))
            .await;
        self.hot_rows
            .note_fan_out(affected.wide_keys, queue.mark(), Instant::now());

        let sample = affected.ids.first().cloned();
        let ids = affected.ids.into_iter().collect();
        let written = self
            .writer
            .update(ids, &affected.routes, affected.ticket)
            .await;
        if let Some(ticket) = &written.last_ticket {
            let deferral = Deferral {
                ids: &written.deferred,
                routes: &affected.routes,
                committed_micros: ticket.micros,
                seen_by: None,
            };
            monitor.persist(|| deferral.send(queue, monitor)).await;
            monitor.note_indexed(&batch.committed_micros, ticket);
        }

        monitor.note_success();
        Handled {
            may_commit: !self.hot_rows.is_holding(),
            sample,
        }
    }

    async fn find_affected(&mut self, batch: &EventBatch) -> Affected {
        let monitor = self.context.monitor();
        loop {
            monitor.note_progress();
            match self.try_to_find_affected(batch).await {
                Ok(affected) => return affected,
                Err(fault) => monitor.back_off(fault).await,
            }
        }
    }

    /// Whatever the batch asks for, and the result does not name, is durable when this returns.
    async fn try_to_find_affected(&mut self, batch: &EventBatch) -> Result<Affected> {
        let reports = &self.services.reports;
        if let Some(cause) = &batch.gap {
            reports.record_gap(cause).await?;
        }
        for (table, columns) in &batch.columns {
            reports.record_connector_columns(table, columns).await?;
        }
        let Some(&oldest_commit) = batch.committed_micros.iter().min() else {
            return Ok(Affected::default());
        };

        let mut ticket = self.context.source.ticket(&batch.transactions).await?;
        if ticket.lacks_a_transaction {
            reports
                .record_gap("an event named a transaction that this database has not begun")
                .await?;
        }
        let moved_rows = self.record_changed_at(batch).await?;
        if !batch.affected.value_changes.is_empty() {
            // A replica must have the times that were just recorded, too.
            ticket = self.context.source.ticket(&[]).await?;
        }

        let lookups = Lookups {
            context: self.context,
            services: self.services,
            ticket: &ticket,
            seen_by: Some(ticket.number),
            moved_rows: &moved_rows,
            committed_micros: oldest_commit,
            started_at: Instant::now(),
        };
        let mut affected = self.follow_keys(&lookups, &batch.affected.keys).await?;

        // Only the writer deletes a document at its former route, so these ids are never left to a
        // wide fan-out alone.
        affected.ids.extend(affected.routes.keys().cloned());
        if batch
            .affected
            .may_concern_rows_without_id(self.context.plan())
        {
            affected.ids.insert(Key::of_rows_without_id());
        }
        if ticket.taken.elapsed() < TICKET_REUSED_WITHIN {
            affected.ticket = Some(ticket);
        }
        Ok(affected)
    }

    async fn record_changed_at(&self, batch: &EventBatch) -> Result<Vec<MovedRows<'a>>> {
        let changes = &self.services.changes;
        let mut moved_rows = Vec::new();
        for (&position, updates) in &batch.affected.value_changes {
            let column = &self.context.plan().changed_at[position];
            let recorded = changes.record_changed_at(column, updates).await;
            if recorded
                .as_ref()
                .is_err_and(|fault| fault.reason == Reason::SourceRefused)
            {
                // The tables may have been dropped. Make them again, for the next attempt.
                changes.prepare_changed_at().await?;
            }
            moved_rows.push(MovedRows {
                column,
                new_keys: recorded?,
            });
        }
        Ok(moved_rows)
    }

    async fn follow_keys(
        &mut self,
        lookups: &Lookups<'_>,
        keys: &KeysByLookup,
    ) -> Result<Affected> {
        let mut affected = Affected::default();
        for (position, lookup) in self.lookups.iter().enumerate() {
            let keys: Vec<Key> = keys.get(&position).into_iter().flatten().cloned().collect();
            match lookups
                .follow(lookup, &keys, &mut self.lookup_sizes[position])
                .await
            {
                Ok(found) if lookup.is_for_routes => {
                    for (id, routes) in self.context.plan().routes_of_rows(&found.ids) {
                        affected.routes.entry(id).or_default().extend(routes);
                    }
                }
                Ok(found) => {
                    if found.is_wide {
                        affected
                            .wide_keys
                            .insert(position, keys.into_iter().collect());
                    }
                    affected.ids.extend(found.ids);
                }
                Err(error) => {
                    self.services
                        .reports
                        .record_gap(&gap_cause(lookup, error)?)
                        .await?
                }
            }
        }
        Ok(affected)
    }
}

/// Returns the cause of the gap that a failed lookup opens, or the fault if the lookup is to be tried
/// again. Repeating a lookup that cannot succeed would load the source for ever, and hold up every
/// other change. A sweep finds those documents with no lookup.
fn gap_cause(lookup: &Lookup, error: ReadError) -> Result<String> {
    let table = &lookup.table;
    match error {
        ReadError::Fault(fault) => Err(fault),
        ReadError::TooSlow => Ok(format!(
            "finding the documents that a change in {table} affects took too long; look for a join \
             with no index"
        )),
        ReadError::BadRow(_) | ReadError::TooLarge => Ok(format!(
            "an event of {table} had a key that the database cannot read"
        )),
    }
}
