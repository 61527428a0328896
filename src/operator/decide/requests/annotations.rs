//! Turns annotations into requests, calls for the periodic sweep, and notes when a request is done.
//!
//! A user makes a request by giving an annotation a new value. The state remembers the value that
//! is being carried out, and the last value that is done.

use crate::{
    api::annotation,
    operator::{
        decide::{pass::Pass, proof::schedule},
        model::View,
    },
    protocol::state::{Phase, UserRequest},
};

/// Calls for the periodic sweep if it is due, and opens a request for each new annotation.
pub fn accept_requests(pass: &mut Pass) {
    pass.state.last_swept_at.get_or_insert(pass.now);
    if schedule::is_sweep_due(pass.view()) {
        pass.state.sweeps += 1;
    }

    if pass.pipeline.is_suspended() {
        return;
    }
    for key in annotation::REQUESTS {
        follow_annotation(pass, key);
    }
}

/// Ends each `rebuild`, `sweep` and `verify` request that has been carried out.
pub fn finish_requests(pass: &mut Pass) {
    if pass.state.joined().next().is_none() {
        return;
    }

    let mut finished = Vec::new();
    for (key, request) in &pass.state.requests {
        if request.is_open() && is_carried_out(pass.view(), key, request) {
            finished.push(key.clone());
        }
    }
    for key in finished {
        pass.state.finish_request(&key);
    }
}

/// Opens a request if the annotation with this key has a new value.
fn follow_annotation(pass: &mut Pass, key: &str) {
    let value = pass.pipeline.annotation(key);

    // An open `wait` or `reindex` is never replaced. Otherwise a stream of waits would never see
    // one end, and a reindex would leave documents out. Removing the annotation cancels either.
    let is_irreplaceable = key == annotation::WAIT || key == annotation::REINDEX;
    if is_irreplaceable && pass.state.open_request(key).is_some() {
        if value.is_none() {
            pass.state.requests.remove(key);
        }
        return;
    }

    let Some(value) = value else {
        return;
    };
    let earlier = pass.state.requests.get(key);
    if earlier.is_some_and(|earlier| earlier.value == value) {
        return;
    }

    let request = UserRequest {
        value: value.into(),
        seen_at: pass.now,
        done: earlier.and_then(|earlier| earlier.done.clone()),
    };
    pass.state.requests.insert(key.into(), request);
    pass.note_progress();
    start_request(pass, key);
}

/// Does what a request calls for at the moment when it is opened.
fn start_request(pass: &mut Pass, key: &str) {
    match key {
        // On a new pipeline a rebuild must not change the revision. A pipeline that is restored
        // from Git with this annotation would otherwise not find its index.
        annotation::REBUILD if !pass.state.revisions.is_empty() => {
            pass.state.rebuilds = pass.state.next_rebuilds();
        }
        annotation::SWEEP => pass.state.sweeps += 1,
        // Rejected documents are retried at once, so that a row which has been corrected is not
        // reported as rejected.
        annotation::WAIT => pass.memory.upkeep.retried_at = None,
        _ => {}
    }
}

fn is_carried_out(view: View, key: &str, request: &UserRequest) -> bool {
    match key {
        annotation::REBUILD => view
            .desired()
            .is_some_and(|desired| desired.phase() == Phase::Loaded),
        annotation::SWEEP => schedule::are_all_swept(view),
        annotation::VERIFY => view.state.joined().all(|revision| {
            let proof = revision.proof.as_ref();
            proof.is_some_and(|proof| proof.report.started_at >= request.seen_at)
        }),
        // The files `wait` and `reindex` end their own requests.
        _ => false,
    }
}
