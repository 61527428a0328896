//! What a run that has ended leaves behind: a loaded index, a report, a closed gap.

use std::time::Duration;

use crate::{
    api::SweepStatus,
    operator::{
        decide::{aliases::further, pass::Pass, revisions::life, source::uri},
        model::{Event, RunAnswer, View},
    },
    protocol::state::{Proof, Revision, Run, Stage, Task},
    verify::{
        report::{CheckResult, LagSummary, Report},
        tally::Tally,
    },
};

/// Says whether the run has ended.
pub fn try_to_finish(pass: &mut Pass, position: usize, run: &Run, answer: &RunAnswer) -> bool {
    if run.task == Task::Backfill
        && matches!(answer, RunAnswer::Samples { .. } | RunAnswer::Totals(_))
    {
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
    if !pass.is_full() || pass.observed.ledger.fresh().is_none() {
        return false;
    }
    let checks = samples
        .iter()
        .map(|sample| sample.judge(totals.writes - writes_before))
        .collect();
    let report = report(pass.view(), &pass.state.revisions[position], run, checks);
    if run.task == Task::Sweep {
        record_sweep(pass, position, run, totals.changed_at_rows);
    }
    record_proof(&mut pass.state.revisions[position], run, report);
    if run.tally.versions_ahead {
        uri::start_over(
            pass,
            "the index holds versions that are ahead of its tickets",
        );
    }
    true
}

fn report(view: View, revision: &Revision, run: &Run, checks: Vec<CheckResult>) -> Report {
    let refreshes_on_write = view.spec().index.refresh_on_write == Some(true);
    let refresh = if refreshes_on_write {
        Duration::ZERO
    } else {
        view.refresh_interval()
    };
    let lags = view
        .news(revision)
        .map(|news| news.lags.clone())
        .unwrap_or_default();
    let foreign = run
        .rules
        .live_index
        .as_ref()
        .filter(|_| view.live().is_none());
    Report {
        revision: revision.id.to_string(),
        index: view.names.index(&revision.id),
        live_index: run.rules.live_index.clone(),
        started_at: run.started_at,
        finished_at: view.now,
        tally: run.tally.clone(),
        rejected: view.rejected(revision),
        checks,
        lag: LagSummary::of(&lags, refresh, view.lag(revision)),
        rechecked: 0,
        aliases_left: foreign
            .map(|index| further::left_on(view, index))
            .unwrap_or_default(),
    }
}

/// For a run that is dropped half-way. What it has repaired must not go untold, and there may be more.
pub fn give_up(pass: &mut Pass, position: usize, run: &Run) {
    if run.repaired() > 0 {
        tell_of_sweep(pass, position, run);
        let revision = &mut pass.state.revisions[position];
        revision.clean_since = None;
        revision
            .proof
            .iter_mut()
            .for_each(|proof| proof.void = true);
    }
}

fn tell_of_sweep(pass: &mut Pass, position: usize, run: &Run) {
    let (
        revision,
        Tally {
            checked,
            own,
            rows_without_id,
            ..
        },
    ) = (&pass.state.revisions[position], &run.tally);
    let follows_a_gap = run.sweeps <= revision.last_gap && !run.is_continuous;
    let found = format!(
        "Swept {}: {checked} checked; repaired {} missing, {} extra and {} mismatched.",
        pass.names.index(&revision.id),
        own.missing.count - rows_without_id,
        own.extra.count,
        own.mismatched.count
    );
    if run.tally.repairable() > 0 && !follows_a_gap {
        let message = format!("{found} No gap explains this: find what else writes to the index.");
        pass.tell(Event::warning("DriftRepaired", message));
    } else if !run.is_continuous {
        pass.tell(Event::normal("SweepFinished", found));
    }
    pass.memory.repaired += run.tally.repairable().unsigned_abs();
}

fn record_sweep(pass: &mut Pass, position: usize, run: &Run, changed_at_rows: i64) {
    tell_of_sweep(pass, position, run);
    let revision = &mut pass.state.revisions[position];
    revision.swept = run.sweeps;
    revision.gap_until.take_if(|until| *until <= run.sweeps);
    let (own, repaired) = (&run.tally.own, run.tally.repairable());
    let sweep = SweepStatus {
        revision: revision.id.to_string(),
        finished_at: pass.now,
        checked: run.tally.checked,
        repaired,
        missing: own.missing.count - run.tally.rows_without_id,
        extra: own.extra.count,
        mismatched: own.mismatched.count,
        expired: run.tally.expired,
        estimated_clocks: changed_at_rows,
    };
    pass.state.last_swept_at = Some(pass.now);
    // A shadow's clean sweep must not hide that the live index had drifted.
    let says_more =
        |last: &SweepStatus| last.finished_at >= run.started_at && last.repaired > repaired;
    let is_live = pass
        .view()
        .live()
        .is_some_and(|live| live.id.as_str() == sweep.revision);
    let is_news = is_live || repaired > 0 || !run.is_continuous;
    if is_news && !pass.state.last_sweep.as_ref().is_some_and(says_more) {
        pass.state.last_sweep = Some(sweep);
    }
}

fn record_proof(revision: &mut Revision, run: &Run, report: Report) {
    let now = report.finished_at;
    let mut proof = match (run.task, revision.proof.take()) {
        (Task::Soak, Some(mut proof)) => {
            proof.report.rechecked += run.tally.checked;
            proof.report.tally.merge(&Tally {
                checked: 0,
                ..run.tally.clone()
            });
            proof.report.lag = report.lag;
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
    let is_clean = proof.report.is_clean() && !proof.void;
    revision.clean_since = is_clean.then(|| revision.clean_since.unwrap_or(now));
    if run.is_final_proof {
        revision.owes_final_proof = false;
    }
    revision.proof = Some(proof);
}
