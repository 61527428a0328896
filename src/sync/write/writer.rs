//! Builds and writes documents, batch by batch, until every one of them is durable.

use std::{collections::VecDeque, time::Duration};

use super::{
    batch::{BatchWrite, Purpose},
    conflicts::Conflicts,
    reply::MAX_TICKET_AGE,
    requests::Sender,
    results::Results,
    routing::{self, Routing},
};
use crate::{
    api::Reason,
    document::{
        address::{Address, Routes},
        key::Key,
    },
    fault::{Fault, Result},
    source::ticket::Ticket,
    sync::{
        build::{Builder, DOCUMENT_TIME_LIMIT, Documents},
        context::{Context, Priority, Target},
        contracts::Index,
    },
};

/// Brings the index in line with the source for some ids.
///
/// Each method returns only when every id is written, deleted or listed as rejected, however long
/// an outage lasts. A write that fails, comes late or meets a version conflict is never sent again.
/// Its document is built again under a new ticket (rule 3).
pub struct Writer<'a> {
    context: &'a Context,
    target: &'a Target,
    priority: Priority,
    builder: Builder<'a>,
    sender: Sender<'a>,
    routing: Option<Routing<'a>>,
}

#[derive(Default)]
pub struct Written {
    /// The ticket of the last batch. `None` if there were no ids.
    pub last_ticket: Option<Ticket>,
    /// The ids that were too slow to build at once, and have not been written. The caller must leave
    /// them to a work loop. A writer with `Priority::Background` defers none.
    pub deferred: Vec<Key>,
}

impl<'a> Writer<'a> {
    pub fn new(context: &'a Context, target: &'a Target, priority: Priority) -> Self {
        Self {
            context,
            target,
            priority,
            builder: Builder::new(context, priority),
            sender: Sender::new(context, target, priority),
            routing: Routing::new(context, &*target.index),
        }
    }

    /// Lends the builder, so that a loop's comparisons and writes share what it knows of batch sizes.
    pub fn builder(&mut self) -> &mut Builder<'a> {
        &mut self.builder
    }

    pub fn index(&self) -> &'a dyn Index {
        &*self.target.index
    }

    /// Writes the documents of rows that may have changed, and deletes their copies at the other
    /// `routes`. If a ticket is given, it must have seen the changes.
    pub async fn update(
        &mut self,
        ids: Vec<Key>,
        routes: &Routes,
        ticket: Option<Ticket>,
    ) -> Written {
        self.write_all(ids, routes, ticket, Purpose::Update).await
    }

    /// Writes documents into a new index.
    pub async fn load(&mut self, ids: Vec<Key>) {
        self.write_all(ids, &Routes::new(), None, Purpose::Load)
            .await;
    }

    /// Writes documents that no event has led to, and takes those that go through off the list of
    /// rejected documents. They may have a copy under any route, so the index is searched for them.
    pub async fn retry(&mut self, ids: Vec<Key>) -> Result<()> {
        let routes = routing::routes_in_index(self.context, self.index(), &ids).await?;
        self.write_all(ids, &routes, None, Purpose::Retry).await;
        Ok(())
    }

    /// Retries a document that is known to be slow, and gives its read no more than `time_limit`.
    pub async fn retry_within(&mut self, id: Key, time_limit: Duration) -> Result<()> {
        self.builder.sizer.set_document_time_limit(time_limit);
        let retried = self.retry(vec![id]).await;
        self.builder
            .sizer
            .set_document_time_limit(DOCUMENT_TIME_LIMIT);
        retried
    }

    /// Puts right whatever the index has at these addresses, or lacks there.
    pub async fn repair(&mut self, addresses: &[Address]) -> Result<()> {
        let plan = self.context.plan();

        // No event will ever name an id that no row can have, so its delete cannot race with a write.
        let mut impossible = addresses.to_vec();
        impossible.retain(|address| plan.key_of(&address.id).is_none());
        self.target
            .index
            .delete_unconditionally(&impossible)
            .await?;

        let routes = plan.routes_of(addresses);
        let ids = routes.keys().cloned().collect();
        self.update(ids, &routes, None).await;
        Ok(())
    }

    async fn write_all(
        &mut self,
        ids: Vec<Key>,
        known_routes: &Routes,
        mut first_ticket: Option<Ticket>,
        mut purpose: Purpose,
    ) -> Written {
        let monitor = self.context.monitor();
        let mut pending = VecDeque::from(ids);
        let mut written = Written::default();
        let mut conflicts = Conflicts::default();

        while !pending.is_empty() {
            let batch_size = self.builder.sizer.size();
            let mut documents = match self
                .builder
                .build_next(&mut pending, first_ticket.take())
                .await
            {
                Ok(documents) => documents,
                Err(fault) => {
                    monitor.back_off(fault).await;
                    continue;
                }
            };
            written.deferred.append(&mut documents.deferred);

            let results = self
                .write_batch(&documents, known_routes, &mut conflicts, purpose)
                .await;
            let rejected = results.rejected.iter().map(|rejection| &rejection.key);
            for key in results
                .settled
                .iter()
                .chain(rejected)
                .chain(&written.deferred)
            {
                conflicts.forget(key);
            }
            let lateness = self.adapt_to_time_taken(&documents, batch_size);

            // A write that has failed may have landed, so its document may need a delete next time.
            if purpose == Purpose::Load && !results.unfinished.is_empty() {
                purpose = Purpose::Update;
            }
            for key in results.unfinished {
                pending.push_front(key);
            }
            written.last_ticket = Some(documents.ticket);

            match results.fault.or(lateness) {
                Some(fault) => monitor.back_off(fault).await,
                None => monitor.note_success(),
            }
        }
        written
    }

    async fn write_batch(
        &mut self,
        documents: &Documents<'a>,
        known_routes: &Routes,
        conflicts: &mut Conflicts,
        purpose: Purpose,
    ) -> Results {
        let of_ticket = self.context.plan().delete_version(documents.ticket.number);
        if let Some(version) = conflicts.highest_beyond(of_ticket)
            && let Err(fault) = self
                .context
                .report_foreign_version(version, &documents.ticket)
                .await
        {
            return Results {
                unfinished: documents.keys().cloned().collect(),
                fault: Some(fault),
                ..Results::default()
            };
        }

        let batch = BatchWrite {
            context: self.context,
            target: self.target,
            routing: self.routing,
            sender: &mut self.sender,
            documents,
            known_routes,
            conflicts,
            purpose,
            priority: self.priority,
        };
        batch.run().await
    }

    /// Keeps batches small enough to be read and written within their ticket's time. Returns a fault
    /// if this batch was not. `batch_size` is the size that held when the batch began.
    fn adapt_to_time_taken(
        &mut self,
        documents: &Documents<'_>,
        batch_size: usize,
    ) -> Option<Fault> {
        if documents.ids_read() == 0 {
            return None;
        }
        let took = documents.ticket.taken.elapsed();
        if took > MAX_TICKET_AGE {
            self.builder.sizer.halve(documents.ids_read());
            let message = format!(
                "Reading and writing a batch took over {MAX_TICKET_AGE:?}, so it is done again. \
                 Check the load on the database and the search engine."
            );
            return Some(Fault::new(Reason::TimedOut, message));
        }
        // A batch of twice the size might be late.
        if self.priority == Priority::Background && took > MAX_TICKET_AGE / 3 {
            self.builder.sizer.limit_to(batch_size);
        }
        None
    }
}
