//! Rule 5: nothing is lost quietly.

use super::pass::Pass;
use crate::{
    api::GapStatus,
    operator::model::Event,
    protocol::{
        fingerprint::{self, Subject},
        state::{Revision, Task},
    },
};

/// Calls for a sweep of every revision that relies on the stream, and voids its earlier proof.
pub fn open(pass: &mut Pass, cause: &str) {
    open_in(pass, &pass.positions(Revision::has_joined), cause);
}

/// The same for a loss that can have touched only these revisions.
pub fn open_in(pass: &mut Pass, positions: &[usize], cause: &str) {
    if positions.is_empty() {
        return;
    }
    let is_known = pass.state.has_open_gap()
        && pass
            .state
            .gap
            .as_ref()
            .is_some_and(|gap| gap.cause == cause);
    if !is_known {
        let count = pass.state.gap.as_ref().map_or(0, |gap| gap.count) + 1;
        pass.state.gap = Some(GapStatus {
            count,
            cause: cause.into(),
            opened_at: pass.now,
            open: true,
        });
        pass.tell(Event::normal(
            "GapOpened",
            format!("Changes may have been lost: {cause}. A sweep follows."),
        ));
    }
    let (last, sweep) = (pass.state.sweeps, pass.state.sweeps + 1);
    pass.state.sweeps = sweep;
    for (position, revision) in pass.state.revisions.iter_mut().enumerate() {
        if !positions.contains(&position) {
            spare(revision, last, sweep);
            continue;
        }
        revision.gap_until = Some(sweep);
        revision.last_gap = sweep;
        void_proof(revision);
        // A backfill or a sweep still does good, and to restart it at each gap could starve it.
        revision
            .run
            .take_if(|run| matches!(run.task, Task::Verify | Task::Soak));
    }
}

/// Whatever has counted for the last sweep counts for this one too.
fn spare(revision: &mut Revision, last: u64, sweep: u64) {
    let in_run = revision.run.as_mut().map(|run| &mut run.sweeps);
    for number in [
        Some(&mut revision.swept),
        Some(&mut revision.last_gap),
        in_run,
    ]
    .into_iter()
    .flatten()
    {
        if *number == last {
            *number = sweep;
        }
    }
}

/// For the end of a loss: only a sweep that begins after it can close the gap. An open gap keeps its cause.
pub fn reopen(pass: &mut Pass, cause: &str) {
    let open_gap = pass
        .state
        .gap
        .as_ref()
        .filter(|_| pass.state.has_open_gap());
    let cause = open_gap.map_or(cause, |gap| &gap.cause).to_owned();
    open(pass, &cause);
}

pub fn void_proof(revision: &mut Revision) {
    revision.clean_since = None;
    if let Some(proof) = &mut revision.proof {
        proof.void = true;
    }
}

/// Stores a revision's fingerprints, and opens a gap in it if any has changed. Gives those.
pub fn compare<'a>(
    pass: &mut Pass,
    position: usize,
    fingerprints: &'a [(Subject, String)],
) -> Vec<&'a Subject> {
    let revision = &mut pass.state.revisions[position];
    let mut changed = Vec::new();
    for (subject, value) in fingerprints {
        let earlier = revision.fingerprints.insert(subject.key(), value.clone());
        if earlier.is_some_and(|earlier| fingerprint::has_changed(&earlier, value)) {
            changed.push(subject);
        }
    }
    // One that is joining is loaded or swept afterwards in any case.
    if let Some(subject) = changed.first()
        && revision.is_following()
    {
        open_in(pass, &[position], &subject.change());
    }
    changed
}

/// Stores a sign of loss, and says whether it is a new one.
pub fn is_new_sign(revision: &mut Revision, subject: &Subject, sign: String) -> bool {
    revision.fingerprints.insert(subject.key(), sign.clone()) != Some(sign)
}

/// Opens a gap when something that these revisions rely on goes missing, and again when it is back. Says whether it
/// has just gone missing.
pub fn track_absence(
    pass: &mut Pass,
    positions: &[usize],
    subject: &Subject,
    is_missing: bool,
) -> bool {
    let key = subject.key();
    let mut has_changed = false;
    for &position in positions {
        let revision = &mut pass.state.revisions[position];
        if !revision.has_joined() {
            continue;
        }
        has_changed |= match is_missing {
            true => revision
                .fingerprints
                .insert(key.clone(), String::new())
                .is_none(),
            false => revision.fingerprints.remove(&key).is_some(),
        };
    }
    match (has_changed, is_missing) {
        (true, true) => open(pass, &subject.change()),
        (true, false) => reopen(pass, &subject.change()),
        (false, _) => {}
    }
    has_changed && is_missing
}
