//! Which revision the spec asks for, and its planning.

use std::time::Duration;

use super::{life, synced_index};
use crate::{
    api::{Definition, RevisionId},
    document::fields,
    fault::Fault,
    operator::{
        decide::{limits, pass::Pass},
        model::{Action, ActionReply, Area, Desired, Refusal, SourceAction},
    },
    protocol::{migration, state::Revision},
    source::observation::Planned,
};

/// Planning makes temporary views, so a spec that keeps failing is not tried at every pass.
const REPLAN_AFTER: Duration = Duration::from_secs(9);

/// How many rebuilds past the stored count are tried, to find the revision that the spec names.
const MAX_LOST_REBUILDS: u32 = 256;

/// The highest count under which the spec names such a revision.
pub fn lost_rebuilds(pass: &Pass, is_sought: impl Fn(&str) -> bool) -> Option<u32> {
    let mut definition = definition(pass);
    (0..=pass.state.highest_rebuilds() + MAX_LOST_REBUILDS)
        .rev()
        .find(|&rebuilds| {
            definition.rebuilds = rebuilds;
            is_sought(&definition.revision())
        })
}

/// A pipeline that is applied again takes over the index that it retained, even if that came from a rebuild.
fn find_retained_index(pass: &mut Pass) {
    let Some(search) = pass.observed.search.fresh() else {
        return;
    };
    let Some(live) = pass.view().live_index_in(&search.indices) else {
        return;
    };
    // A sync's index is tried only once. If it does not fit, the count of rebuilds moves on from it.
    let is_synced = search
        .indices
        .get(live)
        .is_some_and(|info| info.sync_mark().is_some());
    let is_ours = search.indices.own(live, pass.names).is_some()
        || (is_synced && pass.state.highest_rebuilds() == 0);
    let Some(retained) = pass.names.revision_of(live) else {
        return;
    };
    if is_ours
        && retained != pass.memory.desired.id.as_str()
        && pass.view().strays(&search.indices).is_empty()
    {
        pass.state.rebuilds =
            lost_rebuilds(pass, |id| id == retained).unwrap_or(pass.state.rebuilds);
        name_desired(pass);
    }
}

fn definition(pass: &Pass) -> Definition {
    Definition::of(&pass.pipeline.spec, pass.state.rebuilds)
}

/// A frozen revision cannot be built on, so the same spec then names a new one.
pub fn name_desired(pass: &mut Pass) {
    loop {
        let inputs = Some((pass.pipeline.generation(), pass.state.rebuilds));
        if pass.memory.desired.inputs != inputs {
            set_desired(pass, RevisionId::new(definition(pass).revision()));
            pass.memory.desired.inputs = inputs;
        }
        if !pass
            .state
            .revision(&pass.memory.desired.id)
            .is_some_and(Revision::is_frozen)
        {
            return;
        }
        pass.state.rebuilds = pass.state.next_rebuilds();
    }
}

fn set_desired(pass: &mut Pass, id: RevisionId) {
    if pass.memory.desired.id == id {
        return;
    }
    pass.memory.desired = Desired {
        id,
        since: pass.now,
        inputs: None,
    };
    pass.memory.hold = None;
    pass.memory.refusal = None;
    pass.note_progress();
}

/// After a lost state, readers may already have the index of the revision that was just admitted. That revision then
/// takes its server from the index, since the server that it was planned on may be a copy.
fn adopt_live_index(pass: &mut Pass) {
    let view = pass.view();
    let Some(search) = view.observed.search.last() else {
        return;
    };
    let Some(position) = pass.position(&view.memory.desired.id) else {
        return;
    };
    let revision = &pass.state.revisions[position];
    let index = view.names.index(&revision.id);
    let Some(info) = search.indices.own(&index, view.names) else {
        return;
    };
    if view.live_index() == Some(&index) && info.source().is(&revision.source) {
        let lineage = info.lineage();
        life::index_adopted(&mut pass.state.revisions[position], lineage);
    }
}

/// The revision's index may exist already, as after `deletionPolicy: Retain`. Its documents must then stay as they are.
fn fitted_to_existing_index(pass: &Pass, planned: &Planned) -> Planned {
    let mut planned = planned.clone();
    let index = pass.names.index(&pass.memory.desired.id);
    let existing = pass
        .observed
        .search
        .last()
        .and_then(|search| search.indices.own(&index, pass.names));
    if let Some(existing) = existing {
        migration::fit_plan_to_index(&mut planned.plan, existing.mark());
    }
    planned
}

/// Admits or refuses the desired revision. A plan for any other is for a spec that has been edited
/// since.
pub fn take_replies(pass: &mut Pass) {
    for reply in pass.replies() {
        if let ActionReply::Planned { revision, planned } = reply
            && *revision == pass.memory.desired.id
        {
            take_plan(pass, planned);
        }
    }
    for (action, fault) in pass.failures() {
        if let Action::Source(SourceAction::Plan(revision)) = action
            && *revision == pass.memory.desired.id
        {
            refuse(pass, fault.clone());
        }
    }
}

fn take_plan(pass: &mut Pass, planned: &Planned) {
    let problems = limits::plan_problems(&planned.plan, &pass.pipeline.spec);
    if let Some(problem) = Fault::summary(&problems) {
        refuse(pass, problem);
        return;
    }
    if synced_index::is_in_the_way(pass, planned) {
        name_desired(pass);
        return;
    }
    let planned = fitted_to_existing_index(pass, planned);
    life::admit(pass, definition(pass), &planned);
    adopt_live_index(pass);
    pass.memory.refusal = None;
}

fn refuse(pass: &mut Pass, fault: Fault) {
    pass.memory.refusal = Some(Refusal {
        fault,
        generation: pass.pipeline.generation(),
        at: pass.now,
    });
}

pub fn decide(pass: &mut Pass) {
    if let Some(problem) = Fault::summary(&limits::setting_problems(&pass.pipeline.spec)) {
        return pass.find(Area::Spec, problem);
    }
    if pass.state.revisions.is_empty() {
        find_retained_index(pass);
    }
    let id = pass.memory.desired.id.clone();
    if let Some(position) = pass.position(&id) {
        return restore_mappings(pass, position);
    }
    // Nothing would clear a refusal.
    if pass.pipeline.is_suspended() {
        return;
    }
    pass.memory
        .refusal
        .take_if(|refusal| refusal.generation != pass.pipeline.generation());
    if let Some(refusal) = pass.memory.refusal.clone() {
        pass.find(Area::Spec, refusal.fault);
        if pass.view().since(refusal.at) < REPLAN_AFTER {
            return;
        }
    }
    if pass
        .view()
        .fault(&[Area::Source, Area::Search, Area::Claim])
        .is_none()
    {
        pass.act(Area::Spec, SourceAction::Plan(id));
        pass.observe_again();
    }
}

/// A recovered revision has only its plan. The rest follows from the spec that names it.
fn restore_mappings(pass: &mut Pass, position: usize) {
    if !pass.state.revisions[position].mappings.is_null() {
        return;
    }
    let definition = definition(pass);
    let revision = &mut pass.state.revisions[position];
    revision.mappings = fields::mappings(&revision.plan, &definition.mappings);
    revision.static_settings = definition.settings;
}
