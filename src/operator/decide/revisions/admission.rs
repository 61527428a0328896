//! Has the desired revision planned, and then admits the revision to the state or refuses it.

use std::time::Duration;

use super::{desired, life, synced_index};
use crate::{
    document::fields,
    fault::Fault,
    operator::{
        decide::{limits, pass::Pass},
        model::{Action, ActionReply, Area, PlanRefusal, SourceAction, View},
    },
    protocol::migration,
    search::indices::IndexInfo,
    source::observation::Planned,
};

/// Planning makes temporary views, so a spec that keeps failing is not tried at every pass.
const REPLAN_AFTER: Duration = Duration::from_secs(9);

/// Admits or refuses the desired revision, once it has been planned. The plan of any other revision
/// is ignored, since the spec has been edited after that plan was asked for.
pub fn take_replies(pass: &mut Pass) {
    for reply in pass.replies() {
        if let ActionReply::Planned { revision, planned } = reply
            && *revision == pass.memory.desired.id
        {
            take_plan(pass, planned);
        }
    }

    for (action, fault) in pass.failed_actions() {
        if let Action::Source(SourceAction::Plan(revision)) = action
            && *revision == pass.memory.desired.id
        {
            refuse(pass, fault.clone());
        }
    }
}

/// Asks for the desired revision's plan, if the state does not have that revision.
pub fn decide(pass: &mut Pass) {
    let problems = limits::setting_problems(&pass.pipeline.spec);
    if let Some(problem) = Fault::summary(&problems) {
        pass.note_finding(Area::Spec, problem);
        return;
    }

    if pass.state.revisions.is_empty() {
        desired::find_retained_index(pass);
    }
    match pass.position_of(&pass.memory.desired.id) {
        Some(position) => restore_mappings(pass, position),
        None => ask_for_plan(pass),
    }
}

/// Asks for the plan, unless the same spec was refused a moment ago. Shows any such refusal.
fn ask_for_plan(pass: &mut Pass) {
    // A suspended pipeline plans nothing, so nothing would clear a refusal that it showed.
    if pass.pipeline.is_suspended() {
        return;
    }

    let generation = pass.pipeline.generation();
    pass.memory
        .refusal
        .take_if(|refusal| refusal.generation != generation);
    if let Some(refusal) = pass.memory.refusal.clone() {
        pass.note_finding(Area::Spec, refusal.fault);
        if pass.view().since(refusal.at) < REPLAN_AFTER {
            return;
        }
    }

    let obstacle = pass
        .view()
        .fault(&[Area::Source, Area::Search, Area::Claim]);
    if obstacle.is_none() {
        let id = pass.memory.desired.id.clone();
        pass.act(Area::Spec, SourceAction::Plan(id));
        pass.observe_again();
    }
}

fn take_plan(pass: &mut Pass, planned: &Planned) {
    let problems = limits::plan_problems(&planned.plan, &pass.pipeline.spec);
    if let Some(problem) = Fault::summary(&problems) {
        refuse(pass, problem);
        return;
    }

    let has_met_synced_index = synced_index::take_over_or_avoid(pass, planned);
    if has_met_synced_index {
        desired::update(pass);
        return;
    }

    // The revision's index may exist already, as after `deletionPolicy: Retain`. The documents in
    // that index must then stay as they are.
    let mut planned = planned.clone();
    if let Some(existing) = existing_index(pass.view()) {
        migration::fit_plan_to_index(&mut planned.plan, existing.mark());
    }

    life::admit(pass, desired::definition(pass), &planned);
    adopt_live_index(pass);
    pass.memory.refusal = None;
}

fn refuse(pass: &mut Pass, fault: Fault) {
    pass.memory.refusal = Some(PlanRefusal {
        fault,
        generation: pass.pipeline.generation(),
        at: pass.now,
    });
}

/// Returns the desired revision's index, if that index exists and is ours.
fn existing_index(view: View<'_>) -> Option<&IndexInfo> {
    let index = view.names.index(&view.memory.desired.id);
    view.observed.search.last()?.indices.own(&index, view.names)
}

/// Has the revision that was just admitted adopt its index, if readers have that index already, as
/// they may after a lost state. The revision then takes its server from the index, since the server
/// that it was planned on may be a copy.
fn adopt_live_index(pass: &mut Pass) {
    let view = pass.view();
    let Some(info) = existing_index(view) else {
        return;
    };
    let Some(position) = pass.position_of(&view.memory.desired.id) else {
        return;
    };

    let revision = &pass.state.revisions[position];
    let is_live = view.live_index() == Some(&view.names.index(&revision.id));
    if is_live && info.source().is(&revision.source) {
        let lineage = info.lineage();
        life::index_adopted(&mut pass.state.revisions[position], lineage);
    }
}

/// Gives a recovered revision its mappings and static settings again. A recovery finds only the
/// plan, and the rest follows from the spec that names the revision.
fn restore_mappings(pass: &mut Pass, position: usize) {
    if !pass.state.revisions[position].mappings.is_null() {
        return;
    }

    let definition = desired::definition(pass);
    let revision = &mut pass.state.revisions[position];
    revision.mappings = fields::mappings(&revision.plan, &definition.mappings);
    revision.static_settings = definition.settings;
}
