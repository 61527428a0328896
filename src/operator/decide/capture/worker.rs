//! Whether the operator's own Connect worker runs. One that the spec no longer asks for is left to `formers`.

use super::topics;
use crate::operator::{
    decide::pass::Pass,
    model::{Area, KubernetesAction},
};

pub fn decide(pass: &mut Pass) {
    let is_wanted = pass.pipeline.spec.connect.is_managed() && pass.state.has_captured();
    if !is_wanted || pass.observed.topics.fresh().is_none() {
        return;
    }
    pass.state.capture.has_worker = true;
    let has_topics = pass
        .names
        .worker_topics()
        .iter()
        .all(|topic| topics::partitions(pass.view(), topic).is_some());
    // A worker does not get over the loss of its topics. The next one goes on from the slot's position.
    if !has_topics {
        return pass.act(Area::Worker, KubernetesAction::RemoveWorker);
    }
    // A URI that does not work must not take the slot's reader away.
    if pass.observed.source.fresh().is_some() {
        pass.act(Area::Worker, KubernetesAction::RunWorker);
    }
}
