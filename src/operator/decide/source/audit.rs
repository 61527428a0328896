//! Checks whether the database's catalog still fits each plan, and decides what follows from a
//! change in the catalog. By rule 5, a change opens a gap unless it is known to be harmless.

use crate::{
    operator::{
        decide::{
            gaps, log,
            pass::Pass,
            revisions::{life, unwanted},
        },
        model::{Area, Event, PlanFit, SourceAction, SourceObservation},
    },
    protocol::{fingerprint::Subject, state::Revision},
    source::retyping::Retyping,
};

/// Follows the catalog, and keeps in place what the captured revisions need in the database.
pub fn decide(pass: &mut Pass, source: &SourceObservation) {
    for position in pass.positions_where(Revision::is_captured) {
        follow_catalog(pass, position, source);
    }
    log::check_columns(pass, source);

    // A revision that has been captured since the observation is not in the observation yet.
    let are_all_observed = pass
        .state
        .captured()
        .all(|revision| source.fits.contains_key(&revision.id));
    if pass.state.has_captured() && are_all_observed {
        keep_changed_at_table(pass, source);
        log::keep_tables_logged(pass, source);
    }
}

/// Opens a gap in a revision whose fingerprints have changed, and takes over its new plan.
fn follow_catalog(pass: &mut Pass, position: usize, source: &SourceObservation) {
    let revision = &pass.state.revisions[position];
    let Some(fit) = source.fits.get(&revision.id) else {
        return;
    };
    // A revision that is about to be removed needs no gap. If it stays after all, it still has its
    // old fingerprints, and those open the gap then.
    if unwanted::is_left_behind(pass.view(), revision) {
        return;
    }

    let fingerprints = fingerprints_of(fit);
    for subject in gaps::compare_fingerprints(pass, position, &fingerprints) {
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

/// Returns the catalog's fingerprints. Whether the catalog fits the plan counts as one more
/// fingerprint, if that could be checked.
fn fingerprints_of(fit: &PlanFit) -> Vec<(Subject, String)> {
    let mut fingerprints = fit.fingerprints.clone();
    if fit.unchecked.is_none() {
        let fits = fit.problem.is_none();
        fingerprints.push((Subject::Fitness, fits.to_string()));
    }
    fingerprints
}

/// Has the connector read the catalog again, after a change that the connector may have missed.
fn refresh_connector(pass: &mut Pass, changed: &Subject) {
    let has_history = pass.state.capture.history.is_some();
    match changed {
        // Debezium may have read the catalog just before the change showed there. It would then go
        // on hiding nulls.
        Subject::Nullability(_) => pass.state.capture.must_restart = true,
        // The connector may have skipped the migration, which leaves its schema history wrong.
        Subject::ColumnDefinitions(_) | Subject::ColumnOrder(_) if has_history => {
            log::read_schema_anew(pass);
        }
        _ => {}
    }
}

/// Reports that columns have changed their type, and calls for a rebuild if the change needs one.
fn follow_types(pass: &mut Pass, position: usize, retyping: &Retyping) {
    // A revision that the spec no longer names is not built again.
    if pass.state.revisions[position].id != pass.memory.desired.id {
        return;
    }

    if retyping.rebuild_cause.is_some() {
        if pass.pipeline.is_suspended() {
            return;
        }
        pass.state.rebuilds = pass.state.next_rebuilds();
    }
    pass.raise_event(Event::normal("TypeChangeFollowed", retyping.describe()));
}

/// Makes the `changedAt` table if a captured revision needs it. The loss of that table opens a gap.
fn keep_changed_at_table(pass: &mut Pass, source: &SourceObservation) {
    let users = pass
        .positions_where(|revision| revision.is_captured() && !revision.plan.changed_at.is_empty());
    let is_missing = !source.has_changed_at_table;

    gaps::track_absence(pass, &users, &Subject::MissingChangedAtTable, is_missing);
    if is_missing && !users.is_empty() {
        pass.act_and_observe(Area::Publication, SourceAction::CreateChangedAtTable);
    }
}
