//! Which revisions have indexers.

use crate::{
    operator::{
        decide::pass::Pass,
        model::{Area, KubernetesAction},
    },
    protocol::state::Revision,
};

pub fn decide(pass: &mut Pass) {
    let Some(deployments) = pass.observed.deployments.fresh() else {
        return;
    };
    for position in pass.positions(|revision| !revision.is_running()) {
        let id = pass.state.revisions[position].id.clone();
        if deployments
            .get(&id)
            .is_some_and(|found| found.conflict.is_none())
        {
            pass.act(Area::Deployments, KubernetesAction::StopIndexers(id));
        }
    }
    for position in pass.positions(Revision::is_running) {
        let id = pass.state.revisions[position].id.clone();
        match deployments
            .get(&id)
            .and_then(|found| found.conflict.clone())
        {
            Some(conflict) => pass.find(Area::Deployments, conflict),
            // It is asked for at every observation, which undoes any drift.
            None => pass.act(Area::Deployments, KubernetesAction::RunIndexers(id)),
        }
    }
}
