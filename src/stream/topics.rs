//! Creating, altering and removing topics and consumer groups.

use rdkafka::{
    Offset, TopicPartitionList,
    admin::{
        AdminClient, AdminOptions, AlterConfig, ConfigEntry, ConfigSource, NewPartitions, NewTopic,
        ResourceSpecifier, TopicReplication,
    },
    error::KafkaError,
    types::RDKafkaErrorCode as Code,
};

use super::{
    blocking::Blocking,
    kafka::{Cluster, Context, DEADLINE},
};
use crate::{
    api::Reason,
    fault::{Fault, Result},
};

pub const MESSAGE_SIZE: &str = "max.message.bytes";
/// In MiB: the limits that hosted brokers are likely to have.
const USUAL_LIMITS: [u64; 8] = [32, 20, 16, 10, 8, 4, 2, 1];
/// A broker takes trimmed messages off its disk a segment at a time, and by default closes a segment after a week.
const SEGMENT_AGE: (&str, &str) = ("segment.ms", "3600000");

pub struct Admin {
    client: Blocking<AdminClient<Context>>,
    context: Context,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TopicSpec {
    pub name: String,
    pub partitions: i32,
    pub replicas: Option<i32>,
    /// Kept in force. Other settings are the Kafka administrator's.
    pub settings: Vec<(&'static str, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TopicState {
    pub partitions: i32,
    /// False when, say, a broker has made it anew by itself.
    pub has_settings: bool,
}

fn has_settings(topic: &TopicSpec, entries: &[ConfigEntry]) -> bool {
    let holds = |(key, value): &(&str, String)| {
        entries
            .iter()
            .any(|entry| entry.name == *key && entry.value.as_ref() == Some(value))
    };
    entries.is_empty() || topic.settings.iter().all(holds)
}

fn options() -> AdminOptions {
    AdminOptions::new()
        .request_timeout(Some(2 * DEADLINE))
        .operation_timeout(Some(DEADLINE))
}

impl Admin {
    pub fn new(cluster: &Cluster) -> Result<Self> {
        let client = Blocking::new(cluster.client(cluster.context.clone(), &[])?);
        Ok(Self {
            client,
            context: cluster.context.clone(),
        })
    }

    fn check<T, N>(
        &self,
        name: &str,
        results: rdkafka::error::KafkaResult<Vec<Result<T, (N, Code)>>>,
        fine: &[Code],
    ) -> Result<()> {
        let failure = results
            .map_err(|error| self.context.fault(error))?
            .into_iter()
            .find_map(Result::err);
        match failure
            .map(|(_, code)| code)
            .filter(|code| !fine.contains(code))
        {
            None => Ok(()),
            Some(
                code @ (Code::InvalidReplicationFactor
                | Code::InvalidPartitions
                | Code::InvalidConfig
                | Code::PolicyViolation
                | Code::TopicAuthorizationFailed
                | Code::GroupAuthorizationFailed
                | Code::ClusterAuthorizationFailed
                | Code::TopicDeletionDisabled),
            ) => Err(Fault::new(
                Reason::KafkaRefused,
                format!(
                    "Kafka refuses {name}: {code}. Correct the spec's kafka settings, or the ACLs."
                ),
            )),
            Some(code) => Err(self.context.fault(format!("{name}: {code}"))),
        }
    }

    /// Each topic's name, partitions and error; of one topic, or of all that we may see.
    async fn metadata(&self, topic: Option<&str>) -> Result<Vec<(String, i32, Option<Code>)>> {
        let topic = topic.map(str::to_owned);
        let fetch = move |client: &AdminClient<Context>| {
            let metadata = client.inner().fetch_metadata(topic.as_deref(), DEADLINE)?;
            let topics = metadata.topics().iter();
            Ok(topics
                .map(|topic| {
                    (
                        topic.name().into(),
                        topic.partitions().len() as i32,
                        topic.error().map(Code::from),
                    )
                })
                .collect())
        };
        self.client
            .call(fetch)
            .await
            .map_err(|error: KafkaError| self.context.fault(error))
    }

    async fn partitions(&self, topic: &str) -> Result<Option<i32>> {
        let found = self.metadata(Some(topic)).await?.pop();
        let (_, partitions, error) = found.ok_or_else(|| self.context.fault("no metadata"))?;
        match error {
            None => Ok(Some(partitions)),
            Some(Code::UnknownTopicOrPartition) => Ok(None),
            Some(code) => self
                .check::<(), _>(topic, Ok(vec![Err(((), code))]), &[])
                .map(|()| None),
        }
    }

    async fn settings(&self, topic: &str) -> Result<Vec<ConfigEntry>> {
        let described = self
            .client
            .describe_configs([&ResourceSpecifier::Topic(topic)], &options())
            .await;
        let described = described.map_err(|error| self.context.fault(error))?;
        Ok(described
            .into_iter()
            .flatten()
            .flat_map(|resource| resource.entries)
            .collect())
    }

    pub async fn topics(&self, prefix: &str) -> Result<Vec<String>> {
        let names = self
            .metadata(None)
            .await?
            .into_iter()
            .map(|(name, ..)| name);
        Ok(names.filter(|name| name.starts_with(prefix)).collect())
    }

    /// `None` if it does not exist.
    pub async fn describe(&self, topic: &TopicSpec) -> Result<Option<TopicState>> {
        let Some(partitions) = self.partitions(&topic.name).await? else {
            return Ok(None);
        };
        let has_settings = has_settings(topic, &self.settings(&topic.name).await?);
        Ok(Some(TopicState {
            partitions,
            has_settings,
        }))
    }

    /// It keeps more partitions than were asked for.
    pub async fn ensure(&self, topic: &TopicSpec) -> Result<()> {
        self.ask_for(topic, &options()).await
    }

    /// For a topic that was refused: the largest message size with which it would be accepted, if that is the cause.
    pub async fn message_limit(&self, topic: &TopicSpec) -> Option<u64> {
        let at = topic
            .settings
            .iter()
            .position(|(key, _)| *key == MESSAGE_SIZE)?;
        let refused: u64 = topic.settings[at].1.parse().ok()?;
        for bytes in USUAL_LIMITS
            .map(|limit| limit << 20)
            .into_iter()
            .filter(|bytes| *bytes < refused)
        {
            let mut trial = topic.clone();
            trial.settings[at].1 = bytes.to_string();
            match self.ask_for(&trial, &options().validate_only(true)).await {
                Ok(()) => return Some(bytes),
                Err(fault) if fault.reason == Reason::KafkaRefused => {}
                Err(_) => return None,
            }
        }
        None
    }

    async fn ask_for(&self, topic: &TopicSpec, options: &AdminOptions) -> Result<()> {
        let name = &topic.name;
        let Some(partitions) = self.partitions(name).await? else {
            let new = NewTopic::new(
                name,
                topic.partitions,
                TopicReplication::Fixed(topic.replicas.unwrap_or(-1)),
            );
            let new = topic
                .settings
                .iter()
                .fold(new, |new, (key, value)| new.set(key, value));
            let created = self.client.create_topics([&new], options).await;
            return self.check(name, created, &[Code::TopicAlreadyExists]);
        };
        if partitions < topic.partitions {
            let more = NewPartitions::new(name, topic.partitions as usize);
            self.check(
                name,
                self.client.create_partitions([&more], options).await,
                &[],
            )?;
        }
        let entries = self.settings(name).await?;
        if has_settings(topic, &entries) {
            return Ok(());
        }
        let settings: Vec<_> = topic
            .settings
            .iter()
            .map(|(key, value)| (*key, value.as_str()))
            .collect();
        self.alter(name, &entries, &settings, options).await
    }

    async fn alter(
        &self,
        topic: &str,
        present: &[ConfigEntry],
        settings: &[(&str, &str)],
        options: &AdminOptions,
    ) -> Result<()> {
        // The call replaces all of a topic's own settings, so the others are sent again.
        let own = present
            .iter()
            .filter(|entry| entry.source == ConfigSource::DynamicTopic);
        let own = own.filter_map(|entry| Some((entry.name.as_str(), entry.value.as_deref()?)));
        let all = own.chain(settings.iter().copied());
        let altered = AlterConfig {
            specifier: ResourceSpecifier::Topic(topic),
            entries: all.collect(),
        };
        self.check(
            topic,
            self.client.alter_configs([&altered], options).await,
            &[],
        )
    }

    /// Removes the messages before these offsets, by partition. With none, it removes all.
    pub async fn trim(&self, topic: &str, before: Option<&[i64]>) -> Result<()> {
        let Some(partitions) = self.partitions(topic).await? else {
            return Ok(());
        };
        // Hosted brokers may not allow it, and no client can read trimmed messages either way.
        if let Err(fault) = self.shorten_segments(topic).await {
            tracing::debug!("cannot set {}: {fault}", SEGMENT_AGE.0);
        }
        let offsets = match before {
            Some(before) => before.iter().copied().map(Offset::Offset).collect(),
            None => vec![Offset::End; partitions as usize],
        };
        let mut list = TopicPartitionList::new();
        for (partition, offset) in (0..).zip(offsets) {
            list.add_partition_offset(topic, partition, offset)
                .map_err(|error| self.context.fault(error))?;
        }
        let trimmed = self
            .client
            .delete_records(&list, &options())
            .await
            .map(|list| {
                let codes = list
                    .elements()
                    .into_iter()
                    .filter_map(|element| element.error().err()?.rdkafka_error_code());
                codes.map(|code| Err::<(), _>(((), code))).collect()
            });
        self.check(topic, trimmed, &[])
    }

    /// A value that an administrator has given the topic stays.
    async fn shorten_segments(&self, topic: &str) -> Result<()> {
        let entries = self.settings(topic).await?;
        let is_inherited = |entry: &ConfigEntry| {
            entry.name == SEGMENT_AGE.0 && entry.source != ConfigSource::DynamicTopic
        };
        if entries.iter().any(is_inherited) {
            self.alter(topic, &entries, &[SEGMENT_AGE], &options())
                .await?;
        }
        Ok(())
    }

    pub async fn remove_topic(&self, name: &str) -> Result<()> {
        self.check(
            name,
            self.client.delete_topics(&[name], &options()).await,
            &[Code::UnknownTopicOrPartition],
        )
    }

    /// False while the group still has members.
    pub async fn remove_group(&self, name: &str) -> Result<bool> {
        let results = self.client.delete_groups(&[name], &options()).await;
        let busy = results
            .iter()
            .flatten()
            .any(|result| matches!(result, Err((_, Code::NonEmptyGroup))));
        self.check(name, results, &[Code::GroupIdNotFound, Code::NonEmptyGroup])
            .map(|()| !busy)
    }
}
