//! An HTTP client with a deadline on every call and a limit on the size of every response.
//!
//! The client follows no redirect. If it is given certificate authorities, it trusts no others.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{
    ClientBuilder, Method, RequestBuilder,
    header::{AUTHORIZATION, HeaderMap, HeaderValue, RETRY_AFTER},
    redirect,
};

use crate::{
    api::{Reason, Tls},
    fault::{Fault, Result, with_causes},
    net::{secrets::Secrets, tls},
};

/// The limit, in bytes, for a response that holds no documents or vectors. All pipelines share the
/// operator's memory, and the author of any one pipeline chooses the servers that the operator
/// asks.
pub const SMALL_ANSWER: usize = 2 << 20;

/// The longest pause that a server can ask for.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const IDLE_CONNECTION_TIMEOUT: Duration = Duration::from_secs(20);

/// A client for one server, with that server's TLS settings and login.
#[derive(Clone)]
pub struct Http {
    client: reqwest::Client,
    /// The server's base URL, without a trailing slash.
    pub url: String,
}

/// A response whose body has been received in full.
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Response {
    /// Returns the pause that the response asks for, up to an hour, if it asks for one.
    pub fn retry_after(&self) -> Option<Duration> {
        let header = self.headers.get(RETRY_AFTER)?.to_str().ok()?;
        let asked = parse_retry_after(header, Timestamp::now())?;
        Some(asked.min(LONGEST_RETRY_AFTER))
    }
}

impl Http {
    /// Makes a client for a server that the spec names. `authorization` is the value of the
    /// `Authorization` header, which is sent with every request.
    pub fn new(
        url: &str,
        settings: Option<&Tls>,
        authorization: Option<String>,
        secrets: &Secrets,
        deadline: Duration,
    ) -> Result<Self> {
        let settings = settings.cloned().unwrap_or_default();
        let certificate = secrets.get_optional(&settings.certificate)?;
        let key = secrets.get_optional(&settings.key)?;
        let ca = secrets.get_optional(&settings.ca)?;

        let mut connector = tls::connector(ca, certificate.zip(key))?;
        if url.starts_with("http:") {
            connector.disable_built_in_roots(true);
        }
        let connector = connector.build().map_err(tls::invalid)?;

        let builder = reqwest::Client::builder().use_preconfigured_tls(connector);
        Self::build(builder, url, authorization, deadline)
    }

    /// Makes a client for a pod's address. The client uses no proxy, since no proxy can reach a
    /// pod.
    pub fn for_pod(url: &str, authorization: String, deadline: Duration) -> Result<Self> {
        let builder = reqwest::Client::builder()
            .no_proxy()
            .tls_built_in_root_certs(false);
        Self::build(builder, url, Some(authorization), deadline)
    }

    /// Begins a request for `path`, which is appended to the base URL.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    /// Begins a POST to a whole URL on this client's server.
    pub fn post_to(&self, url: &str) -> RequestBuilder {
        self.client.post(url)
    }

    /// Sends a request whose response must fit in [`SMALL_ANSWER`].
    ///
    /// An error describes a failure of the transport, so the request may or may not have taken
    /// effect.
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

        Ok(Self {
            client: build_client(builder.default_headers(headers), deadline)?,
            url: url.trim_end_matches('/').into(),
        })
    }
}

/// Makes a client for a public service, which the system's certificate authorities vouch for.
pub fn public_client(deadline: Duration) -> Result<reqwest::Client> {
    build_client(reqwest::Client::builder(), deadline)
}

/// Sends a request, and fails if the response's body is over `limit` bytes.
///
/// An error describes a failure of the transport, so the request may or may not have taken effect.
pub async fn send(request: RequestBuilder, limit: usize) -> Result<Response, String> {
    let response = send_within(request, limit).await?;
    response.ok_or_else(|| too_large(limit))
}

/// Sends a request, and returns `None` if the response's body is over `limit` bytes. The rest of
/// such a body is not received.
pub async fn send_within(
    request: RequestBuilder,
    limit: usize,
) -> Result<Option<Response>, String> {
    let mut response = request.send().await.map_err(describe_error)?;
    if let Some(announced_length) = response.content_length()
        && announced_length > limit as u64
    {
        return Ok(None);
    }

    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(describe_error)? {
        if body.len() + chunk.len() > limit {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }

    Ok(Some(Response {
        status: response.status().as_u16(),
        headers: std::mem::take(response.headers_mut()),
        body: body.into(),
    }))
}

/// Describes a response whose body is over `limit` bytes, as the cause in a fault's message.
pub fn too_large(limit: usize) -> String {
    format!("its answer is over {} MiB", limit >> 20)
}

/// Returns the value of the `Authorization` header for basic authentication.
pub fn basic(username: &str, password: &str) -> String {
    let encoded = BASE64_STANDARD.encode(format!("{username}:{password}"));
    format!("Basic {encoded}")
}

/// Turns a credential into a header value that is marked as sensitive, so that it is never logged.
pub fn secret_header(value: String) -> Result<HeaderValue> {
    let Ok(mut header) = HeaderValue::try_from(value) else {
        return Err(Fault::new(
            Reason::SecretMissing,
            "A key holds a line break. Store it on one line.",
        ));
    };
    header.set_sensitive(true);
    Ok(header)
}

/// Percent-encodes `name`, so that it makes exactly one segment of a URL's path.
pub fn segment(name: &str) -> String {
    utf8_percent_encode(name, NON_ALPHANUMERIC).to_string()
}

/// Reads a `Retry-After` header, which holds either a number of seconds or a date. Returns `None`
/// if the header cannot be read or points to the past.
fn parse_retry_after(header: &str, now: Timestamp) -> Option<Duration> {
    if let Ok(seconds) = header.trim().parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }

    let date = jiff::fmt::rfc2822::parse(header).ok()?;
    let from_now = date.timestamp().duration_since(now);
    from_now.try_into().ok()
}

fn build_client(builder: ClientBuilder, deadline: Duration) -> Result<reqwest::Client> {
    builder
        // A redirect could lead a request, with its login, to an address that the spec may not
        // name.
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_CONNECTION_TIMEOUT)
        .timeout(deadline)
        .build()
        .map_err(tls::invalid)
}

fn describe_error(error: reqwest::Error) -> String {
    with_causes(&error.without_url())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2026-01-02T03:04:05Z".parse().unwrap();
        let headers = [
            "7",
            "0.5",
            "Fri, 02 Jan 2026 03:04:35 GMT",
            "Fri, 02 Jan 2026 03:00:00 GMT",
            "-1",
            "soon",
        ];
        let millis =
            headers.map(|header| parse_retry_after(header, now).map(|pause| pause.as_millis()));
        assert_eq!(
            millis,
            [Some(7000), Some(500), Some(30_000), None, None, None]
        );
    }
}
