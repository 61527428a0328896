//! Sends a request through one of two clients, and receives its answer up to a limit.

use std::{
    error::Error,
    fmt::Display,
    sync::Arc,
    time::{Duration, Instant},
};

use elasticsearch::http::{
    Url,
    headers::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue},
};
use parking_lot::Mutex;
use reqwest::header::LOCATION;

use super::{
    clients::{self, DEADLINE, OfficialClient},
    login::Login,
    request::Request,
};
use crate::{
    api::{MAX_DOCUMENT_BYTES, Reason, Search},
    fault::{Fault, Result, with_causes},
    net::{
        http::{self, Http, Response},
        secrets::Secrets,
    },
};

const CHECK_AUTHORITY_EVERY: Duration = Duration::from_secs(20);
/// The most that the operator takes in an answer that it parses whole.
const OPERATOR_ANSWER_BYTES: usize = 8 << 20;
/// The most that the operator takes in an answer that holds documents.
const OPERATOR_DOCUMENTS_BYTES: usize = MAX_DOCUMENT_BYTES + OPERATOR_ANSWER_BYTES;

pub struct Transport {
    url: String,
    client: Client,
    login: Login,
}

enum Client {
    Official {
        client: Arc<OfficialClient>,
        authority_check: Option<AuthorityCheck>,
    },
    /// This one is for the operator, which all pipelines share. The official client can neither stop
    /// reading an answer, nor refuse a redirect.
    Restricted(Arc<Http>),
}

/// The official client trusts the system's authorities beside `tls.ca`. So a second client, which
/// trusts `tls.ca` alone, checks the server first.
struct AuthorityCheck {
    http: Http,
    passed_at: Mutex<Option<Instant>>,
}

impl Transport {
    pub fn new(spec: &Search, secrets: &Secrets) -> Result<Self> {
        let url = spec.url.trim_end_matches('/');
        let names_an_authority = spec.tls.as_ref().is_some_and(|tls| tls.ca.is_some());
        let mut authority_check = None;
        if url.starts_with("https:") && names_an_authority {
            let http = Http::new(url, spec.tls.as_ref(), None, secrets, DEADLINE)?;
            authority_check = Some(AuthorityCheck {
                http,
                passed_at: Mutex::default(),
            });
        }
        Ok(Self {
            url: url.into(),
            client: Client::Official {
                client: clients::official(spec, secrets)?,
                authority_check,
            },
            login: Login::new(spec, secrets)?,
        })
    }

    pub fn for_the_operator(spec: &Search, secrets: &Secrets) -> Result<Self> {
        let http = clients::restricted(spec, secrets)?;
        Ok(Self {
            url: http.url.clone(),
            client: Client::Restricted(http),
            login: Login::new(spec, secrets)?,
        })
    }

    pub fn unavailable(&self, cause: impl Display) -> Fault {
        let message = format!(
            "The search engine at {}: {cause}. Check its health, and search.url.",
            self.url
        );
        Fault::new(Reason::SearchUnavailable, message)
    }

    /// Sends a request. After an error, the request may or may not have taken effect.
    pub async fn send(&self, request: Request<'_>) -> Result<Response> {
        let max_bytes = match self.client {
            Client::Official { .. } => usize::MAX,
            Client::Restricted(_) => OPERATOR_ANSWER_BYTES,
        };
        let response = self.send_within(request, max_bytes).await?;
        response.ok_or_else(|| self.unavailable(http::too_large(max_bytes)))
    }

    /// Sends a request. If the answer says that its body is larger than `max_bytes`, the body is not
    /// received, and this returns `None`.
    pub async fn send_within(
        &self,
        request: Request<'_>,
        max_bytes: usize,
    ) -> Result<Option<Response>> {
        let url = Url::parse(&format!("{}{}", self.url, request.path))
            .map_err(|error| self.unavailable(error))?;

        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(request.content_type));
        // A compressed answer costs the engine CPU, and hides its length.
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        self.login.add_headers(&mut headers, &request, &url).await?;

        match &self.client {
            Client::Official {
                client,
                authority_check,
            } => {
                if let Some(check) = authority_check {
                    self.check_authority(check).await?;
                }
                self.send_official(client, request, &url, headers, max_bytes)
                    .await
            }
            Client::Restricted(http) => {
                self.send_restricted(http, request, headers, max_bytes)
                    .await
            }
        }
    }

    async fn check_authority(&self, check: &AuthorityCheck) -> Result<()> {
        let passed_at = *check.passed_at.lock();
        if passed_at.is_some_and(|time| time.elapsed() <= CHECK_AUTHORITY_EVERY) {
            return Ok(());
        }
        let answer = check.http.send(reqwest::Method::HEAD, "/", None).await;
        answer.map_err(|cause| self.unavailable(cause))?;
        *check.passed_at.lock() = Some(Instant::now());
        Ok(())
    }

    async fn send_official(
        &self,
        client: &OfficialClient,
        request: Request<'_>,
        url: &Url,
        headers: HeaderMap,
        max_bytes: usize,
    ) -> Result<Option<Response>> {
        let to_fault = |error: elasticsearch::Error| self.unavailable(root_cause(&error));
        let sending = client.send(
            request.method,
            request.path,
            headers,
            None::<&()>,
            request.body,
            None,
        );
        // The future is large, and every caller's own future would otherwise hold it.
        let response = Box::pin(sending).await.map_err(to_fault)?;

        // This client follows redirects. A write that became a GET on the way would seem to have succeeded.
        if response.url() != url {
            return Err(self.redirected(response.url()));
        }
        if response
            .content_length()
            .is_some_and(|length| length > max_bytes as u64)
        {
            return Ok(None);
        }
        Ok(Some(Response {
            status: response.status_code().as_u16(),
            headers: response.headers().clone(),
            body: response.bytes().await.map_err(to_fault)?,
        }))
    }

    async fn send_restricted(
        &self,
        http: &Http,
        request: Request<'_>,
        headers: HeaderMap,
        max_bytes: usize,
    ) -> Result<Option<Response>> {
        let method = request
            .method_name()
            .parse()
            .expect("the crate has only HTTP's own methods");
        let mut outgoing = http.request(method, request.path).headers(headers);
        if let Some(body) = request.body {
            outgoing = outgoing.body(body);
        }

        let sent = http::send_within(outgoing, max_bytes.min(OPERATOR_DOCUMENTS_BYTES)).await;
        match sent.map_err(|cause| self.unavailable(cause))? {
            // The caller would have taken this much, so asking for less is no way out.
            None if max_bytes > OPERATOR_DOCUMENTS_BYTES => {
                Err(self.unavailable(http::too_large(OPERATOR_DOCUMENTS_BYTES)))
            }
            Some(response) if (300..400).contains(&response.status) => {
                Err(match location(&response) {
                    Some(location) => self.redirected(&location),
                    None => self.unavailable("it redirects"),
                })
            }
            answer => Ok(answer),
        }
    }

    fn redirected(&self, location: &Url) -> Fault {
        self.unavailable(format!(
            "it redirects to {}",
            location.origin().ascii_serialization()
        ))
    }
}

fn location(response: &Response) -> Option<Url> {
    let location = response.headers.get(LOCATION)?.to_str().ok()?;
    Url::parse(location).ok()
}

/// Returns the cause below the two outer errors. Those only repeat the URL, which can hold a
/// document's id.
fn root_cause(error: &elasticsearch::Error) -> String {
    match error.source().and_then(Error::source) {
        Some(cause) => with_causes(cause),
        None => "the request failed".into(),
    }
}
