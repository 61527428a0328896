//! Finds out which ids should have a document, without building the documents.

use super::sizing::{BATCH_TIME_LIMIT, DOCUMENT_TIME_LIMIT, PARTS_WHEN_SLOW};
use crate::{
    document::{assemble::Root, key::Key},
    fault::Result,
    source::snapshot::ReadError,
    sync::{context::Context, contracts::Counted},
};

/// Returns the root rows of these ids that exist and pass the filters.
///
/// A row on which a filter fails, or takes too long, is returned too. Its document is a rejected
/// one, and must not be taken for an extra one.
pub async fn present_roots(context: &Context, ids: Vec<Key>) -> Result<Vec<Root>> {
    let mut roots = Vec::new();
    let mut parts = vec![ids];
    let mut isolates_failures = false;

    while let Some(mut ids) = parts.pop() {
        if ids.is_empty() {
            continue;
        }
        context.monitor.note_progress();
        let time_limit = if ids.len() == 1 {
            DOCUMENT_TIME_LIMIT
        } else {
            BATCH_TIME_LIMIT
        };
        let ticket = context.source.ticket(&[]).await?;
        let snapshot = context.source.snapshot(&ticket, time_limit).await?;
        context.monitor.count(Counted::Queries, 1);

        match snapshot
            .isolating_failures(isolates_failures)
            .present(context.plan(), &ids)
            .await
        {
            Ok(found) => roots.extend(found),
            Err(ReadError::Fault(fault)) => return Err(fault),
            Err(ReadError::BadRow(_)) if context.source.exclude_failing_join_rows().await? => {
                parts.push(ids);
            }
            Err(ReadError::BadRow(_)) if !isolates_failures => {
                isolates_failures = true;
                parts.push(ids);
            }
            Err(_) if ids.len() > 1 => {
                let part_size = ids.len().div_ceil(PARTS_WHEN_SLOW);
                parts.extend(ids.chunks(part_size).map(<[Key]>::to_vec));
            }
            Err(_) => roots.push(Root::unreadable(ids.remove(0))),
        }
    }
    Ok(roots)
}
