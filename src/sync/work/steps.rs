//! Takes one step of a backfill, a verification or a sweep.

use crate::{
    api::Reason,
    document::{address::Routes, key::KeyRange},
    fault::{Fault, Result},
    protocol::work::{ComparisonOrder, ComparisonRules, Step},
    sync::{
        build::MAX_BATCH,
        compare::{ComparedIndex, Comparer, ComparisonResult},
        context::Context,
        contracts::{Counted, Reports},
        write::Writer,
    },
    verify::tally::Side,
};

#[derive(Default)]
pub struct StepResult {
    /// Counts the root rows that were read, filtered ones included.
    pub rows: i64,
    pub comparison: ComparisonResult,
}

/// The live index, in a comparison of a shadow.
#[derive(Clone, Copy)]
pub enum LiveIndex<'a> {
    None,
    Whole(ComparedIndex<'a>),
    /// One document in so many is looked for in it.
    Sampled {
        index: ComparedIndex<'a>,
        one_in: usize,
    },
}

pub async fn take_step(
    context: &Context,
    reports: &dyn Reports,
    writer: &mut Writer<'_>,
    step: &Step,
    rules: &ComparisonRules,
) -> Result<StepResult> {
    let own_index = writer.index();
    let live_reader = rules
        .live_index
        .as_ref()
        .map(|name| own_index.other_index(name));
    let own = ComparedIndex::Own(own_index);
    let live = live_reader.as_deref().map(ComparedIndex::Live);

    let mut rows = 0;
    let mut confirmed = Vec::new();
    let mut comparer = Comparer::new(writer.builder(), rules);
    match step {
        Step::Load(range) => {
            let rows = load_range(context, writer, range).await?;
            return Ok(StepResult {
                rows,
                ..StepResult::default()
            });
        }
        Step::Compare(range) => {
            let live = match (live, rules.live_one_in) {
                (None, _) => LiveIndex::None,
                (Some(index), None) => LiveIndex::Whole(index),
                (Some(index), Some(one_in)) => LiveIndex::Sampled { index, one_in },
            };
            rows = compare_range_beside(context, &mut comparer, own, live, range, &rules.order())
                .await?;
        }
        &Step::Scan { side, span, values } => {
            let index = match (side, live) {
                (Side::Live, Some(live)) => live,
                _ => own,
            };
            match rules.order() {
                ComparisonOrder::IndexFirst { .. } => {
                    comparer.compare_stored_documents(own, span).await?
                }
                ComparisonOrder::SourceFirst if values => {
                    comparer.find_extras_and_compare(index, span).await?
                }
                ComparisonOrder::SourceFirst => comparer.find_extras(index, span).await?,
            }
        }
        Step::Confirm(earlier_step) => {
            let suspects = reports
                .suspects(earlier_step)
                .await?
                .ok_or_else(lost_suspects)?;
            confirmed = comparer.confirm(own, &suspects).await?;
            if let Some(live) = live {
                comparer.confirm(live, &suspects).await?;
            }
        }
    }

    let mut comparison = comparer.finish();
    if rules.repair {
        writer.repair(&confirmed).await?;
    }
    // Even a verification, which repairs nothing, removes what has expired. It also makes sure that
    // the documents which it could not compare are right, or on the list of rejected ones.
    writer.repair(&comparison.expired).await?;
    let unbuildable = comparison
        .unbuildable
        .drain(..)
        .map(|rejection| rejection.key)
        .collect();
    writer.update(unbuildable, &Routes::new(), None).await;
    writer.repair(&comparison.unread).await?;

    comparison.tally.versions_ahead = has_version_ahead_of_source(context, &comparison).await?;
    Ok(StepResult { rows, comparison })
}

/// Writes the documents of a range into a new index. Returns how many rows the range has.
pub async fn load_range(
    context: &Context,
    writer: &mut Writer<'_>,
    range: &KeyRange,
) -> Result<i64> {
    let mut rows = 0;
    let mut rest = Some(range.clone());
    while let Some(range) = rest {
        let (ids, after_ids) = context.source.ids_in(&range, MAX_BATCH).await?;
        context.monitor.count(Counted::Queries, 1);
        rest = after_ids;
        rows += ids.len() as i64;
        writer.load(ids).await;
    }
    Ok(rows)
}

/// Compares the documents of a range with one index, as far as the order leaves that to the ranges.
/// Returns how many rows the range has.
pub async fn compare_range(
    context: &Context,
    comparer: &mut Comparer<'_, '_>,
    index: ComparedIndex<'_>,
    range: &KeyRange,
    order: &ComparisonOrder,
) -> Result<i64> {
    compare_range_beside(context, comparer, index, LiveIndex::None, range, order).await
}

async fn compare_range_beside(
    context: &Context,
    comparer: &mut Comparer<'_, '_>,
    index: ComparedIndex<'_>,
    live: LiveIndex<'_>,
    range: &KeyRange,
    order: &ComparisonOrder,
) -> Result<i64> {
    comparer.count_rows_without_id(range).await?;

    let mut rows = 0;
    let mut rest = Some(range.clone());
    while let Some(range) = rest {
        let (mut ids, after_ids) = context.source.ids_in(&range, MAX_BATCH).await?;
        context.monitor.count(Counted::Queries, 1);
        rest = after_ids;
        rows += ids.len() as i64;

        let mut indices = vec![index];
        match live {
            LiveIndex::None => {}
            LiveIndex::Whole(live) => indices.push(live),
            LiveIndex::Sampled {
                index: live,
                one_in,
            } => {
                // Neighbours are the cheapest to fetch, and the ranges spread the sample over the table.
                let sample = ids[..ids.len().div_ceil(one_in)].to_vec();
                comparer.compare_sample(sample, live).await?;
            }
        }
        if let ComparisonOrder::IndexFirst { scanned_to } = order {
            ids = comparer.unscanned_among(index, ids, scanned_to).await?;
        }
        comparer.compare_ids(ids, &indices).await?;
    }
    Ok(rows)
}

/// A document whose version is above every ticket takes no more writes, however equal it is today.
async fn has_version_ahead_of_source(
    context: &Context,
    comparison: &ComparisonResult,
) -> Result<bool> {
    let Some(highest_version) = comparison.highest_version else {
        return Ok(false);
    };
    let ticket = context.source.ticket(&[]).await?;
    Ok(highest_version > context.plan().write_version(ticket.number))
}

fn lost_suspects() -> Fault {
    Fault::new(
        Reason::SearchUnavailable,
        "The ledger has lost a step's suspects.",
    )
}
