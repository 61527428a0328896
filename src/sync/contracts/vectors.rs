//! Where the vectors of a revision's embeddings come from.

use std::collections::{BTreeSet, HashMap};

use async_trait::async_trait;

use crate::{
    api::Embedding,
    document::{
        embedding::{EmbeddedText, TextId},
        key::Key,
    },
    fault::Result,
    protocol::records::QueuedDocument,
};

/// What is stored about vectors. No call here asks a model, so each can be made on a ticket's time.
#[async_trait]
pub trait VectorStore: Send + Sync {
    /// Gives each of these texts of one embedding what the cache knows of its vector. A text's
    /// vector never changes once the cache has one.
    async fn fill_in(&self, embedding: &Embedding, texts: &mut [&mut EmbeddedText]) -> Result<()>;

    /// Returns the entry of each id that is in the queue for vectors.
    async fn queued(&self, ids: &[String]) -> Result<Vec<Option<QueuedDocument>>>;

    /// Says for each id whether it is listed as having a cut text.
    async fn have_cut_texts(&self, ids: &[String]) -> Result<Vec<bool>>;
}

/// Goes through the documents that wait for a vector, oldest first. After the last, it starts over.
#[async_trait]
pub trait VectorQueue: Send {
    async fn next_page(&mut self, limit: usize) -> Result<Vec<Key>>;

    /// Returns the waiting documents that were edited last, the newest first.
    async fn latest_edits(&mut self, limit: usize) -> Result<Vec<Key>>;

    /// Goes back to the oldest document.
    fn rewind(&mut self);
}

/// The distinct texts for one embedding. They keep the order in which they were added, so that the
/// chunks of one document get their vectors together.
#[derive(Clone, Default)]
pub struct Texts {
    order: Vec<TextId>,
    by_id: HashMap<TextId, String>,
}

impl Texts {
    pub fn add(&mut self, id: TextId, text: String) {
        if self.by_id.insert(id.clone(), text).is_none() {
            self.order.push(id);
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = &TextId> {
        self.order.iter()
    }

    /// Returns the text of one of the `ids`.
    pub fn text_of(&self, id: &TextId) -> &str {
        &self.by_id[id]
    }
}

/// Asks the models, and fills the cache.
#[async_trait]
pub trait VectorMaker: Send {
    /// Works for a few seconds on these texts, which are given for each embedding. Returns the texts
    /// for which it has put a vector, or the model's refusal, in the cache.
    async fn make_vectors(&mut self, texts: &[Texts]) -> Result<BTreeSet<TextId>>;
}
