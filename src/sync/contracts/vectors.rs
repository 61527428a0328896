//! Where the vectors of a revision's embeddings come from.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;

use crate::{
    document::{
        embedding::{TextId, Vector},
        key::Key,
    },
    fault::Result,
    protocol::records::QueuedDocument,
};

/// What is stored about vectors. No call here asks a model, so each can be made on a ticket's time.
#[async_trait]
pub trait VectorStore: Send + Sync {
    /// Takes each document's texts, one for each embedding, and returns what the cache has for them.
    /// A text's vector never changes once the cache has one.
    async fn cached_vectors(&self, documents: &[Vec<Option<TextId>>]) -> Result<Vec<Vec<Vector>>>;

    /// Returns the entry of each id that is in the queue for vectors.
    async fn queued(&self, ids: &[String]) -> Result<Vec<Option<QueuedDocument>>>;

    /// Says for each id whether it is listed as having a cut text.
    async fn have_cut_texts(&self, ids: &[String]) -> Result<Vec<bool>>;
}

/// Goes through the documents that wait for a vector, oldest first. After the last, it starts over.
#[async_trait]
pub trait VectorQueue: Send {
    async fn next_page(&mut self, limit: usize) -> Result<Vec<Key>>;

    /// Goes back to the oldest document.
    fn rewind(&mut self);
}

/// The texts for one embedding, by their ids.
pub type Texts = BTreeMap<TextId, String>;

/// Asks the models, and fills the cache.
#[async_trait]
pub trait VectorMaker: Send {
    /// Works for a few seconds on these texts, which are given for each embedding. Returns the texts
    /// for which it has put a vector, or the model's refusal, in the cache.
    async fn make_vectors(&mut self, texts: &[Texts]) -> Result<BTreeSet<TextId>>;
}
