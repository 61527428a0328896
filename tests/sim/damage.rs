//! Damage to an index's documents: some with a sign that rule 8 looks for, and some with none.

use crate::{
    disturbances::own_index,
    flow,
    world::{ROWS, StoredDocument, World},
};

/// Changes, adds or removes a document, with no sign of that anywhere.
pub fn tamper(world: &mut World) {
    let Some(index) = own_index(world) else {
        return;
    };
    let id = world.random.usize(..ROWS);
    let is_removed = world.has_silent_damage && world.random.bool();
    let index = world.engine.indices.get_mut(&index).unwrap();
    index.sequence += 1;
    index.documents[id] = StoredDocument {
        content: (!is_removed).then_some([0, 0]),
        sequence: index.sequence,
        is_tampered: true,
        tampered_at: world.now,
        ..index.documents[id]
    };
}

/// Changes a row, and drops the event.
pub fn drop_an_event(world: &mut World) {
    let database = world.present_database();
    let id = world.random.usize(..ROWS);
    world.databases[database].rows[0][id] = world.next();
    for index in world.engine.indices.values_mut() {
        index.documents[id].is_tampered = true;
        index.documents[id].tampered_at = world.now;
    }
}

/// Puts a document back to an earlier value, as a restore or a forced primary does.
pub fn take_a_shard_back(world: &mut World) {
    let Some(index) = own_index(world) else {
        return;
    };
    let id = world.random.usize(..ROWS);
    let uuid = world.next();
    let is_restored = world.random.bool();
    let index = world.engine.indices.get_mut(&index).unwrap();
    if index.documents[id].content.is_some() {
        index.documents[id].content = Some([0, 0]);
    }

    if is_restored {
        let settings = &mut index.info.settings;
        settings.insert("index.history.uuid".into(), uuid.to_string().into());
    } else {
        index.history = uuid;
    }
}

/// Moves each group past a change that it has not read.
pub fn reset_the_offsets(world: &mut World) {
    flow::write_a_row(world, world.present_database());
    flow::stream_all(world);
    let Some(topic) = world.kafka.topics.get(&world.names.changes_topic()) else {
        return;
    };
    let end = topic.messages.len();
    for (group, committed) in &mut world.kafka.committed {
        if group.ends_with(".changes") {
            *committed = end;
            world.kafka.foreign_commits.insert(group.clone(), end);
        }
    }
}

pub fn change_an_analyser(world: &mut World) {
    let Some(index) = own_index(world) else {
        return;
    };
    let settings = &mut world.engine.indices.get_mut(&index).unwrap().info.settings;
    settings.insert(
        "index.analysis.analyzer.default.type".into(),
        "keyword".into(),
    );
}
