//! One-off requests, and the periodic sweep.

use crate::{
    api::annotation,
    operator::decide::{pass::Pass, proof::schedule},
    protocol::state::Request,
};

pub fn take(pass: &mut Pass) {
    pass.state.last_swept_at.get_or_insert(pass.now);
    if schedule::is_sweep_due(pass.view()) {
        pass.state.sweeps += 1;
    }
    if pass.pipeline.is_suspended() {
        return;
    }
    for key in annotation::REQUESTS {
        // These are never replaced: a stream of waits would not end one, and a reindex would leave documents out.
        let is_under_way = [annotation::REINDEX, annotation::WAIT].contains(&key)
            && pass.state.open_request(key).is_some();
        let Some(value) = pass.pipeline.annotation(key) else {
            if is_under_way {
                pass.state.requests.remove(key);
            }
            continue;
        };
        let known = pass.state.requests.get(key);
        if is_under_way || known.is_some_and(|known| known.value == value) {
            continue;
        }
        let done = known.and_then(|known| known.done.clone());
        pass.state.requests.insert(
            key.into(),
            Request {
                value: value.into(),
                seen_at: pass.now,
                done,
            },
        );
        pass.note_progress();
        match key {
            // On a new pipeline it must not change the revision, or one restored from Git would not find its index.
            annotation::REBUILD if !pass.state.revisions.is_empty() => {
                pass.state.rebuilds = pass.state.next_rebuilds()
            }
            annotation::SWEEP => pass.state.sweeps += 1,
            // A row that has been corrected must not be reported as rejected.
            annotation::WAIT => pass.memory.upkeep.retried_at = None,
            _ => {}
        }
    }
}

pub fn finish(pass: &mut Pass) {
    for key in schedule::finished_requests(pass.view()) {
        pass.state.finish_request(&key);
    }
}
