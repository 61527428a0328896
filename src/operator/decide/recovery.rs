//! A state that is lost, or an older copy, is rebuilt from what exists. Readers stay where they are.

use super::{
    capture::reset,
    gaps,
    pass::Pass,
    revisions::{admission, life},
    source::formers,
};
use crate::{
    api::{Definition, RevisionId, Status, annotation},
    document::version::TicketNumber,
    operator::model::{Area, Event, SourceObservation, StoredPlan, View},
    protocol::{
        lineage::Site,
        state::{Request, Reset, Revision},
    },
    search::indices::Indices,
};

fn is_in_doubt(view: View) -> bool {
    let has_strays = view
        .observed
        .search
        .fresh()
        .is_some_and(|search| !view.strays(&search.indices).is_empty());
    has_strays || view.is_state_behind(view.observed.ledger.fresh())
}

/// Nothing is decided on a state that is in doubt until all that a recovery needs has been seen.
pub fn must_wait(pass: &mut Pass) -> bool {
    let observed = pass.observed;
    if !pass.is_full() {
        return pass.memory.findings.contains_key(&Area::State);
    }
    let sees_all = observed.ledger.fresh().is_some() && observed.plans.fresh().is_some();
    if sees_all || !is_in_doubt(pass.view()) {
        return false;
    }
    if let Some(fault) = observed.ledger.fault().or(observed.plans.fault()) {
        pass.find(Area::State, fault.clone());
    }
    true
}

/// The desired revision's index, with no plan, needs none: admission adopts it.
pub fn is_needed(view: View) -> bool {
    let (Some(search), Some(plans)) = (view.observed.search.fresh(), view.observed.plans.fresh())
    else {
        return false;
    };
    let needs_recovery = |id: &RevisionId| plans.contains_key(id) || *id != view.memory.desired.id;
    view.is_state_behind(view.observed.ledger.fresh())
        || view.strays(&search.indices).iter().any(needs_recovery)
}

pub fn recover(pass: &mut Pass) {
    let Some(search) = pass.observed.search.fresh() else {
        return;
    };
    let status = pass.pipeline.status.clone().unwrap_or_default();
    let in_ledger = pass
        .observed
        .ledger
        .fresh()
        .map_or(0, |ledger| ledger.epoch);
    pass.state.epoch = pass
        .state
        .epoch
        .max(in_ledger)
        .max(pass.view().epoch_in_status());
    recover_alias(pass, &search.indices, &status);
    recover_revisions(pass, &search.indices, &status);
    recover_requests(pass, &status);
    pass.state.was_recovered = true;
    pass.state.highest_ticket = TicketNumber::default();
    formers::follow_connect(pass, false);
    if status.gap.as_ref().map(|gap| gap.count) > pass.state.gap.as_ref().map(|gap| gap.count) {
        pass.state.gap = status.gap;
    }
    // The lost state may have called for a reset. This kind loses no change.
    reset::begin(pass, Reset::Offsets);
    gaps::open(pass, "the operator's state was lost or out of date");
    let message = format!(
        "ConfigMap {} was lost or out of date, and is rebuilt from what exists.",
        pass.names.state()
    );
    pass.tell(Event::normal("StateRecovered", message));
}

/// Where the alias is on one index, that is where it belongs, whatever the state says.
fn recover_alias(pass: &mut Pass, indices: &Indices, status: &Status) {
    let behind = indices.behind(&pass.names.alias);
    let live_in_status = status.live.as_ref().map(|live| live.index.as_str());
    let held = match behind[..] {
        [only] => Some(only),
        _ => live_in_status.filter(|live| behind.contains(live)),
    };
    // Another's index is not held until we have moved the alias to it.
    let is_ours = |index: &&str| indices.own(index, pass.names).is_some();
    pass.state.held = held.filter(is_ours).map(Into::into);
    pass.state.moving_to = None;
    pass.state.moving_from = None;
    pass.state.previous = match live_in_status == held {
        true => status
            .previous
            .as_ref()
            .map(|previous| previous.index.clone()),
        false => live_in_status.map(Into::into),
    };
}

fn recover_revisions(pass: &mut Pass, indices: &Indices, status: &Status) {
    let ids = pass.view().known_revisions(Some(indices));
    let mut revisions = Vec::new();
    for id in ids {
        let index = pass.names.index(&id);
        let mut known = pass.state.revision(&id).cloned().unwrap_or(Revision {
            id,
            ..Revision::default()
        });
        // What the older state holds can belong to an earlier revision of the same name: its plan, and that it served.
        known.has_served = [&status.live, &status.previous]
            .into_iter()
            .flatten()
            .any(|served| served.index == index);
        let stored: Option<StoredPlan> = pass
            .observed
            .plans
            .fresh()
            .and_then(|plans| plans.get(&known.id))
            .cloned();
        let is_live = pass.state.held.as_ref() == Some(&index);
        let in_ledger = pass
            .observed
            .ledger
            .fresh()
            .and_then(|ledger| ledger.lineages.get(known.id.as_str()))
            .cloned();
        let lineage = in_ledger.or_else(|| indices.own(&index, pass.names)?.lineage());
        revisions.push(Revision {
            lineage,
            ..life::recover(known, stored, is_live)
        });
    }
    pass.state.revisions = revisions;
    let has_index =
        |id: &str| pass.state.revision(id).is_some() && indices.has(&pass.names.index(id));
    pass.state.rebuilds = admission::lost_rebuilds(pass, has_index).unwrap_or(pass.state.rebuilds);
    let desired =
        RevisionId::new(Definition::of(&pass.pipeline.spec, pass.state.rebuilds).revision());
    recover_source(pass, indices, &desired);
    // With no plan, the desired revision is planned again, and adopts its index.
    pass.state
        .revisions
        .retain(|revision| revision.has_plan() || revision.id != desired);
    // Any of the others may be the way back.
    for position in pass.positions(|revision| revision.id != desired && revision.left_at.is_none())
    {
        life::left(pass, position);
    }
    admission::name_desired(pass);
}

/// An index tells which database has the slot, and the desired revision's is the latest. With no index, the slot tells.
fn recover_source(pass: &mut Pass, indices: &Indices, desired: &RevisionId) {
    let mut revisions: Vec<_> = pass.state.revisions.iter().collect();
    revisions.sort_by_key(|revision| (revision.id != *desired, !revision.has_plan()));
    let site_of = |revision: &&Revision| {
        let id = indices
            .own(&pass.names.index(&revision.id), pass.names)?
            .source();
        Some(Site {
            id,
            lineage: revision.lineage.clone().unwrap_or_default(),
        })
    };
    let with_slot = pass
        .observed
        .source
        .fresh()
        .filter(|observation| observation.has_slot())
        .map(SourceObservation::site);
    let mut sites: Vec<_> = revisions.iter().filter_map(site_of).collect();
    if let Some(site) = sites.first().cloned().or(with_slot) {
        pass.state.capture.source.get_or_insert(site);
    }
    // The lost state may have been about to clear the other indices' databases.
    sites.retain(|site| {
        !pass
            .state
            .capture
            .source
            .as_ref()
            .is_some_and(|source| source.is(site))
    });
    for site in sites {
        formers::add_source(pass, site, false);
    }
}

/// An annotation that has been answered is not carried out again. Nor is a rebuild that may be under way or done.
fn recover_requests(pass: &mut Pass, status: &Status) {
    let is_building = pass.view().desired().is_none() || pass.view().candidate().is_some();
    let may_have_rebuilt = is_building || status.conditions.is_empty();
    for key in annotation::REQUESTS {
        let Some(value) = pass.pipeline.annotation(key) else {
            continue;
        };
        let done = status.requests.get(annotation::name(key)).cloned();
        if done.as_deref() == Some(value) || (key == annotation::REBUILD && may_have_rebuilt) {
            pass.state.requests.insert(
                key.into(),
                Request {
                    value: value.into(),
                    seen_at: pass.now,
                    done,
                },
            );
        }
    }
}
