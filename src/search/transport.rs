//! Sending a request through the `elasticsearch` crate, with the spec's login and a deadline.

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

use crate::{
    api::{Reason, Search, digest},
    aws::{Identity, signing::Signer},
    fault::{Fault, Result, with_causes},
    http::{self, Http, Response},
    secrets::Secrets,
    tls,
};

const DEADLINE: Duration = Duration::from_secs(25);
const CHECK_AUTHORITY_EVERY: Duration = Duration::from_secs(20);

pub struct Transport {
    pub url: String,
    client: Arc<Client>,
    login: Login,
    authority: Option<AuthorityCheck>,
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
        Self { method, path, content_type: "application/json", body: body.map(|body| body.to_string().into()) }
    }
}

impl Transport {
    pub fn new(spec: &Search, secrets: &Secrets) -> Result<Self> {
        let url = spec.url.trim_end_matches('/');
        let has_authority = url.starts_with("https:") && spec.tls.as_ref().is_some_and(|tls| tls.ca.is_some());
        let strict = has_authority.then(|| Http::new(url, spec.tls.as_ref(), None, secrets, DEADLINE)).transpose()?;
        Ok(Self {
            url: url.into(),
            client: client(spec, secrets)?,
            login: login(spec, secrets)?,
            authority: strict.map(|http| AuthorityCheck { http, passed_at: Mutex::default() }),
        })
    }

    pub fn unavailable(&self, cause: impl std::fmt::Display) -> Fault {
        let message = format!("The search engine at {}: {cause}. Check its health, and search.url.", self.url);
        Fault::new(Reason::SearchUnavailable, message)
    }

    /// After an error, the request may or may not have taken effect.
    pub async fn send(&self, request: Request<'_>) -> Result<Response> {
        Ok(self.send_within(request, usize::MAX).await?.expect("no answer is that large"))
    }

    /// `None` if the answer says that its body passes `limit`. That is then not received.
    pub async fn send_within(&self, request: Request<'_>, limit: usize) -> Result<Option<Response>> {
        self.check_authority().await?;
        let url = Url::parse(&format!("{}{}", self.url, request.path)).map_err(|error| self.unavailable(error))?;
        let headers = self.headers(&request, &url).await?;
        let failed = |error: elasticsearch::Error| self.unavailable(root_cause(&error));
        let sent =
            Box::pin(self.client.send(request.method, request.path, headers, None::<&()>, request.body, None)).await;
        let response = sent.map_err(failed)?;
        // The crate follows redirects, and a write that became a GET on the way would seem to have succeeded.
        if *response.url() != url {
            return Err(self.unavailable(format!("it redirects to {}", response.url().origin().ascii_serialization())));
        }
        let status = response.status_code().as_u16();
        if response.content_length().is_some_and(|length| length > limit as u64) {
            return Ok(None);
        }
        let headers = response.headers().clone();
        Ok(Some(Response { status, headers, body: response.bytes().await.map_err(failed)? }))
    }

    async fn check_authority(&self) -> Result<()> {
        let Some(check) = &self.authority else { return Ok(()) };
        if check.passed_at.lock().is_none_or(|time| time.elapsed() > CHECK_AUTHORITY_EVERY) {
            check.http.send(reqwest::Method::HEAD, "/", None).await.map_err(|cause| self.unavailable(cause))?;
            *check.passed_at.lock() = Some(Instant::now());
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
                let signer = Signer { credentials: &credentials, region: &identity.region, time: SystemTime::now() };
                let method = format!("{:?}", request.method).to_uppercase();
                for (name, value) in signer.headers("es", &method, url, request.body.as_deref().unwrap_or_default()) {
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

/// Each client holds the system's authorities, a megabyte or more, so pipelines on one engine share theirs.
fn client(spec: &Search, secrets: &Secrets) -> Result<Arc<Client>> {
    static KNOWN: Mutex<BTreeMap<String, Weak<Client>>> = Mutex::new(BTreeMap::new());
    let settings = spec.tls.clone().unwrap_or_default();
    let ca = secrets.get_optional(&settings.ca)?;
    let identity = secrets.get_optional(&settings.certificate)?.zip(secrets.get_optional(&settings.key)?);
    let key = digest(&(&spec.url, ca, identity), 64);
    let mut known = KNOWN.lock();
    known.retain(|_, client| client.strong_count() > 0);
    if let Some(client) = known.get(&key).and_then(Weak::upgrade) {
        return Ok(client);
    }
    let url = Url::parse(spec.url.trim_end_matches('/'))
        .map_err(|error| Fault::new(Reason::InvalidSpec, format!("search.url is no URL ({error}). Correct it.")))?;
    let mut builder =
        TransportBuilder::new(SingleNodeConnectionPool::new(url)).timeout(DEADLINE).enable_meta_header(false);
    if let Some(ca) = ca {
        let authorities = Certificate::from_pem(tls::certificates(ca)?.concat().as_bytes()).map_err(tls::invalid)?;
        builder = builder.cert_validation(CertificateValidation::Full(authorities));
    }
    if let Some((certificate, key)) = identity {
        builder =
            builder.auth(Credentials::Certificate(ClientCertificate::Pkcs12(tls::pkcs12(certificate, key)?, None)));
    }
    let client = Arc::new(builder.build().map_err(tls::invalid)?);
    known.insert(key, Arc::downgrade(&client));
    Ok(client)
}
