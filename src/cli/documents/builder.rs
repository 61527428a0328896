//! Builds one document from the source, as an indexer would. Nothing is written, so no ticket is
//! needed.

use std::slice;

use anyhow::Result;
use jiff::Timestamp;

use super::{
    ids,
    in_source::{Absence, BuiltDocument, InSource},
};
use crate::{
    api::MAX_DOCUMENT_BYTES,
    cli::transform_login,
    document::{
        assemble::{self, Layout},
        key::{self, Key},
        plan::Plan,
    },
    source::{
        Database,
        snapshot::{ReadError, STATEMENT_LIMIT, Snapshot},
    },
    transform::{self, Answer, Input, TransformService},
};

/// The most that is read for one document.
const MAX_READ_BYTES: usize = 2 * MAX_DOCUMENT_BYTES;

pub struct DocumentBuilder<'a> {
    database: &'a Database,
    layout: Layout,
    transform: Option<&'a TransformService>,
}

impl<'a> DocumentBuilder<'a> {
    pub fn new(
        database: &'a Database,
        plan: Plan,
        transform: Option<&'a TransformService>,
    ) -> Self {
        Self {
            database,
            layout: Layout::new(plan),
            transform,
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.layout.plan
    }

    /// Builds the document that has this id.
    pub async fn by_id(&self, id: &str) -> Result<InSource> {
        match ids::key_of(self.plan(), id)? {
            Some(key) => self.by_key(&key).await,
            None => Ok(InSource::Absent(Absence::ImpossibleId)),
        }
    }

    /// Builds the document of the root's row that has this key.
    pub async fn by_key(&self, key: &Key) -> Result<InSource> {
        let built = self.assemble(key).await?;
        self.transform(built).await
    }

    /// Passes a document through the transform, if there is one.
    async fn transform(&self, built: InSource) -> Result<InSource> {
        let InSource::Document(BuiltDocument { address, json }) = built else {
            return Ok(built);
        };
        let input = Input {
            id: address.id.clone(),
            json: json.into_bytes(),
        };
        let answering = transform::answers_for(self.transform, vec![input]);
        let mut answers = answering
            .await
            .map_err(transform_login::in_terms_of_options)?;
        Ok(match answers.remove(0) {
            Answer::Document(json) => InSource::Document(BuiltDocument {
                address,
                json: String::from_utf8(json)?,
            }),
            Answer::NoDocument => InSource::Absent(Absence::Declined),
            Answer::Rejected(reason) => InSource::Unbuildable(reason),
        })
    }

    async fn assemble(&self, key: &Key) -> Result<InSource> {
        let reason = loop {
            match self.read(key).await {
                Ok(Some(in_source)) => return Ok(in_source),
                Ok(None) => continue,
                Err(ReadError::BadRow(message)) => {
                    let should_retry = self.database.exclude_failing_join_rows(self.plan()).await?;
                    if !should_retry {
                        break self.database.dialect().cannot_compute(&message);
                    }
                }
                Err(ReadError::TooLarge) => break assemble::too_large(),
                Err(ReadError::TooSlow) => break assemble::too_slow(STATEMENT_LIMIT),
                Err(ReadError::Fault(fault)) => return Err(fault.into()),
            }
        };

        // An expired row needs no document, so it does not matter that none can be built.
        if self.has_expired(key).await.unwrap_or(false) {
            return Ok(InSource::Absent(Absence::Expired));
        }
        Ok(InSource::Unbuildable(reason))
    }

    /// Reads the document's rows, and if there are none, reads again to learn why. Returns `None`
    /// if the row came between the two reads, so that the caller should retry.
    async fn read(&self, key: &Key) -> Result<Option<InSource>, ReadError> {
        let plan = self.plan();
        let queries = self.database.dialect().queries(plan);
        let batch = self
            .snapshot()
            .await?
            .batch(&self.layout, &queries, slice::from_ref(key), MAX_READ_BYTES)
            .await?;

        let Some(root) = batch.roots.first() else {
            let absence = self.find_absence(key).await?;
            return Ok(absence.map(InSource::Absent));
        };
        if root.has_expired(plan, Timestamp::now().as_second()) {
            return Ok(Some(InSource::Absent(Absence::Expired)));
        }

        let address = plan.address_of(&root.key, &root.route);
        if let Some(reason) = key::id_problem(&address.id) {
            return Ok(Some(InSource::Unbuildable(reason)));
        }
        let in_source = match batch.document(0) {
            Ok(bytes) => {
                let json = String::from_utf8(bytes).expect("it is made of text");
                InSource::Document(BuiltDocument { address, json })
            }
            Err(reason) => InSource::Unbuildable(reason),
        };
        Ok(Some(in_source))
    }

    /// Finds out why a key gives no document. Returns `None` if the key does give one.
    async fn find_absence(&self, key: &Key) -> Result<Option<Absence>, ReadError> {
        let mut snapshot = self.snapshot().await?;
        let exclusion = snapshot.exclusion(self.plan(), key).await?;
        snapshot.end().await?;
        Ok(exclusion.map(Absence::Excluded))
    }

    async fn has_expired(&self, key: &Key) -> Result<bool, ReadError> {
        let plan = self.plan();
        let roots = self
            .snapshot()
            .await?
            .present(plan, slice::from_ref(key))
            .await?;
        let now = Timestamp::now().as_second();
        Ok(roots.iter().any(|root| root.has_expired(plan, now)))
    }

    async fn snapshot(&self) -> Result<Snapshot, ReadError> {
        Ok(self.database.snapshot(self.plan(), STATEMENT_LIMIT).await?)
    }
}
