//! Rule 5: whether the catalog still fits each plan, and what follows from a change in it.

use crate::{
    operator::{
        decide::{gaps, log, pass::Pass, proof::schedule, revisions::life},
        model::{Area, Event, SourceAction, SourceObservation},
    },
    protocol::{fingerprint::Subject, state::Revision},
    source::retyping::Retyping,
};

pub fn decide(pass: &mut Pass, source: &SourceObservation) {
    follow_catalog(pass, source);

    // A revision that has been captured since the observation is not in it yet.
    let is_observed = |revision: &Revision| source.fits.contains_key(&revision.id);
    if pass.state.has_captured() && pass.state.captured().all(is_observed) {
        keep_changed_at_table(pass, source);
        log::keep_tables_logged(pass, source);
    }
}

/// Opens a gap in each revision whose fingerprints have changed, and takes over its new plan.
fn follow_catalog(pass: &mut Pass, source: &SourceObservation) {
    for position in pass.positions(Revision::is_captured) {
        let revision = &pass.state.revisions[position];
        let Some(fit) = source.fits.get(&revision.id) else {
            continue;
        };
        // Should it stay after all, its fingerprints are still the old ones, and open the gap then.
        if schedule::is_left_behind(pass.view(), revision) {
            continue;
        }
        let mut fingerprints = fit.fingerprints.clone();
        if fit.unchecked.is_none() {
            fingerprints.push((Subject::Fitness, fit.problem.is_none().to_string()));
        }
        let changed = gaps::compare(pass, position, &fingerprints);
        for subject in changed {
            refresh_connector(pass, subject);
        }
        if let Some(retyping) = &fit.retyping {
            follow_types(pass, position, retyping);
        }
        let revision = &mut pass.state.revisions[position];
        if let Some((plan, warnings)) = &fit.replanned {
            revision.plan.clone_from(plan);
            revision.warnings.clone_from(warnings);
        }
        if fit.outdates_indexers {
            life::cut_off(revision);
        }
        log::note_old_rows(&mut revision.plan, source);
    }
}

/// Has the connector read the catalog again, after a change that it may have missed.
fn refresh_connector(pass: &mut Pass, changed: &Subject) {
    let capture = &mut pass.state.capture;
    match (changed, &mut capture.history) {
        // Debezium may have read the catalog just before the change showed, and would go on hiding nulls.
        (Subject::Nullability(_), _) => capture.must_restart = true,
        // It may have skipped the migration. A history that is for no tables is begun anew.
        (Subject::ColumnDefinitions(_) | Subject::ColumnOrder(_), Some(history)) => {
            history.tables.clear();
            capture.must_restart = true;
        }
        _ => {}
    }
}

/// A revision that the spec no longer names is not built again.
fn follow_types(pass: &mut Pass, position: usize, retyping: &Retyping) {
    if pass.state.revisions[position].id != pass.memory.desired.id {
        return;
    }
    if retyping.rebuild_cause.is_some() {
        if pass.pipeline.is_suspended() {
            return;
        }
        pass.state.rebuilds = pass.state.next_rebuilds();
    }
    pass.tell(Event::normal("TypeChangeFollowed", retyping.describe()));
}

/// Makes the `changedAt` table if a captured revision needs it. Its loss opens a gap.
fn keep_changed_at_table(pass: &mut Pass, source: &SourceObservation) {
    let users =
        pass.positions(|revision| revision.is_captured() && !revision.plan.changed_at.is_empty());
    let is_missing = !source.has_changed_at_table;
    gaps::track_absence(pass, &users, &Subject::MissingChangedAtTable, is_missing);
    if is_missing && !users.is_empty() {
        pass.change(Area::Publication, SourceAction::CreateChangedAtTable);
    }
}
