//! An HTTP client with a deadline on every call and a limit on every answer. It follows no redirect, and trusts only the
//! authorities that it is given.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{
    ClientBuilder, Method, RequestBuilder,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
};

use crate::{
    api::{Reason, Tls},
    fault::{Fault, Result, with_causes},
    net::{secrets::Secrets, tls},
};

/// For an answer that holds no documents or vectors. The operator's memory is shared by all pipelines, and the author
/// of any one chooses the servers that it asks.
pub const SMALL_ANSWER: usize = 2 << 20;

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
    format!(
        "Basic {}",
        BASE64_STANDARD.encode(format!("{username}:{password}"))
    )
}

pub fn secret_header(value: String) -> Result<HeaderValue> {
    let unfit = |_| {
        Fault::new(
            Reason::SecretMissing,
            "A key holds a line break. Store it on one line.",
        )
    };
    let mut value = HeaderValue::try_from(value).map_err(unfit)?;
    value.set_sensitive(true);
    Ok(value)
}

/// One segment of a path.
pub fn segment(name: &str) -> String {
    utf8_percent_encode(name, NON_ALPHANUMERIC).to_string()
}

/// A redirect could lead a request, with its login, to an address that the spec may not name.
fn build_client(builder: ClientBuilder, deadline: Duration) -> Result<reqwest::Client> {
    let builder = builder
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(5))
        .pool_idle_timeout(Duration::from_secs(20))
        .timeout(deadline);
    builder.build().map_err(tls::invalid)
}

/// For a public service, which the system's authorities vouch for.
pub fn public_client(deadline: Duration) -> Result<reqwest::Client> {
    build_client(reqwest::Client::builder(), deadline)
}

/// `None` if the answer's body passes `limit`. The rest of it is then not received.
pub async fn send_within(
    request: RequestBuilder,
    limit: usize,
) -> Result<Option<Response>, String> {
    let describe = |error: reqwest::Error| with_causes(&error.without_url());
    let mut response = request.send().await.map_err(describe)?;
    if response
        .content_length()
        .is_some_and(|length| length > limit as u64)
    {
        return Ok(None);
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        if body.len() + chunk.len() > limit {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    let headers = std::mem::take(response.headers_mut());
    Ok(Some(Response {
        status: response.status().as_u16(),
        headers,
        body: body.into(),
    }))
}

/// An error is the transport's: the request may or may not have taken effect.
pub async fn send(request: RequestBuilder, limit: usize) -> Result<Response, String> {
    send_within(request, limit)
        .await?
        .ok_or_else(|| too_large(limit))
}

pub fn too_large(limit: usize) -> String {
    format!("its answer is over {} MiB", limit >> 20)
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
        let identity = secrets
            .get_optional(&settings.certificate)?
            .zip(secrets.get_optional(&settings.key)?);
        let mut connector = tls::connector(secrets.get_optional(&settings.ca)?, identity)?;
        if url.starts_with("http:") {
            connector.disable_built_in_roots(true);
        }
        let builder = reqwest::Client::builder()
            .use_preconfigured_tls(connector.build().map_err(tls::invalid)?);
        Self::build(builder, url, authorization, deadline)
    }

    /// For a pod's address, which no proxy can reach.
    pub fn direct(url: &str, authorization: String, deadline: Duration) -> Result<Self> {
        let builder = reqwest::Client::builder()
            .no_proxy()
            .tls_built_in_root_certs(false);
        Self::build(builder, url, Some(authorization), deadline)
    }

    fn build(
        builder: ClientBuilder,
        url: &str,
        authorization: Option<String>,
        deadline: Duration,
    ) -> Result<Self> {
        let mut headers = HeaderMap::new();
        if let Some(authorization) = authorization {
            headers.insert(AUTHORIZATION, secret_header(authorization)?);
        }
        let client = build_client(builder.default_headers(headers), deadline)?;
        Ok(Self {
            client,
            url: url.trim_end_matches('/').into(),
        })
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    /// For a small answer. An error is the transport's: the request may or may not have taken effect.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&serde_json::Value>,
    ) -> Result<Response, String> {
        let mut request = self.request(method, path);
        if let Some(body) = body {
            request = request.json(body);
        }
        send(request, SMALL_ANSWER).await
    }
}
