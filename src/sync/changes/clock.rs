//! Follows the clock: treats the rows whose time has come as changed rows.
//!
//! The *watermark* is the time up to which that has been done. It is kept in the ledger, so any
//! indexer can go on from it, after an outage of any length.
//!
//! The indexer that has written the watermark goes on, and another takes over once it is overdue.
//! So the clock does not depend on Kafka. If two indexers follow it for a moment, they only write
//! the same documents, and the ledger keeps the watermark of one of them.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::{deferral::Deferral, fan_out::Lookups, lookup_size::LookupSize};
use crate::{
    document::{address::Routes, key::Key, version::TicketNumber},
    fault::Result,
    protocol::records::ClockWatermark,
    source::{
        snapshot::ReadError,
        statements::{Lookup, Period},
        ticket::Ticket,
    },
    sync::{
        context::{Context, PipelineServices, Priority, Target},
        contracts::Activity,
        write::Writer,
    },
};

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
/// Lookups that have no index must not load the source without pause. So the pause is this many
/// times as long as the lookups that found nothing have taken.
const PAUSE_IN_LOOKUPS: u32 = 10;
/// How late an indexer may be with its turn before another takes over.
const GRACE: Duration = Duration::from_secs(2);

pub struct ClockFollower<'a> {
    context: &'a Context,
    services: &'a PipelineServices,
    writer: Writer<'a>,
    /// The ticket of the last watermark that this indexer has written.
    own_ticket: Option<TicketNumber>,
    /// How long the last turn's lookups took that found nothing.
    last_wasted: Duration,
}

/// The documents that the clock has changed within a period.
#[derive(Default)]
struct Crossings {
    /// The ids that have not gone to the work topic.
    ids: Vec<Key>,
    /// How long the lookups took that found nothing.
    wasted: Duration,
}

impl<'a> ClockFollower<'a> {
    pub fn new(context: &'a Context, target: &'a Target, services: &'a PipelineServices) -> Self {
        Self {
            context,
            services,
            writer: Writer::new(context, target, Priority::Changes),
            own_ticket: None,
            last_wasted: Duration::ZERO,
        }
    }

    /// Moves the watermark to the present, once all that the clock has changed is durable. Does
    /// nothing while another indexer does that. Returns how long to pause before the next turn.
    pub async fn take_turn(&mut self) -> Result<Duration> {
        let monitor = self.context.monitor();
        let reports = &self.services.reports;
        let watermark = reports.clock_watermark().await?;
        if let Some(watermark) = watermark
            && Some(watermark.ticket) != self.own_ticket
            && Timestamp::now() < watermark.next_turn_at + GRACE
        {
            monitor.note_success();
            return Ok(SHORTEST_PAUSE);
        }
        let ticket = self.context.source.ticket(&[]).await?;

        // Without a watermark there is nothing to catch up with. The operator begins no backfill
        // and no sweep until there is one.
        let period = Period {
            from_micros: watermark.map_or(ticket.micros, |watermark| watermark.micros),
            to_micros: ticket.micros,
        };
        let finding = self.find_crossings(&ticket, period);
        let crossings = monitor.during(Activity::Database, finding).await?;
        self.write(crossings.ids, period).await?;

        // One slow turn can be due to an outage, so the faster of the last two counts.
        let wasted = crossings.wasted.min(self.last_wasted);
        self.last_wasted = crossings.wasted;
        let pause = SHORTEST_PAUSE.max(wasted * PAUSE_IN_LOOKUPS);

        let watermark = ClockWatermark {
            micros: ticket.micros,
            ticket: ticket.number,
            next_turn_at: Timestamp::now() + pause + crossings.wasted,
        };
        reports.record_clock_watermark(&watermark).await?;
        self.own_ticket = Some(ticket.number);
        monitor.note_success();
        Ok(pause)
    }

    async fn find_crossings(&self, ticket: &Ticket, period: Period) -> Result<Crossings> {
        let lookups = Lookups {
            context: self.context,
            services: self.services,
            ticket,
            // A ticket gets its number a moment before its time. A slightly higher number
            // therefore does not show that a document was built after the period's end.
            seen_by: None,
            moved_rows: &[],
            committed_micros: period.from_micros,
            started_at: Instant::now(),
        };
        let dialect = self.context.source.dialect();
        let no_values = [Key::of_nullable([])];

        let mut crossings = Crossings::default();
        for lookup in dialect.crossings(self.context.plan(), period) {
            let started_at = Instant::now();
            let mut size = LookupSize::default();
            let mut gap = None;
            match lookups.follow(&lookup, &no_values, &mut size).await {
                Ok(found) if found.ids.is_empty() && !found.is_wide => {
                    crossings.wasted += started_at.elapsed();
                }
                Ok(found) => {
                    gap = lookup.gap;
                    crossings.ids.extend(found.ids);
                }
                Err(error) => {
                    gap = Some(gap_cause(&lookup, error)?);
                    crossings.wasted += started_at.elapsed();
                }
            }
            if let Some(cause) = gap {
                self.services.reports.record_gap(&cause).await?;
            }
        }

        crossings.ids.sort();
        crossings.ids.dedup();
        Ok(crossings)
    }

    /// The writer takes a ticket of its own, whose number is given after the period's end. So no
    /// write with a higher version can have read an earlier time.
    async fn write(&mut self, ids: Vec<Key>, period: Period) -> Result<()> {
        let routes = Routes::new();
        let written = self.writer.update(ids, &routes, None).await;
        let deferral = Deferral {
            ids: &written.deferred,
            routes: &routes,
            committed_micros: period.from_micros,
            seen_by: None,
        };
        deferral
            .send(&*self.services.queue, self.context.monitor())
            .await
    }
}

/// Returns the cause of the gap that a failed lookup opens, or the fault if the lookup is to be
/// tried again.
fn gap_cause(lookup: &Lookup, error: ReadError) -> Result<String> {
    let table = &lookup.table;
    match error {
        ReadError::Fault(fault) => Err(fault),
        ReadError::TooSlow => Ok(format!(
            "finding the rows of {table} whose time has come took too long; `indexpipe sql` prints \
             the index for that"
        )),
        ReadError::BadRow(_) | ReadError::TooLarge => Ok(format!(
            "a row of {table} has a value that cannot be compared with the clock"
        )),
    }
}
