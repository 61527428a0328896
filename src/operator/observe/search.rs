//! The search engine, with the ledger.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use crate::{
    api::{annotation, is_index_name},
    document::dynamic,
    fault::Result,
    ledger::{Ledger, PipelineLedger},
    operator::{
        model::{IndexerNews, LedgerObservation, SearchObservation, VectorQueue, View},
        runtime::{clients::Clients, context::Context},
    },
    protocol::{records::StepOutcome, state::Phase},
    search::indices::Indices,
};

/// A health report that is older is from a pod that has gone.
const HEALTH_REPORT_LASTS: Duration = Duration::from_secs(25);

fn names_of_interest(view: View) -> Vec<String> {
    let names = view.names;
    let mut wanted = vec![
        names.alias.clone(),
        names.shadow_alias(),
        names.ledger_index(),
        names.ledger_alias(),
    ];
    wanted.extend([names.vector_cache_index(), names.vector_cache_alias()]);
    wanted.push(names.write_alias("r*"));
    wanted.push(names.index(&view.memory.desired.id));
    wanted.extend(view.known_revisions(None).iter().map(|id| names.index(id)));
    wanted.extend(view.state.held.iter().chain(&view.state.copy).cloned());
    wanted.extend(
        view.spec()
            .cutover
            .replace_index
            .iter()
            .map(|replace| replace.keep_as.clone()),
    );
    wanted.extend(
        view.spec()
            .index
            .aliases
            .keys()
            .filter(|name| is_index_name(name))
            .cloned(),
    );
    let is_plain_name = |pin: &&str| !pin.contains(['*', ',']) && !pin.starts_with(['_', '-', '<']);
    wanted.extend(view.pipeline.pin().filter(is_plain_name).map(Into::into));
    wanted
}

pub async fn observe(
    context: &Context,
    clients: &Clients,
    view: View<'_>,
) -> Result<SearchObservation> {
    let engine = clients.engine()?;
    let mut indices = engine.indices(&names_of_interest(view)).await?;
    // Only these can have members that the engine has mapped by itself.
    for revision in view
        .state
        .revisions
        .iter()
        .filter(|revision| revision.is_active())
    {
        let index = view.names.index(&revision.id);
        if dynamic::has_rules(&revision.mappings) && indices.has(&index) {
            indices.0.extend(engine.describe(&index).await?.0);
        }
    }
    let mut observation = SearchObservation::default();
    let owners: Vec<_> = indices
        .behind(&view.names.alias)
        .iter()
        .filter_map(|index| indices.get(index)?.owner())
        .collect();
    observation.rivals = context.claims.rivals(view.pipeline, &owners);
    for revision in view
        .state
        .revisions
        .iter()
        .filter(|revision| revision.phase() == Phase::Planned)
    {
        let index = view.names.index(&revision.id);
        if indices.has(&index) {
            // One whose shards are away stays Planned, and hides nothing else.
            let Ok(numbers) = engine.sequence_numbers(&index).await else {
                continue;
            };
            observation.written.insert(
                revision.id.clone(),
                numbers.iter().any(|highest| *highest >= 0),
            );
        }
    }
    let mut counted: BTreeSet<_> = view
        .state
        .revisions
        .iter()
        .map(|revision| view.names.index(&revision.id))
        .collect();
    counted.extend(view.live_index_in(&indices).map(Into::into));
    for index in counted.into_iter().filter(|index| indices.has(index)) {
        if let Ok(documents) = engine.count(&index).await {
            observation.documents.insert(index, documents);
        }
    }
    observation.indices = indices;
    Ok(observation)
}

pub async fn ledger(
    clients: &Clients,
    view: View<'_>,
    indices: &Indices,
) -> Result<LedgerObservation> {
    let engine = clients.engine()?;
    if !indices.has_ledger(view.names) {
        return Ok(LedgerObservation::default());
    }
    let pipeline_ledger = PipelineLedger::new(engine, view.names);
    let epoch = pipeline_ledger.epoch().await?;
    let lineages = pipeline_ledger.lineages().await?;
    let mut observation = LedgerObservation {
        epoch,
        lineages,
        revisions: BTreeMap::new(),
    };
    for revision in view.state.joined() {
        let ledger = Ledger::new(engine, view.names, &revision.id);
        let mut queue = None;
        let mut cut_texts = 0;
        if !revision.embeddings.is_empty() {
            // The queue is read first, since a document can leave it for the rejected ones.
            queue = vector_queue(&ledger).await?;
            cut_texts = ledger.count_cut_texts().await?;
        }
        observation.revisions.insert(
            revision.id.clone(),
            IndexerNews {
                queue,
                cut_texts,
                ..news(&ledger, view).await?
            },
        );
    }
    Ok(observation)
}

async fn vector_queue(ledger: &Ledger) -> Result<Option<VectorQueue>> {
    let queue = ledger.list_queue(1).await?;
    Ok(queue.oldest.first().map(|oldest| VectorQueue {
        documents: queue.total,
        since: oldest.since,
    }))
}

async fn news(ledger: &Ledger, view: View<'_>) -> Result<IndexerNews> {
    let gap = ledger.last_gap().await?;
    let rejected = ledger.count_rejections().await?;
    let reports = ledger
        .health_reports(view.now - HEALTH_REPORT_LASTS)
        .await?;
    let mut news = IndexerNews {
        gap,
        rejected,
        ..IndexerNews::default()
    };
    for report in reports {
        news.lags.merge(&report.lags);
        news.trouble = report.trouble.or(news.trouble);
        news.model_trouble = report.model_trouble.or(news.model_trouble);
        news.efforts.extend(report.efforts);
        news.is_engine_queueing |= report.was_queued;
        // Each pod counts for itself, and one's word will do.
        if report.warnings.len() >= news.warnings.len() {
            news.warnings = report.warnings;
        }
    }
    if view.state.open_request(annotation::REINDEX).is_some() {
        news.reindexed = ledger.reindex_progress().await?;
    }
    Ok(news)
}

pub async fn outcomes(clients: &Clients, view: View<'_>) -> Result<BTreeMap<String, StepOutcome>> {
    let mut found = BTreeMap::new();
    for revision in &view.state.revisions {
        let Some(run) = revision.run.as_ref().filter(|run| !run.pending.is_empty()) else {
            continue;
        };
        let ids: Vec<_> = run.pending.iter().map(|step| step.id(&run.id)).collect();
        let ledger = Ledger::new(clients.engine()?, view.names, &revision.id);
        let outcomes = ledger.outcomes(&ids).await?;
        found.extend(
            ids.into_iter()
                .zip(outcomes)
                .filter_map(|(id, outcome)| Some((id, outcome?))),
        );
    }
    Ok(found)
}
