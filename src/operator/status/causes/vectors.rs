//! Describes the documents that wait for a vector.

use std::time::Duration;

use crate::{
    api::{Reason, Span},
    fault::Fault,
    operator::model::View,
    protocol::state::Revision,
    wording,
};

/// A document that has waited for less than this is only a change on its way, as on any busy table.
const ROUTINE_WAIT: Duration = Duration::from_secs(10);

/// Describes the documents that wait for a vector, if any do. If the model has a trouble, the
/// description includes that trouble and takes its reason.
pub fn awaited(view: View, revision: &Revision) -> Option<Fault> {
    let queue = view.vector_queue(revision)?;
    let waiting = format!(
        "{} of revision {} {} for a vector, the first for {}.",
        wording::documents(queue.documents),
        revision.id,
        wording::agreeing(queue.documents, "waits", "wait"),
        Span::rounded(view.since(queue.since))
    );
    match model_trouble(view, revision) {
        Some(fault) => Some(Fault::new(fault.reason, format!("{waiting} {fault}"))),
        None => Some(Fault::new(Reason::AwaitingVectors, waiting)),
    }
}

/// Describes the waiting documents only if their wait has taken too long, or cannot end by itself.
pub fn overdue(view: View, revision: &Revision) -> Option<Fault> {
    let queue = view.vector_queue(revision)?;
    let fault = awaited(view, revision)?;

    let is_late = view.since(queue.since) >= view.spec().cutover.max_lag().0;
    if is_late || fault.reason.needs_person() {
        Some(fault)
    } else {
        None
    }
}

/// Describes the waiting documents only if the last comparison met some of them, and so could not
/// check their vectors.
pub fn unchecked(view: View, revision: &Revision) -> Option<Fault> {
    let compared_at = revision.proof.as_ref()?.report.finished_at;
    let queue = view.vector_queue(revision)?;
    let began_after_comparison = queue.since > compared_at;
    let is_routine = view.since(queue.since) <= ROUTINE_WAIT;
    if began_after_comparison || is_routine {
        return None;
    }

    let awaited = awaited(view, revision)?;
    Some(Fault::new(Reason::AwaitingVectors, awaited.message))
}

/// Returns the trouble of a revision's embedding model. A trouble counts only while a document
/// waits, since nothing tries the model again until one does.
pub fn model_trouble<'a>(view: View<'a>, revision: &Revision) -> Option<&'a Fault> {
    let reports = view.indexer_reports(revision)?;
    match reports.queue {
        Some(_) => reports.model_trouble.as_ref(),
        None => None,
    }
}
