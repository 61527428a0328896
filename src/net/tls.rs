//! Turns certificates and keys in PEM text into the forms that the database, HTTP and Java clients
//! need.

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

/// Begins a TLS connector. If `ca` is given, the connector trusts only the authorities in `ca`.
/// `identity` is the client's own certificate and its key.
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
        let key = pkcs8(key)?;
        let identity =
            Identity::from_pkcs8(certificate.as_bytes(), key.as_bytes()).map_err(invalid)?;
        builder.identity(identity);
    }
    Ok(builder)
}

/// Splits a bundle into its certificates, and returns each as PEM text.
pub fn certificates(bundle: &str) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for certificate in parse_certificates(bundle)? {
        let pem = certificate.to_pem().map_err(invalid)?;
        texts.push(String::from_utf8_lossy(&pem).into_owned());
    }
    Ok(texts)
}

/// Converts a private key in any PEM form to PKCS #8, the form that every library reads.
pub fn pkcs8(key: &str) -> Result<String> {
    let key = parse_private_key(key)?;
    let pem = key.private_key_to_pem_pkcs8().map_err(invalid)?;
    Ok(String::from_utf8_lossy(&pem).into_owned())
}

/// Packs a client's certificate, its issuers and its key into a PKCS #12 archive with no password.
/// `chain` holds the client's certificate first, and then the issuers.
pub fn pkcs12(chain: &str, key: &str) -> Result<Vec<u8>> {
    let mut chain = parse_certificates(chain)?.into_iter();
    let Some(certificate) = chain.next() else {
        return Err(invalid("certificate holds none"));
    };
    let mut issuers = Stack::new().map_err(invalid)?;
    for issuer in chain {
        issuers.push(issuer).map_err(invalid)?;
    }
    let key = parse_private_key(key)?;

    let archive = Pkcs12::builder()
        .cert(&certificate)
        .pkey(&key)
        .ca(issuers)
        .build2("")
        .map_err(invalid)?;
    archive.to_der().map_err(invalid)
}

/// Returns the fault for a certificate or key that cannot be read.
pub fn invalid(cause: impl std::fmt::Display) -> Fault {
    Fault::new(
        Reason::InvalidCertificate,
        format!("A certificate or key cannot be read ({cause}). Give it as PEM text."),
    )
}

fn parse_certificates(pem: &str) -> Result<Vec<X509>> {
    X509::stack_from_pem(pem.as_bytes()).map_err(invalid)
}

fn parse_private_key(pem: &str) -> Result<PKey<Private>> {
    // With no passphrase at all, OpenSSL would ask on the terminal for that of an encrypted key.
    PKey::private_key_from_pem_passphrase(pem.as_bytes(), b"").map_err(invalid)
}
