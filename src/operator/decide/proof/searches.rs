//! Has the same searches run on the candidate and on the live index, once the candidate is proved.
//!
//! This is no part of a run, so an edit of the searches costs no new comparison of documents.

use std::time::Duration;

use crate::{
    api::{annotation, digest},
    operator::{
        decide::{pass::Pass, revisions::candidate},
        model::{ActionReply, Area, Hold, SearchesAction, View},
    },
    protocol::state::Revision,
    verify::searches::SearchReport,
};

/// A user's searches that could not be compared are tried again after this long.
const RETRY_AFTER: Duration = Duration::from_secs(30);

/// Keeps the report that has come.
pub fn take_replies(pass: &mut Pass) {
    for reply in pass.replies() {
        if let ActionReply::Searches { revision, compared } = reply
            && let Some(position) = pass.position_of(revision)
        {
            pass.state.revisions[position].searches = Some((**compared).clone());
            pass.note_progress();
        }
    }
}

/// Asks for the comparison if the gate waits for it, or if the last one has failed a while ago.
pub fn decide(pass: &mut Pass) {
    let view = pass.view();
    let Some(candidate) = view.candidate() else {
        return;
    };
    let is_due = match &view.memory.hold {
        Some(Hold::Searches) => true,
        Some(Hold::Approval { .. }) => current_report(view, candidate).is_some_and(|report| {
            !report.generated
                && report.error.is_some()
                && view.since(report.finished_at) > RETRY_AFTER
        }),
        _ => false,
    };
    if is_due && let Some(action) = wanted(view, candidate) {
        pass.act(Area::Searches, action);
    }
}

/// Returns the candidate's report, if it is about the present live index and the present searches.
pub fn current_report<'a>(view: View, candidate: &'a Revision) -> Option<&'a SearchReport> {
    let compared = candidate.searches.as_ref()?;
    let is_current = wanted(view, candidate)?.inputs == compared.inputs;
    is_current.then_some(&compared.report)
}

/// Returns the comparison that the candidate needs. Returns `None` if there is no index to compare
/// it with, or while Kubernetes does not tell whether the searches have changed.
fn wanted(view: View, candidate: &Revision) -> Option<SearchesAction> {
    let live_index = candidate::live_index_beside(view, candidate)?;
    let spec = view.spec();

    let mut file = None;
    if let Some(searches) = &spec.verification.searches {
        let version = view.observed.searches_version.fresh()?;
        file = Some((&searches.config_map, searches.key(), version));
    }
    let verify_request = view.state.requests.get(annotation::VERIFY);
    let asked_again_at = verify_request.map(|request| request.seen_at);
    let inputs = (&live_index, file, &spec.index.settings, asked_again_at);

    Some(SearchesAction {
        revision: candidate.id.clone(),
        inputs: digest(&inputs, 12),
        live_index,
    })
}
