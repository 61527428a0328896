//! Decides which revisions have a Deployment of indexers.

use crate::{
    operator::{
        decide::pass::Pass,
        model::{Area, KubernetesAction},
    },
    protocol::state::Revision,
};

/// Stops the indexers that must not run, and then asks for those that must. A Deployment that is
/// not ours is left alone.
pub fn decide(pass: &mut Pass) {
    let Some(deployments) = pass.observed.deployments.fresh() else {
        return;
    };

    for position in pass.positions_where(|revision| !revision.is_running()) {
        let id = pass.state.revisions[position].id.clone();
        let has_indexers = deployments
            .get(&id)
            .is_some_and(|indexers| indexers.conflict.is_none());
        if has_indexers {
            pass.memory.stopped_indexers_at = Some(pass.now);
            pass.act(Area::Deployments, KubernetesAction::StopIndexers(id));
        }
    }

    for position in pass.positions_where(Revision::is_running) {
        let id = pass.state.revisions[position].id.clone();
        let conflict = deployments
            .get(&id)
            .and_then(|indexers| indexers.conflict.clone());
        match conflict {
            Some(conflict) => pass.note_finding(Area::Deployments, conflict),
            // The Deployment is asked for at every full observation, which undoes any edit by hand.
            None => pass.act(Area::Deployments, KubernetesAction::RunIndexers(id)),
        }
    }
}
