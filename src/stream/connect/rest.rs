//! The connector, through Kafka Connect's REST API.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    config::{CLASS, Config, PASSWORD},
    state::{Activity, ConnectorState},
    versions,
};
use crate::{
    api::{BasicAuth, Connect, Reason},
    fault::{Fault, Result},
    net::{
        http::{self, Http},
        secrets::Secrets,
    },
};

const DEADLINE: Duration = Duration::from_secs(20);
const CHECK_VERSIONS_EVERY: Duration = Duration::from_secs(60);

pub struct RestConnector {
    http: Http,
    name: String,
    /// What to do when it does not answer.
    advice: String,
    found_fit_at: Mutex<Option<Instant>>,
}

impl RestConnector {
    pub fn new(url: &str, spec: &Connect, name: &str, secrets: &Secrets) -> Result<Self> {
        let basic = |auth: &BasicAuth| {
            secrets
                .get(&auth.password)
                .map(|password| http::basic(&auth.username, password))
        };
        let authorization = spec.basic_auth.as_ref().map(basic).transpose()?;
        let http = Http::new(url, spec.tls.as_ref(), authorization, secrets, DEADLINE)?;
        let advice = "Check the workers, and connect.url.".into();
        Ok(Self {
            http,
            name: name.into(),
            advice,
            found_fit_at: Mutex::default(),
        })
    }

    pub(super) fn in_pod(
        url: &str,
        authorization: String,
        name: String,
        advice: String,
    ) -> Result<Self> {
        Ok(Self {
            http: Http::direct(url, authorization, DEADLINE)?,
            name,
            advice,
            found_fit_at: Mutex::default(),
        })
    }

    /// `None` if there is no such connector.
    pub(super) async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Option<Value>> {
        self.send(method, &format!("/connectors/{}{path}", self.name), body)
            .await
    }

    fn unavailable(&self, cause: String) -> Fault {
        Fault::new(
            Reason::ConnectUnavailable,
            format!(
                "Kafka Connect at {}: {cause}. {}",
                self.http.url, self.advice
            ),
        )
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Option<Value>> {
        let response = self
            .http
            .send(method, path, body)
            .await
            .map_err(|cause| self.unavailable(cause))?;
        let answer: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let mut said = answer["message"]
            .as_str()
            .unwrap_or_default()
            .replace('\n', " ");
        let setting =
            |key: &str| body.and_then(|body| body.get("config").unwrap_or(body)[key].as_str());
        if let Some(password) = setting(PASSWORD).filter(|password| !password.is_empty()) {
            said = said.replace(password, "***");
        }
        let said: String = said
            .split(" You can also find")
            .next()
            .unwrap_or_default()
            .chars()
            .take(400)
            .collect();
        match response.status {
            200..300 => Ok(Some(answer)),
            // Until it has started, Connect answers 404 to everything.
            404 if said.contains(&self.name) => Ok(None),
            401 | 403 => Err(Fault::new(
                Reason::ConnectRefused,
                format!(
                    "Kafka Connect answers {}. Check connect.basicAuth.",
                    response.status
                ),
            )),
            _ if said.contains("Failed to find any class") => Err(Fault::new(
                Reason::ConnectRefused,
                versions::no_debezium(setting(CLASS).unwrap_or_default()),
            )),
            400 => Err(Fault::new(
                Reason::ConnectorInvalid,
                format!(
                    "Kafka Connect: {said}. Check that its workers can log in to the database."
                ),
            )),
            status => Err(self.unavailable(format!("it answers {status} {said}"))),
        }
    }

    pub(super) async fn observe(&self) -> Result<Option<ConnectorState>> {
        let Some(config) = self.call(Method::GET, "/config", None).await? else {
            return Ok(None);
        };
        let mut config: Config = serde_json::from_value(config).unwrap_or_default();
        config.remove("name");
        let status = self.call(Method::GET, "/status", None).await?;
        let activity = status.map_or(Activity::Running, |status| Activity::of(&status));
        Ok(Some(ConnectorState {
            config,
            activity,
            flaw: None,
            position: None,
        }))
    }

    pub(super) async fn flaw(&self, class: &str) -> Result<Option<String>> {
        if self
            .found_fit_at
            .lock()
            .is_some_and(|time| time.elapsed() < CHECK_VERSIONS_EVERY)
        {
            return Ok(None);
        }
        let ask = async |path| {
            let response = self
                .http
                .send(Method::GET, path, None)
                .await
                .map_err(|cause| self.unavailable(cause))?;
            match response.status {
                200..300 => Ok(serde_json::from_slice(&response.body).unwrap_or_default()),
                // A login or a gateway may allow connectors only.
                300..500 => Ok(Value::Null),
                status => Err(self.unavailable(format!("it answers {status}"))),
            }
        };
        let flaw = versions::flaw(
            ask("/").await?["version"].as_str(),
            &ask("/connector-plugins").await?,
            class,
        );
        *self.found_fit_at.lock() = flaw.is_none().then(Instant::now);
        Ok(flaw)
    }

    pub(super) async fn configure(&self, config: &Config) -> Result<()> {
        self.call(Method::PUT, "/config", Some(&json!(config)))
            .await
            .map(drop)
    }

    /// Connect keeps a deleted connector's offsets, and removes them only for one that exists and is stopped.
    pub(super) async fn remove(&self, orphaned: Option<&Config>) -> Result<bool> {
        match (self.call(Method::GET, "/config", None).await?, orphaned) {
            (None, None) => return Ok(true),
            (None, Some(config)) => {
                let stopped =
                    json!({"name": self.name, "config": config, "initial_state": "STOPPED"});
                self.send(Method::POST, "/connectors", Some(&stopped))
                    .await?
            }
            (Some(_), _) => self.call(Method::PUT, "/stop", None).await?,
        };
        for _ in 0..20 {
            let status = self
                .call(Method::GET, "/status", None)
                .await?
                .unwrap_or_default();
            if status["connector"]["state"] == "STOPPED"
                && status["tasks"].as_array().is_some_and(Vec::is_empty)
            {
                self.call(Method::DELETE, "/offsets", None).await?;
                self.call(Method::DELETE, "", None).await?;
                return Ok(true);
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        Ok(false)
    }
}
