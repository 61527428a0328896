//! The ledger: that it exists, what indexers report in it, and its upkeep.

use std::time::Duration;

use super::schedule;
use crate::{
    operator::{
        decide::{gaps, pass::Pass, revisions::embeddings},
        model::{Action, Area, KafkaAction, LedgerObservation, SearchAction, View},
    },
    protocol::{
        fingerprint::Subject,
        state::{Revision, Task},
        work::Work,
    },
};

const TIDY_EVERY: Duration = Duration::from_secs(60);
const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(45);

pub fn exists(view: View) -> bool {
    view.observed
        .search
        .fresh()
        .is_some_and(|search| search.indices.has_ledger(view.names))
}

pub fn take_replies(pass: &mut Pass) {
    if pass
        .done()
        .any(|action| *action == Action::Search(SearchAction::TidyLedger))
    {
        pass.memory.upkeep.tidied_at = Some(pass.now);
    }
}

pub fn decide(pass: &mut Pass) {
    let active = pass.positions(Revision::is_active);
    if active.is_empty() || pass.observed.search.fresh().is_none() {
        return;
    }
    let is_missing = !exists(pass.view());
    if gaps::track_absence(pass, &active, &Subject::MissingLedger, is_missing) {
        // Their suspects have gone with it.
        for revision in &mut pass.state.revisions {
            revision.run.take_if(|run| run.task != Task::Backfill);
        }
    }
    if is_missing {
        return pass.change(Area::Ledger, SearchAction::CreateLedger);
    }
    let Some(ledger) = pass.observed.ledger.fresh() else {
        return;
    };
    take_gap_notes(pass, ledger);
    retry_rejected(pass, ledger);
    if pass
        .view()
        .is_older(pass.memory.upkeep.tidied_at, TIDY_EVERY)
    {
        if let Some(tidying) = embeddings::tidying(pass.view()) {
            pass.act(Area::Upkeep, tidying);
        }
        pass.act(Area::Upkeep, SearchAction::TidyLedger);
    }
}

/// Brings the ledger's copies of the state's epoch and lineages up to date.
pub fn record_state(pass: &mut Pass) {
    let Some(ledger) = pass.observed.ledger.fresh() else {
        return;
    };
    if !exists(pass.view()) {
        return;
    }
    if ledger.epoch < pass.state.ledger_epoch {
        pass.act(Area::Ledger, SearchAction::RecordEpoch);
    }
    if ledger.lineages != pass.state.lineages() {
        pass.act(Area::Ledger, SearchAction::RecordLineages);
    }
}

fn take_gap_notes(pass: &mut Pass, ledger: &LedgerObservation) {
    for position in pass.positions(Revision::has_joined) {
        if schedule::is_left_behind(pass.view(), &pass.state.revisions[position]) {
            continue;
        }
        let revision = &mut pass.state.revisions[position];
        let Some(note) = ledger
            .revisions
            .get(&revision.id)
            .and_then(|news| news.gap.as_ref())
        else {
            continue;
        };
        if gaps::is_new_sign(revision, &Subject::GapNote, note.noticed_at.to_string()) {
            gaps::open_in(pass, &[position], &note.cause);
        }
    }
}

/// Retries slow down while the number of rejected documents stands still.
fn retry_rejected(pass: &mut Pass, ledger: &LedgerObservation) {
    let rejected = ledger.revisions.values().map(|news| news.rejected).sum();
    if pass.memory.upkeep.rejected != rejected {
        pass.memory.upkeep.rejected = rejected;
        pass.memory.upkeep.rejected_since = pass.now;
    }
    let view = pass.view();
    let pause = (view.since(view.memory.upkeep.rejected_since) / 4).min(LONGEST_RETRY_PAUSE);
    if rejected == 0 || !view.is_older(view.memory.upkeep.retried_at, pause) {
        return;
    }
    let can_retry = |revision: &Revision| {
        let is_loading = revision
            .run
            .as_ref()
            .is_some_and(|run| run.task == Task::Backfill);
        revision.is_following()
            && view.rejected(revision) > 0
            && view.is_work_idle(revision)
            && !is_loading
    };
    for position in pass.positions(can_retry) {
        let revision = pass.state.revisions[position].id.clone();
        pass.act(
            Area::Upkeep,
            KafkaAction::Send {
                revision,
                work: Work::Retry,
            },
        );
    }
    pass.memory.upkeep.retried_at = Some(pass.now);
}
