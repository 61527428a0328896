//! Removes the revisions that are no longer wanted. A revision is first marked as retiring, which
//! stops its indexers. Its plan, its topic and its index go once the indexers have gone.

use super::{life, unwanted};
use crate::{
    operator::{
        decide::{aliases::further, pass::Pass},
        model::{Action, Area, KafkaAction, KubernetesAction, SearchAction},
    },
    protocol::state::{Phase, Revision},
};

/// Forgets each revision whose index has been released, which is the last step of its removal.
pub fn take_replies(pass: &mut Pass) {
    for action in pass.done_actions() {
        if let Action::Search(SearchAction::ReleaseIndex { revision, .. }) = action
            && let Some(position) = pass.position_of(revision)
        {
            life::removed(pass, position);
        }
    }
}

/// Retires the unwanted revisions, and asks for the removal of those that are retiring.
pub fn decide(pass: &mut Pass) {
    // Without the ledger, the state could be an older copy.
    if pass.observed.ledger.fresh().is_none() || pass.pipeline.is_suspended() {
        return;
    }

    retire_unwanted(pass);
    for position in pass.positions_where(Revision::is_retiring) {
        remove(pass, position);
    }
}

fn retire_unwanted(pass: &mut Pass) {
    let unwanted_ids = unwanted::ids(pass.view());
    if unwanted_ids.is_empty() {
        return;
    }

    // There is no way back from retirement, so the spec is first read afresh.
    if !pass.has_done(KubernetesAction::ConfirmSpec) {
        pass.act(Area::Retirement, KubernetesAction::ConfirmSpec);
        pass.observe_again();
        return;
    }

    for revision in &mut pass.state.revisions {
        if unwanted_ids.contains(&revision.id) {
            life::retire(revision);
        }
    }
}

/// Asks for the removal of all that a retiring revision has, once its indexers have gone.
fn remove(pass: &mut Pass, position: usize) {
    let Some(search) = pass.observed.search.fresh() else {
        return;
    };
    let Some(deployments) = pass.observed.deployments.fresh() else {
        return;
    };
    let id = pass.state.revisions[position].id.clone();
    let has_indexers = deployments
        .get(&id)
        .is_some_and(|indexers| indexers.conflict.is_none());
    if has_indexers {
        return;
    }

    if pass.state.revisions[position].phase() > Phase::Planned {
        pass.act_and_observe(Area::Retirement, KubernetesAction::RemovePlan(id.clone()));
        pass.act_and_observe(Area::Retirement, KafkaAction::RemoveRevision(id.clone()));
    }

    // Somebody who has put the alias back on this index by hand is reading it, so it is kept.
    let index = pass.names.index(&id);
    let is_read = search
        .indices
        .behind(&pass.names.alias)
        .contains(&index.as_str());
    if !is_read {
        further::rescue(pass, &search.indices, &index);
    }
    let release = SearchAction::ReleaseIndex {
        revision: id,
        delete: !is_read,
    };
    pass.act_and_observe(Area::Retirement, release);
}
