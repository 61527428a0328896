//! Records what a run leaves behind when it ends: a loaded index, a report, or a closed gap.

use std::time::Duration;

use super::drift;
use crate::{
    api::SweepStatus,
    operator::{
        decide::{aliases::further, gaps, pass::Pass, revisions::life},
        model::{Event, RunAnswer, View},
    },
    protocol::state::{Proof, Revision, Run, Stage, Task},
    verify::{
        report::{CheckResult, LagSummary, Report},
        tally::Tally,
    },
};

/// Records the run's results if `answer` is the last that the run needs. Returns true if the run
/// has ended.
pub fn try_to_finish(pass: &mut Pass, position: usize, run: &Run, answer: &RunAnswer) -> bool {
    // A backfill has no report to make, so it ends at the first answer after its last step.
    let follows_last_step = matches!(answer, RunAnswer::Samples { .. } | RunAnswer::Totals(_));
    if run.task == Task::Backfill && follows_last_step {
        life::loaded(pass, position, run.rows);
        return true;
    }

    let Stage::Checking {
        samples,
        writes_before,
        ..
    } = &run.stage
    else {
        return false;
    };
    let RunAnswer::Totals(totals) = answer else {
        return false;
    };
    // A report needs all that a full observation can tell of gaps and rejected documents.
    if !pass.is_full() || pass.observed.ledger.fresh().is_none() {
        return false;
    }

    let writes_since_samples = totals.writes - writes_before;
    let checks = samples
        .iter()
        .map(|sample| sample.judge(writes_since_samples))
        .collect();
    let report = report(pass.view(), &pass.state.revisions[position], run, checks);

    if run.task == Task::Sweep {
        announce_sweep(pass, position, run);
        drift::note_sweep(pass, position, run);
        record_sweep(pass, position, run, totals.changed_at_rows);
    }
    record_proof(&mut pass.state.revisions[position], run, report);
    true
}

/// Ends a run half-way. Its repairs must not go untold, and they void the revision's proof, since
/// there may be more to repair.
pub fn give_up(pass: &mut Pass, position: usize, run: &Run) {
    if run.repaired() > 0 {
        announce_sweep(pass, position, run);
        gaps::void_proof(&mut pass.state.revisions[position]);
    }
}

fn report(view: View, revision: &Revision, run: &Run, checks: Vec<CheckResult>) -> Report {
    let aliases_left = match &run.rules.live_index {
        // A live index that belongs to no revision is another indexer's.
        Some(live_index) if view.live().is_none() => further::left_on(view, live_index),
        _ => Vec::new(),
    };

    Report {
        revision: revision.id.to_string(),
        index: view.names.index(&revision.id),
        live_index: run.rules.live_index.clone(),
        started_at: run.started_at,
        finished_at: view.now,
        tally: run.tally.clone(),
        rejected: view.rejected(revision),
        checks,
        lag: lag_summary(view, revision),
        rechecked: 0,
        aliases_left,
    }
}

fn lag_summary(view: View, revision: &Revision) -> LagSummary {
    let until_searchable = if view.spec().index.refresh_on_write == Some(true) {
        Duration::ZERO
    } else {
        view.refresh_interval()
    };
    let lags = view
        .indexer_reports(revision)
        .map(|reports| reports.lags.clone())
        .unwrap_or_default();
    LagSummary::of(&lags, until_searchable, view.lag(revision))
}

/// Tells of a sweep in an event, and counts its repairs. Repairs that no gap explains are drift,
/// and get a warning.
fn announce_sweep(pass: &mut Pass, position: usize, run: &Run) {
    let revision = &pass.state.revisions[position];
    let tally = &run.tally;
    let checked = tally.checked;
    let found = format!(
        "Swept {}: {checked} checked; repaired {} missing, {} extra and {} mismatched.",
        pass.names.index(&revision.id),
        repaired_missing(tally),
        tally.own.extra.count,
        tally.own.mismatched.count
    );

    let follows_a_gap = run.sweeps <= revision.last_gap && !run.is_continuous;
    if tally.repairable() > 0 && !follows_a_gap {
        let cause = drift::record(pass, position, tally).text;
        let message = format!("{found} No gap explains this. The likeliest cause: {cause}.");
        pass.raise_event(Event::warning("DriftRepaired", message));
    } else if !run.is_continuous {
        pass.raise_event(Event::normal("SweepFinished", found));
    }
    pass.memory.repaired += tally.repairable().unsigned_abs();
}

/// Counts the missing documents that a sweep has written. A row with no id can have no document.
fn repaired_missing(tally: &Tally) -> i64 {
    tally.own.missing.count - tally.rows_without_id
}

/// Closes the gaps that opened before the sweep began, and keeps the sweep's figures for status.
fn record_sweep(pass: &mut Pass, position: usize, run: &Run, changed_at_rows: i64) {
    let revision = &mut pass.state.revisions[position];
    revision.swept = run.sweeps;
    revision
        .gap_until
        .take_if(|closing_sweep| *closing_sweep <= run.sweeps);

    let tally = &run.tally;
    let sweep = SweepStatus {
        revision: revision.id.to_string(),
        finished_at: pass.now,
        checked: tally.checked,
        repaired: tally.repairable(),
        missing: repaired_missing(tally),
        extra: tally.own.extra.count,
        mismatched: tally.own.mismatched.count,
        expired: tally.expired,
        estimated_clocks: changed_at_rows,
    };
    pass.state.last_swept_at = Some(pass.now);
    if belongs_in_status(pass.view(), run, &sweep) {
        pass.state.last_sweep = Some(sweep);
    }
}

/// Says whether a sweep should replace the one that status shows. A shadow's clean sweep must not
/// hide that the live index had drifted.
fn belongs_in_status(view: View, run: &Run, sweep: &SweepStatus) -> bool {
    if let Some(shown) = &view.state.last_sweep
        && shown.finished_at >= run.started_at
        && shown.repaired > sweep.repaired
    {
        return false;
    }

    let is_live = view
        .live()
        .is_some_and(|live| live.id.as_str() == sweep.revision);
    is_live || sweep.repaired > 0 || !run.is_continuous
}

/// Makes the report the revision's proof. A soak compares only recent writes, so its report is
/// added to the proof that is there.
fn record_proof(revision: &mut Revision, run: &Run, report: Report) {
    let now = report.finished_at;
    let mut proof = match revision.proof.take() {
        Some(mut proof) if run.task == Task::Soak => {
            add_soak(&mut proof.report, report);
            proof
        }
        _ => Proof {
            report,
            settings: run.settings.clone(),
            ..Proof::default()
        },
    };
    proof.sequence_numbers.clone_from(&run.sequence_numbers);
    proof.rechecked_at = now;
    proof.void = revision.gap_until.is_some() || run.repaired() > 0;

    if proof.report.is_clean() && !proof.void {
        revision.clean_since.get_or_insert(now);
    } else {
        revision.clean_since = None;
    }
    if run.is_final_proof {
        revision.owes_final_proof = false;
    }
    revision.proof = Some(proof);
}

/// Adds a soak's differences to the report of a whole comparison. The soak's documents count as
/// rechecked, and not as checked.
fn add_soak(whole: &mut Report, soak: Report) {
    whole.rechecked += soak.tally.checked;
    whole.tally.merge(&Tally {
        checked: 0,
        ..soak.tally
    });
    whole.lag = soak.lag;
}
