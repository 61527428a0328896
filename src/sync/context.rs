//! What the parts of the data path work with.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{
    contracts::{
        ChangeSource, DocumentLedger, Index, Monitor, Reports, Source, Transformer, WorkQueue,
    },
    vectors::Vectors,
};
use crate::{
    api::OnReject,
    document::{assemble::Layout, key::Key, plan::Plan, version::Version},
    fault::Result,
    source::{statements::Query, ticket::Ticket},
};

/// What one loop needs to build a revision's documents. It gives no way to write to an index.
#[derive(Clone)]
pub struct Context {
    pub(super) layout: Arc<Layout>,
    pub(super) queries: Arc<[Query]>,
    pub(super) source: Arc<dyn Source>,
    pub(super) ledger: Arc<dyn DocumentLedger>,
    /// `None` for a revision that has no transform.
    pub(super) transform: Option<TransformStep>,
    /// `None` for a revision that has no embeddings.
    pub(super) vectors: Option<Vectors>,
    pub(super) monitor: Arc<dyn Monitor>,
}

impl Context {
    pub fn new(
        plan: Plan,
        source: Arc<dyn Source>,
        ledger: Arc<dyn DocumentLedger>,
        monitor: Arc<dyn Monitor>,
    ) -> Self {
        Self {
            queries: source.dialect().queries(&plan).into(),
            layout: Arc::new(Layout::new(plan)),
            source,
            ledger,
            transform: None,
            vectors: None,
            monitor,
        }
    }

    /// Adds the step that passes documents through a transform.
    pub fn with_transform(self, service: Arc<dyn Transformer>) -> Self {
        let step = TransformStep {
            service,
            last_answered: Arc::default(),
        };
        Self {
            transform: Some(step),
            ..self
        }
    }

    /// Adds the step that gives documents their vectors.
    pub fn with_vectors(self, vectors: Vectors) -> Self {
        Self {
            vectors: Some(vectors),
            ..self
        }
    }

    /// Returns the context for another loop of the same process, which has its own monitor.
    pub fn for_loop(&self, monitor: Arc<dyn Monitor>) -> Self {
        Self {
            monitor,
            ..self.clone()
        }
    }

    /// Returns a context that records its documents in another ledger.
    pub(super) fn with_ledger(&self, ledger: Arc<dyn DocumentLedger>) -> Self {
        Self {
            ledger,
            ..self.clone()
        }
    }

    /// Returns a context that reads its rows from another source.
    pub(super) fn with_source(&self, source: Arc<dyn Source>) -> Self {
        Self {
            source,
            ..self.clone()
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.layout.plan
    }

    pub fn source(&self) -> &dyn Source {
        &*self.source
    }

    pub fn monitor(&self) -> &(dyn Monitor + 'static) {
        &*self.monitor
    }

    /// Records that the index has a version which is higher than this ticket gives, and so is no
    /// ticket of ours (rule 8).
    ///
    /// A database that has gone back in time has low tickets too. Its rows must not be written over
    /// the index, so this fails until the ticket's server is known to be the right one.
    pub(super) async fn report_foreign_version(
        &self,
        version: Version,
        ticket: &Ticket,
    ) -> Result<()> {
        self.source.require_present_server(ticket).await?;
        self.ledger.record_foreign_version(version).await
    }

    /// Returns the document id of each key.
    pub(super) fn ids_of<'k>(&self, keys: impl IntoIterator<Item = &'k Key>) -> Vec<String> {
        keys.into_iter().map(|key| self.plan().id_of(key)).collect()
    }
}

/// A revision's transform, and what all the loops of a process know of it.
#[derive(Clone)]
pub(super) struct TransformStep {
    pub service: Arc<dyn Transformer>,
    /// The last key for which the service has given a document.
    pub last_answered: Arc<Mutex<Option<Key>>>,
}

/// The index that a revision's documents are written to, and how.
#[derive(Clone)]
pub struct Target {
    pub index: Arc<dyn Index>,
    pub on_reject: OnReject,
    /// Each write of changes refreshes the index.
    pub refresh_on_write: bool,
}

/// What a running pipeline has beyond a `Context`, and a command on its own lacks.
#[derive(Clone)]
pub struct PipelineServices {
    pub changes: Arc<dyn ChangeSource>,
    /// The source that spot checks read. It is the primary if a replica could have other rows.
    pub original: Arc<dyn Source>,
    pub queue: Arc<dyn WorkQueue>,
    pub reports: Arc<dyn Reports>,
}

/// Whether a loop's work must be done at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Priority {
    /// Changes from the log, which nothing may hold up.
    Changes,
    /// Backfills, wide fan-outs, comparisons and vectors, which give way to changes.
    Background,
}
