//! Opens gaps, which is how rule 5 is kept: nothing is lost quietly.
//!
//! Sweeps are numbered. To open a gap is to call for the next sweep, and to note that sweep's
//! number in each revision that may have lost changes. Suppose that a gap opens during sweep 4. The
//! gap calls for sweep 5 and stays open when sweep 4 ends, since sweep 4 may have passed the lost
//! rows already.

use super::pass::Pass;
use crate::{
    api::GapStatus,
    operator::model::Event,
    protocol::{
        fingerprint::{self, Subject},
        state::{Revision, Task},
    },
};

/// Opens a gap in every revision that relies on the stream. The gap calls for a sweep, and voids
/// each revision's earlier proof.
pub fn open(pass: &mut Pass, cause: &str) {
    let joined = pass.positions_where(Revision::has_joined);
    open_in(pass, &joined, cause);
}

/// Opens a gap for a loss that can have touched only the revisions at these positions.
pub fn open_in(pass: &mut Pass, positions: &[usize], cause: &str) {
    if positions.is_empty() {
        return;
    }
    if cause_of_open_gap(pass) != Some(cause) {
        announce(pass, cause);
    }

    let last_sweep = pass.state.sweeps;
    let new_sweep = last_sweep + 1;
    pass.state.sweeps = new_sweep;
    for (position, revision) in pass.state.revisions.iter_mut().enumerate() {
        if positions.contains(&position) {
            demand_sweep(revision, new_sweep);
        } else {
            excuse_from_sweep(revision, last_sweep, new_sweep);
        }
    }
}

/// Opens the gap again at the end of a loss, because only a sweep that begins after that end can
/// close the gap. A gap that is still open keeps its cause.
pub fn reopen(pass: &mut Pass, cause: &str) {
    let cause = cause_of_open_gap(pass).unwrap_or(cause).to_owned();
    open(pass, &cause);
}

/// Notes that the revision's last comparison no longer proves its index right.
pub fn void_proof(revision: &mut Revision) {
    revision.clean_since = None;
    if let Some(proof) = &mut revision.proof {
        proof.void = true;
    }
}

/// Stores a revision's fingerprints, and opens a gap in the revision if any has changed. Returns
/// the subjects whose fingerprints have changed.
pub fn compare_fingerprints<'a>(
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

    // A revision that is joining needs no gap, since it is loaded or swept afterwards in any case.
    if let Some(subject) = changed.first()
        && revision.is_following()
    {
        open_in(pass, &[position], &subject.change());
    }
    changed
}

/// Stores a sign of loss in a revision. Returns true if the sign differs from the last one that was
/// stored for this subject, so that the caller opens only one gap for each sign.
pub fn store_sign(revision: &mut Revision, subject: &Subject, sign: String) -> bool {
    let earlier = revision.fingerprints.insert(subject.key(), sign.clone());
    earlier != Some(sign)
}

/// Opens a gap when something that these revisions rely on goes missing, and again when it is back.
/// Returns true if the thing has just gone missing.
pub fn track_absence(
    pass: &mut Pass,
    positions: &[usize],
    subject: &Subject,
    is_missing: bool,
) -> bool {
    // A revision remembers an absence as an empty fingerprint under the subject's key.
    let key = subject.key();
    let mut has_changed = false;
    for &position in positions {
        let revision = &mut pass.state.revisions[position];
        if !revision.has_joined() {
            continue;
        }
        let earlier = if is_missing {
            revision.fingerprints.insert(key.clone(), String::new())
        } else {
            revision.fingerprints.remove(&key)
        };
        let was_missing = earlier.is_some();
        has_changed |= was_missing != is_missing;
    }
    if !has_changed {
        return false;
    }

    if is_missing {
        open(pass, &subject.change());
    } else {
        reopen(pass, &subject.change());
    }
    is_missing
}

fn cause_of_open_gap<'a>(pass: &'a Pass) -> Option<&'a str> {
    if !pass.state.has_open_gap() {
        return None;
    }
    let gap = pass.state.gap.as_ref()?;
    Some(&gap.cause)
}

/// Shows a new gap in status and in an event.
fn announce(pass: &mut Pass, cause: &str) {
    let earlier_gaps = pass.state.gap.as_ref().map_or(0, |gap| gap.count);
    pass.state.gap = Some(GapStatus {
        count: earlier_gaps + 1,
        cause: cause.into(),
        opened_at: pass.now,
        open: true,
    });

    let message = format!("Changes may have been lost: {cause}. A sweep follows.");
    pass.raise_event(Event::normal("GapOpened", message));
}

/// Keeps a revision's gap open until the sweep with this number has ended.
fn demand_sweep(revision: &mut Revision, sweep: u64) {
    revision.gap_until = Some(sweep);
    revision.last_gap = sweep;
    void_proof(revision);

    // A verification is pointless now. A backfill or a sweep still does good, and might never end
    // if each gap restarted it.
    revision
        .run
        .take_if(|run| matches!(run.task, Task::Verify | Task::Soak));
}

/// Spares a revision the sweep for a gap that has not touched it. Whatever has counted for the last
/// sweep counts for the new sweep too.
fn excuse_from_sweep(revision: &mut Revision, last_sweep: u64, new_sweep: u64) {
    if revision.swept == last_sweep {
        revision.swept = new_sweep;
    }
    if revision.last_gap == last_sweep {
        revision.last_gap = new_sweep;
    }
    if let Some(run) = &mut revision.run
        && run.sweeps == last_sweep
    {
        run.sweeps = new_sweep;
    }
}
