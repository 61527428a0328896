//! How to reach a Kafka cluster, and how to write to it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use rdkafka::{
    ClientConfig, ClientContext,
    config::{FromClientConfigAndContext, RDKafkaLogLevel},
    consumer::ConsumerContext,
    error::KafkaError,
    producer::{FutureProducer, FutureRecord},
    types::RDKafkaErrorCode,
};

use super::{
    bearer::{self, Native},
    blocking::Blocking,
    tokens::Tokens,
};
use crate::{
    api::{Kafka, Reason},
    fault::{Fault, Result},
    net::secrets::Secrets,
};

pub(super) const DEADLINE: Duration = Duration::from_secs(5);

/// Has no `Debug`, since it holds credentials.
#[derive(Clone)]
pub struct Cluster {
    config: ClientConfig,
    tokens: Option<Arc<Tokens>>,
    pub(super) context: Context,
}

/// librdkafka tells why it cannot connect only through a callback; the call itself just times out.
#[derive(Clone, Default)]
pub struct Context(Arc<Mutex<Option<String>>>);

impl ClientContext for Context {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            // The rest is timings, which would make each status differ from the last.
            *self.0.lock() = reason.split(" (after ").next().map(Into::into);
        }
    }
}

impl ConsumerContext for Context {}

impl Context {
    pub(super) fn fault(&self, error: impl std::fmt::Display) -> Fault {
        let cause = self.0.lock().clone().map_or(String::new(), |cause| {
            format!(" (last connection error: {cause})")
        });
        Fault::new(
            Reason::KafkaUnavailable,
            format!("Kafka: {error}{cause}. Check the brokers, and the spec's kafka settings."),
        )
    }
}

impl Cluster {
    pub fn new(spec: &Kafka, secrets: &Secrets) -> Result<Self> {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", &spec.bootstrap_servers)
            .set("security.protocol", security_protocol(spec));
        config
            .set("client.id", "indexpipe")
            .set("allow.auto.create.topics", "false")
            .set("enable.metrics.push", "false");
        config
            .set("socket.keepalive.enable", "true")
            .set("socket.nagle.disable", "true")
            .set("reconnect.backoff.max.ms", "2000");
        if let Some(tls) = &spec.tls {
            for (key, secret) in [
                ("ssl.ca.pem", &tls.ca),
                ("ssl.certificate.pem", &tls.certificate),
                ("ssl.key.pem", &tls.key),
            ] {
                if let Some(pem) = secrets.get_optional(secret)? {
                    config.set(key, pem);
                }
            }
        }
        let mut tokens = None;
        if let Some(sasl) = &spec.sasl {
            tokens = Tokens::new(sasl, secrets)?.map(Arc::new);
            config.set(
                "sasl.mechanism",
                if tokens.is_some() {
                    "OAUTHBEARER"
                } else {
                    &sasl.mechanism
                },
            );
            if let (Some(username), Some(password)) = (&sasl.username, &sasl.password) {
                config
                    .set("sasl.username", username)
                    .set("sasl.password", secrets.get(password)?);
            }
        }
        Ok(Self {
            config,
            tokens,
            context: Context::default(),
        })
    }

    pub(super) fn client<C: ClientContext, T: FromClientConfigAndContext<C> + Native>(
        &self,
        context: C,
        settings: &[(&str, &str)],
    ) -> Result<Arc<T>> {
        let mut config = self.config.clone();
        for (key, value) in settings {
            config.set(*key, *value);
        }
        let client = config.create_with_context(context).map_err(|error| {
            // Its own text for a bad setting would quote the value.
            let cause = if let KafkaError::ClientConfig(_, _, key, _) = &error {
                format!("{key} is invalid")
            } else {
                error.to_string()
            };
            Fault::new(
                Reason::KafkaRefused,
                format!("Kafka: {cause}. Correct kafka.tls or kafka.sasl."),
            )
        });
        let client = Arc::new(client?);
        if let Some(tokens) = &self.tokens {
            let context = self.context.clone();
            let report = move |fault: Fault| *context.0.lock() = Some(fault.message);
            tokio::spawn(bearer::keep_logged_in(
                Arc::downgrade(&client),
                tokens.clone(),
                report,
            ));
        }
        Ok(client)
    }
}

pub fn security_protocol(spec: &Kafka) -> &'static str {
    match (&spec.sasl, &spec.tls) {
        (None, None) => "PLAINTEXT",
        (None, Some(_)) => "SSL",
        (Some(_), None) => "SASL_PLAINTEXT",
        (Some(_), Some(_)) => "SASL_SSL",
    }
}

/// Writes work items to a topic's partitions in turn.
pub struct Outbox {
    producer: Blocking<FutureProducer<Context>>,
    context: Context,
    turn: AtomicU32,
}

impl Outbox {
    pub fn new(cluster: &Cluster) -> Result<Self> {
        let settings = [
            ("acks", "all"),
            ("linger.ms", "0"),
            ("compression.type", "lz4"),
            ("message.timeout.ms", "10000"),
            // It refuses a partition that was added since it last asked.
            ("topic.metadata.refresh.interval.ms", "10000"),
        ];
        let producer = Blocking::new(cluster.client(cluster.context.clone(), &settings)?);
        Ok(Self {
            producer,
            context: cluster.context.clone(),
            turn: AtomicU32::new(0),
        })
    }

    /// Returns once the message is durable, with its partition and the offset after it.
    pub async fn send(
        &self,
        topic: &str,
        partitions: i32,
        message: &impl serde::Serialize,
    ) -> Result<(i32, i64)> {
        let partition = (self.turn.fetch_add(1, Ordering::Relaxed) % partitions as u32) as i32;
        let payload = serde_json::to_vec(message).expect("maps have text keys");
        let sent = self
            .producer
            .send(
                FutureRecord::<(), _>::to(topic)
                    .partition(partition)
                    .payload(&payload),
                DEADLINE,
            )
            .await;
        sent.map(|delivery| (partition, delivery.offset + 1))
            .map_err(|(error, _)| self.context.fault(error))
    }
}
