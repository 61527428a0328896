//! Makes sure that the ledger exists, acts on what indexers report in it, and keeps it tidy.

use std::time::Duration;

use super::drift;
use crate::{
    operator::{
        decide::{
            gaps,
            pass::Pass,
            revisions::{embeddings, unwanted},
        },
        model::{Area, KafkaAction, LedgerObservation, SearchAction, View},
    },
    protocol::{
        fingerprint::Subject,
        state::{Revision, Task},
        work::Work,
    },
};

const TIDY_EVERY: Duration = Duration::from_secs(60);
/// The longest time between two retries of the rejected documents.
const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(45);

/// Says whether the ledger was just seen in the search engine.
pub fn exists(view: View) -> bool {
    view.observed
        .search
        .fresh()
        .is_some_and(|search| search.indices.has_ledger(view.names))
}

/// Notes that the ledger has been tidied.
pub fn take_replies(pass: &mut Pass) {
    if pass.has_done(SearchAction::TidyLedger) {
        pass.memory.upkeep.tidied_at = Some(pass.now);
    }
}

/// Creates the ledger if it is missing, and otherwise acts on what it holds.
pub fn decide(pass: &mut Pass) {
    let active = pass.positions_where(Revision::is_active);
    if active.is_empty() || pass.observed.search.fresh().is_none() {
        return;
    }

    let is_missing = !exists(pass.view());
    let is_newly_missing = gaps::track_absence(pass, &active, &Subject::MissingLedger, is_missing);
    if is_newly_missing {
        // A comparison cannot go on, since its suspects have gone with the ledger.
        for revision in &mut pass.state.revisions {
            revision.run.take_if(|run| run.task != Task::Backfill);
        }
    }
    if is_missing {
        pass.act_and_observe(Area::Ledger, SearchAction::CreateLedger);
        return;
    }

    let Some(ledger) = pass.observed.ledger.fresh() else {
        return;
    };
    take_gap_notes(pass, ledger);
    retry_rejected(pass, ledger);
    tidy(pass);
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

/// Opens a gap in each revision whose indexers have noted a new sign of loss.
fn take_gap_notes(pass: &mut Pass, ledger: &LedgerObservation) {
    for position in pass.positions_where(Revision::has_joined) {
        if unwanted::is_left_behind(pass.view(), &pass.state.revisions[position]) {
            continue;
        }
        let Some(reports) = ledger.revisions.get(&pass.state.revisions[position].id) else {
            continue;
        };

        if let Some(note) = &reports.gap {
            let revision = &mut pass.state.revisions[position];
            let is_new = gaps::store_sign(revision, &Subject::GapNote, note.noticed_at.to_string());
            if is_new {
                gaps::open_in(pass, &[position], &note.cause);
            }
        }
        if let Some(note) = &reports.foreign_version {
            drift::take_foreign_version(pass, position, note);
        }
    }
}

/// Has the indexers try their rejected documents again. The retries slow down while the number of
/// rejected documents stands still.
fn retry_rejected(pass: &mut Pass, ledger: &LedgerObservation) {
    let rejected = ledger
        .revisions
        .values()
        .map(|reports| reports.rejected)
        .sum();
    let upkeep = &mut pass.memory.upkeep;
    if upkeep.rejected != rejected {
        upkeep.rejected = rejected;
        upkeep.rejected_since = pass.now;
    }

    let view = pass.view();
    let unchanged_for = view.since(view.memory.upkeep.rejected_since);
    let pause = (unchanged_for / 4).min(LONGEST_RETRY_PAUSE);
    if rejected == 0 || !view.is_older(view.memory.upkeep.retried_at, pause) {
        return;
    }

    for position in pass.positions_where(|revision| can_retry(view, revision)) {
        let retry = KafkaAction::Send {
            revision: pass.state.revisions[position].id.clone(),
            work: Work::Retry,
        };
        pass.act(Area::Upkeep, retry);
    }
    pass.memory.upkeep.retried_at = Some(pass.now);
}

/// Says whether a revision has rejected documents, and its indexers have no other bulk work.
fn can_retry(view: View, revision: &Revision) -> bool {
    let is_loading = revision
        .run
        .as_ref()
        .is_some_and(|run| run.task == Task::Backfill);
    revision.is_following()
        && view.rejected(revision) > 0
        && view.is_work_idle(revision)
        && !is_loading
}

/// Has old records removed from the ledger and the vector cache, if that is due.
fn tidy(pass: &mut Pass) {
    if !pass
        .view()
        .is_older(pass.memory.upkeep.tidied_at, TIDY_EVERY)
    {
        return;
    }
    if let Some(tidy_cache) = embeddings::cache_tidying(pass.view()) {
        pass.act(Area::Upkeep, tidy_cache);
    }
    pass.act(Area::Upkeep, SearchAction::TidyLedger);
}
