//! Builds one document, for `preview` and `diff`.

use anyhow::{Context, Result, anyhow, bail};
use serde_json::json;

use crate::{
    api::MAX_DOCUMENT_BYTES,
    document::{
        assemble::{self, Layout},
        key::Key,
    },
    source::postgres::{
        database::{Database, STATEMENT_LIMIT},
        queries,
        snapshot::{ReadError, Snapshot},
    },
};

/// One document's id and JSON, as the source has it now.
pub async fn build(database: &Database, layout: &Layout, id: &str) -> Result<Option<(String, String)>> {
    let plan = &layout.plan;
    let parts: Option<Vec<String>> =
        if plan.id.len() == 1 { Some(vec![id.into()]) } else { serde_json::from_str(id).ok() };
    let key = parts.filter(|parts| parts.len() == plan.id.len()).and_then(|parts| Key::new(parts.iter().map(Some)));
    let key = key.with_context(|| {
        format!(
            "write the id as a JSON array of texts, such as {}",
            json!(plan.id.iter().map(|column| &column.name).collect::<Vec<_>>())
        )
    })?;
    let read = database.read(&plan.search_path, plan.tables.iter().map(|table| &table.name)).await?;
    let (snapshot, queries) = (Snapshot::new(read, STATEMENT_LIMIT), queries::all(plan));
    let batch = match snapshot.batch(layout, &queries, &[key], 2 * MAX_DOCUMENT_BYTES).await {
        Ok(batch) => batch,
        Err(ReadError::TooLarge) => bail!("document {id} cannot be built: {}", assemble::too_large()),
        Err(ReadError::TooSlow) => bail!("document {id} cannot be built: {}", assemble::too_slow(STATEMENT_LIMIT)),
        Err(ReadError::BadRow(said)) => bail!("document {id} cannot be built: {said}"),
        Err(ReadError::Fault(fault)) => return Err(fault.into()),
    };
    let Some(root) = batch.roots.first().filter(|root| !root.has_expired(plan, jiff::Timestamp::now().as_second()))
    else {
        return Ok(None);
    };
    let document = batch.document(0).map_err(|limit| anyhow!("document {id} cannot be built: {limit}"))?;
    Ok(Some((root.key.id(), String::from_utf8(document)?)))
}
