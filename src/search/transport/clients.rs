//! Makes the HTTP clients for a search engine.
//!
//! Each client holds the system's certificate authorities, which take a megabyte or more. So the
//! pipelines that use one engine with the same certificates share a client.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::Duration,
};

use elasticsearch::{
    auth::{ClientCertificate, Credentials},
    cert::{Certificate, CertificateValidation},
    http::{
        Url,
        transport::{SingleNodeConnectionPool, TransportBuilder},
    },
};
use parking_lot::Mutex;

use crate::{
    api::{Reason, Search, Tls, digest},
    fault::{Fault, Result},
    net::{http::Http, secrets::Secrets, tls},
};

pub const DEADLINE: Duration = Duration::from_secs(25);

/// The client of the `elasticsearch` crate.
pub type OfficialClient = elasticsearch::http::transport::Transport;

/// The clients that are in use, by a digest of their URL and certificates.
type SharedClients<T> = Mutex<BTreeMap<String, Weak<T>>>;

pub fn official(spec: &Search, secrets: &Secrets) -> Result<Arc<OfficialClient>> {
    static CLIENTS: SharedClients<OfficialClient> = Mutex::new(BTreeMap::new());
    share(&CLIENTS, spec, secrets, || {
        new_official_client(spec, secrets)
    })
}

pub fn restricted(spec: &Search, secrets: &Secrets) -> Result<Arc<Http>> {
    static CLIENTS: SharedClients<Http> = Mutex::new(BTreeMap::new());
    parse_url(spec)?;
    share(&CLIENTS, spec, secrets, || {
        Http::new(&spec.url, spec.tls.as_ref(), None, secrets, DEADLINE)
    })
}

/// Returns the client that is in use for this spec, or else makes one.
fn share<T>(
    clients: &SharedClients<T>,
    spec: &Search,
    secrets: &Secrets,
    make: impl FnOnce() -> Result<T>,
) -> Result<Arc<T>> {
    let Tls {
        ca,
        certificate,
        key,
    } = spec.tls.clone().unwrap_or_default();
    let certificates = [
        secrets.get_optional(&ca)?,
        secrets.get_optional(&certificate)?,
        secrets.get_optional(&key)?,
    ];
    let name = digest(&(&spec.url, certificates), 64);

    let mut clients = clients.lock();
    clients.retain(|_, client| client.strong_count() > 0);
    if let Some(client) = clients.get(&name).and_then(Weak::upgrade) {
        return Ok(client);
    }
    let client = Arc::new(make()?);
    clients.insert(name, Arc::downgrade(&client));
    Ok(client)
}

fn new_official_client(spec: &Search, secrets: &Secrets) -> Result<OfficialClient> {
    let settings = spec.tls.clone().unwrap_or_default();
    let pool = SingleNodeConnectionPool::new(parse_url(spec)?);
    let mut builder = TransportBuilder::new(pool)
        .timeout(DEADLINE)
        .enable_meta_header(false);

    if let Some(ca) = secrets.get_optional(&settings.ca)? {
        let pem = tls::certificates(ca)?.concat();
        let authorities = Certificate::from_pem(pem.as_bytes()).map_err(tls::invalid)?;
        builder = builder.cert_validation(CertificateValidation::Full(authorities));
    }

    let certificate = secrets.get_optional(&settings.certificate)?;
    let key = secrets.get_optional(&settings.key)?;
    if let (Some(certificate), Some(key)) = (certificate, key) {
        let identity = ClientCertificate::Pkcs12(tls::pkcs12(certificate, key)?, None);
        builder = builder.auth(Credentials::Certificate(identity));
    }
    builder.build().map_err(tls::invalid)
}

fn parse_url(spec: &Search) -> Result<Url> {
    Url::parse(spec.url.trim_end_matches('/')).map_err(|error| {
        Fault::new(
            Reason::InvalidSpec,
            format!("search.url is no URL ({error}). Correct it."),
        )
    })
}
