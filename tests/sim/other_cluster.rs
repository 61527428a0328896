//! A pipeline of the same name on another cluster, which has taken the names while ours was away.

use indexpipe::{
    api::{Status, annotation},
    operator::model::{Action, KubernetesAction},
    protocol::{lineage::Site, owner::OwnerRecord},
};

use crate::world::World;

const UID: &str = "theirs";

pub struct OtherCluster {
    is_alive: bool,
    site: Site,
    /// Whether our operator has observed both of its records.
    is_seen: bool,
}

pub fn arrive(world: &mut World) {
    let has_places = world.has_ledger()
        && world
            .kafka
            .topics
            .contains_key(&world.names.markers_topic());
    if world.other_cluster.is_some() || !has_places {
        return;
    }
    let database = if world.random.bool() {
        world.present_database()
    } else {
        2
    };
    world.other_cluster = Some(OtherCluster {
        is_alive: true,
        site: world.site(database),
        is_seen: false,
    });
    renew_records(world);
    if world.random.bool() {
        die(world);
    }
}

/// Renews its records whether or not they are still its own, so that no race can end its claim.
pub fn renew_records(world: &mut World) {
    let Some(other) = world.other_cluster.as_ref().filter(|other| other.is_alive) else {
        return;
    };
    let record = OwnerRecord {
        pipeline_uid: UID.into(),
        operator: "their operator".into(),
        renewed_at: world.now,
        site: Some(other.site.clone()),
    };
    if world.has_ledger() {
        world.engine.ledger.owner = Some(record.clone());
    }
    if world
        .kafka
        .topics
        .contains_key(&world.names.markers_topic())
    {
        world.kafka.owner = Some(record);
    }
}

pub fn note_observation(world: &mut World) {
    let has_both_records = world.kafka.owner.is_some() && world.engine.ledger.owner.is_some();
    let is_answering = !world.kafka.is_down && !world.engine.is_down;
    if let Some(other) = &mut world.other_cluster {
        other.is_seen = has_both_records && is_answering;
    }
}

/// A person shuts the other cluster down, and gives our pipeline the annotation that status names.
pub fn be_replaced(world: &mut World, status: &Status) {
    assert!(
        world.other_cluster.is_some(),
        "status tells of another cluster, and there is none"
    );
    die(world);

    let before_name = format!("{}=", annotation::TAKE_OVER);
    let name = status
        .conditions
        .iter()
        .find_map(|condition| condition.message.split_once(&before_name))
        .map(|(_, name)| name.trim_end_matches('.').to_string());
    if name.is_some() {
        world.annotate(annotation::TAKE_OVER, name);
    }
}

/// While the other pipeline lives, ours touches only what is in its own cluster or database.
pub fn require_no_harm(world: &World, action: &Action) {
    let Some(other) = &world.other_cluster else {
        return;
    };
    if !other.is_alive || !other.is_seen {
        return;
    }
    let is_harmless = match action {
        Action::Kubernetes(action) => !matches!(
            action,
            KubernetesAction::RunIndexers(_) | KubernetesAction::RunWorker
        ),
        Action::Source(_) | Action::Slot(_) => {
            let ours = world.site(world.present_database());
            world.kubernetes.pipeline.is_deleting()
                && ours.lineage.address != other.site.lineage.address
        }
        _ => false,
    };
    assert!(
        is_harmless,
        "it touched what another cluster's pipeline uses"
    );
}

fn die(world: &mut World) {
    if let Some(other) = &mut world.other_cluster {
        other.is_alive = false;
    }
}
