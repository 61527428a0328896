//! `indexpipe configure-worker`, the init container of the operator's own Connect worker.
//!
//! It turns the pipeline's mounted Secrets into the files that `connect-image/connect-worker.sh` starts from. So no
//! credential is copied into another Kubernetes object.

mod java;
mod kafka_login;

use std::{
    fs,
    net::{IpAddr, SocketAddr},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use self::{java::Properties, kafka_login::KafkaLogin};
use crate::{
    api::DatabaseKind,
    net::secrets::Secrets,
    protocol::worker_config::{REST_PORT, REST_USER, TRUSTSTORE_PASSWORD, WorkerConfig},
    source::Uri,
};

#[derive(clap::Args)]
pub struct Options {
    /// The stored settings
    #[arg(long)]
    config: PathBuf,
    /// The folder in which Secrets are mounted
    #[arg(long)]
    secrets: PathBuf,
    /// The pod's address
    #[arg(long)]
    address: IpAddr,
    /// The folder to fill
    #[arg(long)]
    into: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let text = fs::read(&options.config)
        .with_context(|| format!("cannot read {}", options.config.display()))?;
    let config: WorkerConfig =
        serde_json::from_slice(&text).context("the stored settings are unreadable")?;
    let rest_password = config.names.worker_password();
    let references = config.users_secrets().chain([&rest_password]);
    let secrets =
        Secrets::mounted(&options.secrets, references).context("cannot read a mounted Secret")?;
    let rest_password = secrets.get(&rest_password)?;
    ensure!(
        !rest_password.is_empty(),
        "Secret {} is empty; delete it",
        config.names.worker()
    );
    let (uri, ca) = (
        secrets.get(&config.database_uri)?,
        secrets.get_optional(&config.database_ca)?,
    );
    let uri = Uri::parse(Uri::kind_of(uri).unwrap_or(DatabaseKind::Postgres), uri, ca)?;
    let KafkaLogin {
        client,
        mut environment,
        mut system,
    } = KafkaLogin::new(&config.kafka, &secrets)?;
    environment.insert(
        "DATABASE_PASSWORD".into(),
        uri.password().unwrap_or_default(),
    );

    let folder = &options.into;
    let write = |name: &str, text: String| write(folder, name, &text);
    let users = write(
        "rest-users",
        java::properties(&[(REST_USER.into(), rest_password.into())].into()),
    )?;
    let module = "org.apache.kafka.connect.rest.basic.auth.extension.PropertyFileLoginModule";
    let rest_login = format!(
        "KafkaConnect {{ {} }};\n",
        java::login_module(module, [("file".into(), users)])
    );
    system.insert(
        "java.security.auth.login.config".into(),
        write("rest.jaas", rest_login)?,
    );
    write("java.options", java::options(&system))?;
    write(
        "worker.properties",
        java::properties(&worker(&config, options.address, &client)),
    )?;
    if let Some(ca) = ca {
        let path = folder.join("database.jks");
        fs::write(&path, java::trust_store(ca, TRUSTSTORE_PASSWORD)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
        environment.insert("DATABASE_TRUSTSTORE".into(), path.display().to_string());
    }
    fs::create_dir_all(folder.join("environment"))?;
    for (name, value) in environment {
        write(&format!("environment/{name}"), value)?;
    }
    Ok(())
}

/// Gives the file's path.
fn write(folder: &Path, name: &str, text: &str) -> Result<String> {
    let path = folder.join(name);
    fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path.display().to_string())
}

fn worker(config: &WorkerConfig, address: IpAddr, client: &Properties) -> Properties {
    let [configs, offsets, status] = config.names.worker_topics();
    let json = "org.apache.kafka.connect.json.JsonConverter";
    let settings = [
        ("bootstrap.servers", config.kafka.bootstrap_servers.as_str()),
        ("group.id", &config.names.worker_group()),
        ("config.storage.topic", &configs),
        ("offset.storage.topic", &offsets),
        ("status.storage.topic", &status),
        (
            "listeners",
            &format!("http://{}", SocketAddr::new(address, REST_PORT)),
        ),
        (
            "rest.extension.classes",
            "org.apache.kafka.connect.rest.basic.auth.extension.BasicAuthSecurityRestExtension",
        ),
        ("key.converter", json),
        ("value.converter", json),
        ("offset.flush.interval.ms", "5000"),
        // The default waits five minutes for a worker that has left to come back.
        ("scheduled.rebalance.max.delay.ms", "0"),
        // The worker starts in Connect's home.
        ("plugin.path", "plugins"),
        ("plugin.discovery", "service_load"),
        ("config.providers", "env"),
        (
            "config.providers.env.class",
            "org.apache.kafka.common.config.provider.EnvVarConfigProvider",
        ),
        (
            "config.providers.env.param.allowlist.pattern",
            "DATABASE_(PASSWORD|TRUSTSTORE)",
        ),
    ];
    let mut properties: Properties = settings
        .into_iter()
        .map(|(key, value)| (key.into(), value.into()))
        .collect();
    // The worker's own clients, and those that it makes for a connector.
    for prefix in ["", "producer.", "admin."] {
        properties.extend(
            client
                .iter()
                .map(|(key, value)| (format!("{prefix}{key}"), value.clone())),
        );
    }
    properties
}
