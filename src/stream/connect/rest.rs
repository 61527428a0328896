//! Drives the connector through Kafka Connect's REST API.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    config::{CLASS, Config, PASSWORD},
    state::{ConnectorActivity, ConnectorState},
    versions,
};
use crate::{
    api::{Connect, Reason},
    fault::{Fault, Result},
    net::{
        http::{self, Http, Response},
        secrets::Secrets,
    },
};

const DEADLINE: Duration = Duration::from_secs(20);
/// Versions that have passed their check are not checked again for this long.
const CHECK_VERSIONS_EVERY: Duration = Duration::from_secs(60);
/// How much of Connect's own message is passed on in a fault.
const MAX_MESSAGE_CHARACTERS: usize = 400;

/// How often, and how far apart, one step of a removal asks whether the connector has stopped.
const STOP_POLLS: usize = 20;
const STOP_POLL_INTERVAL: Duration = Duration::from_millis(250);

pub struct RestConnector {
    http: Http,
    /// The connector's name.
    name: String,
    /// What a fault tells the user to do when Connect does not answer.
    advice: String,
    /// When the versions were last checked, if they passed that check.
    versions_passed_at: Mutex<Option<Instant>>,
}

impl RestConnector {
    /// Makes a client for the connector `name`, in the Connect cluster at `url`.
    pub fn new(url: &str, spec: &Connect, name: &str, secrets: &Secrets) -> Result<Self> {
        let authorization = match &spec.basic_auth {
            Some(login) => Some(http::basic(&login.username, secrets.get(&login.password)?)),
            None => None,
        };
        Ok(Self {
            http: Http::new(url, spec.tls.as_ref(), authorization, secrets, DEADLINE)?,
            name: name.into(),
            advice: "Check the workers, and connect.url.".into(),
            versions_passed_at: Mutex::default(),
        })
    }

    /// Makes a client for the connector `name`, in the operator's own worker, whose pod is at
    /// `url`.
    pub(super) fn in_pod(
        url: &str,
        authorization: String,
        name: String,
        advice: String,
    ) -> Result<Self> {
        Ok(Self {
            http: Http::for_pod(url, authorization, DEADLINE)?,
            name,
            advice,
            versions_passed_at: Mutex::default(),
        })
    }

    /// Returns the connector's state, or `None` if the connector does not exist.
    pub(super) async fn observe(&self) -> Result<Option<ConnectorState>> {
        let Some(config) = self.call(Method::GET, "/config", None).await? else {
            return Ok(None);
        };
        let mut config: Config = serde_json::from_value(config).unwrap_or_default();
        // Connect adds the name to the configuration that it was given.
        config.remove("name");

        let activity = match self.call(Method::GET, "/status", None).await? {
            Some(status) => ConnectorActivity::from_status(&status),
            None => ConnectorActivity::Running,
        };
        Ok(Some(ConnectorState::new(config, activity)))
    }

    /// Says why the versions of Connect and of the connector's `class` cannot be trusted, if so.
    pub(super) async fn version_problem(&self, class: &str) -> Result<Option<String>> {
        let passed_at = *self.versions_passed_at.lock();
        if passed_at.is_some_and(|time| time.elapsed() < CHECK_VERSIONS_EVERY) {
            return Ok(None);
        }

        let server = self.get_if_allowed("/").await?;
        let plugins = self.get_if_allowed("/connector-plugins").await?;
        let problem = versions::problem(server["version"].as_str(), &plugins, class);

        *self.versions_passed_at.lock() = match problem {
            None => Some(Instant::now()),
            Some(_) => None,
        };
        Ok(problem)
    }

    pub(super) async fn configure(&self, config: &Config) -> Result<()> {
        let body = json!(config);
        self.call(Method::PUT, "/config", Some(&body)).await?;
        Ok(())
    }

    pub(super) async fn resume(&self) -> Result<()> {
        self.call(Method::PUT, "/resume", None).await?;
        Ok(())
    }

    pub(super) async fn restart(&self) -> Result<()> {
        self.call(Method::POST, "/restart?includeTasks=true", None)
            .await?;
        Ok(())
    }

    /// Returns the connector's stored offsets as one text, which is empty if there are none.
    pub(super) async fn position(&self) -> Result<String> {
        let body = self.call(Method::GET, "/offsets", None).await?;
        let body = body.unwrap_or_default();
        let offsets = body["offsets"].as_array().into_iter().flatten();
        Ok(offsets.map(Value::to_string).collect())
    }

    /// Removes the connector and its offsets. Returns false if the connector has not stopped in
    /// time.
    ///
    /// Connect keeps the offsets of a deleted connector, and removes offsets only for a connector
    /// that exists and is stopped. So if the connector is already gone and `orphaned` is given, the
    /// connector is first made again with that configuration.
    pub(super) async fn remove(&self, orphaned: Option<&Config>) -> Result<bool> {
        let exists = self.call(Method::GET, "/config", None).await?.is_some();
        if exists {
            self.call(Method::PUT, "/stop", None).await?;
        } else if let Some(config) = orphaned {
            self.create_stopped(config).await?;
        } else {
            return Ok(true);
        }

        if !self.wait_until_stopped().await? {
            return Ok(false);
        }
        self.call(Method::DELETE, "/offsets", None).await?;
        self.call(Method::DELETE, "", None).await?;
        Ok(true)
    }

    async fn create_stopped(&self, config: &Config) -> Result<()> {
        let body = json!({"name": self.name, "config": config, "initial_state": "STOPPED"});
        self.request(Method::POST, "/connectors", Some(&body))
            .await?;
        Ok(())
    }

    /// Waits a few seconds for the connector to stop and its tasks to end. Returns true if they
    /// have.
    async fn wait_until_stopped(&self) -> Result<bool> {
        for _ in 0..STOP_POLLS {
            let status = self.call(Method::GET, "/status", None).await?;
            let status = status.unwrap_or_default();
            let is_stopped = status["connector"]["state"] == "STOPPED";
            let has_no_tasks = status["tasks"].as_array().is_some_and(Vec::is_empty);
            if is_stopped && has_no_tasks {
                return Ok(true);
            }
            tokio::time::sleep(STOP_POLL_INTERVAL).await;
        }
        Ok(false)
    }

    /// Makes a request to `path` below the connector's own URL. Returns the response's body, or
    /// `None` if the connector does not exist.
    async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Option<Value>> {
        let full_path = format!("/connectors/{}{path}", self.name);
        self.request(method, &full_path, body).await
    }

    /// Makes a request about the connector to `path` below Connect's URL. Returns the response's
    /// body, or `None` if the connector does not exist.
    async fn request(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Option<Value>> {
        let response = self.send(method, path, body).await?;
        let response_body = json_or_null(&response);
        if (200..300).contains(&response.status) {
            return Ok(Some(response_body));
        }

        let message = error_message(&response_body, sent_setting(body, PASSWORD));
        // Until Connect has started, it answers 404 to everything. So a 404 shows that the
        // connector is missing only if the message names the connector.
        if response.status == 404 && message.contains(&self.name) {
            return Ok(None);
        }
        Err(self.fault_for_status(response.status, &message, body))
    }

    /// Fetches information about the Connect cluster, and returns JSON's null if that is not
    /// allowed. A login or a gateway may allow only the paths of connectors.
    async fn get_if_allowed(&self, path: &str) -> Result<Value> {
        let response = self.send(Method::GET, path, None).await?;
        match response.status {
            200..300 => Ok(json_or_null(&response)),
            300..500 => Ok(Value::Null),
            status => Err(self.unavailable(&format!("it answers {status}"))),
        }
    }

    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Response> {
        let result = self.http.send(method, path, body).await;
        result.map_err(|cause| self.unavailable(&cause))
    }

    /// Returns the fault for a request that Connect has answered with an error.
    fn fault_for_status(&self, status: u16, message: &str, request_body: Option<&Value>) -> Fault {
        if status == 401 || status == 403 {
            return Fault::new(
                Reason::ConnectRefused,
                format!("Kafka Connect answers {status}. Check connect.basicAuth."),
            );
        }
        if message.contains("Failed to find any class") {
            let class = sent_setting(request_body, CLASS).unwrap_or_default();
            return Fault::new(Reason::ConnectRefused, versions::debezium_is_missing(class));
        }
        if status == 400 {
            return Fault::new(
                Reason::ConnectorInvalid,
                format!(
                    "Kafka Connect: {message}. Check that its workers can log in to the database."
                ),
            );
        }
        self.unavailable(&format!("it answers {status} {message}"))
    }

    fn unavailable(&self, cause: &str) -> Fault {
        let url = &self.http.url;
        let advice = &self.advice;
        Fault::new(
            Reason::ConnectUnavailable,
            format!("Kafka Connect at {url}: {cause}. {advice}"),
        )
    }
}

fn json_or_null(response: &Response) -> Value {
    serde_json::from_slice(&response.body).unwrap_or_default()
}

/// Returns one setting of the configuration that a request has sent. The request's body either is
/// the configuration, or holds the configuration under `config`.
fn sent_setting<'a>(request_body: Option<&'a Value>, key: &str) -> Option<&'a str> {
    let body = request_body?;
    let config = body.get("config").unwrap_or(body);
    config[key].as_str()
}

/// Returns the message of an error response as one short line, with the database's `password`
/// hidden.
fn error_message(response_body: &Value, password: Option<&str>) -> String {
    let message = response_body["message"].as_str().unwrap_or_default();
    let mut message = message.replace('\n', " ");
    if let Some(password) = password
        && !password.is_empty()
    {
        message = message.replace(password, "***");
    }

    // Connect ends a list of invalid settings by pointing to an endpoint with the same list.
    if let Some(index) = message.find(" You can also find") {
        message.truncate(index);
    }
    message.chars().take(MAX_MESSAGE_CHARACTERS).collect()
}
