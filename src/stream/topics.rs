//! Creating, mending and removing topics and consumer groups.

use rdkafka::{
    admin::{
        AdminClient, AdminOptions, AlterConfig, ConfigSource, NewPartitions, NewTopic, ResourceSpecifier,
        TopicReplication,
    },
    types::RDKafkaErrorCode as Code,
};
use tokio::task::block_in_place;

use super::kafka::{Cluster, Context, DEADLINE};
use crate::{
    api::Reason,
    fault::{Fault, Result},
};

pub struct Admin {
    client: AdminClient<Context>,
    context: Context,
}

pub struct TopicSpec {
    pub name: String,
    pub partitions: i32,
    pub replicas: Option<i32>,
    /// Kept in force. Other settings are the Kafka administrator's.
    pub settings: Vec<(&'static str, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TopicChange {
    None,
    Grown,
    /// It was missing, or had other settings, as when a broker has made it anew by itself.
    Replaced,
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(2 * DEADLINE)).operation_timeout(Some(DEADLINE))
}

impl Admin {
    pub fn new(cluster: &Cluster) -> Result<Self> {
        Ok(Self { client: cluster.client(cluster.context.clone(), &[])?, context: cluster.context.clone() })
    }

    fn check<T, N>(
        &self,
        name: &str,
        results: rdkafka::error::KafkaResult<Vec<Result<T, (N, Code)>>>,
        fine: &[Code],
    ) -> Result<()> {
        let failure = results.map_err(|error| self.context.fault(error))?.into_iter().find_map(Result::err);
        match failure.map(|(_, code)| code).filter(|code| !fine.contains(code)) {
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
                format!("Kafka refuses {name}: {code}. Correct the spec's kafka settings, or the ACLs."),
            )),
            Some(code) => Err(self.context.fault(format!("{name}: {code}"))),
        }
    }

    fn partitions(&self, topic: &str) -> Result<Option<i32>> {
        let metadata = block_in_place(|| self.client.inner().fetch_metadata(Some(topic), DEADLINE));
        let metadata = metadata.map_err(|error| self.context.fault(error))?;
        let found = metadata.topics().first().ok_or_else(|| self.context.fault("no metadata"))?;
        match found.error().map(Code::from) {
            None => Ok(Some(found.partitions().len() as i32)),
            Some(Code::UnknownTopicOrPartition) => Ok(None),
            Some(code) => self.check::<(), _>(topic, Ok(vec![Err(((), code))]), &[]).map(|()| None),
        }
    }

    /// Gives the number of partitions, which may be more than was asked for. Without `mend` it only looks.
    pub async fn ensure(&self, topic: &TopicSpec, mend: bool) -> Result<(i32, TopicChange)> {
        let name = &topic.name;
        let Some(partitions) = self.partitions(name)? else {
            let new = NewTopic::new(name, topic.partitions, TopicReplication::Fixed(topic.replicas.unwrap_or(-1)));
            let new = topic.settings.iter().fold(new, |new, (key, value)| new.set(key, value));
            if mend {
                self.check(name, self.client.create_topics([&new], &options()).await, &[])?;
            }
            return Ok((topic.partitions, TopicChange::Replaced));
        };
        let resource = ResourceSpecifier::Topic(name);
        let described =
            self.client.describe_configs([&resource], &options()).await.map_err(|error| self.context.fault(error))?;
        let entries: Vec<_> = described.into_iter().flatten().flat_map(|resource| resource.entries).collect();
        let holds = |(key, value): &(&str, String)| {
            entries.iter().any(|entry| entry.name == *key && entry.value.as_ref() == Some(value))
        };
        let change = match (entries.is_empty() || topic.settings.iter().all(holds), partitions < topic.partitions) {
            (false, _) => TopicChange::Replaced,
            (true, true) => TopicChange::Grown,
            (true, false) => TopicChange::None,
        };
        if !mend {
            return Ok((partitions, change));
        }
        if partitions < topic.partitions {
            let more = NewPartitions::new(name, topic.partitions as usize);
            self.check(name, self.client.create_partitions([&more], &options()).await, &[])?;
        }
        if change == TopicChange::Replaced {
            // The call replaces all of a topic's own settings, so the others are sent again.
            let own = entries.iter().filter(|entry| entry.source == ConfigSource::DynamicTopic);
            let own = own.filter_map(|entry| Some((entry.name.as_str(), entry.value.as_deref()?)));
            let all = own.chain(topic.settings.iter().map(|(key, value)| (*key, value.as_str())));
            let altered = AlterConfig { specifier: resource, entries: all.collect() };
            self.check(name, self.client.alter_configs([&altered], &options()).await, &[])?;
        }
        Ok((partitions.max(topic.partitions), change))
    }

    pub async fn remove_topic(&self, name: &str) -> Result<()> {
        self.check(name, self.client.delete_topics(&[name], &options()).await, &[Code::UnknownTopicOrPartition])
    }

    /// False while the group still has members.
    pub async fn remove_group(&self, name: &str) -> Result<bool> {
        let results = self.client.delete_groups(&[name], &options()).await;
        let busy = results.iter().flatten().any(|result| matches!(result, Err((_, Code::NonEmptyGroup))));
        self.check(name, results, &[Code::GroupIdNotFound, Code::NonEmptyGroup]).map(|()| !busy)
    }
}
