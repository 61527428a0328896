//! Builds the documents of a `reindex` request again, a few seconds' worth at a time.

use std::time::Duration;

use tokio::time::Instant;

use crate::{
    api::{Reason, Selection},
    document::key::Key,
    fault::{Fault, Result},
    protocol::records::ReindexProgress,
    sync::{
        context::{Context, PipelineServices},
        write::Writer,
    },
};

/// Other work gets its turn after this long.
const TURN: Duration = Duration::from_secs(3);
const RANGE_ROWS: usize = 10_000;

/// Some of the keys that a request selects.
#[derive(Default)]
struct Selected {
    keys: Vec<Key>,
    /// Where the next keys begin. `None` if these are the last.
    continue_after: Option<Key>,
}

/// Takes a request further from where the ledger says that it stands, and records how far it has come.
pub async fn advance(
    context: &Context,
    services: &PipelineServices,
    writer: &mut Writer<'_>,
    request: String,
    selection: &Selection,
) -> Result<()> {
    let mut progress = match services.reports.reindex_progress().await? {
        Some(recorded) if recorded.request == request => recorded,
        _ => ReindexProgress {
            request,
            ..ReindexProgress::default()
        },
    };

    let started_at = Instant::now();
    while !progress.is_finished && started_at.elapsed() < TURN {
        let selected = match select(context, services, selection, progress.after.clone()).await {
            Ok(selected) => selected,
            // The selection itself is at fault, so the request ends here.
            Err(fault) if fault.reason.needs_person() || fault.reason == Reason::SourceSlow => {
                progress.error = Some(fault.message);
                Selected::default()
            }
            Err(fault) => return Err(fault),
        };

        let ids = context.ids_of(&selected.keys);
        writer.retry(selected.keys).await?;
        let rejections = context.ledger.rejections(&ids).await?;

        progress.documents += ids.len() as i64;
        progress.rejected += rejections.iter().flatten().count() as i64;
        progress.is_finished = selected.continue_after.is_none();
        progress.after = selected.continue_after;
    }

    if progress.is_finished {
        writer.index().refresh().await?;
    }
    services.reports.record_reindex_progress(&progress).await
}

async fn select(
    context: &Context,
    services: &PipelineServices,
    selection: &Selection,
    after: Option<Key>,
) -> Result<Selected> {
    match selection {
        Selection::Ids(ids) => Ok(Selected {
            keys: ids
                .iter()
                .filter_map(|id| context.plan().key_of(id))
                .collect(),
            continue_after: None,
        }),
        Selection::Where(text) => {
            let condition = context.source.dialect().parse(text).map_err(|problem| {
                Fault::new(Reason::InvalidExpression, format!("Its where {problem}."))
            })?;
            let range = context.source.next_range(after, RANGE_ROWS).await?;
            Ok(Selected {
                keys: services.changes.ids_where(&range, &condition).await?,
                continue_after: range.until,
            })
        }
    }
}
