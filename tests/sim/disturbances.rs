//! What users do, and what goes wrong.

use indexpipe::{
    api::{Continuous, DatabaseKind, DeletionPolicy, Policy, Span, annotation},
    protocol::state::State,
};

use crate::{
    damage,
    mysql::disturbances as mysql,
    other_cluster,
    postgres::{disturbances as postgres, server::slots},
    spec::{CONNECT_URLS, Document, Table},
    world::{COPY, Database, FOREIGN_INDEX, Index, ROWS, StoredDocument, World},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

pub struct Disturbance {
    pub name: &'static str,
    /// How often it is drawn, against the others.
    weight: usize,
    pub happen: fn(&mut World),
}

const fn weighted(name: &'static str, weight: usize, happen: fn(&mut World)) -> Disturbance {
    Disturbance {
        name,
        weight,
        happen,
    }
}

#[rustfmt::skip]
const WITH_ANY_DATABASE: &[Disturbance] = &[
    weighted("edit the document", 10, edit_the_document),
    weighted("change the policy", 2, change_the_policy),
    weighted("approve", 3, approve),
    weighted("pin or unpin", 4, pin_or_unpin),
    weighted("request", 4, request),
    weighted("start or stop the continuous sweep", 3, start_or_stop_the_continuous_sweep),
    weighted("suspend or resume", 2, suspend_or_resume),
    weighted("scale", 1, scale),
    weighted("move to the other Connect", 2, move_to_the_other_connect),
    weighted("point at another database", 4, point_at_another_database),
    weighted("point at a copy of the database", 4, point_at_a_copy),
    weighted("leave pods on a stale clone", 1, leave_pods_on_a_stale_clone),
    weighted("delete the Secret", 1, delete_the_secret),
    weighted("delete the pipeline", 2, delete_the_pipeline),
    weighted("outage", 8, outage),
    weighted("end all outages", 8, end_outages),
    weighted("replace a table with an empty one", 2, empty_a_table),
    weighted("damage the connector", 3, damage_the_connector),
    weighted("damage a topic", 3, damage_a_topic),
    weighted("delete an index", 2, delete_an_index),
    weighted("delete the ledger", 1, delete_the_ledger),
    weighted("remove a write alias", 1, remove_a_write_alias),
    weighted("move the alias by hand", 2, move_the_alias),
    weighted("tamper with a document", 2, damage::tamper),
    weighted("take a shard back", 2, damage::take_a_shard_back),
    weighted("reset the offsets", 2, damage::reset_the_offsets),
    weighted("change an analyser", 1, damage::change_an_analyser),
    weighted("another cluster takes the names", 2, other_cluster::arrive),
    weighted("delete a revision's objects", 1, delete_objects),
    weighted("lose the state", 3, lose_the_state),
    weighted("restore an older state", 3, restore_an_older_state),
    weighted("write junk in the state", 1, write_junk),
];

#[rustfmt::skip]
const WITH_POSTGRES: &[Disturbance] = &[
    weighted("crash the database", 2, postgres::crash),
    weighted("fail over", 1, postgres::fail_over),
    weighted("restore the database in place", 1, postgres::restore_in_place),
    weighted("narrow or widen an identity", 2, postgres::narrow_or_widen_an_identity),
    weighted("damage the publication", 2, postgres::damage_the_publication),
    weighted("damage the slot", 3, postgres::damage_the_slot),
    weighted("fill the slot", 3, postgres::fill_the_slot),
];

#[rustfmt::skip]
const WITH_MYSQL: &[Disturbance] = &[
    weighted("crash the database", 5, mysql::crash),
    weighted("fail over", 3, mysql::fail_over),
    weighted("restore an old backup in place", 3, mysql::restore_an_old_backup),
    weighted("reset the binlog", 3, mysql::reset_the_binlog),
    weighted("purge the binlog", 4, mysql::purge_the_binlog),
    weighted("lose the connector's offsets", 5, mysql::lose_the_offsets),
    weighted("lose the schema history", 3, mysql::lose_the_schema_history),
    weighted("drop the pipeline's schema", 3, mysql::drop_the_own_schema),
    weighted("change the binlog's format", 1, mysql::change_the_binlog_format),
];

#[rustfmt::skip]
const SILENT_DAMAGE: &[Disturbance] = &[
    weighted("tamper with a document", 15, damage::tamper),
    weighted("drop an event", 15, damage::drop_an_event),
];

/// After these the operator restarts more often than not, since one that keeps running just writes
/// its state again.
pub const WHILE_IT_IS_DOWN: [&str; 2] = ["lose the state", "restore an older state"];

/// Draws one of the disturbances that can befall the world's kind of database.
pub fn draw(world: &mut World) -> &'static Disturbance {
    let with_this_database = match world.kind {
        DatabaseKind::Postgres => WITH_POSTGRES,
        DatabaseKind::MySql => WITH_MYSQL,
    };
    let silent_damage = if world.has_silent_damage {
        SILENT_DAMAGE
    } else {
        &[]
    };
    let mut lots = Vec::new();
    for disturbance in WITH_ANY_DATABASE
        .iter()
        .chain(with_this_database)
        .chain(silent_damage)
    {
        lots.extend(std::iter::repeat_n(disturbance, disturbance.weight));
    }
    world.random.choice(lots).unwrap()
}

pub fn set_document(world: &mut World, document: Document) {
    world.kubernetes.document = document;
    world.edit(|pipeline| document.write_to(pipeline));
}

pub fn add_a_foreign_index(world: &mut World) {
    let documents = [StoredDocument {
        content: Some([1, 1]),
        ..StoredDocument::default()
    }; ROWS];
    world.engine.indices.insert(
        FOREIGN_INDEX.into(),
        Index {
            documents,
            ..Index::default()
        },
    );
}

fn edit_the_document(world: &mut World) {
    let document = Document {
        has_tags: world.random.bool(),
        mapping: world.random.u64(..2),
        names_an_unknown_table: world.one_in(8),
    };
    set_document(world, document);
}

fn change_the_policy(world: &mut World) {
    let policy = world.random.bool().then_some(Policy::Manual);
    let soak = world.random.bool().then_some(Span::seconds(15));
    let rollback_window = world.random.bool().then_some(Span::seconds(5));
    world.edit(|pipeline| {
        pipeline.spec.cutover.policy = policy;
        pipeline.spec.cutover.soak = soak;
        pipeline.spec.cutover.rollback_window = rollback_window;
    });
}

pub fn sweep_continuously(world: &mut World, is_on: bool) {
    world.edit(|pipeline| {
        pipeline.spec.sweep.continuous = is_on.then_some(Continuous { rows_per_second: 3 });
        pipeline.spec.sweep.every = (!is_on).then_some(Span::seconds(0));
    });
}

fn start_or_stop_the_continuous_sweep(world: &mut World) {
    let is_on = world.kubernetes.pipeline.spec.sweep.continuous.is_some();
    sweep_continuously(world, !is_on);
}

fn suspend_or_resume(world: &mut World) {
    world.edit(|pipeline| pipeline.spec.suspend = Some(!pipeline.is_suspended()));
}

fn scale(world: &mut World) {
    world.edit(|pipeline| pipeline.spec.consumers = (pipeline.spec.consumers + 2) % 3);
}

fn delete_the_secret(world: &mut World) {
    world.kubernetes.secret = None;
}

pub fn approve(world: &mut World) {
    world.edit(|pipeline| {
        pipeline.spec.cutover.approve = pipeline
            .status
            .as_ref()
            .and_then(|status| status.shadow.clone()?.revision)
    });
}

pub fn own_index(world: &mut World) -> Option<String> {
    let own = world
        .engine
        .indices
        .iter()
        .filter(|(_, index)| index.origin.is_some());
    world
        .random
        .choice(own.map(|(name, _)| name.clone()).collect::<Vec<_>>())
}

fn pin_or_unpin(world: &mut World) {
    let pin = if world.kubernetes.pipeline.pin().is_some() {
        None
    } else if world.one_in(6) {
        Some(FOREIGN_INDEX.into())
    } else {
        own_index(world)
    };
    world.annotate(annotation::PIN, pin);
}

fn request(world: &mut World) {
    let key = annotation::REQUESTS[world.random.usize(..3)];
    let value = world.next().to_string();
    world.annotate(key, Some(value));
}

/// The state is lost, and until it is rebuilt, only an index tells of a database that a connector still names.
fn depends_on_an_index(world: &World) -> bool {
    let database = world.kubernetes.secret.map(|uri| uri.database);
    let mut connectors = world
        .connects
        .iter()
        .filter_map(|connect| connect.connector.as_ref());
    !world.has_sound_state() && connectors.any(|connector| Some(connector.database()) != database)
}

fn is_all_in_one_place(world: &World) -> bool {
    let url = world.kubernetes.pipeline.spec.connect.url.as_deref();
    let has_other_connector = CONNECT_URLS
        .iter()
        .zip(&world.connects)
        .any(|(other, connect)| *other != url && connect.connector.is_some());
    let Some(uri) = world.kubernetes.secret else {
        return false;
    };
    // A connector that still names a former database makes a slot there. Once the state is lost,
    // the operator learns of that database only from an index that was built from it. It does not
    // look at the indices for that while the pipeline is being deleted.
    let is_deleting = world.kubernetes.pipeline.is_deleting();
    let is_untold = |database: usize| {
        let mut origins = world
            .engine
            .indices
            .iter()
            .filter(|(name, _)| is_recoverable(world, name))
            .filter_map(|(_, index)| index.origin);
        database != uri.database && (is_deleting || origins.all(|(_, origin)| origin != database))
    };
    let mut connectors = world
        .connects
        .iter()
        .filter_map(|connect| connect.connector.as_ref());
    !has_other_connector
        && !connectors.any(|connector| is_untold(connector.database()))
        && slots(world).all(|slot| slot.database == uri.database)
}

/// Says whether a rebuild of the state would learn from this index, which takes its write alias
/// and its plan.
fn is_recoverable(world: &World, index: &str) -> bool {
    world.names.revision_of(index).is_some_and(|revision| {
        let has_write_alias = !world.behind(&world.names.write_alias(revision)).is_empty();
        has_write_alias && world.kubernetes.plans.contains_key(revision)
    })
}

/// The former cluster is known from the state alone, so a loss of the state would hide it.
fn move_to_the_other_connect(world: &mut World) {
    if world.has_sound_state() {
        let url = CONNECT_URLS[world.random.usize(..3)];
        world.edit(|pipeline| pipeline.spec.connect.url = url.map(Into::into));
    }
}

fn point_at_another_database(world: &mut World) {
    if world.has_sound_state() && !world.kubernetes.pipeline.is_deleting() {
        let database = if world.present_database() == 0 {
            world.random.usize(1..3)
        } else {
            0
        };
        if let Some(uri) = &mut world.kubernetes.secret {
            uri.database = database;
        }
        world.kubernetes.pauses_rollouts |= world.one_in(3);
    }
}

/// It may be a standby that is promoted, or a snapshot that is started. It may be scrubbed, as for staging.
fn point_at_a_copy(world: &mut World) {
    let is_in_use = world.server(COPY).started != 0;
    if is_in_use
        || world.present_database() != 0
        || !world.has_sound_state()
        || world.kubernetes.pipeline.is_deleting()
    {
        return;
    }
    let original = &world.databases[0];
    world.databases[COPY] = Database {
        publication: original.publication.clone(),
        is_scrubbed: world.random.bool(),
        ..*original
    };
    if world.databases[COPY].is_scrubbed {
        let kept = world.random.usize(1..=ROWS);
        world.databases[COPY].rows[0] =
            std::array::from_fn(|id| if id < kept { world.next() } else { 0 });
    }
    match world.kind {
        DatabaseKind::Postgres => postgres::start_the_copy(world),
        DatabaseKind::MySql => mysql::start_the_copy(world),
    }
    if let Some(uri) = &mut world.kubernetes.secret {
        uri.database = COPY;
    }
    world.kubernetes.pauses_rollouts |= world.one_in(3);
}

/// As after a switch-over, when the pods still reach the former primary.
fn leave_pods_on_a_stale_clone(world: &mut World) {
    world.kubernetes.pauses_rollouts = true;
    if let Some(uri) = &mut world.kubernetes.secret {
        uri.spelling += 1;
    }
    for pod in world.kubernetes.pods.values_mut() {
        pod.uri.is_stale_clone = true;
    }
}

fn delete_the_pipeline(world: &mut World) {
    if depends_on_an_index(world) {
        return;
    }
    let deleted_at = Time(world.now);
    let policy = world.random.bool().then_some(DeletionPolicy::Delete);
    if world.kubernetes.pipeline.is_deleting() || world.one_in(6) {
        world.annotate(annotation::ABANDON, Some("true".into()));
    }
    world.edit(|pipeline| {
        pipeline.spec.deletion_policy = policy;
        pipeline
            .metadata
            .deletion_timestamp
            .get_or_insert(deleted_at);
    });
    world.kubernetes.is_gone = !world.kubernetes.has_finalizer;
}

fn switches(world: &mut World) -> Vec<&mut bool> {
    let kubernetes = &mut world.kubernetes;
    let mut switches = vec![
        &mut world.kafka.is_down,
        &mut world.engine.is_down,
        &mut world.engine.lacks_shards,
        &mut kubernetes.is_down,
    ];
    switches.extend([
        &mut kubernetes.refuses_status,
        &mut kubernetes.denies_secrets,
        &mut kubernetes.pauses_rollouts,
    ]);
    switches.extend(world.servers.iter_mut().flat_map(|server| {
        [
            &mut server.is_down,
            &mut server.postgres.has_long_transaction,
        ]
    }));
    switches.extend(
        world
            .connects
            .iter_mut()
            .map(|connect| &mut connect.is_down),
    );
    switches
}

fn outage(world: &mut World) {
    let choice = world.random.usize(..);
    let mut switches = switches(world);
    *switches.remove(choice % switches.len()) = true;
}

pub fn end_outages(world: &mut World) {
    for is_on in switches(world) {
        *is_on = false;
    }
}

/// Empties a table in a way that gives no events, and that shows only in the catalog.
fn empty_a_table(world: &mut World) {
    let database = world.present_database();
    world.databases[database].rows[Table::Tags as usize] = [0; ROWS];
    world.databases[database].files[Table::Tags as usize] = world.next();
}

fn damage_the_connector(world: &mut World) {
    let choice = world.random.usize(..4);
    for connect in &mut world.connects {
        match (&mut connect.connector, choice) {
            (Some(connector), 0) => connector.is_paused = true,
            (Some(connector), 1) => connector.failure = Some("java.lang.OutOfMemoryError"),
            (Some(connector), 2) => connector.failure = Some("java.io.IOException"),
            _ => connect.connector = None,
        }
    }
}

fn damage_a_topic(world: &mut World) {
    let Some(name) = world
        .random
        .choice(world.kafka.topics.keys().cloned().collect::<Vec<_>>())
    else {
        return;
    };
    if world.random.bool() {
        return world.delete_topic(&name);
    }
    let topic = world.kafka.topics.get_mut(&name).unwrap();
    topic.start = topic.messages.len();
}

fn delete_an_index(world: &mut World) {
    if depends_on_an_index(world) {
        return;
    }
    let Some(index) = own_index(world) else {
        return;
    };
    world.witness.is_alias_displaced |= world.behind(&world.names.alias).contains(&index);
    world.delete_index(&index);
}

fn delete_the_ledger(world: &mut World) {
    if world.has_sound_state() {
        world.delete_index(&world.names.ledger_index());
    }
}

fn remove_a_write_alias(world: &mut World) {
    if depends_on_an_index(world) {
        return;
    }
    let Some(index) = own_index(world) else {
        return;
    };
    world.put_alias(
        &world
            .names
            .write_alias(world.names.revision_of(&index).unwrap()),
        None,
    );
}

fn move_the_alias(world: &mut World) {
    if world
        .behind(&world.names.alias)
        .iter()
        .all(|index| index == FOREIGN_INDEX)
    {
        return;
    }
    let to = match world.random.usize(..3) {
        0 => None,
        1 => Some(FOREIGN_INDEX.into()),
        _ => own_index(world).filter(|index| world.witness.served.contains(index)),
    };
    world.put_alias(&world.names.alias.clone(), to.as_deref());
    world.witness.is_alias_displaced = true;
}

fn delete_objects(world: &mut World) {
    if depends_on_an_index(world) {
        return;
    }
    world.kubernetes.plans.clear();
    if world.random.bool() {
        world.kubernetes.pods.clear();
    }
}

/// A restore from a backup or from Git brings no status.
fn perhaps_wipe_status(world: &mut World) {
    if world.random.bool() {
        world.edit(|pipeline| pipeline.status = None);
    }
}

/// Whether anything besides the state knows of a later epoch than this.
fn is_outrun(world: &World, epoch: u64, ledger_epoch: u64) -> bool {
    let in_status = world
        .kubernetes
        .pipeline
        .status
        .as_ref()
        .and_then(|status| status.state_epoch);
    in_status > Some(epoch as i64) || world.engine.ledger.epoch > ledger_epoch
}

fn lose_the_state(world: &mut World) {
    if !is_all_in_one_place(world) {
        return;
    }
    world.kubernetes.state = None;
    world.witness.has_undetected_older_state = true;
    if !world.kubernetes.pipeline.is_deleting() {
        perhaps_wipe_status(world);
    }
}

fn restore_an_older_state(world: &mut World) {
    // The worst copy knows every index that exists, so that nothing but its epoch gives it away.
    let live = world.behind(&world.names.alias).pop();
    let is_plausible = |copy: &&State| {
        let knows_live = live
            .as_ref()
            .and_then(|live| copy.revision(world.names.revision_of(live)?))
            .is_some();
        knows_live && copy.held.is_some() && copy.held != live
    };
    let worst = world.kubernetes.backups.iter().rfind(is_plausible);
    let Some(older) = worst
        .or(world.random.choice(&world.kubernetes.backups))
        .cloned()
    else {
        return;
    };
    if !is_all_in_one_place(world) || !is_outrun(world, older.epoch, older.ledger_epoch) {
        return;
    }
    if world.engine.ledger.epoch > older.ledger_epoch && !world.kubernetes.pipeline.is_deleting() {
        perhaps_wipe_status(world);
    }
    world.kubernetes.state = Some((world.next(), Some(older)));
    world.witness.has_undetected_older_state = true;
}

fn write_junk(world: &mut World) {
    if is_all_in_one_place(world) {
        world.kubernetes.state = Some((world.next(), None));
    }
}
