//! Builds a few documents, for the checks that types alone cannot make.

use std::time::Duration;

use serde_json::Value;

use crate::{
    api::MAX_DOCUMENT_BYTES,
    document::{assemble::Layout, key::KeyRange, plan::Plan},
    source::{Database, ranges, snapshot::ReadError},
};

const SIZE: usize = 200;
const TIME_LIMIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Sample {
    pub documents: Vec<Value>,
    /// Why the first document that cannot be built would be rejected.
    pub rejection: Option<String>,
}

/// Builds the documents of the root's first rows. The sample is empty if they cannot be read at
/// once, since other checks say why.
pub async fn take(database: &Database, plan: &Plan) -> Sample {
    let read = tokio::time::timeout(2 * TIME_LIMIT, read(database, plan)).await;
    read.ok().and_then(Result::ok).unwrap_or_default()
}

async fn read(database: &Database, plan: &Plan) -> Result<Sample, ReadError> {
    let (ids, _) = ranges::ids(database, plan, &KeyRange::default(), SIZE).await?;
    let layout = Layout::new(plan.clone());
    let queries = database.dialect().queries(plan);
    let snapshot = database.snapshot(plan, TIME_LIMIT).await?;
    let batch = snapshot
        .batch(&layout, &queries, &ids, 2 * MAX_DOCUMENT_BYTES)
        .await?;

    let mut sample = Sample::default();
    for root in 0..batch.roots.len() {
        match batch.document(root) {
            Ok(json) => sample.documents.extend(serde_json::from_slice(&json).ok()),
            Err(reason) => sample.rejection = sample.rejection.or(Some(reason)),
        }
    }
    Ok(sample)
}
