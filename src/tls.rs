//! TLS connectors from PEM text, for PostgreSQL and HTTP.

use native_tls::{Certificate, Identity, TlsConnector, TlsConnectorBuilder};
use openssl::{pkey::PKey, x509::X509};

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
    let pem = |certificate: X509| Ok(String::from_utf8_lossy(&certificate.to_pem().map_err(invalid)?).into());
    X509::stack_from_pem(bundle.as_bytes()).map_err(invalid)?.into_iter().map(pem).collect()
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
        let key = PKey::private_key_from_pem_passphrase(key.as_bytes(), b"");
        let key = key.and_then(|key| key.private_key_to_pem_pkcs8()).map_err(invalid)?;
        builder.identity(Identity::from_pkcs8(certificate.as_bytes(), &key).map_err(invalid)?);
    }
    Ok(builder)
}
