//! The topics.

use super::reset;
use crate::{
    api::ByteSize,
    operator::{
        decide::{gaps, pass::Pass},
        model::{ActionReply, Area, Event, KafkaAction, View},
    },
    protocol::fingerprint::Subject,
    stream::{MESSAGE_SIZE, TopicSpec},
};

pub fn wanted(view: View) -> Vec<TopicSpec> {
    if !view.state.has_captured() {
        return Vec::new();
    }
    let (names, kafka) = (view.names, &view.spec().kafka);
    // Rows of different tables share keys, so compaction would lose events.
    let topic = |name, partitions, key, value: u64| TopicSpec {
        name,
        partitions,
        replicas: kafka.replication_factor,
        settings: vec![
            ("cleanup.policy", "delete".into()),
            (key, value.to_string()),
        ],
    };
    let mut topics = vec![
        topic(names.markers_topic(), 1, "retention.ms", 3_600_000),
        topic(
            names.changes_topic(),
            kafka.partitions(),
            MESSAGE_SIZE,
            view.max_message_bytes(),
        ),
    ];
    for revision in view.state.captured() {
        topics.push(topic(
            names.work_topic(&revision.id),
            kafka.partitions(),
            MESSAGE_SIZE,
            1_000_000,
        ));
    }
    if let Some(name) = history(view) {
        let forever = [
            ("cleanup.policy", "delete"),
            ("retention.ms", "-1"),
            ("retention.bytes", "-1"),
        ];
        let settings = forever.map(|(key, value)| (key, value.into())).into();
        topics.push(TopicSpec {
            name,
            partitions: 1,
            replicas: kafka.replication_factor,
            settings,
        });
    }
    if view.spec().connect.is_managed() {
        let settings = vec![("cleanup.policy", "compact".into())];
        let compacted = |name| TopicSpec {
            name,
            partitions: 1,
            replicas: kafka.replication_factor,
            settings: settings.clone(),
        };
        topics.extend(names.worker_topics().map(compacted));
    }
    topics
}

fn history(view: View) -> Option<String> {
    view.state.capture.history.as_ref()?.topic.clone()
}

/// Of a topic that was just seen with its settings.
pub fn partitions(view: View, topic: &str) -> Option<i32> {
    let found = view.observed.topics.fresh()?.get(topic)?.as_ref()?;
    found.has_settings.then_some(found.partitions)
}

/// Whether the connector's are.
pub fn are_ready(view: View) -> bool {
    let mut topics = [view.names.markers_topic(), view.names.changes_topic()]
        .into_iter()
        .chain(history(view));
    topics.all(|topic| partitions(view, &topic).is_some())
}

pub fn take_replies(pass: &mut Pass) {
    for reply in pass.replies() {
        let ActionReply::MessageLimit(bytes) = *reply else {
            continue;
        };
        pass.state.capture.allowed_message_bytes = Some(bytes);
        let message = format!(
            "Kafka allows messages of {}, so kafka.maxMessageSize defaults to that.",
            ByteSize(bytes)
        );
        pass.tell(Event::normal("MessageSizeLowered", message));
    }
}

pub fn decide(pass: &mut Pass) {
    let Some(seen) = pass.observed.topics.fresh() else {
        return;
    };
    pass.state.capture.has_kafka_answered = true;
    for topic in wanted(pass.view()) {
        if !seen.contains_key(&topic.name) {
            continue;
        }
        let partitions = partitions(pass.view(), &topic.name);
        track(pass, &topic.name, partitions.is_none());
        if partitions.is_none_or(|partitions| partitions < topic.partitions) {
            pass.change(Area::Topics, KafkaAction::EnsureTopic(topic));
        }
    }
}

fn track(pass: &mut Pass, topic: &str, is_missing: bool) {
    let names = pass.names;
    if topic == names.markers_topic() {
        if is_missing {
            reset::break_stream(pass);
        }
        return;
    }
    let is_shared = topic == names.changes_topic();
    let readers = pass.positions(|revision| is_shared || topic == names.work_topic(&revision.id));
    if gaps::track_absence(
        pass,
        &readers,
        &Subject::MissingTopic(topic.into()),
        is_missing,
    ) {
        restart_clients(pass);
    }
}

/// For a topic that was made anew between two observations.
pub fn replaced(pass: &mut Pass, topic: String) {
    gaps::open(pass, &Subject::MissingTopic(topic).change());
    restart_clients(pass);
}

/// They would go on from positions in a topic that is gone.
fn restart_clients(pass: &mut Pass) {
    pass.state.capture.topic_epoch += 1;
    reset::break_stream(pass);
    pass.observe_again();
}
