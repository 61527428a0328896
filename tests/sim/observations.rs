//! What the operator sees of the world. Like the real observers, these ask only about what its state leads them to.

use std::collections::BTreeMap;

use indexpipe::{
    api::{Connect, DatabaseKind, Reason, RevisionId},
    fault::{Fault, Result},
    operator::{decide::capture::topics, model::*},
    protocol::{lineage::Site, state::Revision},
    search::{indices::Indices, shards::Shard},
    source::connector::ConnectorLogin,
    stream::{
        Offsets, TopicState,
        connect::{ConnectorActivity, ConnectorState},
    },
};

use crate::{
    indexers, mysql, other_cluster, postgres,
    process::{Process, fail_if},
    spec::{CONNECT_URLS, OWN_WORKER},
    world::{ROWS, World},
};

pub fn observe(world: &mut World, process: &mut Process, view: View, depth: Depth) -> Observation {
    let sees_stream = view.state.has_captured() && !view.pipeline.is_deleting();
    let mut observation = Observation::default();
    if sees_stream && !world.kafka.is_down {
        observation.offsets = Some(Ok(offsets(world, view)));
    }
    if !world.engine.is_down && world.has_ledger() {
        let ids = view
            .state
            .revisions
            .iter()
            .flat_map(|revision| view.pending_steps(revision));
        observation.outcomes = Some(Ok(ids
            .filter_map(|id| Some((id.clone(), world.engine.ledger.outcomes.get(&id)?.clone())))
            .collect()));
    }
    if depth == Depth::Quick {
        return observation;
    }
    other_cluster::note_observation(world);
    let search = search(world);
    let ledger =
        fail_if(world.engine.is_down, Reason::SearchUnavailable).map(|()| ledger(world, view));
    let mut full = FullObservation {
        source: Some(source(world, process, view)),
        kafka_owner: Some(
            fail_if(world.kafka.is_down, Reason::KafkaUnavailable).map(|()| Ownership {
                record: world.kafka.owner.clone(),
                is_in_use: !world.kafka.topics.is_empty(),
                has_indexers: has_indexers(world),
            }),
        ),
        topics: sees_stream.then(|| topics(world, view)),
        connector: (!view.state.revisions.is_empty() || view.pipeline.is_deleting())
            .then(|| connector(world, view)),
        deployments: Some(Ok(deployments(world, view))),
        connection: process.uri.map(indexers::connection),
        ..FullObservation::default()
    };
    if let (Ok(search), Ok(ledger)) = (&search, &ledger) {
        if view.is_state_behind(Some(ledger)) || !view.unknown_revisions(&search.indices).is_empty()
        {
            full.plans = Some(Ok(world.kubernetes.plans.clone()));
        }
        if full.source.as_ref().is_some_and(Result::is_ok) && !world.kafka.is_down {
            world.witness.clear_observation_at = world.now;
        }
    }
    full.search = Some(search);
    full.ledger = Some(ledger);
    if full.shows_indexers_without_owner() {
        full.has_own_indexers = Some(Ok(!world.kubernetes.pods.is_empty()));
    }
    observation.full = Some(full);
    observation
}

/// The database that the operator's URI leads to, if it answers.
pub fn reach(world: &World, process: &Process) -> Result<usize> {
    let uri = process
        .uri
        .ok_or_else(|| Fault::new(Reason::SecretMissing, "simulated"))?;
    fail_if(
        world.server(uri.database).is_down,
        Reason::SourceUnavailable,
    )?;
    Ok(uri.database)
}

fn source(world: &World, process: &mut Process, view: View) -> Result<SourceObservation> {
    let database = reach(world, process)?;
    let audited: Vec<&Revision> = if view.pipeline.is_deleting() {
        Vec::new()
    } else {
        view.state.captured().collect()
    };
    let log = match world.kind {
        DatabaseKind::Postgres => {
            Log::Slot(postgres::source::observe_log(world, database, &audited))
        }
        DatabaseKind::MySql => Log::Binlog(mysql::source::observe_log(world, database, view)?),
    };
    process.known_databases.insert(database);

    let mut estimated_rows = BTreeMap::new();
    let mut fits = BTreeMap::new();
    for revision in audited {
        for used in &revision.plan.tables {
            estimated_rows.insert(used.name.clone(), ROWS as i64);
        }
        let fit = match world.kind {
            DatabaseKind::Postgres => postgres::source::fit(world, database, revision),
            DatabaseKind::MySql => mysql::source::fit(world, database, revision),
        };
        fits.insert(revision.id.clone(), fit);
    }

    // The host tells the simulated connector which database to read.
    let login = ConnectorLogin {
        host: database.to_string(),
        ..ConnectorLogin::default()
    };
    let Site { id, lineage } = world.site(database);
    Ok(SourceObservation {
        id,
        lineage,
        log,
        estimated_rows,
        has_changed_at_table: false,
        fits,
        login: Ok(login),
    })
}

fn topics(world: &World, view: View) -> Result<BTreeMap<String, Option<TopicState>>> {
    fail_if(world.kafka.is_down, Reason::KafkaUnavailable)?;
    let state = |name: &String| {
        world.kafka.topics.get(name).map(|topic| TopicState {
            partitions: 1,
            has_settings: topic.has_settings,
            takes_writes: true,
        })
    };
    Ok(topics::wanted(view)
        .into_iter()
        .map(|topic| (topic.name.clone(), state(&topic.name)))
        .collect())
}

fn offsets(world: &World, view: View) -> BTreeMap<RevisionId, GroupOffsets> {
    let of = |topic: String, group: String| {
        let topic = world.kafka.topics.get(&topic)?;
        let committed = world.kafka.committed.get(&group).copied().unwrap_or(0);
        let foreign_commit = world.kafka.foreign_commits.get(&group);
        Some(Offsets {
            foreign_commits: foreign_commit
                .map(|&offset| (0, offset as i64))
                .into_iter()
                .collect(),
            start: vec![topic.start as i64],
            committed: vec![committed as i64],
            end: vec![topic.messages.len() as i64],
        })
    };
    let names = &world.names;
    let both = |id: &RevisionId| {
        let changes = of(names.changes_topic(), names.changes_group(id))?;
        Some((
            id.clone(),
            GroupOffsets {
                changes,
                work: of(names.work_topic(id), names.work_group(id))?,
                clock: None,
            },
        ))
    };
    view.state
        .joined()
        .filter(|revision| revision.is_following())
        .filter_map(|revision| both(&revision.id))
        .collect()
}

/// The Connect cluster at this address, if it answers.
pub fn reach_connect(world: &World, place: &Connect) -> Result<usize> {
    let cluster = CONNECT_URLS
        .iter()
        .position(|url| *url == place.url.as_deref())
        .unwrap();
    fail_if(
        cluster == OWN_WORKER && !world.kubernetes.has_worker,
        Reason::ConnectorStarting,
    )?;
    fail_if(world.connects[cluster].is_down, Reason::ConnectUnavailable).map(|()| cluster)
}

fn connector(world: &World, view: View) -> Result<Option<ConnectorState>> {
    if view.pipeline.is_deleting() && view.spec().connect.is_managed() {
        return Ok(None);
    }
    let cluster = reach_connect(world, &view.spec().connect)?;
    let connect = &world.connects[cluster];
    let Some(connector) = &connect.connector else {
        return Ok(None);
    };

    let activity = match connector.failure {
        _ if connector.is_paused => ConnectorActivity::Halted,
        Some(trace) => ConnectorActivity::Failed {
            trace: trace.into(),
        },
        None => ConnectorActivity::Running,
    };
    let position = match world.kind {
        DatabaseKind::Postgres => None,
        DatabaseKind::MySql => Some(format!("{:?}", connect.offsets)),
    };
    Ok(Some(ConnectorState {
        config: connector.config.clone(),
        activity,
        flaw: None,
        position,
    }))
}

fn has_indexers(world: &World) -> bool {
    !world.kubernetes.pods.is_empty() && world.kubernetes.pipeline.spec.consumers > 0
}

fn search(world: &World) -> Result<SearchObservation> {
    fail_if(world.engine.is_down, Reason::SearchUnavailable)?;
    let indices = &world.engine.indices;
    let mut found = SearchObservation::default();
    for (name, index) in indices {
        if world.engine.lacks_shards && index.origin.is_some() {
            let fault = Fault::new(Reason::SearchUnavailable, "simulated");
            found.count_faults.insert(name.clone(), fault);
            continue;
        }
        let shard = Shard {
            history: index.history.to_string(),
            highest: index.sequence,
            replicated: index.sequence,
            stored: index.count(),
        };
        found.shards.insert(name.clone(), [(0, shard)].into());
        found.documents.insert(name.clone(), index.count());
    }
    Ok(SearchObservation {
        indices: Indices(
            indices
                .iter()
                .map(|(name, index)| (name.clone(), index.info.clone()))
                .collect(),
        ),
        ..found
    })
}

fn ledger(world: &World, view: View) -> LedgerObservation {
    let ledger = &world.engine.ledger;
    let news = |id: &RevisionId| {
        (
            id.clone(),
            IndexerReports {
                gap: ledger.gaps.get(id.as_str()).cloned(),
                foreign_version: ledger.foreign_versions.get(id.as_str()).cloned(),
                ..IndexerReports::default()
            },
        )
    };
    let revisions = view
        .state
        .joined()
        .map(|revision| news(&revision.id))
        .collect();
    LedgerObservation {
        owner: Ownership {
            record: ledger.owner.clone(),
            is_in_use: world.has_ledger(),
            has_indexers: world.has_ledger() && has_indexers(world),
        },
        epoch: ledger.epoch,
        lineages: ledger.lineages.clone(),
        revisions,
    }
}

fn deployments(world: &World, view: View) -> BTreeMap<RevisionId, Indexers> {
    let running = view
        .known_revisions(None)
        .into_iter()
        .filter(|id| world.kubernetes.pods.contains_key(id));
    running
        .map(|id| {
            (
                id,
                Indexers {
                    pods: 1,
                    ..Indexers::default()
                },
            )
        })
        .collect()
}
