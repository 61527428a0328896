//! Works out the *desired* revision, which is the revision that the spec asks for.
//!
//! A revision's id is a hash of the spec's definition of the index, and of the count of rebuilds.
//! Raising that count therefore has the same spec name a new revision.

use crate::{
    api::{Definition, RevisionId},
    operator::{decide::pass::Pass, model::Desired},
    protocol::state::Revision,
};

/// How many rebuilds past the stored count are tried, to find the revision that the spec names.
const MAX_LOST_REBUILDS: u32 = 256;

/// Brings `memory.desired` up to date. A frozen revision cannot be built on, so the count of
/// rebuilds is raised until the spec names a revision that is not frozen.
pub fn update(pass: &mut Pass) {
    update_id(pass);
    while is_frozen(pass) {
        pass.state.rebuilds = pass.state.next_rebuilds();
        update_id(pass);
    }
}

/// Returns the definition of the desired revision.
pub fn definition(pass: &Pass) -> Definition {
    Definition::of(&pass.pipeline.spec, pass.state.rebuilds)
}

/// Searches for a count of rebuilds that has been lost. Returns the highest count under which the
/// spec names a revision whose id `is_sought`.
pub fn find_rebuild_count(pass: &Pass, is_sought: impl Fn(&str) -> bool) -> Option<u32> {
    let mut definition = definition(pass);
    let highest = pass.state.highest_rebuilds() + MAX_LOST_REBUILDS;
    for rebuilds in (0..=highest).rev() {
        definition.rebuilds = rebuilds;
        if is_sought(&definition.revision()) {
            return Some(rebuilds);
        }
    }
    None
}

/// Has a pipeline that is applied again ask for the revision whose index it has retained, even if
/// that index came from a rebuild.
pub fn find_retained_index(pass: &mut Pass) {
    let Some(search) = pass.observed.search.fresh() else {
        return;
    };
    let indices = &search.indices;
    let Some(live) = pass.view().live_index_in(indices) else {
        return;
    };
    let Some(retained_id) = pass.names.revision_of(live) else {
        return;
    };

    // A sync's index is tried only once. If it does not fit, the count of rebuilds moves past it.
    let is_synced = indices
        .get(live)
        .is_some_and(|info| info.sync_mark().is_some());
    let is_untried_sync = is_synced && pass.state.highest_rebuilds() == 0;
    let can_be_ours = indices.own(live, pass.names).is_some() || is_untried_sync;
    let is_desired_already = retained_id == pass.memory.desired.id.as_str();
    if !can_be_ours || is_desired_already || !pass.view().unknown_revisions(indices).is_empty() {
        return;
    }

    if let Some(rebuilds) = find_rebuild_count(pass, |id| id == retained_id) {
        pass.state.rebuilds = rebuilds;
    }
    update(pass);
}

/// Works the id out again if the spec or the count of rebuilds has changed.
fn update_id(pass: &mut Pass) {
    let inputs = Some((pass.pipeline.generation(), pass.state.rebuilds));
    if pass.memory.desired.inputs == inputs {
        return;
    }

    let id = RevisionId::new(definition(pass).revision());
    if pass.memory.desired.id == id {
        pass.memory.desired.inputs = inputs;
        return;
    }

    pass.memory.desired = Desired {
        id,
        since: pass.now,
        inputs,
    };
    pass.memory.hold = None;
    pass.memory.refusal = None;
    pass.note_progress();
}

fn is_frozen(pass: &Pass) -> bool {
    let revision = pass.state.revision(&pass.memory.desired.id);
    revision.is_some_and(Revision::is_frozen)
}
