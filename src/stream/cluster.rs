//! How to reach a Kafka cluster and log in to it, and the making of its clients.

use std::{
    fmt::Display,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use rdkafka::{
    ClientConfig, ClientContext,
    config::{FromClientConfigAndContext, RDKafkaLogLevel},
    consumer::ConsumerContext,
    error::KafkaError,
    types::RDKafkaErrorCode,
};

use super::login::{HasNativeClient, TokenSource, keep_logged_in};
use crate::{
    api::{Kafka, Reason, Sasl, Tls},
    fault::{Fault, Result},
    net::secrets::Secrets,
};

/// How long Kafka is given to answer one query.
pub(super) const DEADLINE: Duration = Duration::from_secs(5);

/// The settings that all clients of one Kafka cluster share.
///
/// The type does not implement `Debug`, since it holds credentials.
#[derive(Clone)]
pub struct Cluster {
    config: ClientConfig,
    /// This is set if the clients log in with bearer tokens.
    token_source: Option<Arc<TokenSource>>,
    pub(super) context: ClusterContext,
}

impl Cluster {
    /// Collects the settings and credentials. Nothing is connected until a client is made.
    pub fn new(spec: &Kafka, secrets: &Secrets) -> Result<Self> {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", &spec.bootstrap_servers)
            .set("security.protocol", security_protocol(spec))
            .set("client.id", "indexpipe")
            .set("allow.auto.create.topics", "false")
            .set("enable.metrics.push", "false")
            .set("socket.keepalive.enable", "true")
            .set("socket.nagle.disable", "true")
            .set("reconnect.backoff.max.ms", "2000");

        if let Some(tls) = &spec.tls {
            configure_tls(&mut config, tls, secrets)?;
        }
        let token_source = match &spec.sasl {
            Some(sasl) => configure_sasl(&mut config, sasl, secrets)?,
            None => None,
        };

        Ok(Self {
            config,
            token_source: token_source.map(Arc::new),
            context: ClusterContext::default(),
        })
    }

    /// Makes a client with `settings` on top of the cluster's own. If the login needs bearer
    /// tokens, a background task supplies them for as long as the client lives.
    pub(super) fn client<C, T>(&self, context: C, settings: &[(&str, &str)]) -> Result<Arc<T>>
    where
        C: ClientContext,
        T: FromClientConfigAndContext<C> + HasNativeClient,
    {
        let mut config = self.config.clone();
        for (key, value) in settings {
            config.set(*key, *value);
        }
        let client = config
            .create_with_context(context)
            .map_err(creation_fault)?;
        let client = Arc::new(client);

        if let Some(token_source) = &self.token_source {
            let context = self.context.clone();
            tokio::spawn(keep_logged_in(
                Arc::downgrade(&client),
                token_source.clone(),
                move |fault| context.remember_error(fault.message),
            ));
        }
        Ok(client)
    }
}

/// Returns the value of Kafka's `security.protocol` setting for this spec.
pub fn security_protocol(spec: &Kafka) -> &'static str {
    match (&spec.sasl, &spec.tls) {
        (None, None) => "PLAINTEXT",
        (None, Some(_)) => "SSL",
        (Some(_), None) => "SASL_PLAINTEXT",
        (Some(_), Some(_)) => "SASL_SSL",
    }
}

/// Receives librdkafka's callbacks, and remembers the last connection error of the cluster's
/// clients.
///
/// When librdkafka cannot connect, the call that needed the connection just times out. The cause
/// arrives only through a callback, so the cause is kept here and added to the call's fault.
#[derive(Clone, Default)]
pub(super) struct ClusterContext {
    last_error: Arc<Mutex<Option<String>>>,
    /// Whether Kafka has refused a consumer group since the last fault. A call for such a group
    /// just times out, too.
    is_group_refused: Arc<AtomicBool>,
}

impl ClusterContext {
    /// Returns the fault for a call that has failed with `error`.
    pub fn fault(&self, error: impl Display) -> Fault {
        if self.is_group_refused.swap(false, Ordering::Relaxed) {
            let message = "Kafka refuses one of the pipeline's consumer groups. Correct the spec's kafka \
                           settings, or the ACLs.";
            return Fault::new(Reason::KafkaRefused, message);
        }

        let cause = match &*self.last_error.lock() {
            Some(last_error) => format!(" (last connection error: {last_error})"),
            None => String::new(),
        };
        Fault::new(
            Reason::KafkaUnavailable,
            format!("Kafka: {error}{cause}. Check the brokers, and the spec's kafka settings."),
        )
    }

    fn remember_error(&self, message: String) {
        *self.last_error.lock() = Some(message);
    }
}

impl ClientContext for ClusterContext {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        // This error only sums up earlier ones, which tell the cause.
        if error.rdkafka_error_code() == Some(RDKafkaErrorCode::AllBrokersDown) {
            return;
        }

        if error.rdkafka_error_code() == Some(RDKafkaErrorCode::GroupAuthorizationFailed) {
            self.is_group_refused.store(true, Ordering::Relaxed);
            return;
        }

        // The reason ends in timings, which would make each status differ from the last.
        let without_timings = match reason.split_once(" (after ") {
            Some((cause, _timings)) => cause,
            None => reason,
        };
        self.remember_error(without_timings.into());
    }
}

impl ConsumerContext for ClusterContext {}

fn configure_tls(config: &mut ClientConfig, tls: &Tls, secrets: &Secrets) -> Result<()> {
    if let Some(ca) = secrets.get_optional(&tls.ca)? {
        config.set("ssl.ca.pem", ca);
    }
    if let Some(certificate) = secrets.get_optional(&tls.certificate)? {
        config.set("ssl.certificate.pem", certificate);
    }
    if let Some(key) = secrets.get_optional(&tls.key)? {
        config.set("ssl.key.pem", key);
    }
    Ok(())
}

/// Adds the login to `config`. Returns the source of bearer tokens, if the login needs any.
fn configure_sasl(
    config: &mut ClientConfig,
    sasl: &Sasl,
    secrets: &Secrets,
) -> Result<Option<TokenSource>> {
    let token_source = TokenSource::new(sasl, secrets)?;
    if token_source.is_some() {
        config.set("sasl.mechanism", "OAUTHBEARER");
    } else {
        config.set("sasl.mechanism", &sasl.mechanism);
    }

    if let (Some(username), Some(password)) = (&sasl.username, &sasl.password) {
        config.set("sasl.username", username);
        config.set("sasl.password", secrets.get(password)?);
    }
    Ok(token_source)
}

fn creation_fault(error: KafkaError) -> Fault {
    let cause = match error {
        // The library's own text for a bad setting would quote the value, which may be a
        // credential.
        KafkaError::ClientConfig(_, _, key, _) => format!("{key} is invalid"),
        other => other.to_string(),
    };
    Fault::new(
        Reason::KafkaRefused,
        format!("Kafka: {cause}. Correct kafka.tls or kafka.sasl."),
    )
}
