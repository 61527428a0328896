//! What must hold in every history. Each is judged by the world's own state, never by the operator's.

use std::time::Duration;

use indexpipe::{
    api::{Condition, Policy, Source, Status},
    operator::model::{Action, KafkaAction, SearchAction, View},
    protocol::state::{Phase, State},
};

use crate::{
    observations, other_cluster, postgres,
    process::Process,
    world::{Change, Message, OldBackup, ROWS, World, original_of},
};
use jiff::Timestamp;

/// Status never says Verified for longer than this after damage of any kind.
const DRIFT_FOUND_WITHIN: Duration = Duration::from_secs(180);

pub fn holds(status: &Status, kind: &str) -> bool {
    status.condition(kind).is_some_and(Condition::is_true)
}

/// Whether an event for this document has yet to reach the index's indexers.
fn is_on_its_way(world: &World, index: &str, database: usize, id: usize) -> bool {
    let is_its_row = |change: &Change| matches!(change, Change::Row(_, row) if *row == id);
    let is_in_the_log = world.unreadable(database).into_iter().any(is_its_row);

    let group = world
        .names
        .changes_group(world.names.revision_of(index).unwrap());
    let committed = world.kafka.committed.get(&group).copied().unwrap_or(0);
    let topic = world.kafka.topics.get(&world.names.changes_topic());
    let unread = topic.map_or(&[][..], |topic| {
        &topic.messages[committed.max(topic.start)..]
    });
    is_in_the_log
        || unread
            .iter()
            .any(|message| matches!(message, Message::Row(_, row) if *row == id))
}

/// The documents that differ from the source, and that nothing but a sweep will fix.
pub fn lost(world: &World, name: &str) -> Vec<usize> {
    let index = &world.engine.indices[name];
    let (document, database) = index.origin.unwrap();
    let is_lost = |&id: &usize| {
        let stored = index.documents[id];
        let is_hidden = stored.is_tampered && !stored.was_found_wrong;
        stored.content != world.expected(database, document.has_tags, id)
            && !is_hidden
            && !is_on_its_way(world, name, database, id)
    };
    (0..ROWS).filter(is_lost).collect()
}

pub fn of_any_action(world: &World, process: &Process, view: View, action: &Action) {
    other_cluster::require_no_harm(world, action);
    let pipeline = &world.kubernetes.pipeline;
    let is_renewal = matches!(
        action,
        Action::Kafka(KafkaAction::RecordOwner(_)) | Action::Search(SearchAction::RecordOwner(_))
    );
    assert!(
        pipeline.is_deleting() || !pipeline.is_suspended() || is_renewal,
        "it acted while suspended"
    );
    // These rest on nothing in the state, so they may come before a lost state has been rebuilt.
    let needs_no_state = view.state.epoch == 0 && (is_renewal || view.stands_back());
    assert!(
        pipeline.is_deleting() || view.state.epoch == process.saved_epoch || needs_no_state,
        "it acted before it saved"
    );
}

/// Readers never move to a partial or unproved index but by a pin.
pub fn of_moving_readers(world: &mut World, to: &str) {
    let pipeline = world.kubernetes.pipeline.clone();
    let revision = world.names.revision_of(to);
    if pipeline
        .pin()
        .is_some_and(|pin| pin == to || Some(pin) == revision)
    {
        return world.count("move by a pin");
    }
    let index = &world.engine.indices[to];
    let Some((document, database)) = index.origin else {
        assert!(
            world.witness.is_alias_displaced,
            "readers were moved to another's index"
        );
        return world.count("move to restore");
    };
    assert!(
        index.documents.iter().all(|stored| stored.was_loaded),
        "readers were moved to a partial index"
    );
    if world.witness.is_alias_displaced {
        return world.count("move to restore");
    }
    assert_eq!(
        document, world.kubernetes.document,
        "readers were moved to an index of another spec"
    );
    assert_eq!(
        Some(database),
        world.kubernetes.secret.map(|uri| uri.database),
        "readers were moved to another database"
    );
    assert!(
        index.documents.iter().all(|stored| stored.was_compared),
        "readers were moved to an unproved index"
    );
    assert_eq!(
        lost(world, to),
        [0; 0],
        "readers were moved to an index that has lost changes"
    );
    let needs_approval =
        pipeline.spec.cutover.policy == Some(Policy::Manual) && !world.witness.served.contains(to);
    assert!(
        !needs_approval || pipeline.spec.cutover.approve.as_deref() == revision,
        "readers were moved without approval"
    );
    let live = world
        .behind(&world.names.alias)
        .pop()
        .and_then(|live| world.engine.indices[&live].origin);
    if live.is_some_and(|(_, former)| world.are_strangers(former, database)) {
        let is_approved = pipeline.spec.cutover.approve.as_deref() == revision;
        assert!(
            is_approved,
            "readers were moved to another database's documents without approval"
        );
        world.count("move to another database");
    }
    world.count("move through the gate");
}

/// The readers' index never follows a server that has other documents. Any other index is that server's from here on.
pub fn of_believing_a_server(world: &mut World, state: &State) {
    for revision in state
        .revisions
        .iter()
        .filter(|revision| revision.is_active())
    {
        let name = world.names.index(&revision.id);
        let origin = world
            .engine
            .indices
            .get(&name)
            .and_then(|index| index.origin);
        let (Some((document, former)), Some(site)) = (origin, revision.site()) else {
            continue;
        };
        let database = world.database_at(&site);
        if database == former || original_of(database) != original_of(former) {
            continue;
        }
        let is_read =
            world.behind(&world.names.alias).contains(&name) && !world.witness.is_alias_displaced;
        assert!(
            !is_read || !world.are_strangers(former, database),
            "the readers' index follows a scrubbed copy"
        );
        world.engine.indices.get_mut(&name).unwrap().origin = Some((document, database));
        world.count(if is_read {
            "failover to a copy"
        } else {
            "a shadow follows a copy"
        });
    }
}

/// Notes that an old backup has just been restored, if the operator knows enough to tell: its
/// stored state shows how current the readers' index was.
pub fn expect_the_backup_to_be_refused(world: &mut World, database: usize) {
    let Some(index) = world.behind(&world.names.alias).pop() else {
        return;
    };
    let Some(live) = world
        .stored_state()
        .and_then(|state| state.revision(world.names.revision_of(&index)?))
    else {
        return;
    };
    let is_current =
        live.has_joined() && live.phase() == Phase::Loaded && live.current_as_of.is_some();
    if is_current && world.has_sound_state() {
        let boot = world.site(database).lineage.boot;
        world.witness.old_backup = Some(OldBackup { boot, index });
        world.count("MySQL: an old backup under a live index");
    }
}

/// The readers' index never follows an old backup that has other documents.
pub fn of_believing_a_backup(world: &World, state: &State) {
    let Some(backup) = &world.witness.old_backup else {
        return;
    };
    let id = world.names.revision_of(&backup.index).unwrap();
    let believed = state
        .revision(id)
        .and_then(|revision| revision.lineage.as_ref());
    assert!(
        believed.is_none_or(|believed| believed.boot != backup.boot),
        "the readers' index follows an old backup"
    );
}

fn drop_over_budget(world: &World) -> Option<bool> {
    let Source::Postgres(postgres) = &world.kubernetes.pipeline.spec.source else {
        unreachable!()
    };
    postgres.slot.as_ref()?.drop_over_budget
}

pub fn of_dropping_the_slot(world: &mut World, database: usize) {
    assert!(
        world
            .server(database)
            .postgres
            .slot
            .as_ref()
            .unwrap()
            .is_over_budget,
        "a slot was dropped within its budget"
    );
    if drop_over_budget(world).is_none() {
        world.count("a slot dropped by default");
    }
}

/// By default, a slot that is over its budget does not stay for long without a reader.
pub fn of_an_unread_slot(
    world: &World,
    database: usize,
    is_watching: bool,
    seen: &mut Option<(u32, Timestamp)>,
) {
    let is_guarded = is_watching
        && drop_over_budget(world).is_none()
        && !world.kubernetes.pipeline.is_suspended();
    let slot = world.server(database).postgres.slot.as_ref();
    let Some(slot) = slot.filter(|slot| {
        is_guarded && slot.is_over_budget && !postgres::connector::has_reader(world, slot)
    }) else {
        *seen = None;
        return;
    };
    seen.take_if(|(incarnation, since)| {
        *incarnation != slot.incarnation || *since < world.witness.disturbed_at
    });
    let (_, since) = *seen.get_or_insert((slot.incarnation, world.now));
    assert!(
        world.now < since + Duration::from_secs(60),
        "a slot with no reader fills the disk"
    );
}

pub fn of_deleting_an_index(world: &World, index: &str) {
    let is_read = world
        .behind(&world.names.alias)
        .iter()
        .any(|read| read == index);
    assert!(
        !is_read || world.kubernetes.pipeline.is_deleting(),
        "the readers' index was deleted"
    );
}

/// A slot keeps its reader until it can be dropped.
pub fn of_removing_the_connector(world: &World, process: &Process) {
    assert!(
        observations::reach(world, process).is_ok(),
        "the connector was removed while the slot could not be"
    );
}

/// Status tells the truth, and every loss opens a gap, as soon as the operator has observed it.
pub fn of_status(world: &World, process: &Process, status: &Status) {
    let flags = ["Ready", "Reconciling", "Stalled"].map(|kind| holds(status, kind));
    assert!(
        flags.iter().filter(|flag| **flag).count() <= 1,
        "kstatus cannot read this"
    );
    let stored = world
        .kubernetes
        .pipeline
        .status
        .as_ref()
        .and_then(|stored| stored.state_epoch);
    let has_state =
        status.state_epoch != stored || status.state_epoch == Some(process.saved_epoch as i64);
    assert!(
        status.state_epoch <= Some(world.witness.highest_epoch as i64),
        "it told of an unsaved state"
    );
    let is_cut_off = [
        "KubernetesUnavailable",
        "KubernetesRefused",
        "StateUnreadable",
        "TimedOut",
        "InternalError",
    ]
    .contains(&status.condition("Ready").unwrap().reason.as_str());
    of_silent_damage(world, status);
    let has_observed = world.witness.clear_observation_at > world.witness.disturbed_at;
    let stands_back = status
        .condition("Ready")
        .unwrap()
        .message
        .contains("another cluster");
    if !has_observed
        || !has_state
        || is_cut_off
        || stands_back
        || world.kubernetes.pipeline.is_deleting()
    {
        return;
    }
    // The epoch in status is what gives an older copy of the state away, so it must not go back.
    assert!(status.state_epoch >= stored, "it believed an older state");
    let behind = world.behind(&world.names.alias);
    let origin = behind
        .first()
        .and_then(|live| world.engine.indices[live].origin);
    let database = world.kubernetes.secret.map(|uri| uri.database);
    if let Some(live) = behind.first() {
        assert_eq!(
            status.live.as_ref().map(|live| &live.index),
            Some(live),
            "status names another live index"
        );
    }
    if holds(status, "Ready") {
        assert!(!world.engine.lacks_shards, "Ready, with a shard away");
        assert_eq!(
            origin.map(|(document, _)| document),
            Some(world.kubernetes.document),
            "Ready, with another spec served"
        );
    }
    if holds(status, "Serving") {
        assert_eq!(
            origin.map(|(_, database)| database),
            database,
            "Serving, from another database"
        );
    }
    let is_own_verified = holds(status, "Verified")
        && status
            .live
            .as_ref()
            .is_some_and(|live| live.revision.is_some());
    if is_own_verified && origin.is_some() {
        assert_eq!(
            origin.map(|(_, database)| database),
            database,
            "Verified, against another database"
        );
        let mut lost = lost(world, &behind[0]);
        // A comparison that has found one may not have ended yet.
        lost.retain(|&id| !world.engine.indices[&behind[0]].documents[id].is_tampered);
        assert_eq!(lost, [0; 0], "Verified, although changes were lost");
    }
}

/// Returns since when readers have had a document that is wrong with no sign of that, if they have one.
pub fn silently_wrong_since(world: &World) -> Option<Timestamp> {
    let live = world.behind(&world.names.alias).pop()?;
    let index = &world.engine.indices[&live];
    let (document, database) = index.origin.filter(|_| world.has_silent_damage)?;
    let mut since = Vec::new();
    for (id, stored) in index.documents.iter().enumerate() {
        let is_wrong = stored.content != world.expected(database, document.has_tags, id);
        if stored.is_tampered && is_wrong {
            since.push(stored.tampered_at.max(world.witness.alias_moved_at));
        }
    }
    since.into_iter().min()
}

pub fn of_silent_damage(world: &World, status: &Status) {
    let is_overdue =
        silently_wrong_since(world).is_some_and(|since| world.now > since + DRIFT_FOUND_WITHIN);
    assert!(
        !is_overdue || !holds(status, "Verified"),
        "Verified, long after damage that left no sign"
    );
}

/// No message goes that a running revision has yet to index.
pub fn of_trimming(world: &World, view: View, topic: &str, before: usize) {
    for revision in view.state.joined().filter(|revision| revision.is_running()) {
        let (names, id) = (&world.names, &revision.id);
        let groups = [
            (names.changes_topic(), names.changes_group(id)),
            (names.work_topic(id), names.work_group(id)),
        ];
        for (_, group) in groups.iter().filter(|(read, _)| read == topic) {
            let committed = world.kafka.committed.get(group).copied().unwrap_or(0);
            assert!(
                before <= committed.max(world.kafka.topics[topic].start),
                "it trimmed what was unread"
            );
        }
    }
}

/// Status vouches for nothing that the operator can no longer see to.
pub fn after_a_panic(world: &World) {
    let kubernetes = &world.kubernetes;
    if let Some(status) = &kubernetes.pipeline.status
        && !kubernetes.is_down
        && !kubernetes.refuses_status
    {
        assert!(
            !holds(status, "Ready") && !holds(status, "Verified"),
            "a panic left no trace in status"
        );
    }
}

/// No slot is left without a reader or a warning, and no connector runs unknown.
pub fn at_rest(world: &World, status: &Status) {
    let is_told = |what: &str| status.warnings.iter().any(|warning| warning.contains(what));
    for slot in postgres::server::slots(world) {
        let is_named = is_told(&world.source_id(slot.database).system_id);
        assert!(
            postgres::connector::has_reader(world, slot) || is_named,
            "a slot has neither a reader nor a warning"
        );
    }
    let connectors = world
        .connects
        .iter()
        .filter(|connect| connect.connector.is_some())
        .count();
    assert!(
        connectors == 1 || is_told("former Kafka Connect"),
        "a former connector is left"
    );
    assert!(
        world.schema_histories().len() <= 1,
        "a former schema history is left"
    );
    let wants_worker = world.kubernetes.pipeline.spec.connect.is_managed();
    assert!(
        world.kubernetes.has_worker == wants_worker || is_told("own worker"),
        "a worker is left"
    );
}

pub fn after_deletion(world: &World) {
    let has_record = !world.witness.has_undetected_older_state
        || world
            .kubernetes
            .pipeline
            .status
            .as_ref()
            .is_some_and(|status| status.revisions().next().is_some());
    let is_any_away = world.engine.is_down
        || world.kafka.is_down
        || world.kubernetes.secret.is_none()
        || world.kubernetes.denies_secrets
        || world.connects.iter().any(|connect| connect.is_down)
        || world.servers.iter().any(|server| server.is_down);
    // A documented limit: the pipeline then looks like one that never began.
    if !has_record && is_any_away {
        return;
    }
    let is_told = |what: &str| world.witness.left_behind.contains(what);
    assert!(
        postgres::server::slots(world).next().is_none() || is_told("slot"),
        "a slot is left"
    );
    // A former primary keeps its copy of the schema, since it may have become a replica.
    let own_schema = &world.server(world.present_database()).mysql.own_schema;
    let is_known_server = world.kubernetes.secret.is_some();
    assert!(
        own_schema.is_none() || !is_known_server || is_told("schema"),
        "the pipeline's schema is left"
    );
    assert!(
        world
            .connects
            .iter()
            .all(|connect| connect.connector.is_none())
            || is_told("connector")
            || is_told("topics"),
        "a connector is left"
    );
    assert!(
        world.kafka.topics.is_empty() || is_told("topics") || is_told("connector"),
        "a topic is left"
    );
    assert!(
        !world.has_ledger() || is_told("ledger"),
        "the ledger is left"
    );
}
