//! An HTTP client with a deadline on every call, for Kafka Connect and the search engine.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{
    Method,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue},
};

use crate::{
    api::{BasicAuth, Reason, Tls},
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
    pub body: Bytes,
}

pub fn basic(auth: &BasicAuth, secrets: &Secrets) -> Result<String> {
    Ok(format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", auth.username, secrets.get(&auth.password)?))))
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
        let mut headers = HeaderMap::new();
        if let Some(authorization) = authorization {
            let unfit = |_| {
                Fault::new(Reason::SecretMissing, "An API key holds a line break. Store its encoded form on one line.")
            };
            let mut value = HeaderValue::try_from(authorization).map_err(unfit)?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(connector.build().map_err(tls::invalid)?)
            .default_headers(headers)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(5))
            .pool_idle_timeout(Duration::from_secs(20))
            .timeout(deadline);
        Ok(Self { client: client.build().map_err(tls::invalid)?, url: url.trim_end_matches('/').into() })
    }

    /// An error is the transport's: the request may or may not have taken effect.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<(&'static str, Vec<u8>)>,
    ) -> Result<Response, String> {
        let response = self.send_within(method, path, body, usize::MAX).await?;
        Ok(response.expect("no answer is that large"))
    }

    /// `None` if the answer's body passes `limit`. The rest is then not received.
    pub async fn send_within(
        &self,
        method: Method,
        path: &str,
        body: Option<(&'static str, Vec<u8>)>,
        limit: usize,
    ) -> Result<Option<Response>, String> {
        let mut request = self.client.request(method, format!("{}{path}", self.url));
        if let Some((content_type, body)) = body {
            request = request.header(CONTENT_TYPE, content_type).body(body);
        }
        let describe = |error: reqwest::Error| with_causes(&error.without_url());
        let mut response = request.send().await.map_err(describe)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(describe)? {
            if body.len() + chunk.len() > limit {
                return Ok(None);
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Some(Response { status: response.status().as_u16(), body: body.into() }))
    }

    pub async fn send_json(
        &self,
        method: Method,
        path: &str,
        body: Option<&serde_json::Value>,
    ) -> Result<Response, String> {
        self.send(method, path, body.map(|body| ("application/json", body.to_string().into_bytes()))).await
    }
}
