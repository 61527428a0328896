//! Builds the documents of a `reindex` request again, a few seconds' worth at a time.

use std::time::{Duration, Instant};

use super::{context::Indexer, writer::Writer};
use crate::{
    api::{Reason, Selection},
    document::key::Key,
    fault::{Fault, Result},
    protocol::records::ReindexProgress,
    source::ranges,
};

/// Other work gets its turn after this long.
const TURN: Duration = Duration::from_secs(3);
const RANGE_ROWS: usize = 10_000;

pub(super) async fn advance(
    indexer: &Indexer,
    writer: &mut Writer<'_>,
    request: String,
    selection: &Selection,
) -> Result<()> {
    let recorded = indexer.ledger.reindex_progress().await?;
    let mut progress = recorded
        .filter(|recorded| recorded.request == request)
        .unwrap_or(ReindexProgress {
            request,
            ..ReindexProgress::default()
        });
    let start = Instant::now();
    while !progress.is_finished && start.elapsed() < TURN {
        let (keys, until) = match next_keys(indexer, selection, progress.after.clone()).await {
            Err(fault) if fault.reason.needs_person() || fault.reason == Reason::SourceSlow => {
                progress.error = Some(fault.message);
                (Vec::new(), None)
            }
            found => found?,
        };
        progress.documents += keys.len() as i64;
        let ids: Vec<_> = keys
            .iter()
            .map(|key| indexer.layout.plan.id_of(key))
            .collect();
        writer.resync(keys).await?;
        progress.rejected += indexer
            .ledger
            .rejections(&ids)
            .await?
            .iter()
            .flatten()
            .count() as i64;
        progress.is_finished = until.is_none();
        progress.after = until;
    }
    if progress.is_finished {
        indexer.engine.refresh(&indexer.index).await?;
    }
    indexer.ledger.record_reindex_progress(&progress).await
}

/// Gives the end of their range too, unless it is the last.
async fn next_keys(
    indexer: &Indexer,
    selection: &Selection,
    after: Option<Key>,
) -> Result<(Vec<Key>, Option<Key>)> {
    let (database, plan) = (&indexer.reader.database, &indexer.layout.plan);
    match selection {
        Selection::Ids(ids) => Ok((ids.iter().filter_map(|id| plan.key_of(id)).collect(), None)),
        Selection::Where(text) => {
            let refuse =
                |problem| Fault::new(Reason::InvalidExpression, format!("Its where {problem}."));
            let condition = database.dialect().parse(text).map_err(refuse)?;
            let range = ranges::next(
                database,
                plan,
                &plan.nodes[0].table,
                &plan.range_key,
                after,
                RANGE_ROWS,
            )
            .await?;
            Ok((
                database.ids_where(plan, &range, &condition).await?,
                range.until,
            ))
        }
    }
}
