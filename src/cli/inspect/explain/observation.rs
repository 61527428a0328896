//! Reads all that is known of one document: in the source, in one index, and in the ledger.

use anyhow::Result;

use crate::{
    cli::documents::{
        builder::DocumentBuilder,
        in_index,
        in_source::InSource,
        side_by_side::{self, FieldRow, FlatDocument},
    },
    document::{address::Address, embedding::FieldVectors},
    ledger::{Ledger, vector_cache::VectorCache},
    protocol::{
        records::{QueuedDocument, Rejection},
        state::Revision,
    },
    search::{Engine, read::StoredDocument},
};

/// A document in the source and in one index, at one time.
pub struct DocumentObservation {
    pub source: InSource,
    /// The index's copies, of which readers get the first.
    pub copies: Vec<StoredDocument>,
    pub rejection: Option<Rejection>,
    /// What the vector cache knows, for each embedding.
    pub vectors: Vec<FieldVectors>,
    /// The document's place in the queue for a vector.
    pub queued: Option<QueuedDocument>,
    /// The fields that an ingest pipeline writes, and that are therefore not compared.
    ingested_fields: Vec<String>,
}

impl DocumentObservation {
    /// Returns the fields in which the index differs from the source, with the source's value
    /// first.
    pub fn differences(&self) -> Vec<FieldRow> {
        let in_source = match self.source.document() {
            Some(document) => FlatDocument::new(&document.json, &document.address.route),
            None => FlatDocument::default(),
        };
        let in_index = FlatDocument::of_copies(&self.copies);
        side_by_side::differing_rows(&[
            in_source.without(&self.ingested_fields),
            in_index.without(&self.ingested_fields),
        ])
    }

    /// Returns true if the index agrees with the source in every field.
    pub fn agrees(&self) -> bool {
        self.differences().is_empty()
    }
}

pub struct Observer<'a> {
    pub id: &'a str,
    pub index: &'a str,
    pub revision: &'a Revision,
    pub engine: &'a Engine,
    pub ledger: Ledger,
    pub cache: VectorCache,
    pub builder: DocumentBuilder<'a>,
}

impl Observer<'_> {
    pub async fn observe(&self) -> Result<DocumentObservation> {
        let mut source = self.build().await?;
        let vectors = source
            .add_vectors(&self.cache, &self.revision.embeddings)
            .await?;

        let address = match source.document() {
            Some(document) => document.address.clone(),
            None => Address::unrouted(self.id),
        };
        let copies = in_index::copies(self.engine, self.index, &address).await?;
        let rejection = self.ledger.rejection(&address.id).await?;
        let queued = self.ledger.queued_document(&address.id).await?;
        Ok(DocumentObservation {
            source,
            copies,
            rejection,
            vectors,
            queued,
            ingested_fields: self.revision.ingested_fields.clone(),
        })
    }

    /// A transform that fails for this one document fails for us too. The indexers have told that
    /// from an outage, and have then rejected the document.
    async fn build(&self) -> Result<InSource> {
        let built = self.builder.by_id(self.id).await;
        if built.is_err()
            && self.revision.transform.is_some()
            && let Some(rejection) = self.ledger.rejection(self.id).await?
        {
            return Ok(InSource::Unbuildable(rejection.reason));
        }
        built
    }

    /// Reads only the index, for when `cause` keeps the source from giving a document.
    pub async fn observe_index_alone(&self, cause: &str) -> Result<DocumentObservation> {
        let address = Address::unrouted(self.id);
        let copies = in_index::copies(self.engine, self.index, &address).await?;
        Ok(DocumentObservation {
            source: InSource::Unbuildable(cause.into()),
            copies,
            rejection: None,
            vectors: Vec::new(),
            queued: None,
            ingested_fields: Vec::new(),
        })
    }
}
