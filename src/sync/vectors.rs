//! The step that gives documents their vectors. A revision has it only if it has embeddings.
//!
//! The builder only reads the cache, so no model is called on a ticket's time. A document whose
//! text is not in the cache is written without its vector, and joins the queue for vectors. The
//! `Embedder` takes it from there.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::contracts::{Activity, Monitor, VectorStore};
use crate::{
    api::Embedding,
    document::{
        assemble::Batch,
        embedding::{self, Vector},
        key::Key,
    },
    fault::Result,
};

/// A revision's embeddings, and where their vectors are stored.
#[derive(Clone)]
pub struct Vectors {
    pub embeddings: Arc<[Embedding]>,
    pub store: Arc<dyn VectorStore>,
}

/// What the cache had for the documents of one batch. The default is for a batch with no vectors.
#[derive(Default)]
pub struct DocumentVectors<'a> {
    embeddings: &'a [Embedding],
    /// For each document, one vector for each embedding.
    by_key: HashMap<Key, Vec<Vector>>,
    /// The documents with a vector that leaves out a part of its text.
    pub with_cut_texts: BTreeSet<Key>,
}

impl Vectors {
    pub(super) fn numbers_per_document(&self) -> usize {
        self.embeddings.iter().map(Embedding::dimensions).sum()
    }

    /// Returns true if a path in a document is the field of an embedding.
    pub(super) fn is_vector_field(&self, path: &str) -> bool {
        self.embeddings
            .iter()
            .any(|embedding| embedding.field == path)
    }

    /// Looks up the texts of a batch's documents in the cache.
    pub(super) async fn look_up(
        &self,
        batch: &Batch<'_>,
        monitor: &(dyn Monitor + 'static),
    ) -> Result<DocumentVectors<'_>> {
        let mut found = DocumentVectors {
            embeddings: &self.embeddings,
            ..DocumentVectors::default()
        };

        let mut keys = Vec::new();
        let mut text_ids = Vec::new();
        for (position, root) in batch.roots.iter().enumerate() {
            let Ok(json) = batch.document(position) else {
                continue;
            };
            let json = str::from_utf8(&json).expect("a document is made of text");
            if self.has_text_over_the_limit(json) {
                found.with_cut_texts.insert(root.key.clone());
            }
            keys.push(root.key.clone());
            text_ids.push(embedding::text_ids(&self.embeddings, json));
        }

        let cached = monitor
            .during(Activity::Engine, self.store.cached_vectors(&text_ids))
            .await?;
        for (key, vectors) in keys.into_iter().zip(cached) {
            // Of several rows that share an id, the first gives the document.
            if found.by_key.contains_key(&key) {
                continue;
            }
            if vectors.iter().any(Vector::is_cut) {
                found.with_cut_texts.insert(key.clone());
            }
            found.by_key.insert(key, vectors);
        }
        Ok(found)
    }

    fn has_text_over_the_limit(&self, json: &str) -> bool {
        self.embeddings
            .iter()
            .any(|embedding| embedding::is_over_the_limit(embedding, json))
    }
}

impl DocumentVectors<'_> {
    /// Returns one vector for each embedding, or none if the key has no document.
    pub fn of(&self, key: &Key) -> &[Vector] {
        self.by_key.get(key).map_or(&[], Vec::as_slice)
    }

    /// Adds the vectors that are known to a document's JSON.
    pub(super) fn add_to(&self, key: &Key, json: &mut Vec<u8>) {
        embedding::add_vectors(json, self.embeddings, self.of(key));
    }

    /// Returns true if the document has a text and no vector for it.
    pub(super) fn is_lacking(&self, key: &Key) -> bool {
        self.of(key)
            .iter()
            .any(|vector| matches!(vector, Vector::Unknown | Vector::Refused { .. }))
    }

    /// Returns true if a model is to be asked about one of the document's texts.
    pub(super) fn needs_model(&self, key: &Key) -> bool {
        self.of(key).iter().any(Vector::needs_model)
    }

    /// Returns the reason for rejecting the document, if a model has refused its text.
    pub(super) fn refusal(&self, key: &Key) -> Option<String> {
        embedding::refusal(self.embeddings, self.of(key))
    }

    /// Returns the fields for which the model has yet to be asked.
    pub(super) fn unknown_fields(&self, key: &Key) -> Vec<String> {
        let mut fields = Vec::new();
        for (embedding, vector) in self.embeddings.iter().zip(self.of(key)) {
            if *vector == Vector::Unknown {
                fields.push(embedding.field.clone());
            }
        }
        fields
    }
}
