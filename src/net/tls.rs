//! TLS connectors from PEM text, for the databases and HTTP.

use native_tls::{Certificate, Identity, TlsConnector, TlsConnectorBuilder};
use openssl::{
    pkcs12::Pkcs12,
    pkey::{PKey, Private},
    stack::Stack,
    x509::X509,
};

use crate::{
    api::Reason,
    fault::{Fault, Result},
};

pub fn invalid(cause: impl std::fmt::Display) -> Fault {
    Fault::new(
        Reason::InvalidCertificate,
        format!("A certificate or key cannot be read ({cause}). Give it as PEM text."),
    )
}

/// Each certificate of a bundle, as PEM.
pub fn certificates(bundle: &str) -> Result<Vec<String>> {
    let pem = |certificate: X509| {
        Ok(String::from_utf8_lossy(&certificate.to_pem().map_err(invalid)?).into())
    };
    X509::stack_from_pem(bundle.as_bytes())
        .map_err(invalid)?
        .into_iter()
        .map(pem)
        .collect()
}

fn private_key(pem: &str) -> Result<PKey<Private>> {
    PKey::private_key_from_pem_passphrase(pem.as_bytes(), b"").map_err(invalid)
}

/// A key of any PEM form, in the one that every library reads.
pub fn pkcs8(key: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(
        &private_key(key)?
            .private_key_to_pem_pkcs8()
            .map_err(invalid)?,
    )
    .into())
}

/// A client's certificate, its issuers and its key, as an archive with no password.
pub fn pkcs12(chain: &str, key: &str) -> Result<Vec<u8>> {
    let mut chain = X509::stack_from_pem(chain.as_bytes())
        .map_err(invalid)?
        .into_iter();
    let certificate = chain
        .next()
        .ok_or_else(|| invalid("certificate holds none"))?;
    let mut issuers = Stack::new().map_err(invalid)?;
    chain
        .try_for_each(|issuer| issuers.push(issuer))
        .map_err(invalid)?;
    let key = private_key(key)?;
    let archive = Pkcs12::builder()
        .cert(&certificate)
        .pkey(&key)
        .ca(issuers)
        .build2("");
    archive
        .and_then(|archive| archive.to_der())
        .map_err(invalid)
}

/// With `ca`, only those authorities are trusted.
pub fn connector(ca: Option<&str>, identity: Option<(&str, &str)>) -> Result<TlsConnectorBuilder> {
    let mut builder = TlsConnector::builder();
    if let Some(ca) = ca {
        let authorities = Certificate::stack_from_pem(ca.as_bytes()).map_err(invalid)?;
        if authorities.is_empty() {
            return Err(invalid("ca holds no certificate"));
        }
        builder.disable_built_in_roots(true);
        for authority in authorities {
            builder.add_root_certificate(authority);
        }
    }
    if let Some((certificate, key)) = identity {
        builder.identity(
            Identity::from_pkcs8(certificate.as_bytes(), pkcs8(key)?.as_bytes())
                .map_err(invalid)?,
        );
    }
    Ok(builder)
}
