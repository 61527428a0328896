//! An HTTP client with a deadline on every call, which trusts only the authorities that it is given.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{
    ClientBuilder, Method,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
};

use crate::{
    api::{Reason, Tls},
    fault::{Fault, Result, with_causes},
    secrets::Secrets,
    tls,
};

#[derive(Clone)]
pub struct Http {
    client: reqwest::Client,
    pub url: String,
}

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub fn basic(username: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")))
}

pub fn secret_header(value: String) -> Result<HeaderValue> {
    let unfit = |_| Fault::new(Reason::SecretMissing, "A key holds a line break. Store it on one line.");
    let mut value = HeaderValue::try_from(value).map_err(unfit)?;
    value.set_sensitive(true);
    Ok(value)
}

/// One segment of a path.
pub fn segment(name: &str) -> String {
    utf8_percent_encode(name, NON_ALPHANUMERIC).to_string()
}

impl Http {
    pub fn new(
        url: &str,
        settings: Option<&Tls>,
        authorization: Option<String>,
        secrets: &Secrets,
        deadline: Duration,
    ) -> Result<Self> {
        let settings = settings.cloned().unwrap_or_default();
        let identity = secrets.get_optional(&settings.certificate)?.zip(secrets.get_optional(&settings.key)?);
        let mut connector = tls::connector(secrets.get_optional(&settings.ca)?, identity)?;
        if url.starts_with("http:") {
            connector.disable_built_in_roots(true);
        }
        let builder = reqwest::Client::builder().use_preconfigured_tls(connector.build().map_err(tls::invalid)?);
        Self::build(builder, url, authorization, deadline)
    }

    /// For a pod's address, which no proxy can reach.
    pub fn direct(url: &str, authorization: String, deadline: Duration) -> Result<Self> {
        let builder = reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false);
        Self::build(builder, url, Some(authorization), deadline)
    }

    fn build(builder: ClientBuilder, url: &str, authorization: Option<String>, deadline: Duration) -> Result<Self> {
        let mut headers = HeaderMap::new();
        if let Some(authorization) = authorization {
            headers.insert(AUTHORIZATION, secret_header(authorization)?);
        }
        let client = builder
            .default_headers(headers)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(5))
            .pool_idle_timeout(Duration::from_secs(20))
            .timeout(deadline);
        Ok(Self { client: client.build().map_err(tls::invalid)?, url: url.trim_end_matches('/').into() })
    }

    /// An error is the transport's: the request may or may not have taken effect.
    pub async fn send(&self, method: Method, path: &str, body: Option<&serde_json::Value>) -> Result<Response, String> {
        let mut request = self.client.request(method, format!("{}{path}", self.url));
        if let Some(body) = body {
            request = request.json(body);
        }
        let describe = |error: reqwest::Error| with_causes(&error.without_url());
        let mut response = request.send().await.map_err(describe)?;
        let (status, headers) = (response.status().as_u16(), std::mem::take(response.headers_mut()));
        Ok(Response { status, headers, body: response.bytes().await.map_err(describe)? })
    }
}
