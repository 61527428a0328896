//! `indexpipe configure-worker`, the init container of the operator's own Connect worker.
//!
//! The command turns the pipeline's mounted Secrets into the files that
//! `connect-image/connect-worker.sh` starts from. That way, no credential is copied into another
//! Kubernetes object.
//!
//! | File | Holds |
//! |---|---|
//! | `rest-users`, `rest.jaas` | The login that the worker's REST API asks for |
//! | `java.options` | The JVM's system properties |
//! | `worker.properties` | Connect's settings, with the login to Kafka |
//! | `database.jks` | The database's certificate authority, if the spec gives one |
//! | `environment/<NAME>` | The value of one environment variable |

mod java;
mod kafka_login;
mod properties;

use std::{
    fs,
    net::IpAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use self::{java::Properties, kafka_login::KafkaLogin, properties::worker_properties};
use crate::{
    api::DatabaseKind,
    net::secrets::Secrets,
    protocol::worker_config::{REST_USER, TRUSTSTORE_PASSWORD, WorkerConfig},
    source::Uri,
};

const REST_LOGIN_MODULE: &str =
    "org.apache.kafka.connect.rest.basic.auth.extension.PropertyFileLoginModule";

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

/// Reads the worker's settings and Secrets, and writes the files that the worker starts from.
pub fn run(options: &Options) -> Result<()> {
    let config = read_config(&options.config)?;
    let secrets = read_secrets(&options.secrets, &config)?;
    let rest_password = rest_password(&config, &secrets)?;
    let database_uri = secrets.get(&config.database_uri)?;
    let database_ca = secrets.get_optional(&config.database_ca)?;
    let database_password = database_password(database_uri, database_ca)?;
    let kafka_login = KafkaLogin::new(&config.kafka, &secrets)?;

    let folder = &options.into;
    let jaas_path = write_rest_login(folder, rest_password)?;
    let mut system_properties = kafka_login.system_properties;
    system_properties.insert("java.security.auth.login.config".into(), jaas_path);
    let arguments = java::argument_file(&system_properties);
    write_file(folder, "java.options", arguments)?;

    let settings = worker_properties(&config, options.address, &kafka_login.client_settings);
    let settings = java::properties_file(&settings);
    write_file(folder, "worker.properties", settings)?;

    let mut environment = kafka_login.environment;
    environment.insert("DATABASE_PASSWORD".into(), database_password);
    if let Some(ca) = database_ca {
        let trust_store = java::trust_store(ca, TRUSTSTORE_PASSWORD)?;
        let path = write_file(folder, "database.jks", trust_store)?;
        environment.insert("DATABASE_TRUSTSTORE".into(), path);
    }
    write_environment(folder, &environment)
}

fn read_config(path: &Path) -> Result<WorkerConfig> {
    let json = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_slice(&json).context("the stored settings are unreadable")
}

fn read_secrets(folder: &Path, config: &WorkerConfig) -> Result<Secrets> {
    let rest_password = config.names.worker_password();
    let references = config.spec_secrets().chain([&rest_password]);
    Secrets::mounted(folder, references).context("cannot read a mounted Secret")
}

/// Returns the password that the operator has generated for the worker's REST API.
fn rest_password<'a>(config: &WorkerConfig, secrets: &'a Secrets) -> Result<&'a str> {
    let password = secrets.get(&config.names.worker_password())?;
    ensure!(
        !password.is_empty(),
        "Secret {} is empty; delete it",
        config.names.worker()
    );
    Ok(password)
}

/// Returns the password in the database's URI, or an empty text if the URI has none.
fn database_password(uri: &str, ca: Option<&str>) -> Result<String> {
    let kind = Uri::kind_of(uri).unwrap_or(DatabaseKind::Postgres);
    let uri = Uri::parse(kind, uri, ca)?;
    Ok(uri.password().unwrap_or_default())
}

/// Writes the REST API's list of users, and the JAAS configuration that points to the list. Returns
/// the path of the JAAS configuration.
fn write_rest_login(folder: &Path, password: &str) -> Result<String> {
    let users = Properties::from([(REST_USER.into(), password.into())]);
    let users_path = write_file(folder, "rest-users", java::properties_file(&users))?;

    let module = java::login_module(REST_LOGIN_MODULE, &[("file".into(), users_path)]);
    let jaas = format!("KafkaConnect {{ {module} }};\n");
    write_file(folder, "rest.jaas", jaas)
}

fn write_environment(folder: &Path, environment: &Properties) -> Result<()> {
    fs::create_dir_all(folder.join("environment"))?;
    for (name, value) in environment {
        write_file(folder, &format!("environment/{name}"), value)?;
    }
    Ok(())
}

/// Writes a file in `folder`, and returns the file's path.
fn write_file(folder: &Path, name: &str, contents: impl AsRef<[u8]>) -> Result<String> {
    let path = folder.join(name);
    fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path.display().to_string())
}
