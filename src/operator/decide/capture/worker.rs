//! Decides whether the operator's own Connect worker runs. A worker that the spec no longer asks
//! for is removed by `source::formers`.

use super::topics;
use crate::operator::{
    decide::pass::Pass,
    model::{Area, KubernetesAction},
};

/// Runs the worker while its topics are there, and removes it while they are not.
pub fn decide(pass: &mut Pass) {
    let is_wanted = pass.pipeline.spec.connect.is_managed() && pass.state.has_captured();
    if !is_wanted || pass.observed.topics.fresh().is_none() {
        return;
    }
    pass.state.capture.has_worker = true;

    // A worker does not get over the loss of its topics. The next worker goes on from the slot's
    // position.
    let worker_topics = pass.names.worker_topics();
    let has_topics = worker_topics
        .iter()
        .all(|topic| topics::is_ready(pass.view(), topic));
    if !has_topics {
        pass.act(Area::Worker, KubernetesAction::RemoveWorker);
        return;
    }

    // The worker is left as it is while the database does not answer. A URI that does not work must
    // not take the slot's reader away.
    if pass.observed.source.fresh().is_some() {
        pass.act(Area::Worker, KubernetesAction::RunWorker);
    }
}
