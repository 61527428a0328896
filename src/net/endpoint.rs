//! The client of a model or a transform, which follows changes of its Secrets.

use std::{path::PathBuf, sync::Arc, time::Duration};

use parking_lot::Mutex;
use reqwest::RequestBuilder;

use super::{http::Http, secrets::Secrets};
use crate::{api::Endpoint, fault::Result};

/// Where the values of an endpoint's Secrets come from.
pub enum SecretSource {
    /// The folder in which they are mounted. They are read again for each request, so that neither
    /// a new key nor a missing key stops an indexer.
    Mounted(PathBuf),
    Fixed(Secrets),
}

pub struct EndpointClient {
    pub endpoint: Endpoint,
    secrets: SecretSource,
    deadline: Duration,
    latest: Mutex<Option<Arc<Connection>>>,
}

/// A client for one set of values of the Secrets.
pub struct Connection {
    http: Http,
    url: String,
    fingerprint: String,
    pub api_key: Option<String>,
}

impl EndpointClient {
    pub fn new(endpoint: Endpoint, secrets: SecretSource, deadline: Duration) -> Self {
        Self {
            endpoint,
            secrets,
            deadline,
            latest: Mutex::default(),
        }
    }

    /// Returns a connection with the present Secrets. Fails if one is missing or unusable.
    pub fn connection(&self) -> Result<Arc<Connection>> {
        let endpoint = &self.endpoint;
        let secrets = match &self.secrets {
            SecretSource::Mounted(folder) => &Secrets::mounted_optional(folder, endpoint.secrets()),
            SecretSource::Fixed(secrets) => secrets,
        };
        let fingerprint = secrets.fingerprint(endpoint.secrets());

        let mut latest = self.latest.lock();
        if let Some(connection) = &*latest
            && connection.fingerprint == fingerprint
        {
            return Ok(connection.clone());
        }

        let api_key = secrets.get_optional(&endpoint.api_key)?;
        let authorization = api_key.map(|key| format!("Bearer {key}"));
        let tls = endpoint.tls.as_ref();
        let connection = Connection {
            http: Http::new(&endpoint.url, tls, authorization, secrets, self.deadline)?,
            url: endpoint.url.clone(),
            fingerprint,
            api_key: api_key.map(String::from),
        };
        Ok(latest.insert(Arc::new(connection)).clone())
    }
}

impl Connection {
    /// Begins a POST to the URL exactly as it is written. Django, for one, needs its last slash.
    pub fn post(&self) -> RequestBuilder {
        self.http.post_to(&self.url)
    }
}
