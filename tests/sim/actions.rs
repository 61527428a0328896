//! What each action does to the world.

use std::collections::BTreeMap;

use indexpipe::{
    api::{DatabaseKind, Object, Reason, RevisionId},
    document::key::KeyRange,
    fault::Result,
    operator::model::*,
    protocol::{
        lineage::{Lineage, Site},
        state::{ComparedSearches, Revision},
    },
    search::indices::{IndexInfo, mappings_of},
    verify::{divergence::Divergence, searches::SearchReport, tally::Side},
};

use crate::{
    indexers, invariants,
    mysql::{self, connector::Task},
    observations::{reach, reach_connect},
    postgres,
    process::{Process, fail_if},
    spec::{Document, Table},
    world::{Connector, Index, Message, Pod, ROWS, World},
};

const RANGE_ROWS: usize = 3;

pub fn describe(action: &Action) -> String {
    match action {
        Action::Source(action) => format!("{action:?}"),
        Action::Slot(action) => format!("{action:?}"),
        Action::Kafka(action) => format!("{action:?}"),
        Action::Search(action) => format!("{action:?}"),
        Action::Searches(action) => format!("{action:?}"),
        Action::Kubernetes(action) => format!("{action:?}"),
        Action::Run(action) => format!("{} {:?}", action.revision, action.query),
        Action::Connect(ConnectAction::Configure(_)) => "configure the connector".into(),
        Action::Connect(ConnectAction::Remove(_)) => "remove the connector".into(),
        Action::Connect(ConnectAction::Leave(_)) => "remove the former connector".into(),
        Action::Connect(_) => "restart or resume the connector".into(),
    }
}

pub fn perform(
    world: &mut World,
    process: &Process,
    view: View,
    action: &Action,
) -> Result<ActionReply> {
    match action {
        Action::Source(action) => in_source(world, process, view, action),
        Action::Slot(action) => on_slot(world, process, action),
        Action::Connect(action) => in_connect(world, process, view, action),
        Action::Kafka(action) => in_kafka(world, view, action),
        Action::Search(action) => in_search(world, view, action),
        Action::Kubernetes(action) => in_kubernetes(world, process, view, action),
        Action::Run(action) => for_run(world, process, action),
        Action::Searches(action) => Ok(compare_searches(world, action)),
    }
}

/// The spec names no searches, so they are generated. An outage is part of their report.
fn compare_searches(world: &World, action: &SearchesAction) -> ActionReply {
    let report = SearchReport {
        live_index: action.live_index.clone(),
        generated: true,
        error: world.engine.is_down.then(|| "The engine is down.".into()),
        ..SearchReport::default()
    };
    ActionReply::Searches {
        revision: action.revision.clone(),
        compared: Box::new(ComparedSearches {
            inputs: action.inputs.clone(),
            report,
        }),
    }
}

fn in_source(
    world: &mut World,
    process: &Process,
    view: View,
    action: &SourceAction,
) -> Result<ActionReply> {
    match action {
        SourceAction::Plan(revision) => return plan(world, reach(world, process)?, revision),
        SourceAction::Compare { lineage, revisions } => {
            let database = reach(world, process)?;
            return compare(world, view, database, lineage, revisions);
        }
        SourceAction::OpenTickets { above } => {
            assert_eq!(world.kind, DatabaseKind::MySql, "these tickets never close");
            let database = reach(world, process)?;
            mysql::server::open_tickets(world, database, above.0);
        }
        SourceAction::Release => {
            let database = reach(world, process)?;
            match world.kind {
                DatabaseKind::Postgres => world.databases[database].publication = None,
                DatabaseKind::MySql => world.server_mut(database).mysql.own_schema = None,
            }
        }
        SourceAction::Leave(former) => leave_database(world, process, view, former)?,
        // No plan has `changedAt`.
        SourceAction::CreateChangedAtTable | SourceAction::DropChangedAtTable => {
            reach(world, process)?;
        }
    }
    Ok(ActionReply::Done)
}

fn on_slot(world: &mut World, process: &Process, action: &SlotAction) -> Result<ActionReply> {
    assert_eq!(world.kind, DatabaseKind::Postgres, "MySQL has no slots");
    let database = reach(world, process)?;
    postgres::source::perform(world, database, action)
}

fn plan(world: &World, database: usize, revision: &RevisionId) -> Result<ActionReply> {
    let document = world.kubernetes.document;
    let lacks_identity = world.databases[database].lacks_identity[Table::Tags as usize];
    fail_if(document.names_an_unknown_table, Reason::UnknownTable)?;
    fail_if(document.has_tags && lacks_identity, Reason::ReplicaIdentity)?;

    let planned = Planned {
        plan: document.plan(),
        warnings: Vec::new(),
        site: world.site(database),
    };
    Ok(ActionReply::Planned {
        revision: revision.clone(),
        planned: Box::new(planned),
    })
}

fn compare(
    world: &mut World,
    view: View,
    database: usize,
    lineage: &Lineage,
    revisions: &[RevisionId],
) -> Result<ActionReply> {
    if world.one_in(3) {
        return Ok(ActionReply::Pending);
    }
    let is_that_server = world.site(database).lineage.is_same_boot(lineage);
    fail_if(!is_that_server, Reason::SourceUnavailable)?;

    let mut by_revision = BTreeMap::new();
    for id in revisions {
        by_revision.insert(id.clone(), sample(world, view.revision(id), database)?);
    }
    Ok(ActionReply::Compared(Comparisons {
        lineage: lineage.clone(),
        by_revision,
    }))
}

fn sample(world: &World, revision: &Revision, database: usize) -> Result<SampleResult> {
    let index = world.names.index(&revision.id);
    fail_if(
        world.engine.is_down || !world.engine.indices.contains_key(&index),
        Reason::SearchUnavailable,
    )?;
    let found = world.differences(&index, database, has_tags(revision), 0..ROWS);
    Ok(SampleResult::Read(Divergence {
        source_documents: (0..ROWS)
            .filter_map(|id| world.expected(database, false, id))
            .count() as i64,
        missing_or_mismatched: found.missing.count + found.mismatched.count,
        index_documents: world.engine.indices[&index].count(),
        extra: found.extra.count,
    }))
}

fn leave_database(world: &mut World, process: &Process, view: View, former: &Site) -> Result<()> {
    let database = world.database_at(former);
    fail_if(
        !process.known_databases.contains(&database),
        Reason::SecretMissing,
    )?;
    fail_if(world.server(database).is_down, Reason::SourceUnavailable)?;
    match world.kind {
        DatabaseKind::Postgres => postgres::source::leave(world, process, database),
        DatabaseKind::MySql => mysql::source::leave(world, view, former),
    }
    Ok(())
}

fn in_connect(
    world: &mut World,
    process: &Process,
    view: View,
    action: &ConnectAction,
) -> Result<ActionReply> {
    let place = if let ConnectAction::Leave(former) = action {
        former
    } else {
        &view.spec().connect
    };
    if matches!(action, ConnectAction::Leave(_)) && place.is_managed() {
        if in_kubernetes(world, process, view, &KubernetesAction::RemoveWorker)?
            == ActionReply::Pending
        {
            return Ok(ActionReply::Pending);
        }
        fail_if(world.kafka.is_down, Reason::KafkaUnavailable)?;
        for topic in view.names.worker_topics() {
            world.delete_topic(&topic);
        }
        return Ok(ActionReply::Done);
    }
    let cluster = reach_connect(world, place)?;
    if matches!(action, ConnectAction::Remove(_)) {
        invariants::of_removing_the_connector(world, process);
    }
    let is_slow = world.one_in(4);
    let connect = &mut world.connects[cluster];
    match (action, &mut connect.connector) {
        (ConnectAction::Configure(config), connector) => {
            let is_paused = connector
                .as_ref()
                .is_some_and(|connector| connector.is_paused);
            *connector = Some(Connector {
                config: config.clone(),
                is_paused,
                failure: None,
                task: Task::Starting,
            });
        }
        (ConnectAction::Resume(_), Some(connector)) => connector.is_paused = false,
        (ConnectAction::Restart, Some(connector)) => {
            connector.failure = None;
            connector.task = Task::Starting;
        }
        (ConnectAction::Remove(_) | ConnectAction::Leave(_), Some(connector)) if is_slow => {
            connector.is_paused = true;
            return Ok(ActionReply::Pending);
        }
        (ConnectAction::Remove(Some(_)), _)
        | (ConnectAction::Remove(_) | ConnectAction::Leave(_), Some(_)) => {
            connect.connector = None;
            connect.offsets = None;
        }
        (ConnectAction::AskForOffsets, _) => {
            return Ok(ActionReply::HasOffsets(Some(connect.offsets.is_some())));
        }
        (_, None) => {}
    }
    Ok(ActionReply::Done)
}

fn in_kafka(world: &mut World, view: View, action: &KafkaAction) -> Result<ActionReply> {
    fail_if(world.kafka.is_down, Reason::KafkaUnavailable)?;
    let names = world.names.clone();
    match action {
        KafkaAction::EnsureTopic(topic) => {
            world
                .kafka
                .topics
                .entry(topic.name.clone())
                .or_default()
                .has_settings = true
        }
        KafkaAction::SkipToEnd { revision, .. } | KafkaAction::RemoveRevision(revision)
            if world.kubernetes.pods.contains_key(revision) =>
        {
            return Ok(ActionReply::Pending);
        }
        KafkaAction::SkipToEnd { revision, .. } => {
            let topic = world.kafka.topics.get(&names.changes_topic());
            fail_if(topic.is_none(), Reason::KafkaUnavailable)?;
            world
                .kafka
                .committed
                .insert(names.changes_group(revision), topic.unwrap().messages.len());
        }
        KafkaAction::Send { revision, work } => {
            let topic = world.kafka.topics.get_mut(&names.work_topic(revision));
            fail_if(topic.is_none(), Reason::KafkaUnavailable)?;
            topic.unwrap().messages.push(Message::Work(work.clone()));
        }
        KafkaAction::Trim { topic, before } => {
            let Some(end) = world
                .kafka
                .topics
                .get(topic)
                .map(|topic| topic.messages.len())
            else {
                return Ok(ActionReply::Done);
            };
            let before = before.as_ref().map_or(end, |before| before[0] as usize);
            fail_if(before > end, Reason::KafkaUnavailable)?;
            invariants::of_trimming(world, view, topic, before);
            let start = &mut world.kafka.topics.get_mut(topic).unwrap().start;
            *start = before.max(*start);
            world.count("a topic trimmed");
        }
        KafkaAction::RemoveRevision(revision) => {
            world.kafka.committed.remove(&names.changes_group(revision));
            world
                .kafka
                .foreign_commits
                .remove(&names.changes_group(revision));
            world.delete_topic(&names.work_topic(revision));
        }
        KafkaAction::RecordOwner(record) => {
            let has_topic = world.kafka.topics.contains_key(&names.markers_topic());
            fail_if(!has_topic, Reason::KafkaUnavailable)?;
            world.kafka.owner = Some((**record).clone());
        }
        KafkaAction::RemoveHistoriesExcept(kept) => {
            for topic in world.schema_histories() {
                if Some(&topic) != kept.as_ref() {
                    world.delete_topic(&topic);
                }
            }
        }
        KafkaAction::RemoveTopics => {
            for topic in names.worker_topics() {
                world.delete_topic(&topic);
            }
            world.kafka = Default::default();
        }
    }
    Ok(ActionReply::Done)
}

fn in_search(world: &mut World, view: View, action: &SearchAction) -> Result<ActionReply> {
    fail_if(world.engine.is_down, Reason::SearchUnavailable)?;
    let names = world.names.clone();
    match action {
        SearchAction::CreateLedger => {
            world.delete_index(&names.ledger_index());
            world
                .engine
                .indices
                .insert(names.ledger_index(), Index::default());
            world.put_alias(&names.ledger_alias(), Some(&names.ledger_index()));
        }
        SearchAction::RecordEpoch => {
            fail_if(!world.has_ledger(), Reason::SearchUnavailable)?;
            world.engine.ledger.epoch = world.engine.ledger.epoch.max(view.state.ledger_epoch);
        }
        SearchAction::RecordLineages => {
            fail_if(!world.has_ledger(), Reason::SearchUnavailable)?;
            world.engine.ledger.lineages = view.state.lineages();
        }
        SearchAction::RecordOwner(record) => {
            fail_if(!world.has_ledger(), Reason::SearchUnavailable)?;
            world.engine.ledger.owner = Some((**record).clone());
        }
        SearchAction::TidyLedger => world
            .engine
            .ledger
            .gaps
            .retain(|id, _| view.state.revision(id).is_some()),
        SearchAction::AddMappings { .. } => {
            unreachable!("no simulated document has undeclared members")
        }
        SearchAction::TakeOverIndex { .. } => unreachable!("no simulated index is made by a sync"),
        SearchAction::RemoveLedger => world.delete_index(&names.ledger_index()),
        SearchAction::CreateIndex { revision, settings } => {
            create_index(world, view.revision(revision), settings)
        }
        SearchAction::AddWriteAlias(revision) => {
            world.put_alias(&names.write_alias(revision), Some(&names.index(revision)))
        }
        SearchAction::Configure { index, settings } => {
            world
                .engine
                .indices
                .get_mut(index)
                .unwrap()
                .info
                .settings
                .extend(settings.clone());
        }
        SearchAction::MoveAlias { from, to, .. } => {
            assert_eq!(
                *from,
                world.behind(&names.alias),
                "the alias was moved on an old observation"
            );
            invariants::of_moving_readers(world, to);
            world.put_alias(&names.alias, Some(to));
            world.witness.served.insert(to.clone());
            world.witness.is_alias_displaced = false;
            world.witness.disturbed_at = world.now;
        }
        SearchAction::MoveShadowAlias { to, .. } => {
            world.put_alias(&names.shadow_alias(), to.as_deref())
        }
        SearchAction::ReleaseIndex {
            revision,
            delete: true,
        } => {
            invariants::of_deleting_an_index(world, &names.index(revision));
            world.delete_index(&names.index(revision));
            world.witness.served.remove(&names.index(revision));
        }
        SearchAction::ReleaseIndex { revision, .. } => {
            world.put_alias(&names.write_alias(revision), None)
        }
        SearchAction::ChangeAliases(_) | SearchAction::Refresh { .. } => {
            unreachable!("no history has further aliases, or waits")
        }
        SearchAction::CreateVectorCache
        | SearchAction::TidyVectorCache { .. }
        | SearchAction::RemoveVectorCache => {
            unreachable!("no simulated spec has embeddings")
        }
        SearchAction::CopyIndex { .. } | SearchAction::ReplaceIndex { .. } => {
            unreachable!("no index has the alias's name")
        }
    }
    Ok(ActionReply::Done)
}

fn has_tags(revision: &Revision) -> bool {
    revision.plan.tables.len() == 2
}

fn create_index(world: &mut World, revision: &Revision, settings: &Object) {
    let number = world.next();
    let mut mappings = mappings_of(revision, &world.names.owner());
    mappings["properties"] = serde_json::json!({});
    let mapping = mappings["_meta"]["variant"].as_u64().unwrap();
    let document = Document {
        has_tags: has_tags(revision),
        mapping,
        names_an_unknown_table: false,
    };
    let mut info = IndexInfo {
        aliases: Object::new(),
        mappings,
        settings: settings.clone(),
    };
    info.aliases
        .insert(world.names.write_alias(&revision.id), Default::default());
    info.settings
        .insert("index.number_of_shards".into(), "1".into());
    info.settings
        .insert("index.uuid".into(), number.to_string().into());
    let origin = Some((document, world.database_at(&revision.site().unwrap())));
    let replaced = world.engine.indices.insert(
        world.names.index(&revision.id),
        Index {
            info,
            sequence: -1,
            origin,
            ..Index::default()
        },
    );
    assert!(replaced.is_none(), "the index exists");
}

fn in_kubernetes(
    world: &mut World,
    process: &Process,
    view: View,
    action: &KubernetesAction,
) -> Result<ActionReply> {
    fail_if(world.kubernetes.is_down, Reason::KubernetesUnavailable)?;
    let kubernetes = &mut world.kubernetes;
    match action {
        KubernetesAction::ConfirmSpec => {}
        KubernetesAction::RunIndexers(id) => {
            let Some(uri) = process.uri else {
                return Ok(ActionReply::Pending);
            };
            let revision = view.revision(id);
            let source = revision.source.clone();
            kubernetes.plans.insert(
                id.clone(),
                StoredPlan {
                    plan: revision.plan.clone(),
                    embeddings: Vec::new(),
                    transform: None,
                    source: source.clone(),
                },
            );
            let is_kept = kubernetes
                .pods
                .get(id)
                .is_some_and(|pod| kubernetes.pauses_rollouts || pod.is_stopping);
            if !is_kept {
                kubernetes.pods.insert(
                    id.clone(),
                    Pod {
                        uri,
                        source,
                        has_tags: has_tags(revision),
                        is_stopping: false,
                    },
                );
            }
        }
        KubernetesAction::StopIndexers(id) => {
            if let Some(pod) = kubernetes.pods.get_mut(id) {
                pod.is_stopping = true;
            }
        }
        KubernetesAction::RunWorker => kubernetes.has_worker = true,
        KubernetesAction::RemoveWorker => {
            let had_worker = std::mem::take(&mut kubernetes.has_worker);
            if had_worker && view.pipeline.is_deleting() && view.spec().connect.is_managed() {
                invariants::of_removing_the_connector(world, process);
            }
            return Ok(ActionReply::done_if(!had_worker));
        }
        KubernetesAction::RemovePlan(id) => {
            kubernetes.plans.remove(id);
        }
        KubernetesAction::RemoveFinalizer => {
            kubernetes.is_gone = true;
            invariants::after_deletion(world);
        }
    }
    Ok(ActionReply::Done)
}

fn for_run(world: &mut World, process: &Process, action: &RunAction) -> Result<ActionReply> {
    let database = reach(world, process)?;
    fail_if(
        world.engine.is_down || world.engine.lacks_shards,
        Reason::SearchUnavailable,
    )?;
    let survey = |(side, name): (&Side, &String)| {
        let index = world.engine.indices.get(name);
        fail_if(index.is_none(), Reason::SearchUnavailable)?;
        let index = index.unwrap();
        Ok((
            *side,
            Survey {
                sequence_numbers: indexpipe::protocol::scan::Watermarks(vec![index.sequence]),
                documents: index.count(),
                is_quiet: true,
            },
        ))
    };
    let answer = match &action.query {
        RunQuery::OpenTransactions { .. } => {
            RunAnswer::OpenTransactions(world.server(database).postgres.has_long_transaction.into())
        }
        RunQuery::CutRanges { after, count, .. } => {
            let starts = (indexers::id_after(after).unwrap_or(0)..ROWS)
                .step_by(RANGE_ROWS)
                .take(*count);
            let key_before = |id: usize| {
                if (1..ROWS).contains(&id) {
                    indexers::key(id - 1)
                } else {
                    None
                }
            };
            RunAnswer::Ranges(
                starts
                    .map(|id| KeyRange {
                        after: key_before(id),
                        until: key_before(id + RANGE_ROWS),
                    })
                    .collect(),
            )
        }
        RunQuery::SequenceNumbers(indices) => {
            let numbers = indices
                .iter()
                .map(|index| survey(index).map(|(side, found)| (side, found.sequence_numbers)));
            RunAnswer::SequenceNumbers(numbers.collect::<Result<_>>()?)
        }
        RunQuery::Survey(indices) => {
            RunAnswer::Surveys(indices.iter().map(survey).collect::<Result<_>>()?)
        }
        RunQuery::Sample(_) if world.one_in(4) => return Ok(ActionReply::Pending),
        RunQuery::Sample(_) => RunAnswer::Samples {
            samples: Vec::new(),
            writes_before: 0,
        },
        RunQuery::Totals { .. } => RunAnswer::Totals(Totals::default()),
        RunQuery::AlignChangedAt { .. } => unreachable!("no plan has changedAt"),
    };
    Ok(ActionReply::Run {
        run: action.run.clone(),
        answer,
    })
}
