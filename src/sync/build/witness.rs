//! Tells a transform that is broken from one that fails for some documents only.
//!
//! A document may be rejected for a failure only while the service works for another one, the
//! *witness*. An empty request would not do: a service that has lost its database still answers
//! that, and every document would then leave the index. For the same reason, a witness must be
//! answered with a document, and not with a null.
//!
//! The same goes for an `error`. Code that catches each exception answers with one for every
//! document once it has lost its database.

use std::{collections::HashSet, slice, time::Duration};

use crate::{
    document::{
        assemble::Batch,
        key::{Key, KeyRange},
    },
    fault::Result,
    source::{snapshot::ReadError, ticket::Ticket},
    sync::context::{Context, TransformStep},
    transform::{Answer, Blame, Input, Lane},
};

/// How many documents are considered from the start of the table, and how many from the batch.
const CANDIDATES: usize = 20;
/// The service counts as broken once it has failed for this many candidates.
const MAX_FAILURES: usize = 3;
const READ_TIME_LIMIT: Duration = Duration::from_secs(5);
const READ_BYTE_LIMIT: usize = 4 << 20;

pub struct WitnessSearch<'a> {
    pub context: &'a Context,
    pub step: &'a TransformStep,
    pub lane: Lane,
    pub ticket: &'a Ticket,
}

/// The result of a search for a witness.
pub enum Found {
    /// The service has just given a document for this input.
    Witness(Input),
    /// It has given none, and has answered with an error for these ids.
    NoWitness { errors: HashSet<String> },
}

impl WitnessSearch<'_> {
    /// Looks for a witness other than the `suspect`. Fails if the service is down.
    pub async fn find(&self, batch: &Batch<'_>, suspect: Option<&str>) -> Result<Found> {
        let last_answered = self.step.last_answered.lock().clone();
        let likeliest = self.read(last_answered.as_slice()).await?;
        if let found @ Found::Witness(_) = self.first_answered(likeliest, suspect).await? {
            return Ok(found);
        }

        let others = self.other_candidates(batch).await?;
        self.first_answered(others, suspect).await
    }

    /// Sends one candidate after another, until the service gives a document or has failed too often.
    async fn first_answered(&self, candidates: Vec<Input>, suspect: Option<&str>) -> Result<Found> {
        let service = &self.step.service;
        let mut failures = 0;
        let mut errors = HashSet::new();
        for candidate in candidates {
            if Some(candidate.id.as_str()) == suspect || errors.contains(&candidate.id) {
                continue;
            }
            self.context.monitor.note_progress();
            match service.send(slice::from_ref(&candidate), self.lane).await {
                Ok(answers) => match answers[0] {
                    Answer::Document(_) => return Ok(Found::Witness(candidate)),
                    Answer::NoDocument => {}
                    Answer::Rejected(_) => {
                        errors.insert(candidate.id);
                    }
                },
                Err(failure) if failure.blame == Blame::Service => return Err(failure.fault),
                Err(_) => failures += 1,
            }
            if failures == MAX_FAILURES {
                break;
            }
        }
        Ok(Found::NoWitness { errors })
    }

    /// Returns documents of the table and of the batch. Their order is random, so that a few failing
    /// documents cannot make the service seem broken for ever.
    async fn other_candidates(&self, batch: &Batch<'_>) -> Result<Vec<Input>> {
        let source = &self.context.source;
        let (mut keys, _) = source.ids_in(&KeyRange::default(), CANDIDATES).await?;
        keys.extend(source.outer_ids().await?);
        keys.sort();
        keys.dedup();

        let mut candidates = self.read(&keys).await?;
        if candidates.is_empty() {
            // One slow or huge row may have spoilt the read, and would do so every time.
            candidates = self.read(fastrand::choice(keys).as_slice()).await?;
        }

        let positions = fastrand::choose_multiple(0..batch.roots.len(), CANDIDATES);
        candidates.extend(self.inputs_at(batch, positions));
        fastrand::shuffle(&mut candidates);
        Ok(candidates)
    }

    /// Builds these documents. Returns none if they cannot be read at once.
    async fn read(&self, keys: &[Key]) -> Result<Vec<Input>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let context = self.context;
        let snapshot = context
            .source
            .snapshot(self.ticket, READ_TIME_LIMIT)
            .await?;
        let read = snapshot
            .isolating_failures(true)
            .batch(&context.layout, &context.queries, keys, READ_BYTE_LIMIT)
            .await;
        match read {
            Ok(batch) => Ok(self.inputs_at(&batch, 0..batch.roots.len())),
            Err(ReadError::Fault(fault)) => Err(fault),
            Err(_) => Ok(Vec::new()),
        }
    }

    fn inputs_at(
        &self,
        batch: &Batch<'_>,
        positions: impl IntoIterator<Item = usize>,
    ) -> Vec<Input> {
        let plan = self.context.plan();
        let mut inputs = Vec::new();
        for position in positions {
            let root = &batch.roots[position];
            if !root.has_expired(plan, self.ticket.seconds())
                && let Ok(json) = batch.document(position)
            {
                let id = plan.id_of(&root.key);
                inputs.push(Input { id, json });
            }
        }
        inputs
    }
}
