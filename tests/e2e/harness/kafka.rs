//! Kafka, as its administrator sees it.

use rdkafka::{
    ClientConfig, Offset, TopicPartitionList,
    admin::{
        AdminClient, AdminOptions, AlterConfig, NewPartitions, NewTopic, ResourceSpecifier,
        TopicReplication,
    },
    client::DefaultClientContext,
    config::FromClientConfig,
    consumer::{BaseConsumer, CommitMode, Consumer},
    producer::{FutureProducer, FutureRecord, Producer},
};

use super::*;

fn client<T: FromClientConfig>() -> T {
    ClientConfig::new()
        .set("bootstrap.servers", env("KAFKA_BOOTSTRAP"))
        .set("group.id", "tests")
        .create()
        .unwrap()
}

fn consumer_in(group: &str) -> BaseConsumer {
    ClientConfig::new()
        .set("bootstrap.servers", env("KAFKA_BOOTSTRAP"))
        .set("group.id", group)
        .set("auto.commit.interval.ms", "200")
        .create()
        .unwrap()
}

fn admin() -> AdminClient<DefaultClientContext> {
    client()
}

pub fn topics(prefix: &str) -> Vec<String> {
    let metadata = admin().inner().fetch_metadata(None, PATIENCE).unwrap();
    metadata
        .topics()
        .iter()
        .map(|topic| topic.name().to_owned())
        .filter(|name| name.contains(prefix))
        .collect()
}

pub fn delete_topic(topic: &str) {
    block(admin().delete_topics(&[topic], &AdminOptions::new())).unwrap();
}

pub fn set_partitions(topic: &str, count: usize) {
    let results =
        block(admin().create_partitions(&[NewPartitions::new(topic, count)], &AdminOptions::new()));
    results.unwrap().remove(0).unwrap();
}

pub fn produce(topic: &str, payload: &[u8]) {
    block(
        client::<FutureProducer>()
            .send(FutureRecord::<(), _>::to(topic).payload(payload), PATIENCE),
    )
    .unwrap();
}

fn partitions(topic: &str) -> std::ops::Range<i32> {
    0..admin()
        .inner()
        .fetch_metadata(Some(topic), PATIENCE)
        .unwrap()
        .topics()[0]
        .partitions()
        .len() as i32
}

fn everywhere(topic: &str, offset: Offset) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    partitions(topic)
        .for_each(|partition| list.add_partition_offset(topic, partition, offset).unwrap());
    list
}

/// What retention does.
pub fn delete_records(topic: &str) {
    block(admin().delete_records(&everywhere(topic, Offset::End), &AdminOptions::new())).unwrap();
}

fn sum_of_offsets(topic: &str, offset: Offset) -> i64 {
    let found = client::<BaseConsumer>()
        .offsets_for_times(everywhere(topic, offset), PATIENCE)
        .unwrap();
    found
        .elements()
        .iter()
        .filter_map(|element| element.offset().to_raw())
        .sum()
}

/// Messages ever written.
pub fn written(topic: &str) -> i64 {
    sum_of_offsets(topic, Offset::End)
}

/// Messages that can still be read.
pub fn kept(topic: &str) -> i64 {
    written(topic) - sum_of_offsets(topic, Offset::Beginning)
}

pub fn setting(topic: &str, name: &str) -> String {
    let described =
        block(admin().describe_configs(&[ResourceSpecifier::Topic(topic)], &AdminOptions::new()));
    described
        .unwrap()
        .remove(0)
        .unwrap()
        .get(name)
        .unwrap()
        .value
        .clone()
        .unwrap()
}

/// Gives a function for the number of messages that a group has yet to commit.
pub fn backlog(group: &str, topic: &str) -> impl Fn() -> i64 + use<> {
    let consumer = consumer_in(group);
    let ends = everywhere(topic, Offset::End);
    let sum = |list: TopicPartitionList| -> i64 {
        list.elements()
            .iter()
            .filter_map(|element| element.offset().to_raw())
            .filter(|offset| *offset > 0)
            .sum()
    };
    move || {
        let committed = sum(consumer.committed_offsets(ends.clone(), PATIENCE).unwrap());
        sum(consumer.offsets_for_times(ends.clone(), PATIENCE).unwrap()) - committed
    }
}

/// For a topic that the operator does not trim.
pub fn messages(topic: &str) -> Vec<String> {
    record(topic)()
}

/// Fetches a topic's messages as they come, before the operator trims them. The function gives all of them so far.
pub fn record(topic: &str) -> impl FnOnce() -> Vec<String> + use<> {
    let topic = topic.to_owned();
    let missed = sum_of_offsets(&topic, Offset::Beginning);
    let consumer: BaseConsumer = client();
    consumer
        .assign(&everywhere(&topic, Offset::Beginning))
        .unwrap();
    move || {
        let next = |_| {
            let message = consumer.poll(PATIENCE).unwrap().unwrap();
            String::from_utf8_lossy(rdkafka::Message::payload(&message).unwrap_or_default())
                .into_owned()
        };
        (missed..written(&topic)).map(next).collect()
    }
}

/// As Kafka Connect writes when its workers are set to exactly-once.
pub fn produce_in_transactions(topic: &str, payloads: &[String]) {
    let mut config = ClientConfig::new();
    let producer: FutureProducer = config
        .set("bootstrap.servers", env("KAFKA_BOOTSTRAP"))
        .set("transactional.id", topic)
        .create()
        .unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    for payload in payloads {
        producer.begin_transaction().unwrap();
        block(
            producer.send(
                FutureRecord::<(), _>::to(topic)
                    .partition(0)
                    .payload(payload),
                PATIENCE,
            ),
        )
        .unwrap();
        producer.commit_transaction(PATIENCE).unwrap();
    }
}

/// Does what `kafka-consumer-groups --reset-offsets --to-latest` does. The group must have no members.
pub fn reset_offsets_to_latest(group: &str, topic: &str) {
    let consumer = consumer_in(group);
    let ends = consumer
        .offsets_for_times(everywhere(topic, Offset::End), PATIENCE)
        .unwrap();
    eventually("the group to be empty", || {
        consumer.commit(&ends, CommitMode::Sync).is_ok()
    });
}

/// Joins a group, and leaves it after taking this many messages away from its other members.
pub fn consume_in(group: &str, topic: &str, messages: usize) {
    let consumer = consumer_in(group);
    consumer.subscribe(&[topic]).unwrap();
    for _ in 0..messages {
        eventually("a message", || {
            consumer.poll(PATIENCE).is_some_and(|polled| polled.is_ok())
        });
    }
}

/// Makes a topic whose partitions each have a copy on these brokers.
pub fn create_topic_on(topic: &str, partitions: usize, brokers: &[i32]) {
    let assignment = vec![brokers; partitions];
    let topic = NewTopic::new(
        topic,
        partitions as i32,
        TopicReplication::Variable(&assignment),
    );
    let results = block(admin().create_topics(&[topic], &AdminOptions::new()));
    results.unwrap().remove(0).unwrap();
}

/// Changes one of a topic's settings, and keeps the others.
pub fn configure(topic: &str, name: &str, value: &str) {
    let (topic, options) = (ResourceSpecifier::Topic(topic), AdminOptions::new());
    let described = block(admin().describe_configs(&[topic], &options))
        .unwrap()
        .remove(0)
        .unwrap();
    let mut config = AlterConfig::new(topic);
    for entry in described.entries.iter().filter(|entry| !entry.is_default) {
        config = config.set(&entry.name, entry.value.as_deref().unwrap());
    }
    let results = block(admin().alter_configs(&[config.set(name, value)], &options));
    results.unwrap().remove(0).unwrap();
}
