//! Says which Kafka topics a pipeline needs, has them made, and notices when one is lost.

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

const MARKER_RETENTION_MS: u64 = 3_600_000;
const MAX_WORK_MESSAGE_BYTES: u64 = 1_000_000;

/// Returns the topics that the pipeline needs now.
pub fn wanted(view: View) -> Vec<TopicSpec> {
    if !view.state.has_captured() {
        return Vec::new();
    }

    let mut topics = vec![markers_topic(view)];
    let changes = view.names.changes_topic();
    topics.push(indexers_topic(view, changes, view.max_message_bytes()));
    for revision in view.state.captured() {
        let work = view.names.work_topic(&revision.id);
        topics.push(indexers_topic(view, work, MAX_WORK_MESSAGE_BYTES));
    }

    if let Some(name) = history_topic_name(view) {
        topics.push(history_topic(view, name.to_owned()));
    }
    if view.spec().connect.is_managed() {
        for name in view.names.worker_topics() {
            topics.push(worker_topic(view, name));
        }
    }
    topics
}

/// Returns a topic's number of partitions, if the topic was just seen with its settings.
pub fn partitions(view: View, name: &str) -> Option<i32> {
    let topics = view.observed.topics.fresh()?;
    match topics.get(name)? {
        Some(topic) if topic.has_settings => Some(topic.partitions),
        _ => None,
    }
}

/// Says whether the topic was just seen with its settings.
pub fn is_ready(view: View, name: &str) -> bool {
    partitions(view, name).is_some()
}

/// Says whether the topic was just seen with a partition that takes no writes.
pub fn refuses_writes(view: View, name: &str) -> bool {
    let topic = view
        .observed
        .topics
        .fresh()
        .and_then(|topics| *topics.get(name)?);
    topic.is_some_and(|topic| !topic.takes_writes)
}

/// Says whether all the topics are there that the connector writes to.
pub fn are_ready_for_connector(view: View) -> bool {
    is_ready(view, &view.names.markers_topic())
        && is_ready(view, &view.names.changes_topic())
        && history_topic_name(view).is_none_or(|name| is_ready(view, name))
}

/// Lowers the default size of a message if the brokers have refused it.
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
        pass.raise_event(Event::normal("MessageSizeLowered", message));
    }
}

/// Asks for each topic that is missing, has lost its settings, or has too few partitions.
pub fn decide(pass: &mut Pass) {
    let Some(observed_topics) = pass.observed.topics.fresh() else {
        return;
    };
    pass.state.capture.has_kafka_answered = true;

    for topic in wanted(pass.view()) {
        // A topic that has become wanted during this pass has not been looked for yet.
        if !observed_topics.contains_key(&topic.name) {
            continue;
        }
        track_absence(pass, &topic.name);

        let partitions = partitions(pass.view(), &topic.name);
        if partitions.is_none_or(|partitions| partitions < topic.partitions) {
            pass.act_and_observe(Area::Topics, KafkaAction::EnsureTopic(topic));
        }
    }
}

/// Opens a gap for a topic that was deleted and made anew between two observations.
pub fn note_replaced(pass: &mut Pass, name: String) {
    gaps::open(pass, &Subject::MissingTopic(name).change());
    restart_clients(pass);
}

fn markers_topic(view: View) -> TopicSpec {
    TopicSpec {
        name: view.names.markers_topic(),
        partitions: 1,
        replicas: view.spec().kafka.replication_factor,
        settings: vec![
            ("cleanup.policy", "delete".into()),
            ("retention.ms", MARKER_RETENTION_MS.to_string()),
        ],
    }
}

/// Describes a topic that indexers read: the changes topic, or a work topic.
fn indexers_topic(view: View, name: String, max_message_bytes: u64) -> TopicSpec {
    let kafka = &view.spec().kafka;
    TopicSpec {
        name,
        partitions: kafka.partitions(),
        replicas: kafka.replication_factor,
        settings: vec![
            // Rows of different tables share keys, so compaction would lose events.
            ("cleanup.policy", "delete".into()),
            (MESSAGE_SIZE, max_message_bytes.to_string()),
        ],
    }
}

/// Describes the topic of the connector's schema history, which keeps its messages for ever.
fn history_topic(view: View, name: String) -> TopicSpec {
    TopicSpec {
        name,
        partitions: 1,
        replicas: view.spec().kafka.replication_factor,
        settings: vec![
            ("cleanup.policy", "delete".into()),
            ("retention.ms", "-1".into()),
            ("retention.bytes", "-1".into()),
        ],
    }
}

/// Describes one of the topics of the operator's own Connect worker.
fn worker_topic(view: View, name: String) -> TopicSpec {
    TopicSpec {
        name,
        partitions: 1,
        replicas: view.spec().kafka.replication_factor,
        settings: vec![("cleanup.policy", "compact".into())],
    }
}

fn history_topic_name(view: View<'_>) -> Option<&str> {
    view.state.capture.history.as_ref()?.topic.as_deref()
}

/// Opens a gap when a topic that indexers read goes missing, and again when the topic is back.
fn track_absence(pass: &mut Pass, name: &str) {
    let names = pass.names;
    let is_missing = !is_ready(pass.view(), name);

    // The markers topic holds no changes, so only the markers on their way are lost with it.
    if name == names.markers_topic() {
        if is_missing {
            reset::break_stream(pass);
        }
        return;
    }

    let is_changes_topic = name == names.changes_topic();
    let readers =
        pass.positions_where(|revision| is_changes_topic || name == names.work_topic(&revision.id));
    let subject = Subject::MissingTopic(name.into());
    let is_newly_missing = gaps::track_absence(pass, &readers, &subject, is_missing);
    if is_newly_missing {
        restart_clients(pass);
    }
}

/// Restarts Kafka's clients, which would otherwise go on from positions in a topic that is gone.
fn restart_clients(pass: &mut Pass) {
    pass.state.capture.topic_epoch += 1;
    reset::break_stream(pass);
    pass.observe_again();
}
