//! Plans the scans of a comparison, and cuts them into steps.
//!
//! A *scan* reads one shard's documents in the order of their sequence numbers. Ranges start from
//! the rows, so only a scan can find a document that has no row.

use std::collections::BTreeMap;

use super::throttle;
use crate::{
    operator::model::{Survey, View},
    protocol::{
        scan::Watermarks,
        state::{Revision, Run, ShardScan, Stage, Task},
        work::Step,
    },
    verify::tally::Side,
};

/// Plans a scan of each shard that needs one, and moves the run to the stage of scans.
pub fn plan(revision: &Revision, run: &mut Run, surveys: &BTreeMap<Side, Survey>) {
    // A soak scans only the writes that came after those which the proof covers.
    let covered = match &revision.proof {
        Some(proof) if run.task == Task::Soak => &proof.sequence_numbers,
        _ => &Watermarks::default(),
    };

    if let Some(own) = surveys.get(&Side::Own) {
        run.sequence_numbers.clone_from(&own.sequence_numbers);
        if run.rules.values_by_scan {
            run.rules.scanned_to.clone_from(&own.sequence_numbers);
        }
    }

    let mut scans = Vec::new();
    for (&side, survey) in surveys {
        if needs_scans(run, side, survey) {
            scans.extend(scans_of_index(side, survey, covered));
        }
    }
    run.stage = Stage::Scans(scans);
}

/// Cuts a step from the last of these scans, and leaves the rest in the run's stage. Returns `None`
/// if no scan is left.
pub fn next_step(view: View, run: &mut Run, mut scans: Vec<ShardScan>) -> Option<Step> {
    let scan = scans.pop()?;
    let documents = throttle::take_rows(view, run);
    let (span, rest) = scan.span.split(documents.saturating_mul(scan.spread));

    let step = Step::Scan {
        side: scan.side,
        span,
        values: run.task == Task::Soak || run.rules.values_by_scan,
    };

    if let Some(span) = rest {
        scans.push(ShardScan { span, ..scan });
    }
    run.stage = Stage::Scans(scans);
    Some(step)
}

/// Says whether an index must be scanned at all.
fn needs_scans(run: &Run, side: Side, survey: &Survey) -> bool {
    let is_only_sampled = side == Side::Live && run.rules.live_one_in.is_some();
    if is_only_sampled {
        return false;
    }

    // If nobody has written to an index, and the ranges have found all its documents, then the
    // index has no extra document.
    let is_unwritten =
        survey.is_quiet && run.numbers_at_start.get(&side) == Some(&survey.sequence_numbers);
    let are_all_found = run.found.get(&side) == Some(&survey.documents);
    !(is_unwritten && are_all_found)
}

/// Returns a scan for each shard that has writes beyond its `covered` sequence number.
fn scans_of_index(side: Side, survey: &Survey, covered: &Watermarks) -> Vec<ShardScan> {
    // A document that was written often has used many sequence numbers, and has only the last. A
    // step over a whole index therefore covers more numbers than documents.
    let spread = if covered.is_empty() {
        let writes = survey.sequence_numbers.writes();
        (writes / survey.documents.max(1)).max(1)
    } else {
        1
    };

    let mut scans = Vec::new();
    for span in survey.sequence_numbers.spans_since(covered) {
        scans.push(ShardScan { side, span, spread });
    }
    scans
}
