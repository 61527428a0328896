//! Takes one step of a backfill, a verification, a sweep or a spot check.

use tokio::time::Instant;

use crate::{
    api::Reason,
    document::{
        address::Routes,
        key::{Key, KeyRange},
    },
    fault::{Fault, Result},
    protocol::{
        spot_check::SpotCheckOutcome,
        work::{ComparisonOrder, ComparisonRules, Step},
    },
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
    pub spot_check: Option<SpotCheckOutcome>,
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
    let mut spot_check = None;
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
        Step::SpotCheck(check) => {
            let started_at = Instant::now();
            let outcome = comparer.spot_check(own_index, check).await?;
            let millis = started_at.elapsed().as_millis() as u64;
            spot_check = Some(SpotCheckOutcome { millis, ..outcome });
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

    judge_by_a_new_ticket(context, &mut comparison).await?;
    Ok(StepResult {
        rows,
        comparison,
        spot_check,
    })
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
    writer.load(rows_without_id(context, range)).await;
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
    comparer
        .compare_ids(rows_without_id(context, range), &[index])
        .await?;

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

/// Returns the key that stands for the rows of a view or a query that have no id. Such rows lie in
/// no range, so the last range answers for them.
fn rows_without_id(context: &Context, range: &KeyRange) -> Vec<Key> {
    if context.plan().may_lack_id() && range.until.is_none() {
        vec![Key::of_rows_without_id()]
    } else {
        Vec::new()
    }
}

/// Takes a ticket after all the reads of a step, and notes that ticket in each new suspect. Reports
/// a version that is not below it, since another client has written that document, however equal it
/// is.
async fn judge_by_a_new_ticket(context: &Context, comparison: &mut ComparisonResult) -> Result<()> {
    if comparison.highest_version.is_none() && comparison.suspects.is_empty() {
        return Ok(());
    }
    let ticket = context.source.ticket(&[]).await?;
    for suspected in &mut comparison.suspects {
        suspected.suspect.ticket.get_or_insert(ticket.number);
    }

    if let Some(version) = comparison.highest_version
        && version >= context.plan().delete_version(ticket.number)
    {
        comparison.tally.versions_ahead = true;
        context.report_foreign_version(version, &ticket).await?;
    }
    Ok(())
}

fn lost_suspects() -> Fault {
    Fault::new(
        Reason::SearchUnavailable,
        "The ledger has lost a step's suspects.",
    )
}
