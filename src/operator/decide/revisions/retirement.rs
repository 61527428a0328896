//! Removing the revisions that are no longer wanted.

use super::life;
use crate::{
    operator::{
        decide::{aliases::further, pass::Pass, proof::schedule},
        model::{Action, Area, KafkaAction, KubernetesAction, SearchAction},
    },
    protocol::state::{Phase, Revision},
};

pub fn take_replies(pass: &mut Pass) {
    for action in pass.done() {
        if let Action::Search(SearchAction::ReleaseIndex { revision, .. }) = action
            && let Some(position) = pass.position(revision)
        {
            life::removed(pass, position);
        }
    }
}

pub fn decide(pass: &mut Pass) {
    // Without the ledger, the state could be an older copy.
    if pass.observed.ledger.fresh().is_none() || pass.pipeline.is_suspended() {
        return;
    }
    retire_unwanted(pass);
    for position in pass.positions(Revision::is_retiring) {
        remove(pass, position);
    }
}

/// There is no way back from this, so the spec is first read afresh.
fn retire_unwanted(pass: &mut Pass) {
    let unwanted = schedule::unwanted(pass.view());
    if unwanted.is_empty() {
        return;
    }
    if !pass
        .done()
        .any(|action| *action == Action::Kubernetes(KubernetesAction::ConfirmSpec))
    {
        pass.act(Area::Retirement, KubernetesAction::ConfirmSpec);
        return pass.observe_again();
    }
    for revision in pass
        .state
        .revisions
        .iter_mut()
        .filter(|revision| unwanted.contains(&revision.id))
    {
        life::retire(revision);
    }
}

fn remove(pass: &mut Pass, position: usize) {
    let (Some(search), Some(deployments)) = (
        pass.observed.search.fresh(),
        pass.observed.deployments.fresh(),
    ) else {
        return;
    };
    let id = pass.state.revisions[position].id.clone();
    if deployments
        .get(&id)
        .is_some_and(|indexers| indexers.conflict.is_none())
    {
        return;
    }
    if pass.state.revisions[position].phase() > Phase::Planned {
        pass.change(Area::Retirement, KubernetesAction::RemovePlan(id.clone()));
        pass.change(Area::Retirement, KafkaAction::RemoveRevision(id.clone()));
    }
    // Whoever has put the alias back on it by hand is reading it.
    let is_read = search
        .indices
        .behind(&pass.names.alias)
        .contains(&pass.names.index(&id).as_str());
    if !is_read {
        further::rescue(pass, &search.indices, &pass.names.index(&id));
    }
    pass.change(
        Area::Retirement,
        SearchAction::ReleaseIndex {
            revision: id,
            delete: !is_read,
        },
    );
}
