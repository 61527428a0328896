//! Reads documents' rows in batches that fit in memory, and that no bad or slow row can spoil.

use std::collections::{HashSet, VecDeque};

use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    documents::{Built, Documents},
    sizing::{Attempt, BatchSizer, DOCUMENT_TIME_LIMIT, WhenSlow},
    transforming::Transforming,
};
use crate::{
    document::{
        assemble::{self, Batch},
        key::Key,
    },
    fault::Result,
    protocol::records::Rejection,
    source::{snapshot::ReadError, ticket::Ticket},
    sync::{
        context::{Context, Priority},
        contracts::{Activity, Counted},
        vectors::Vectors,
    },
    transform::Lane,
};

/// Builds the documents of a queue of ids. It keeps what it has learnt about batch sizes, so a loop
/// uses one builder for all its work.
pub struct Builder<'a> {
    context: &'a Context,
    priority: Priority,
    pub(in crate::sync) sizer: BatchSizer,
    /// The last batch had rows that make a query fail, and so may the next. Isolating those rows
    /// runs each query at least twice, so it is off until a query has failed.
    isolates_failures: bool,
}

impl<'a> Builder<'a> {
    pub fn new(context: &'a Context, priority: Priority) -> Self {
        let vector_numbers = context
            .vectors
            .as_ref()
            .map_or(0, |vectors| vectors.numbers_per_document());
        let mut sizer = BatchSizer::new(priority, vector_numbers);
        let has_chunks = context.vectors.as_ref().is_some_and(Vectors::has_chunks);
        if has_chunks || context.transform.is_some() {
            sizer.leave_room_for_later_steps();
        }
        assert_eq!(
            context.plan().is_transformed,
            context.transform.is_some(),
            "a plan's transform must be in its context"
        );

        Self {
            context,
            priority,
            sizer,
            isolates_failures: false,
        }
    }

    pub fn context(&self) -> &'a Context {
        self.context
    }

    /// Takes as many ids from the front of the queue as fit in a batch, and builds their documents.
    /// After an error, the queue still has every id.
    ///
    /// The first attempt reads under `ticket`, if one is given. Every other attempt takes a new one.
    pub async fn build_next(
        &mut self,
        queue: &mut VecDeque<Key>,
        ticket: Option<Ticket>,
    ) -> Result<Documents<'a>> {
        self.build(queue, ticket, None).await
    }

    /// Does what `build_next` does, for a caller that judges retention as of a time of its own.
    pub async fn build_next_as_of(
        &mut self,
        queue: &mut VecDeque<Key>,
        as_of: i64,
    ) -> Result<Documents<'a>> {
        self.build(queue, None, Some(as_of)).await
    }

    async fn build(
        &mut self,
        queue: &mut VecDeque<Key>,
        ticket: Option<Ticket>,
        as_of: Option<i64>,
    ) -> Result<Documents<'a>> {
        if let Some(step) = &self.context.transform {
            step.service.require_no_pause()?;
        }

        let monitor = self.context.monitor();
        let building = self.make_attempts(queue, ticket, as_of);
        let documents = monitor.during(Activity::Database, building).await?;
        monitor.count(Counted::BuiltDocuments, documents.ids_read());
        Ok(documents)
    }

    async fn make_attempts(
        &mut self,
        queue: &mut VecDeque<Key>,
        mut given_ticket: Option<Ticket>,
        as_of: Option<i64>,
    ) -> Result<Documents<'a>> {
        loop {
            self.context.monitor.note_progress();
            let ticket = match given_ticket.take() {
                Some(ticket) => ticket,
                None => self.context.source.ticket(&[]).await?,
            };
            let as_of = as_of.unwrap_or(ticket.seconds());
            if let Some(documents) = self.make_attempt(queue, ticket, as_of).await? {
                return Ok(documents);
            }
        }
    }

    /// Returns `None` if the attempt has failed in a way that the next attempt takes into account.
    async fn make_attempt(
        &mut self,
        queue: &mut VecDeque<Key>,
        ticket: Ticket,
        as_of: i64,
    ) -> Result<Option<Documents<'a>>> {
        let context = self.context;
        let attempt = self.sizer.next_attempt(queue.len());
        let ids = &queue.make_contiguous()[..attempt.count];

        let started_at = Instant::now();
        let snapshot = context.source.snapshot(&ticket, attempt.time_limit).await?;
        let read = snapshot
            .isolating_failures(self.isolates_failures)
            .batch(&context.layout, &context.queries, ids, attempt.byte_limit)
            .await;
        context
            .monitor
            .count(Counted::Queries, context.queries.len());

        // A join's expression may have failed on a row that belongs to none of these documents.
        if has_failed_on_a_row(&read) && context.source.exclude_failing_join_rows().await? {
            return Ok(None);
        }

        let reason = match read {
            Ok(batch) => {
                self.isolates_failures = batch.has_failures();
                self.sizer
                    .note_success(attempt, batch.bytes, started_at.elapsed());
                let mut documents = Documents::new(context.plan(), ticket, ids.to_vec(), batch);
                let mut postponed = self.transform(&mut documents, as_of).await?;
                postponed.extend(self.look_up_vectors(&mut documents, as_of).await?);

                queue.drain(..attempt.count);
                for key in postponed.into_iter().rev() {
                    queue.push_front(key);
                }
                return Ok(Some(documents));
            }
            Err(ReadError::Fault(fault)) => return Err(fault),
            Err(ReadError::TooSlow) => {
                return Ok(Some(self.set_aside_slow_ids(queue, attempt, ticket).await?));
            }
            Err(ReadError::BadRow(_)) if !self.isolates_failures => {
                self.isolates_failures = true;
                return Ok(None);
            }
            // Isolating does not always find the row. A filter can fail on a row that the database
            // visits in its plan for many keys, and does not visit in its plan for one.
            Err(ReadError::BadRow(_) | ReadError::TooLarge) if attempt.count > 1 => {
                self.sizer.halve(attempt.count);
                return Ok(None);
            }
            Err(ReadError::BadRow(message)) => context.source.dialect().cannot_compute(&message),
            Err(ReadError::TooLarge) => assemble::too_large(),
        };
        let rejection = Rejection::new(take_only_id(queue), reason);
        Ok(Some(
            self.no_documents(ticket).with_unreadable(vec![rejection]),
        ))
    }

    /// Passes the documents through the transform, if there is one. Returns the keys that it has
    /// postponed.
    async fn transform(&mut self, documents: &mut Documents<'a>, as_of: i64) -> Result<Vec<Key>> {
        let context = self.context;
        let Some(step) = &context.transform else {
            return Ok(Vec::new());
        };
        let lane = match self.priority {
            Priority::Changes => Lane::Changes,
            Priority::Background => Lane::Background,
        };

        let transforming =
            Transforming::new(context, step, lane, &documents.ticket, documents.batch());
        let result = context
            .monitor()
            .during(Activity::Transform, transforming.run(as_of))
            .await;
        if result.is_err() {
            // Every attempt during an outage reads its rows in vain, so it should read few.
            self.sizer.limit_to(step.service.request_size().documents);
        }

        let transformed = result?;
        documents.set_answers(transformed.answers);
        documents.postpone(&transformed.postponed);
        self.sizer.note_load(documents.ids_read(), transformed.load);
        Ok(transformed.postponed)
    }

    /// Gives the documents the vectors that the cache has, if the revision has embeddings. Returns
    /// the keys that are postponed, because their vectors do not fit in memory.
    async fn look_up_vectors(
        &mut self,
        documents: &mut Documents<'a>,
        as_of: i64,
    ) -> Result<Vec<Key>> {
        let context = self.context;
        let Some(vectors) = &context.vectors else {
            return Ok(Vec::new());
        };

        let mut found = vectors.for_new_batch();
        let mut postponed = Vec::new();
        for (key, position) in documents.rows(as_of) {
            if found.is_full() {
                postponed.push(key.clone());
            } else if let Built::Document(json) = documents.without_vectors(key, position) {
                found.add_texts(key, &json);
            }
        }
        let looking_up = found.look_up(&*vectors.store);
        context
            .monitor()
            .during(Activity::Engine, looking_up)
            .await?;

        documents.postpone(&postponed);
        if vectors.has_chunks() {
            self.sizer.note_load(documents.ids_read(), found.load());
        }
        documents.vectors = found;
        Ok(postponed)
    }

    /// Deals with an attempt that was too slow. The result has no documents. It names the ids that
    /// have left the queue, as rejected or as deferred.
    async fn set_aside_slow_ids(
        &mut self,
        queue: &mut VecDeque<Key>,
        attempt: Attempt,
        ticket: Ticket,
    ) -> Result<Documents<'a>> {
        let mut documents = self.no_documents(ticket);
        if attempt.is_last_chance() {
            self.sizer.note_slow_document_found();
            let mut rejection =
                Rejection::new(take_only_id(queue), assemble::too_slow(DOCUMENT_TIME_LIMIT));
            rejection.timed_out_at = Some(Timestamp::now());
            return Ok(documents.with_unreadable(vec![rejection]));
        }

        // A document that has been too slow before is the likely cause, which spares the search.
        let ids = self.context.ids_of(queue.iter().take(attempt.count));
        let rejections = self.context.ledger.rejections(&ids).await?;
        let mut known_slow: Vec<Rejection> = rejections.into_iter().flatten().collect();
        known_slow.retain(|rejection| rejection.timed_out_at.is_some());
        if !known_slow.is_empty() {
            let slow_keys: HashSet<&Key> =
                known_slow.iter().map(|rejection| &rejection.key).collect();
            queue.retain(|key| !slow_keys.contains(key));
            return Ok(documents.with_unreadable(known_slow));
        }

        match self.sizer.note_too_slow(attempt) {
            WhenSlow::Defer => documents.deferred.extend(queue.drain(..attempt.count)),
            WhenSlow::ReadLast => queue.rotate_left(1),
            WhenSlow::ReadInParts => {}
        }
        Ok(documents)
    }

    fn no_documents(&self, ticket: Ticket) -> Documents<'a> {
        let batch = Batch::new(&self.context.layout);
        Documents::new(self.context.plan(), ticket, Vec::new(), batch)
    }
}

fn has_failed_on_a_row(read: &Result<Batch, ReadError>) -> bool {
    match read {
        Ok(batch) => batch.has_failures(),
        Err(error) => matches!(error, ReadError::BadRow(_)),
    }
}

/// Takes the id of an attempt that was for one document.
fn take_only_id(queue: &mut VecDeque<Key>) -> Key {
    queue
        .pop_front()
        .expect("an attempt is for at least one id")
}
