//! Rebuilds a state that is lost, or is an older copy, from what exists: the indices, the plan
//! ConfigMaps, the ledger and the pipeline's status. Readers stay on the index that they have.
//!
//! Two signs show such a state. Status or the ledger may hold a later epoch than the state. Or an
//! index may belong to a *stray*, which is a revision that the state does not know.

use super::{
    capture::reset,
    gaps,
    pass::Pass,
    revisions::{desired, life},
    source::formers::{self, Departure},
};
use crate::{
    api::{Definition, RevisionId, Status, annotation},
    document::version::TicketNumber,
    operator::model::{Area, Event, View},
    protocol::{
        lineage::{Lineage, Site},
        state::{Reset, Revision, UserRequest},
    },
    search::indices::Indices,
};

/// Says whether this pass must decide nothing. Nothing is decided on a state that is in doubt until
/// all that a recovery needs has been observed.
pub fn must_wait(pass: &mut Pass) -> bool {
    if !pass.is_full() {
        return pass.memory.findings.contains_key(&Area::State);
    }

    let observed = pass.observed;
    let sees_all = observed.ledger.fresh().is_some() && observed.plans.fresh().is_some();
    if sees_all || !is_in_doubt(pass.view()) {
        return false;
    }

    if let Some(fault) = observed.ledger.fault().or(observed.plans.fault()) {
        pass.note_finding(Area::State, fault.clone());
    }
    true
}

/// Says whether the state must be rebuilt.
pub fn is_needed(view: View) -> bool {
    let Some(search) = view.observed.search.fresh() else {
        return false;
    };
    let Some(plans) = view.observed.plans.fresh() else {
        return false;
    };

    let is_behind = view.is_state_behind(view.observed.ledger.fresh());
    // If the desired revision has an index and no plan, its admission adopts the index.
    let has_stray_to_recover = view
        .unknown_revisions(&search.indices)
        .iter()
        .any(|id| plans.contains_key(id) || *id != view.memory.desired.id);
    is_behind || has_stray_to_recover
}

/// Rebuilds the state, and opens a gap.
pub fn recover(pass: &mut Pass) {
    let Some(search) = pass.observed.search.fresh() else {
        return;
    };
    let indices = &search.indices;
    let status = pass.pipeline.status.clone().unwrap_or_default();

    recover_epoch(pass);
    recover_alias(pass, indices, &status);
    recover_revisions(pass, indices, &status);
    recover_requests(pass, &status);
    recover_counts(pass, &status);
    pass.state.was_recovered = true;
    pass.state.highest_ticket = TicketNumber::default();

    // Only the lost state said whether the operator had started a Connect worker. Assume that it
    // had, so that the worker is removed if the spec no longer asks for one.
    pass.state.capture.has_worker = true;
    formers::follow_connect(pass, None);

    // The lost state may have called for a reset. A reset of the offsets alone loses no change.
    reset::begin(pass, Reset::Offsets);
    gaps::open(pass, "the operator's state was lost or out of date");

    let message = format!(
        "ConfigMap {} was lost or out of date, and is rebuilt from what exists.",
        pass.names.state()
    );
    pass.raise_event(Event::normal("StateRecovered", message));
}

fn is_in_doubt(view: View) -> bool {
    let search = view.observed.search.fresh();
    let has_strays =
        search.is_some_and(|search| !view.unknown_revisions(&search.indices).is_empty());
    has_strays || view.is_state_behind(view.observed.ledger.fresh())
}

/// Takes the highest epoch that the state, the ledger or status has seen.
fn recover_epoch(pass: &mut Pass) {
    let in_ledger = pass
        .observed
        .ledger
        .fresh()
        .map_or(0, |ledger| ledger.epoch);
    let in_status = pass.view().epoch_in_status();
    pass.state.epoch = pass.state.epoch.max(in_ledger).max(in_status);
}

/// Learns which index the alias belongs on. If the alias is on just one index, it belongs there,
/// whatever the state says. If it is on several, status decides between them.
fn recover_alias(pass: &mut Pass, indices: &Indices, status: &Status) {
    let behind_alias = indices.behind(&pass.names.alias);
    let live_in_status = status.live.as_ref().map(|live| live.index.as_str());
    let live = match behind_alias[..] {
        [only] => Some(only),
        _ => live_in_status.filter(|live| behind_alias.contains(live)),
    };

    // Another indexer's index is not held until the operator itself has moved the alias there.
    let own_live = live.filter(|index| indices.own(index, pass.names).is_some());
    pass.state.held = own_live.map(String::from);
    pass.state.moving_to = None;
    pass.state.moving_from = None;

    pass.state.previous = if live_in_status == live {
        status.former_live().map(|previous| previous.index.clone())
    } else {
        // The alias has moved since status was written.
        live_in_status.map(String::from)
    };
}

fn recover_revisions(pass: &mut Pass, indices: &Indices, status: &Status) {
    let view = pass.view();
    let mut revisions = Vec::new();
    for id in view.known_revisions(Some(indices)) {
        revisions.push(recovered_revision(view, id, indices, status));
    }
    pass.state.revisions = revisions;

    let has_index =
        |id: &str| pass.state.revision(id).is_some() && indices.has(&pass.names.index(id));
    if let Some(rebuilds) = desired::find_rebuild_count(pass, has_index) {
        pass.state.rebuilds = rebuilds;
    }
    let definition = Definition::of(&pass.pipeline.spec, pass.state.rebuilds);
    let desired_id = RevisionId::new(definition.revision());
    recover_source(pass, indices, &desired_id);

    // If the desired revision has lost its plan, it is planned again, and then adopts its index.
    pass.state
        .revisions
        .retain(|revision| revision.has_plan() || revision.id != desired_id);

    // Any other revision may be the way back, so each gets a rollback window.
    let without_window =
        pass.positions_where(|revision| revision.id != desired_id && revision.left_at.is_none());
    for position in without_window {
        life::left(pass, position);
    }
    desired::update(pass);
}

/// Puts one revision together from all that is still known of it.
fn recovered_revision(view: View, id: RevisionId, indices: &Indices, status: &Status) -> Revision {
    let index = view.names.index(&id);
    let mut known = match view.state.revision(&id) {
        Some(revision) => revision.clone(),
        None => Revision {
            id,
            ..Revision::default()
        },
    };

    // What an older state holds can belong to an earlier revision of the same name. So the state is
    // not asked whether the revision has served, nor for its plan.
    let mut served = status.live.iter().chain(status.former_live());
    known.has_served = served.any(|served| served.index == index);
    let plans = view.observed.plans.fresh();
    let stored_plan = plans.and_then(|plans| plans.get(&known.id)).cloned();

    let is_live = view.state.held.as_ref() == Some(&index);
    let mut revision = life::recover(known, stored_plan, is_live);
    revision.lineage = recorded_lineage(view, &revision.id, indices);
    revision
}

/// Returns the server that a revision believes, as the ledger or else the revision's index has it.
fn recorded_lineage(view: View, id: &RevisionId, indices: &Indices) -> Option<Lineage> {
    if let Some(ledger) = view.observed.ledger.fresh()
        && let Some(lineage) = ledger.lineages.get(id.as_str())
    {
        return Some(lineage.clone());
    }
    indices.own(&view.names.index(id), view.names)?.lineage()
}

/// Learns which database has the slot. The latest index tells, and if there is no index, the slot
/// itself tells.
fn recover_source(pass: &mut Pass, indices: &Indices, desired_id: &RevisionId) {
    let sites = sites_of_indices(pass.view(), indices, desired_id);

    if pass.state.capture.source.is_none() {
        let source = pass.observed.source.fresh();
        pass.state.capture.source = match (sites.first(), source) {
            (Some(latest), _) => Some(latest.clone()),
            (None, Some(source)) if source.has_slot() => Some(source.site()),
            (None, _) => None,
        };
    }

    // The lost state may have been about to clear the databases of the other indices.
    for site in sites {
        let present = pass.state.capture.source.as_ref();
        if present.is_none_or(|present| !present.is(&site)) {
            formers::add_source(pass, site, Departure::Replaced);
        }
    }
}

/// Returns the database that each revision's index was built from. The desired revision comes
/// first, since its index is the latest. The revisions that have lost their plan come last.
fn sites_of_indices(view: View, indices: &Indices, desired_id: &RevisionId) -> Vec<Site> {
    let mut revisions: Vec<_> = view.state.revisions.iter().collect();
    revisions.sort_by_key(|revision| (revision.id != *desired_id, !revision.has_plan()));

    let mut sites = Vec::new();
    for revision in revisions {
        if let Some(info) = indices.own(&view.names.index(&revision.id), view.names) {
            sites.push(Site {
                id: info.source(),
                lineage: revision.lineage.clone().unwrap_or_default(),
            });
        }
    }
    sites
}

/// Notes the requests that must not be carried out again. These are the requests that status shows
/// as answered, and a rebuild that may be under way or done.
fn recover_requests(pass: &mut Pass, status: &Status) {
    let view = pass.view();
    let is_building = view.desired().is_none() || view.candidate().is_some();
    let may_have_rebuilt = is_building || status.conditions.is_empty();

    for key in annotation::REQUESTS {
        let Some(value) = pass.pipeline.annotation(key) else {
            continue;
        };
        let done = status.requests.get(annotation::name(key)).cloned();
        let is_answered = done.as_deref() == Some(value);
        if is_answered || (key == annotation::REBUILD && may_have_rebuilt) {
            let request = UserRequest {
                value: value.into(),
                seen_at: pass.now,
                done,
            };
            pass.state.requests.insert(key.into(), request);
        }
    }
}

/// Takes the last gap and the last drift from status, if status has counted more than the state.
fn recover_counts(pass: &mut Pass, status: &Status) {
    let in_status = status.gap.as_ref().map(|gap| gap.count);
    let in_state = pass.state.gap.as_ref().map(|gap| gap.count);
    if in_status > in_state {
        pass.state.gap.clone_from(&status.gap);
    }

    let in_status = status.drift.as_ref().map(|drift| drift.count);
    let in_state = pass.state.drift.as_ref().map(|drift| drift.count);
    if in_status > in_state {
        pass.state.drift.clone_from(&status.drift);
    }
}
