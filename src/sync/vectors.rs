//! The step that gives documents their vectors. A revision has it only if it has embeddings.
//!
//! The builder only reads the cache, so no model is called on a ticket's time. A document whose
//! text is not in the cache is written without its vector, and joins the queue for vectors. The
//! `Embedder` takes it from there.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::contracts::VectorStore;
use crate::{
    api::Embedding,
    document::{
        embedding::{self, EmbeddedText, FieldVectors, Vector},
        key::Key,
    },
    fault::Result,
};

/// What a batch's vectors and passages may take. Its last document can take it past this.
pub(super) const BATCH_VECTOR_BYTES: usize = 3 << 19;
/// What a chunk takes beside its text and its numbers.
const BYTES_PER_CHUNK: usize = 150;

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
    /// For each document, one item for each embedding.
    by_key: HashMap<Key, Vec<FieldVectors>>,
    /// What all those take once their vectors are known.
    bytes: usize,
    /// The documents with a vector that leaves out a part of its text.
    pub with_cut_texts: BTreeSet<Key>,
}

impl Vectors {
    /// Counts the numbers of a document that has one vector for each embedding.
    pub(super) fn numbers_per_document(&self) -> usize {
        self.embeddings.iter().map(Embedding::dimensions).sum()
    }

    pub(super) fn has_chunks(&self) -> bool {
        self.embeddings
            .iter()
            .any(|embedding| embedding.chunks.is_some())
    }

    /// Returns true if a path in a document holds an embedding's vectors.
    pub(super) fn is_vector_field(&self, path: &str) -> bool {
        self.embeddings
            .iter()
            .any(|embedding| embedding.vector_path() == path)
    }

    pub(super) fn for_new_batch(&self) -> DocumentVectors<'_> {
        DocumentVectors {
            embeddings: &self.embeddings,
            ..DocumentVectors::default()
        }
    }
}

impl DocumentVectors<'_> {
    /// Notes the texts of a document. Their vectors are unknown until `look_up` has run.
    pub(super) fn add_texts(&mut self, key: &Key, json: &[u8]) {
        let json = str::from_utf8(json).expect("a document is made of text");
        let mut fields = Vec::new();
        for embedding in self.embeddings {
            let texts = embedding::texts(embedding, json);
            if texts.is_cut {
                self.with_cut_texts.insert(key.clone());
            }
            for text in &texts.texts {
                self.bytes += embedding.dimensions() * size_of::<f32>();
                if let Some(passage) = &text.passage {
                    self.bytes += passage.len() + BYTES_PER_CHUNK;
                }
            }
            fields.push(texts.into_unknown_vectors(embedding));
        }
        self.by_key.insert(key.clone(), fields);
    }

    /// Returns the share of a batch's budget that the documents so far take.
    pub(super) fn load(&self) -> f64 {
        self.bytes as f64 / BATCH_VECTOR_BYTES as f64
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes >= BATCH_VECTOR_BYTES
    }

    /// Asks the cache for the vectors of all the texts.
    pub(super) async fn look_up(&mut self, store: &dyn VectorStore) -> Result<()> {
        for (position, embedding) in self.embeddings.iter().enumerate() {
            let documents = self.by_key.values_mut();
            let mut texts: Vec<_> = documents.flat_map(|fields| &mut fields[position]).collect();
            store.fill_in(embedding, &mut texts).await?;
        }

        for (key, fields) in &self.by_key {
            if fields.iter().flatten().any(|text| text.vector.is_cut()) {
                self.with_cut_texts.insert(key.clone());
            }
        }
        Ok(())
    }

    /// Returns one item for each embedding, or none if the key has no document.
    pub fn of(&self, key: &Key) -> &[FieldVectors] {
        self.by_key.get(key).map_or(&[], Vec::as_slice)
    }

    /// Adds the passages, and the vectors that are known, to a document's JSON.
    pub(super) fn add_to(&self, key: &Key, json: &mut Vec<u8>) {
        embedding::add_vectors(json, self.embeddings, self.of(key));
    }

    /// Returns true if the document has a text and no vector for it.
    pub(super) fn is_lacking(&self, key: &Key) -> bool {
        self.texts_of(key)
            .any(|text| text.vector.numbers().is_none())
    }

    /// Returns true if a model is to be asked about one of the document's texts.
    pub(super) fn needs_model(&self, key: &Key) -> bool {
        self.texts_of(key).any(|text| text.vector.needs_model())
    }

    /// Returns the reason for rejecting the document, if a model has refused one of its texts.
    pub(super) fn refusal(&self, key: &Key) -> Option<String> {
        embedding::refusal(self.embeddings, self.of(key))
    }

    /// Returns the paths of the vectors for which a model has yet to be asked.
    pub(super) fn unknown_fields(&self, key: &Key) -> Vec<String> {
        let mut paths = Vec::new();
        for (embedding, texts) in self.embeddings.iter().zip(self.of(key)) {
            if texts.iter().any(|text| text.vector == Vector::Unknown) {
                paths.push(embedding.vector_path());
            }
        }
        paths
    }

    fn texts_of(&self, key: &Key) -> impl Iterator<Item = &EmbeddedText> {
        self.of(key).iter().flatten()
    }
}
