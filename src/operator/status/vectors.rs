//! What status says of the documents that wait for a vector.

use std::time::Duration;

use crate::{
    api::{Reason, Span},
    fault::Fault,
    operator::model::View,
    protocol::state::Revision,
};

/// A shorter wait is a change on its way, as on any busy table.
const ROUTINE: Duration = Duration::from_secs(10);

/// With the model's own trouble and its reason, if it has some.
pub fn awaited(view: View, revision: &Revision) -> Option<Fault> {
    let queue = view.vector_queue(revision)?;
    let (id, documents, age) = (
        &revision.id,
        queue.documents,
        Span::rounded(view.since(queue.since)),
    );
    let waiting =
        format!("{documents} documents of revision {id} wait for a vector, the first for {age}.");
    Some(match trouble(view, revision) {
        Some(fault) => Fault::new(fault.reason, format!("{waiting} {fault}")),
        None => Fault::new(Reason::AwaitingVectors, waiting),
    })
}

/// The same, once that has taken too long or cannot end by itself.
pub fn overdue(view: View, revision: &Revision) -> Option<Fault> {
    let is_late = view.since(view.vector_queue(revision)?.since) >= view.spec().cutover.max_lag().0;
    awaited(view, revision).filter(|fault| is_late || fault.reason.needs_person())
}

/// The same, if the last comparison has met some of them, whose vectors it could not check.
pub fn unchecked(view: View, revision: &Revision) -> Option<Fault> {
    let compared_at = revision.proof.as_ref()?.report.finished_at;
    view.vector_queue(revision)
        .filter(|queue| queue.since <= compared_at && view.since(queue.since) > ROUTINE)?;
    Some(Fault::new(
        Reason::AwaitingVectors,
        awaited(view, revision)?,
    ))
}

/// Nothing tries a model again until a document waits for it, so a trouble counts only while one does.
pub fn trouble<'a>(view: View<'a>, revision: &Revision) -> Option<&'a Fault> {
    view.news(revision)
        .filter(|news| news.queue.is_some())?
        .model_trouble
        .as_ref()
}
