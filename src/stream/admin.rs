//! Creates, alters, trims and removes topics, and removes consumer groups.

use std::collections::HashMap;

use rdkafka::{
    Offset,
    admin::{
        AdminClient, AdminOptions, AlterConfig, ConfigEntry, ConfigSource, NewPartitions, NewTopic,
        ResourceSpecifier, TopicReplication,
    },
    error::KafkaResult,
    metadata::MetadataPartition,
    types::RDKafkaErrorCode as Code,
};

use super::{
    blocking::BlockingClient,
    cluster::{Cluster, ClusterContext, DEADLINE},
    offsets::partition_list,
    topic::{MESSAGE_SIZE, PartitionState, TopicSpec, TopicState},
};
use crate::{
    api::Reason,
    fault::{Fault, Result},
};

/// The limits on a message's size that hosted brokers are likely to have, from the largest down.
const USUAL_MESSAGE_LIMITS_MIB: [u64; 8] = [32, 20, 16, 10, 8, 4, 2, 1];

/// The replication factor that asks for the broker's default.
const DEFAULT_REPLICAS: i32 = -1;

/// The topic setting for the age at which a segment is closed. A broker takes trimmed messages off
/// its disk a whole segment at a time, and by default it closes a segment only after a week.
const SEGMENT_AGE: &str = "segment.ms";
const ONE_HOUR_IN_MILLIS: &str = "3600000";

/// The errors that last until a person corrects the spec or the cluster. Any other error is taken
/// for an outage.
const REFUSALS: [Code; 8] = [
    Code::InvalidReplicationFactor,
    Code::InvalidPartitions,
    Code::InvalidConfig,
    Code::PolicyViolation,
    Code::TopicAuthorizationFailed,
    Code::GroupAuthorizationFailed,
    Code::ClusterAuthorizationFailed,
    Code::TopicDeletionDisabled,
];

/// The result of an admin request: either the whole request has failed, or each topic or group in
/// the request has a result of its own.
type AdminResults<Name> = KafkaResult<Vec<Result<Name, (Name, Code)>>>;

pub struct Admin {
    client: BlockingClient<AdminClient<ClusterContext>>,
    context: ClusterContext,
}

struct TopicMetadata {
    name: String,
    partitions: Vec<PartitionState>,
    error: Option<Code>,
}

impl Admin {
    pub fn new(cluster: &Cluster) -> Result<Self> {
        let client = cluster.client(cluster.context.clone(), &[])?;
        Ok(Self {
            client: BlockingClient::new(client),
            context: cluster.context.clone(),
        })
    }

    /// Returns the names of the topics that begin with `prefix`.
    pub async fn topics(&self, prefix: &str) -> Result<Vec<String>> {
        let topics = self.metadata(None).await?;
        let names = topics.into_iter().map(|topic| topic.name);
        Ok(names.filter(|name| name.starts_with(prefix)).collect())
    }

    /// Returns the topic's state, or `None` if the topic does not exist.
    pub async fn describe(&self, topic: &TopicSpec) -> Result<Option<TopicState>> {
        let Some(partitions) = self.partitions(&topic.name).await? else {
            return Ok(None);
        };
        let settings = self.settings(&topic.name).await?;
        Ok(Some(TopicState {
            partitions: partitions.len() as i32,
            has_settings: topic.has_settings_in(&settings),
            takes_writes: partitions
                .iter()
                .all(|partition| partition.takes_writes(&settings)),
        }))
    }

    /// Creates the topic, or gives an existing topic the partitions and settings that it lacks. A
    /// topic that has more partitions than were asked for keeps them.
    pub async fn ensure(&self, topic: &TopicSpec) -> Result<()> {
        self.create_or_update(topic, &default_options()).await
    }

    /// Finds out whether Kafka has refused a topic because of its message size. Returns the largest
    /// of the usual sizes with which Kafka would accept the topic, or `None` if there is none.
    pub async fn message_limit(&self, topic: &TopicSpec) -> Option<u64> {
        let size_index = topic
            .settings
            .iter()
            .position(|(key, _)| *key == MESSAGE_SIZE)?;
        let (_, refused_bytes) = &topic.settings[size_index];
        let refused_bytes: u64 = refused_bytes.parse().ok()?;

        for mebibytes in USUAL_MESSAGE_LIMITS_MIB {
            let bytes = mebibytes << 20;
            if bytes >= refused_bytes {
                continue;
            }

            let mut trial = topic.clone();
            trial.settings[size_index] = (MESSAGE_SIZE, bytes.to_string());
            let dry_run = default_options().validate_only(true);
            match self.create_or_update(&trial, &dry_run).await {
                Ok(()) => return Some(bytes),
                Err(fault) if fault.reason == Reason::KafkaRefused => {}
                Err(_) => return None,
            }
        }
        None
    }

    /// Removes the messages before the offsets in `before`, which is indexed by partition. With
    /// `None`, removes all messages.
    pub async fn trim(&self, topic: &str, before: Option<&[i64]>) -> Result<()> {
        let Some(partitions) = self.partition_count(topic).await? else {
            return Ok(());
        };

        // Hosted brokers may not allow this setting. No client can read trimmed messages either
        // way.
        if let Err(fault) = self.shorten_segments(topic).await {
            tracing::debug!("cannot set {SEGMENT_AGE}: {fault}");
        }

        let offsets = match before {
            Some(before) => before.iter().copied().map(Offset::Offset).collect(),
            None => vec![Offset::End; partitions as usize],
        };
        let offsets = partition_list(topic, offsets).map_err(|error| self.context.fault(error))?;
        let trimmed = self
            .client
            .delete_records(&offsets, &default_options())
            .await
            .map_err(|error| self.context.fault(error))?;

        for partition in trimmed.elements() {
            if let Err(error) = partition.error()
                && let Some(code) = error.rdkafka_error_code()
            {
                return Err(self.fault_for_code(topic, code));
            }
        }
        Ok(())
    }

    /// Removes a topic, if it exists.
    pub async fn remove_topic(&self, name: &str) -> Result<()> {
        let results = self.client.delete_topics(&[name], &default_options()).await;
        match self.error_code(results)? {
            None | Some(Code::UnknownTopicOrPartition) => Ok(()),
            Some(code) => Err(self.fault_for_code(name, code)),
        }
    }

    /// Removes a consumer group, if it exists. Returns false while the group still has members.
    pub async fn remove_group(&self, name: &str) -> Result<bool> {
        let results = self.client.delete_groups(&[name], &default_options()).await;
        match self.error_code(results)? {
            None | Some(Code::GroupIdNotFound) => Ok(true),
            Some(Code::NonEmptyGroup) => Ok(false),
            Some(code) => Err(self.fault_for_code(name, code)),
        }
    }

    async fn create_or_update(&self, topic: &TopicSpec, options: &AdminOptions) -> Result<()> {
        let Some(partitions) = self.partition_count(&topic.name).await? else {
            return self.create(topic, options).await;
        };
        if partitions < topic.partitions {
            self.add_partitions(topic, options).await?;
        }

        let actual = self.settings(&topic.name).await?;
        if topic.has_settings_in(&actual) {
            return Ok(());
        }
        let wanted: Vec<_> = topic
            .settings
            .iter()
            .map(|(key, value)| (*key, value.as_str()))
            .collect();
        self.change_settings(&topic.name, &actual, &wanted, options)
            .await
    }

    async fn create(&self, topic: &TopicSpec, options: &AdminOptions) -> Result<()> {
        let replication = TopicReplication::Fixed(topic.replicas.unwrap_or(DEFAULT_REPLICAS));
        let mut request = NewTopic::new(&topic.name, topic.partitions, replication);
        for (key, value) in &topic.settings {
            request = request.set(key, value);
        }

        let results = self.client.create_topics([&request], options).await;
        match self.error_code(results)? {
            None | Some(Code::TopicAlreadyExists) => Ok(()),
            Some(code) => Err(self.fault_for_code(&topic.name, code)),
        }
    }

    async fn add_partitions(&self, topic: &TopicSpec, options: &AdminOptions) -> Result<()> {
        let request = NewPartitions::new(&topic.name, topic.partitions as usize);
        let results = self.client.create_partitions([&request], options).await;
        self.require_success(&topic.name, results)
    }

    /// Makes the topic close a segment after an hour, unless an administrator has given the topic
    /// an age of its own.
    async fn shorten_segments(&self, topic: &str) -> Result<()> {
        let actual = self.settings(topic).await?;
        let is_inherited = actual
            .iter()
            .any(|entry| entry.name == SEGMENT_AGE && entry.source != ConfigSource::DynamicTopic);
        if !is_inherited {
            return Ok(());
        }

        let changes = [(SEGMENT_AGE, ONE_HOUR_IN_MILLIS)];
        self.change_settings(topic, &actual, &changes, &default_options())
            .await
    }

    /// Applies `changes` to a topic whose present settings are `actual`.
    async fn change_settings(
        &self,
        topic: &str,
        actual: &[ConfigEntry],
        changes: &[(&str, &str)],
        options: &AdminOptions,
    ) -> Result<()> {
        // The request replaces all of a topic's own settings, so the unchanged ones are sent again.
        let mut entries = HashMap::new();
        for entry in actual {
            if entry.source == ConfigSource::DynamicTopic
                && let Some(value) = &entry.value
            {
                entries.insert(entry.name.as_str(), value.as_str());
            }
        }
        entries.extend(changes.iter().copied());

        let request = AlterConfig {
            specifier: ResourceSpecifier::Topic(topic),
            entries,
        };
        let results = self.client.alter_configs([&request], options).await;
        self.require_success(topic, results)
    }

    /// Returns all of the topic's settings, both its own and those that it inherits.
    async fn settings(&self, topic: &str) -> Result<Vec<ConfigEntry>> {
        let resources = self
            .client
            .describe_configs([&ResourceSpecifier::Topic(topic)], &default_options())
            .await
            .map_err(|error| self.context.fault(error))?;

        let described = resources.into_iter().filter_map(Result::ok);
        Ok(described.flat_map(|resource| resource.entries).collect())
    }

    /// Returns the number of the topic's partitions, or `None` if the topic does not exist.
    async fn partition_count(&self, topic: &str) -> Result<Option<i32>> {
        let partitions = self.partitions(topic).await?;
        Ok(partitions.map(|partitions| partitions.len() as i32))
    }

    /// Returns `None` if the topic does not exist.
    async fn partitions(&self, topic: &str) -> Result<Option<Vec<PartitionState>>> {
        let Some(metadata) = self.metadata(Some(topic)).await?.pop() else {
            return Err(self.context.fault("no metadata"));
        };
        match metadata.error {
            None => Ok(Some(metadata.partitions)),
            Some(Code::UnknownTopicOrPartition) => Ok(None),
            Some(code) => Err(self.fault_for_code(topic, code)),
        }
    }

    /// Returns the metadata of one topic or, with `None`, of all topics that our login may see.
    async fn metadata(&self, topic: Option<&str>) -> Result<Vec<TopicMetadata>> {
        let topic = topic.map(str::to_owned);
        self.client
            .call(move |client| fetch_metadata(client, topic.as_deref()))
            .await
            .map_err(|error| self.context.fault(error))
    }

    /// Fails unless the request about the topic `name` has succeeded.
    fn require_success<Name>(&self, name: &str, results: AdminResults<Name>) -> Result<()> {
        match self.error_code(results)? {
            None => Ok(()),
            Some(code) => Err(self.fault_for_code(name, code)),
        }
    }

    /// Returns the error that Kafka has given for the one topic or group in a request, if any.
    /// Fails if the request as a whole has failed.
    fn error_code<Name>(&self, results: AdminResults<Name>) -> Result<Option<Code>> {
        let results = results.map_err(|error| self.context.fault(error))?;
        let failure = results.into_iter().find_map(Result::err);
        Ok(failure.map(|(_name, code)| code))
    }

    /// Returns the fault for an error that Kafka has given for the topic or group `name`.
    fn fault_for_code(&self, name: &str, code: Code) -> Fault {
        if !REFUSALS.contains(&code) {
            return self.context.fault(format!("{name}: {code}"));
        }
        let message = format!(
            "Kafka refuses {name}: {code}. Correct the spec's kafka settings, or the ACLs."
        );
        Fault::new(Reason::KafkaRefused, message)
    }
}

fn default_options() -> AdminOptions {
    AdminOptions::new()
        .request_timeout(Some(2 * DEADLINE))
        .operation_timeout(Some(DEADLINE))
}

fn fetch_metadata(
    client: &AdminClient<ClusterContext>,
    topic: Option<&str>,
) -> KafkaResult<Vec<TopicMetadata>> {
    let metadata = client.inner().fetch_metadata(topic, DEADLINE)?;
    let topics = metadata.topics().iter().map(|topic| TopicMetadata {
        name: topic.name().into(),
        partitions: topic.partitions().iter().map(partition_state).collect(),
        error: topic.error().map(Code::from),
    });
    Ok(topics.collect())
}

fn partition_state(partition: &MetadataPartition) -> PartitionState {
    PartitionState {
        has_leader: partition.leader() >= 0,
        replicas: partition.replicas().len(),
        in_sync: partition.isr().len(),
    }
}
