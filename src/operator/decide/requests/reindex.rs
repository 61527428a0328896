//! Drives the `reindex` request, which builds a selection of documents again.
//!
//! The operator sends a work item to each revision. An indexer takes the request a little further,
//! and writes its progress to the ledger. The operator then sends the next work item.

use std::time::Duration;

use crate::{
    api::{ReindexStatus, RevisionId, Selection, annotation, digest},
    operator::{
        decide::pass::Pass,
        model::{Area, Event, KafkaAction, View},
    },
    protocol::{records::ReindexProgress, work::Work},
    wording,
};

/// An indexer that meets a fault gives its work item up, so the item is sent again after this long.
const SEND_AGAIN_AFTER: Duration = Duration::from_secs(10);

/// A revision that takes part in the request.
struct Participant {
    revision: RevisionId,
    /// `None` until its indexers have reported on this request.
    progress: Option<ReindexProgress>,
}

impl Participant {
    fn is_finished(&self) -> bool {
        self.progress
            .as_ref()
            .is_some_and(|progress| progress.is_finished)
    }
}

/// Tells each revision to go on with the open request, and ends the request when all are finished.
pub fn decide(pass: &mut Pass) {
    let Some(request) = pass.state.open_request(annotation::REINDEX) else {
        pass.memory.reindexing.clear();
        return;
    };
    let request_id = digest(&(&request.value, request.seen_at), 12);
    let selection = match Selection::parse(&request.value) {
        Ok(selection) => selection,
        Err(problem) => {
            refuse(pass, format!("The annotation cannot be read: {problem}."));
            return;
        }
    };
    if pass.pipeline.is_suspended() || pass.observed.ledger.fresh().is_none() {
        return;
    }

    let participants = participants(pass.view(), &request_id);
    if !participants.is_empty() && participants.iter().all(Participant::is_finished) {
        let status = summarize(pass.view(), participants);
        finish(pass, status);
        return;
    }

    for participant in participants {
        if !is_work_item_due(pass.view(), &participant) {
            continue;
        }
        let Participant { revision, progress } = participant;
        pass.memory
            .reindexing
            .insert(revision.clone(), (progress, pass.now));

        let work = Work::Reindex {
            request: request_id.clone(),
            selection: selection.clone(),
        };
        pass.act(Area::Requests, KafkaAction::Send { revision, work });
    }
}

fn participants(view: View, request_id: &str) -> Vec<Participant> {
    let mut participants = Vec::new();
    for revision in view.state.joined() {
        // A former revision that a migration has left behind can build nothing.
        if revision.left_at.is_some() && view.fit_problem(revision).is_some() {
            continue;
        }
        let reported = view
            .indexer_reports(revision)
            .and_then(|reports| reports.reindexed.clone());
        participants.push(Participant {
            revision: revision.id.clone(),
            progress: reported.filter(|progress| progress.request == request_id),
        });
    }
    participants
}

/// Says whether a revision has done its last work item, or seems to have given that item up.
fn is_work_item_due(view: View, participant: &Participant) -> bool {
    let has_indexers = view.spec().consumers > 0;
    if participant.is_finished() || !has_indexers {
        return false;
    }

    let Some((progress_then, sent_at)) = view.memory.reindexing.get(&participant.revision) else {
        return true;
    };
    *progress_then != participant.progress || view.since(*sent_at) > SEND_AGAIN_AFTER
}

/// Sums a finished request up by the highest counts of any revision, and the first error.
fn summarize(view: View, participants: Vec<Participant>) -> ReindexStatus {
    let mut status = ReindexStatus {
        finished_at: view.now,
        documents: 0,
        rejected: 0,
        error: None,
    };
    for participant in participants {
        if let Some(progress) = participant.progress {
            status.documents = status.documents.max(progress.documents);
            status.rejected = status.rejected.max(progress.rejected);
            status.error = status.error.or(progress.error);
        }
    }
    status
}

/// Ends a request that could not be begun.
fn refuse(pass: &mut Pass, error: String) {
    let status = ReindexStatus {
        finished_at: pass.now,
        documents: 0,
        rejected: 0,
        error: Some(error),
    };
    finish(pass, status);
}

fn finish(pass: &mut Pass, status: ReindexStatus) {
    let documents = status.documents;
    let event = match &status.error {
        Some(error) => {
            let message = format!("Stopped after {}. {error}", wording::documents(documents));
            Event::warning("ReindexFailed", message)
        }
        None => {
            let message = format!("Built {} again.", wording::documents(documents));
            Event::normal("ReindexFinished", message)
        }
    };
    pass.raise_event(event);

    pass.state.last_reindex = Some(status);
    pass.state.finish_request(annotation::REINDEX);
    pass.memory.reindexing.clear();
}
