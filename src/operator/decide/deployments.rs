//! Which revisions have indexers.

use super::pass::Pass;
use crate::{
    operator::model::{Area, KubernetesAction},
    protocol::state::Revision,
};

pub fn decide(pass: &mut Pass) {
    let Some(deployments) = pass.observed.deployments.fresh() else {
        return;
    };
    for at in pass.positions(|revision| !revision.is_running()) {
        let id = pass.state.revisions[at].id.clone();
        if deployments
            .get(&id)
            .is_some_and(|found| found.conflict.is_none())
        {
            pass.act(Area::Deployments, KubernetesAction::StopIndexers(id));
        }
    }
    for at in pass.positions(Revision::is_running) {
        let id = pass.state.revisions[at].id.clone();
        match deployments
            .get(&id)
            .and_then(|found| found.conflict.clone())
        {
            Some(conflict) => pass.find(Area::Deployments, conflict),
            // It is asked for at every look, which undoes any drift.
            None => pass.act(Area::Deployments, KubernetesAction::RunIndexers(id)),
        }
    }
}
