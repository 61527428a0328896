//! Compares a sample of a revision's documents with a server that the revision does not believe yet. It only reads.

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
    operator::model::Sampled,
    protocol::{lineage::Lineage, state::Revision},
    search::{Engine, pager::Pager},
    source::{
        Database, ranges,
        snapshot::{ReadError, Snapshot, server_changed},
    },
    verify::{compare::Comparison, divergence::Divergence},
};

/// With this many documents from each side, a share near a tenth is found to within about one in a hundred.
const SAMPLE_SIZE: usize = 2000;
/// The source's sample is made of runs of neighbouring rows, since each run costs a query.
const ROWS_IN_A_RUN: usize = 10;
const BATCH_SIZE: usize = 250;
/// All pipelines share the operator's memory.
const BATCH_BYTES: usize = 4 << 20;
const BATCH_LIMIT: Duration = Duration::from_secs(15);
/// A batch that cannot be read is cut into this many.
const PARTS: usize = 8;

pub struct Sampler<'a> {
    database: &'a Database,
    engine: &'a Engine,
    /// The server that the result is to be about.
    lineage: &'a Lineage,
    index: String,
    ledger: Ledger,
    layout: Layout,
    /// Fields that the source does not give.
    ignored: Vec<String>,
    /// The time by which retention is judged.
    as_of: i64,
    found: Divergence,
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
        let vectors = revision.embeddings.iter().map(|embedding| &embedding.field);
        Self {
            database,
            engine,
            lineage,
            index: names.index(&revision.id),
            ledger: Ledger::new(engine, names, &revision.id),
            layout: Layout::new(revision.plan.clone()),
            ignored: ignore_fields
                .iter()
                .chain(&revision.ingested_fields)
                .chain(vectors)
                .cloned()
                .collect(),
            as_of: jiff::Timestamp::now().as_second(),
            found: Divergence::default(),
        }
    }

    /// `has_ledger` says whether the list of rejected documents can be asked.
    pub async fn run(mut self, has_ledger: bool) -> Result<Sampled> {
        match self.compare(has_ledger).await {
            Ok(()) => Ok(Sampled::Read(self.found)),
            Err(fault)
                if matches!(
                    fault.reason,
                    Reason::SourceRefused | Reason::PermissionDenied
                ) =>
            {
                Ok(Sampled::Unreadable)
            }
            Err(fault) => Err(fault),
        }
    }

    async fn compare(&mut self, has_ledger: bool) -> Result<()> {
        self.engine.refresh(&self.index).await?;
        let mut in_source = self.scattered_keys().await?;
        if has_ledger {
            in_source = self.without_rejected(in_source).await?;
        }
        self.in_batches(in_source, Check::Values).await?;

        let mut in_index = Vec::new();
        for id in self.engine.random_ids(&self.index, SAMPLE_SIZE).await? {
            // An id that no row can have was written by something else, and says nothing of the server.
            in_index.extend(self.layout.plan.key_of(&id));
        }
        self.in_batches(in_index, Check::Presence).await
    }

    /// Walks the root's key from end to end. The gaps between runs vary, so that no pattern in the ids is missed.
    async fn scattered_keys(&self) -> Result<Vec<Key>> {
        let plan = &self.layout.plan;
        let rows = self
            .database
            .estimated_rows(&plan.nodes[0].table)
            .await?
            .max(self.engine.count(&self.index).await?);
        let mut usual_gap =
            (rows.max(0) as usize * ROWS_IN_A_RUN / SAMPLE_SIZE).saturating_sub(ROWS_IN_A_RUN);
        let mut runs: Vec<Vec<Key>> = Vec::new();
        let mut rest = Some(KeyRange::default());
        while let Some(range) = rest {
            let gap = fastrand::usize(..=2 * usual_gap);
            let run;
            (run, rest) =
                ranges::ids_after_skipping(self.database, plan, &range, gap, ROWS_IN_A_RUN).await?;
            runs.push(run);
            // The table is far larger than it was thought to be.
            if runs.len() * ROWS_IN_A_RUN > 2 * SAMPLE_SIZE {
                runs = runs.into_iter().step_by(2).collect();
                usual_gap = 2 * usual_gap + ROWS_IN_A_RUN;
            }
        }
        Ok(runs.concat())
    }

    /// The index lacks a rejected document whichever server it comes from.
    async fn without_rejected(&self, keys: Vec<Key>) -> Result<Vec<Key>> {
        let ids: Vec<_> = keys.iter().map(|key| self.layout.plan.id_of(key)).collect();
        let listed = self.ledger.rejections(&ids).await?;
        Ok(keys
            .into_iter()
            .zip(listed)
            .filter(|(_, rejection)| rejection.is_none())
            .map(|(key, _)| key)
            .collect())
    }

    /// A key that cannot be read even on its own is left out of the sample.
    async fn in_batches(&mut self, keys: Vec<Key>, check: Check) -> Result<()> {
        let mut batches: Vec<_> = keys.chunks(BATCH_SIZE).collect();
        while let Some(batch) = batches.pop() {
            let checked = match check {
                Check::Values => self.check_values(batch).await,
                Check::Presence => self.check_presence(batch).await,
            };
            match checked {
                Ok(()) => {}
                Err(ReadError::Fault(fault)) => return Err(fault),
                Err(ReadError::BadRow(_))
                    if self
                        .database
                        .exclude_failing_join_rows(&self.layout.plan)
                        .await? =>
                {
                    batches.push(batch);
                }
                Err(_) if batch.len() > 1 => {
                    batches.extend(batch.chunks(batch.len().div_ceil(PARTS)))
                }
                Err(_) => {}
            }
        }
        Ok(())
    }

    async fn snapshot(&self) -> Result<Snapshot, Fault> {
        let snapshot = self
            .database
            .snapshot(&self.layout.plan, BATCH_LIMIT)
            .await?;
        if snapshot.boot() != self.lineage.boot {
            return Err(server_changed());
        }
        Ok(snapshot.isolating_failures(true))
    }

    async fn check_values(&mut self, keys: &[Key]) -> Result<(), ReadError> {
        let plan = &self.layout.plan;
        let queries = self.database.dialect().queries(plan);
        let batch = self
            .snapshot()
            .await?
            .batch(&self.layout, &queries, keys, BATCH_BYTES)
            .await?;
        let mut positions = Vec::new();
        let mut addresses: Vec<Address> = Vec::new();
        for (position, root) in batch.roots.iter().enumerate() {
            if !root.has_expired(plan, self.as_of) {
                positions.push(position);
                addresses.push(plan.address_of(&root.key, &root.route));
            }
        }

        let comparison = Comparison {
            ignore: &self.ignored,
            shared_fields_only: false,
            leniency: None,
        };
        let mut pager = Pager::default();
        let mut done = 0;
        while done < addresses.len() {
            let page = pager
                .next(self.engine, &self.index, &addresses[done..])
                .await?;
            for (&position, stored) in positions[done..].iter().zip(&page) {
                let Ok(document) = batch.document(position) else {
                    continue;
                };
                let document = str::from_utf8(&document).expect("it is made of text");
                let is_equal = stored.as_ref().is_some_and(|stored| {
                    comparison.differences(document, stored.json()).is_empty()
                });
                self.found.source_documents += 1;
                self.found.missing_or_mismatched += i64::from(!is_equal);
            }
            done += page.len();
        }
        Ok(())
    }

    async fn check_presence(&mut self, keys: &[Key]) -> Result<(), ReadError> {
        let roots = self
            .snapshot()
            .await?
            .present(&self.layout.plan, keys)
            .await?;
        let present: HashSet<_> = roots.iter().map(|root| &root.key).collect();
        self.found.index_documents += keys.len() as i64;
        self.found.extra += keys.iter().filter(|key| !present.contains(key)).count() as i64;
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Check {
    /// Whether the index has the source's documents, with the same values.
    Values,
    /// Whether the source has the index's documents.
    Presence,
}
