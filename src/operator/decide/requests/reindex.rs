//! The `reindex` request. Each revision's indexers take it a little further whenever they are told to.

use std::time::Duration;

use crate::{
    api::{ReindexStatus, Selection, annotation, digest},
    operator::{
        decide::pass::Pass,
        model::{Area, Event, KafkaAction},
    },
    protocol::{records::ReindexProgress, work::Work},
};

/// An indexer that meets a fault gives the work item up.
const SEND_AGAIN_AFTER: Duration = Duration::from_secs(10);

pub fn decide(pass: &mut Pass) {
    let Some(open) = pass.state.open_request(annotation::REINDEX) else {
        return pass.memory.reindexing.clear();
    };
    let request = digest(&(&open.value, open.seen_at), 12);
    let selection = match Selection::parse(&open.value) {
        Ok(selection) => selection,
        Err(problem) => {
            return finish(
                pass,
                0,
                0,
                Some(format!("The annotation cannot be read: {problem}.")),
            );
        }
    };
    let view = pass.view();
    if pass.pipeline.is_suspended() || pass.observed.ledger.fresh().is_none() {
        return;
    }
    // A former revision that a migration has left behind can build nothing.
    let takers = view
        .state
        .joined()
        .filter(|revision| revision.left_at.is_none() || view.unfit(revision).is_none());
    let progress = |revision| {
        view.news(revision)?
            .reindexed
            .clone()
            .filter(|done| done.request == request)
    };
    let all: Vec<_> = takers
        .map(|revision| (revision.id.clone(), progress(revision)))
        .collect();
    let is_finished =
        |progress: &Option<ReindexProgress>| progress.as_ref().is_some_and(|done| done.is_finished);
    if !all.is_empty() && all.iter().all(|(_, progress)| is_finished(progress)) {
        let results = || all.iter().filter_map(|(_, progress)| progress.as_ref());
        let documents = results().map(|done| done.documents).max().unwrap_or(0);
        let rejected = results().map(|done| done.rejected).max().unwrap_or(0);
        return finish(
            pass,
            documents,
            rejected,
            results().find_map(|done| done.error.clone()),
        );
    }
    for (revision, progress) in all
        .into_iter()
        .filter(|(_, progress)| !is_finished(progress))
    {
        let view = pass.view();
        let is_due = view
            .memory
            .reindexing
            .get(&revision)
            .is_none_or(|(before, sent_at)| {
                *before != progress || view.since(*sent_at) > SEND_AGAIN_AFTER
            });
        if is_due && view.spec().consumers > 0 {
            pass.memory
                .reindexing
                .insert(revision.clone(), (progress, pass.now));
            let work = Work::Reindex {
                request: request.clone(),
                selection: selection.clone(),
            };
            pass.act(Area::Requests, KafkaAction::Send { revision, work });
        }
    }
}

fn finish(pass: &mut Pass, documents: i64, rejected: i64, error: Option<String>) {
    pass.tell(match &error {
        Some(error) => Event::warning(
            "ReindexFailed",
            format!("Stopped after {documents} documents. {error}"),
        ),
        None => Event::normal(
            "ReindexFinished",
            format!("Built {documents} documents again."),
        ),
    });
    pass.state.last_reindex = Some(ReindexStatus {
        finished_at: pass.now,
        documents,
        rejected,
        error,
    });
    pass.state.finish_request(annotation::REINDEX);
    pass.memory.reindexing.clear();
}
