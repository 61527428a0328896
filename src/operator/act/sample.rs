//! Compares a sample of a revision's documents with a server that the revision does not believe
//! yet. Nothing is written.
//!
//! A sample is taken from each side. Rows of the source show whether the index lacks documents or
//! has other values. Ids from the index show whether the source lacks rows.

use std::{collections::HashSet, time::Duration};

use crate::{
    api::{Names, Reason},
    document::{
        address::Address,
        assemble::Layout,
        key::{Key, KeyRange},
    },
    fault::{Fault, Result},
    ledger::Ledger,
    operator::model::SampleResult,
    protocol::{lineage::Lineage, state::Revision},
    search::{Engine, pager::Pager},
    source::{
        Database, ranges,
        snapshot::{ReadError, Snapshot, server_changed},
    },
    transform::{self, Answer, Input, TransformService},
    verify::{compare::Comparison, divergence::Divergence},
};

/// The number of documents to take from each side. With this many, a share near a tenth is found to
/// within about one in a hundred.
const SAMPLE_SIZE: usize = 2000;
/// The source's sample is made of clusters of neighbouring rows, since each cluster costs a query.
const ROWS_PER_CLUSTER: usize = 10;
const KEYS_PER_BATCH: usize = 250;
/// A batch is kept small, because all pipelines share the operator's memory.
const MAX_BATCH_BYTES: usize = 4 << 20;
const BATCH_TIME_LIMIT: Duration = Duration::from_secs(15);
/// A batch that cannot be read is cut into this many parts.
const PARTS_OF_A_FAILED_BATCH: usize = 8;

/// Whether the list of rejected documents can be read.
#[derive(Clone, Copy, PartialEq)]
pub enum Rejections {
    InLedger,
    /// The pipeline has no ledger.
    Unknown,
}

/// Compares one revision's index with one server.
pub struct Sampler<'a> {
    database: &'a Database,
    engine: &'a Engine,
    /// The server that the result is to be about.
    lineage: &'a Lineage,
    index: String,
    ledger: Ledger,
    layout: Layout,
    transform: Option<TransformService>,
    /// The fields that do not come from the source.
    ignored_fields: Vec<String>,
    /// The time by which retention is judged, in seconds since 1970.
    as_of: i64,
    divergence: Divergence,
}

/// What is asked about a batch of keys.
#[derive(Clone, Copy)]
enum Question {
    /// Whether the index has the source's documents, with the same values.
    Values,
    /// Whether the source has the index's documents.
    Presence,
}

impl<'a> Sampler<'a> {
    pub fn new(
        database: &'a Database,
        engine: &'a Engine,
        lineage: &'a Lineage,
        names: &Names,
        revision: &Revision,
        ignore_fields: &[String],
    ) -> Self {
        let mut ignored_fields = ignore_fields.to_vec();
        ignored_fields.extend(revision.ingested_fields.iter().cloned());
        for embedding in &revision.embeddings {
            ignored_fields.push(embedding.field.clone());
        }

        Self {
            database,
            engine,
            lineage,
            index: names.index(&revision.id),
            ledger: Ledger::new(engine, names, &revision.id),
            layout: Layout::new(revision.plan.clone()),
            transform: None,
            ignored_fields,
            as_of: jiff::Timestamp::now().as_second(),
            divergence: Divergence::default(),
        }
    }

    /// Has the source's documents pass through the revision's transform, if it has one.
    pub fn through(self, transform: Option<TransformService>) -> Self {
        Self { transform, ..self }
    }

    /// Compares both samples, and returns how far the index and the server differ.
    pub async fn run(mut self, rejections: Rejections) -> Result<SampleResult> {
        let Err(fault) = self.compare(rejections).await else {
            return Ok(SampleResult::Read(self.divergence));
        };
        match fault.reason {
            Reason::SourceRefused | Reason::PermissionDenied => Ok(SampleResult::Unreadable),
            _ => Err(fault),
        }
    }

    async fn compare(&mut self, rejections: Rejections) -> Result<()> {
        self.engine.refresh(&self.index).await?;

        let mut source_keys = self.sample_source().await?;
        if rejections == Rejections::InLedger {
            source_keys = self.without_rejected(source_keys).await?;
        }
        self.check_in_batches(source_keys, Question::Values).await?;

        let index_keys = self.sample_index().await?;
        self.check_in_batches(index_keys, Question::Presence).await
    }

    /// Walks the root's key from end to end, and returns the keys of scattered clusters of rows.
    /// The number of rows skipped between clusters varies, so that no pattern in the ids is missed.
    async fn sample_source(&self) -> Result<Vec<Key>> {
        let plan = &self.layout.plan;
        let estimated_rows = ranges::estimated_root_rows(self.database, plan).await?;
        let documents = self.engine.count(&self.index).await?;
        let rows = estimated_rows.max(documents).max(0) as usize;

        let stride = rows * ROWS_PER_CLUSTER / SAMPLE_SIZE;
        let mut mean_skip = stride.saturating_sub(ROWS_PER_CLUSTER);
        let mut clusters: Vec<Vec<Key>> = Vec::new();
        let mut unread = Some(KeyRange::default());
        while let Some(range) = unread {
            let skip = fastrand::usize(..=2 * mean_skip);
            let (cluster, rest) =
                ranges::ids_after_skipping(self.database, plan, &range, skip, ROWS_PER_CLUSTER)
                    .await?;
            clusters.push(cluster);
            unread = rest;

            // If the table is far larger than its estimate, keep every second cluster, and double
            // the stride from here on.
            if clusters.len() * ROWS_PER_CLUSTER > 2 * SAMPLE_SIZE {
                clusters = clusters.into_iter().step_by(2).collect();
                mean_skip = 2 * mean_skip + ROWS_PER_CLUSTER;
            }
        }
        Ok(clusters.concat())
    }

    /// Returns the keys of random documents in the index.
    async fn sample_index(&self) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        for id in self.engine.random_ids(&self.index, SAMPLE_SIZE).await? {
            // An id that no row can have was written by something else, and says nothing about
            // the server.
            if let Some(key) = self.layout.plan.key_of(&id) {
                keys.push(key);
            }
        }
        Ok(keys)
    }

    /// Leaves out the keys of rejected documents, which the index lacks whichever server they come
    /// from.
    async fn without_rejected(&self, keys: Vec<Key>) -> Result<Vec<Key>> {
        let ids: Vec<_> = keys.iter().map(|key| self.layout.plan.id_of(key)).collect();
        let rejections = self.ledger.rejections(&ids).await?;

        let mut kept = Vec::new();
        for (key, rejection) in keys.into_iter().zip(rejections) {
            if rejection.is_none() {
                kept.push(key);
            }
        }
        Ok(kept)
    }

    /// Asks the question about all the keys, and cuts up each batch that cannot be read. A key that
    /// cannot be read even on its own is left out of the sample.
    async fn check_in_batches(&mut self, keys: Vec<Key>, question: Question) -> Result<()> {
        let mut batches: Vec<&[Key]> = keys.chunks(KEYS_PER_BATCH).collect();
        while let Some(batch) = batches.pop() {
            let checked = match question {
                Question::Values => self.check_values(batch).await,
                Question::Presence => self.check_presence(batch).await,
            };
            let is_bad_row = match checked {
                Ok(()) => continue,
                Err(ReadError::Fault(fault)) => return Err(fault),
                Err(ReadError::BadRow(_)) => true,
                Err(_) => false,
            };

            let plan = &self.layout.plan;
            if is_bad_row && self.database.exclude_failing_join_rows(plan).await? {
                batches.push(batch);
            } else if batch.len() > 1 {
                let part_size = batch.len().div_ceil(PARTS_OF_A_FAILED_BATCH);
                batches.extend(batch.chunks(part_size));
            }
        }
        Ok(())
    }

    /// Builds the documents with these keys, and counts those that the index lacks or has
    /// otherwise.
    async fn check_values(&mut self, keys: &[Key]) -> Result<(), ReadError> {
        let plan = &self.layout.plan;
        let queries = self.database.dialect().queries(plan);
        let snapshot = self.snapshot().await?;
        let batch = snapshot
            .batch(&self.layout, &queries, keys, MAX_BATCH_BYTES)
            .await?;

        let mut inputs = Vec::new();
        let mut addresses: Vec<Address> = Vec::new();
        let mut seen = HashSet::new();
        for (position, root) in batch.roots.iter().enumerate() {
            if !root.has_expired(plan, self.as_of)
                && seen.insert(&root.key)
                && let Ok(json) = batch.document(position)
            {
                let address = plan.address_of(&root.key, &root.route);
                inputs.push(Input {
                    id: address.id.clone(),
                    json,
                });
                addresses.push(address);
            }
        }
        let answers = transform::answers_for(self.transform.as_ref(), inputs)
            .await
            .map_err(ReadError::Fault)?;

        let comparison = Comparison {
            ignore: &self.ignored_fields,
            shared_fields_only: false,
            leniency: None,
        };
        let mut pager = Pager::default();
        let mut fetched = 0;
        while fetched < addresses.len() {
            let page = pager
                .next(self.engine, &self.index, &addresses[fetched..])
                .await?;
            for (answer, stored) in answers[fetched..].iter().zip(&page) {
                let is_equal = match (answer, stored) {
                    (Answer::Rejected(_), _) | (Answer::NoDocument, None) => continue,
                    (Answer::Document(json), Some(stored)) => {
                        let json = str::from_utf8(json).expect("it is made of text");
                        comparison.differences(json, stored.json()).is_empty()
                    }
                    (Answer::Document(_), None) | (Answer::NoDocument, Some(_)) => false,
                };
                self.divergence.source_documents += 1;
                if !is_equal {
                    self.divergence.missing_or_mismatched += 1;
                }
            }
            fetched += page.len();
        }
        Ok(())
    }

    /// Counts the keys for which the source has no root row.
    async fn check_presence(&mut self, keys: &[Key]) -> Result<(), ReadError> {
        let roots = self
            .snapshot()
            .await?
            .present(&self.layout.plan, keys)
            .await?;
        let present: HashSet<&Key> = roots.iter().map(|root| &root.key).collect();
        let absent = keys.iter().filter(|key| !present.contains(key)).count();

        self.divergence.index_documents += keys.len() as i64;
        self.divergence.extra += absent as i64;
        Ok(())
    }

    /// Begins a read, and fails if the connection leads to another server than the one to compare.
    async fn snapshot(&self) -> Result<Snapshot, Fault> {
        let plan = &self.layout.plan;
        let snapshot = self.database.snapshot(plan, BATCH_TIME_LIMIT).await?;
        if snapshot.boot() != self.lineage.boot {
            return Err(server_changed());
        }
        Ok(snapshot.isolating_failures(true))
    }
}
