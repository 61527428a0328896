//! Sending a request to the search engine, with the spec's login and a deadline.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::{Duration, Instant, SystemTime},
};

use bytes::Bytes;
use elasticsearch::{
    auth::{ClientCertificate, Credentials},
    cert::{Certificate, CertificateValidation},
    http::{
        Method, Url,
        headers::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue},
        transport::{SingleNodeConnectionPool, Transport as Client, TransportBuilder},
    },
};
use parking_lot::Mutex;
use reqwest::header::LOCATION;

use crate::{
    api::{MAX_DOCUMENT_BYTES, Reason, Search, Tls, digest},
    fault::{Fault, Result, with_causes},
    net::{
        aws::{Identity, signing::Signer},
        http::{self, Http, Response},
        secrets::Secrets,
        tls,
    },
};

const DEADLINE: Duration = Duration::from_secs(25);
const CHECK_AUTHORITY_EVERY: Duration = Duration::from_secs(20);
/// The most that the operator takes in an answer that it parses whole, and in one that holds documents.
const OPERATORS_ANSWER: usize = 8 << 20;
const OPERATORS_DOCUMENTS: usize = MAX_DOCUMENT_BYTES + OPERATORS_ANSWER;

pub struct Transport {
    pub url: String,
    sender: Sender,
    login: Login,
}

enum Sender {
    /// The `elasticsearch` crate's.
    Official {
        client: Arc<Client>,
        authority: Option<AuthorityCheck>,
    },
    /// For the operator, which all pipelines share. The crate can neither stop reading an answer, nor refuse a redirect.
    Wary(Arc<Http>),
}

enum Login {
    None,
    Header(HeaderValue),
    Aws(Identity),
}

/// The crate adds `tls.ca` to the system's authorities. A client that trusts `tls.ca` alone checks the server first.
struct AuthorityCheck {
    http: Http,
    passed_at: Mutex<Option<Instant>>,
}

pub struct Request<'a> {
    pub method: Method,
    /// With its query.
    pub path: &'a str,
    pub content_type: &'static str,
    pub body: Option<Bytes>,
}

impl<'a> Request<'a> {
    pub fn json(method: Method, path: &'a str, body: Option<&serde_json::Value>) -> Self {
        Self {
            method,
            path,
            content_type: "application/json",
            body: body.map(|body| body.to_string().into()),
        }
    }

    fn method_name(&self) -> String {
        format!("{:?}", self.method).to_uppercase()
    }
}

impl Transport {
    pub fn new(spec: &Search, secrets: &Secrets) -> Result<Self> {
        let url = spec.url.trim_end_matches('/');
        let has_authority =
            url.starts_with("https:") && spec.tls.as_ref().is_some_and(|tls| tls.ca.is_some());
        let strict = has_authority
            .then(|| Http::new(url, spec.tls.as_ref(), None, secrets, DEADLINE))
            .transpose()?;
        let authority = strict.map(|http| AuthorityCheck {
            http,
            passed_at: Mutex::default(),
        });
        static KNOWN: Known<Client> = Mutex::new(BTreeMap::new());
        let client = shared(&KNOWN, spec, secrets, || official_client(spec, secrets))?;
        Ok(Self {
            url: url.into(),
            sender: Sender::Official { client, authority },
            login: login(spec, secrets)?,
        })
    }

    pub fn for_the_operator(spec: &Search, secrets: &Secrets) -> Result<Self> {
        static KNOWN: Known<Http> = Mutex::new(BTreeMap::new());
        parse_url(spec)?;
        let http = shared(&KNOWN, spec, secrets, || {
            Http::new(&spec.url, spec.tls.as_ref(), None, secrets, DEADLINE)
        })?;
        Ok(Self {
            url: http.url.clone(),
            sender: Sender::Wary(http),
            login: login(spec, secrets)?,
        })
    }

    pub fn unavailable(&self, cause: impl std::fmt::Display) -> Fault {
        let message = format!(
            "The search engine at {}: {cause}. Check its health, and search.url.",
            self.url
        );
        Fault::new(Reason::SearchUnavailable, message)
    }

    /// After an error, the request may or may not have taken effect.
    pub async fn send(&self, request: Request<'_>) -> Result<Response> {
        let limit = if matches!(self.sender, Sender::Wary(_)) {
            OPERATORS_ANSWER
        } else {
            usize::MAX
        };
        self.send_within(request, limit)
            .await?
            .ok_or_else(|| self.unavailable(http::too_large(limit)))
    }

    /// `None` if the answer says that its body passes `limit`. That is then not received.
    pub async fn send_within(
        &self,
        request: Request<'_>,
        limit: usize,
    ) -> Result<Option<Response>> {
        let url = Url::parse(&format!("{}{}", self.url, request.path))
            .map_err(|error| self.unavailable(error))?;
        let headers = self.headers(&request, &url).await?;
        match &self.sender {
            Sender::Official { client, authority } => {
                if let Some(authority) = authority {
                    self.check(authority).await?;
                }
                self.send_by_the_crate(client, request, &url, headers, limit)
                    .await
            }
            Sender::Wary(http) => self.send_warily(http, request, headers, limit).await,
        }
    }

    async fn send_by_the_crate(
        &self,
        client: &Client,
        request: Request<'_>,
        url: &Url,
        headers: HeaderMap,
        limit: usize,
    ) -> Result<Option<Response>> {
        let failed = |error: elasticsearch::Error| self.unavailable(root_cause(&error));
        let sent = Box::pin(client.send(
            request.method,
            request.path,
            headers,
            None::<&()>,
            request.body,
            None,
        ))
        .await;
        let response = sent.map_err(failed)?;
        // The crate follows redirects, and a write that became a GET on the way would seem to have succeeded.
        if response.url() != url {
            return Err(self.redirected(response.url()));
        }
        let status = response.status_code().as_u16();
        if response
            .content_length()
            .is_some_and(|length| length > limit as u64)
        {
            return Ok(None);
        }
        let headers = response.headers().clone();
        Ok(Some(Response {
            status,
            headers,
            body: response.bytes().await.map_err(failed)?,
        }))
    }

    async fn send_warily(
        &self,
        http: &Http,
        request: Request<'_>,
        headers: HeaderMap,
        limit: usize,
    ) -> Result<Option<Response>> {
        let method = request
            .method_name()
            .parse()
            .expect("the crate has only HTTP's own methods");
        let mut outgoing = http.request(method, request.path).headers(headers);
        if let Some(body) = request.body {
            outgoing = outgoing.body(body);
        }
        let sent = http::send_within(outgoing, limit.min(OPERATORS_DOCUMENTS)).await;
        match sent.map_err(|cause| self.unavailable(cause))? {
            None if limit > OPERATORS_DOCUMENTS => {
                Err(self.unavailable(http::too_large(OPERATORS_DOCUMENTS)))
            }
            Some(response) if (300..400).contains(&response.status) => {
                let location = response
                    .headers
                    .get(LOCATION)
                    .and_then(|value| Url::parse(value.to_str().ok()?).ok());
                Err(location.map_or_else(
                    || self.unavailable("it redirects"),
                    |location| self.redirected(&location),
                ))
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

    async fn check(&self, authority: &AuthorityCheck) -> Result<()> {
        if authority
            .passed_at
            .lock()
            .is_none_or(|time| time.elapsed() > CHECK_AUTHORITY_EVERY)
        {
            authority
                .http
                .send(reqwest::Method::HEAD, "/", None)
                .await
                .map_err(|cause| self.unavailable(cause))?;
            *authority.passed_at.lock() = Some(Instant::now());
        }
        Ok(())
    }

    async fn headers(&self, request: &Request<'_>, url: &Url) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(request.content_type));
        // A compressed answer costs the engine CPU, and hides its length.
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        match &self.login {
            Login::None => {}
            Login::Header(value) => drop(headers.insert(AUTHORIZATION, value.clone())),
            Login::Aws(identity) => {
                let credentials = identity.credentials().await?;
                let signer = Signer {
                    credentials: &credentials,
                    region: &identity.region,
                    time: SystemTime::now(),
                };
                let method = request.method_name();
                for (name, value) in signer.headers(
                    "es",
                    &method,
                    url,
                    request.body.as_deref().unwrap_or_default(),
                ) {
                    headers.insert(name, http::secret_header(value)?);
                }
            }
        }
        Ok(headers)
    }
}

/// The errors above it only repeat the URL, which can hold a document's id.
fn root_cause(error: &elasticsearch::Error) -> String {
    let below_reqwest = std::error::Error::source(error).and_then(std::error::Error::source);
    below_reqwest.map_or("the request failed".into(), with_causes)
}

fn login(spec: &Search, secrets: &Secrets) -> Result<Login> {
    if let Some(aws) = &spec.aws {
        return Identity::new(aws, secrets, Reason::SearchLoginFailed).map(Login::Aws);
    }
    let authorization = match (&spec.basic_auth, &spec.api_key) {
        (Some(auth), _) => http::basic(&auth.username, secrets.get(&auth.password)?),
        (None, Some(key)) => format!("ApiKey {}", secrets.get(key)?),
        (None, None) => return Ok(Login::None),
    };
    http::secret_header(authorization).map(Login::Header)
}

type Known<T> = Mutex<BTreeMap<String, Weak<T>>>;

/// Each client holds the system's authorities, a megabyte or more, so pipelines on one engine share theirs.
fn shared<T>(
    known: &Known<T>,
    spec: &Search,
    secrets: &Secrets,
    make: impl FnOnce() -> Result<T>,
) -> Result<Arc<T>> {
    let Tls {
        ca,
        certificate,
        key,
    } = spec.tls.clone().unwrap_or_default();
    let values = [
        secrets.get_optional(&ca)?,
        secrets.get_optional(&certificate)?,
        secrets.get_optional(&key)?,
    ];
    let name = digest(&(&spec.url, values), 64);
    let mut known = known.lock();
    known.retain(|_, client| client.strong_count() > 0);
    if let Some(client) = known.get(&name).and_then(Weak::upgrade) {
        return Ok(client);
    }
    let client = Arc::new(make()?);
    known.insert(name, Arc::downgrade(&client));
    Ok(client)
}

fn parse_url(spec: &Search) -> Result<Url> {
    Url::parse(spec.url.trim_end_matches('/')).map_err(|error| {
        Fault::new(
            Reason::InvalidSpec,
            format!("search.url is no URL ({error}). Correct it."),
        )
    })
}

fn official_client(spec: &Search, secrets: &Secrets) -> Result<Client> {
    let settings = spec.tls.clone().unwrap_or_default();
    let pool = SingleNodeConnectionPool::new(parse_url(spec)?);
    let mut builder = TransportBuilder::new(pool)
        .timeout(DEADLINE)
        .enable_meta_header(false);
    if let Some(ca) = secrets.get_optional(&settings.ca)? {
        let authorities = Certificate::from_pem(tls::certificates(ca)?.concat().as_bytes())
            .map_err(tls::invalid)?;
        builder = builder.cert_validation(CertificateValidation::Full(authorities));
    }
    let identity = secrets
        .get_optional(&settings.certificate)?
        .zip(secrets.get_optional(&settings.key)?);
    if let Some((certificate, key)) = identity {
        builder = builder.auth(Credentials::Certificate(ClientCertificate::Pkcs12(
            tls::pkcs12(certificate, key)?,
            None,
        )));
    }
    builder.build().map_err(tls::invalid)
}
