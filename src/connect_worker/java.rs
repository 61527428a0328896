//! Writes settings in Java's formats: a `.properties` file, a JAAS login configuration, an argument
//! file and a trust store.
//!
//! The three text formats each escape in their own way. Whatever characters a value holds, Java
//! reads back exactly that value.

use std::collections::BTreeMap;

use openssl::{sha::sha1, x509::X509};

pub type Properties = BTreeMap<String, String>;

const JKS_MAGIC: u32 = 0xfeed_feed;
const JKS_VERSION: u32 = 2;
/// The tag of an entry that is a trusted certificate.
const JKS_TRUSTED_CERTIFICATE: u32 = 2;
/// The fixed phrase that goes into every JKS checksum.
const JKS_CHECKSUM_PHRASE: &[u8] = b"Mighty Aphrodite";

/// Returns the text of a `.properties` file. The keys are not escaped, so they must be plain.
pub fn properties_file(properties: &Properties) -> String {
    let mut file = String::new();
    for (key, value) in properties {
        file += &format!("{key}={}\n", escape_property(value));
    }
    file
}

/// Returns one entry of a JAAS configuration, such as `Class required key="value";`.
pub fn login_module(class: &str, options: &[(String, String)]) -> String {
    let mut entry = format!("{class} required");
    for (key, value) in options {
        entry += &format!(" {key}={}", quote(value));
    }
    entry + ";"
}

/// Returns the text of an argument file for `java`, which sets these system properties.
pub fn argument_file(system_properties: &Properties) -> String {
    let mut file = String::new();
    for (key, value) in system_properties {
        file += &quote(&format!("-D{key}={value}"));
        file.push('\n');
    }
    file
}

/// Returns a Java key store (JKS) that trusts the certificates in `pem`.
///
/// OpenSSL can write PKCS #12, but leaves out the mark by which Java would trust the certificates.
pub fn trust_store(pem: &str, password: &str) -> anyhow::Result<Vec<u8>> {
    let certificates = X509::stack_from_pem(pem.as_bytes())?;

    let mut store = Vec::new();
    store.extend(JKS_MAGIC.to_be_bytes());
    store.extend(JKS_VERSION.to_be_bytes());
    store.extend((certificates.len() as u32).to_be_bytes());
    for (index, certificate) in certificates.iter().enumerate() {
        let alias = format!("authority-{index}");
        append_jks_certificate(&mut store, &alias, &certificate.to_der()?);
    }

    let checksum = jks_checksum(&store, password);
    store.extend(checksum);
    Ok(store)
}

/// Escapes all but visible ASCII as `\uXXXX`, since Java reads a `.properties` file as Latin-1.
fn escape_property(value: &str) -> String {
    let mut escaped = String::new();
    for unit in value.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii_graphic() && byte != b'\\' => escaped.push(char::from(byte)),
            _ => escaped += &format!("\\u{unit:04x}"),
        }
    }
    escaped
}

fn quote(text: &str) -> String {
    let escaped = text
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n")
        .replace('\r', "\\r");
    format!("\"{escaped}\"")
}

fn append_jks_certificate(store: &mut Vec<u8>, alias: &str, der: &[u8]) {
    let creation_time = 0_u64;
    store.extend(JKS_TRUSTED_CERTIFICATE.to_be_bytes());
    append_jks_text(store, alias);
    store.extend(creation_time.to_be_bytes());
    append_jks_text(store, "X.509");
    store.extend((der.len() as u32).to_be_bytes());
    store.extend(der);
}

fn append_jks_text(store: &mut Vec<u8>, text: &str) {
    store.extend((text.len() as u16).to_be_bytes());
    store.extend(text.as_bytes());
}

/// Computes the checksum that the format requires at the end of a store.
fn jks_checksum(store: &[u8], password: &str) -> [u8; 20] {
    let mut input: Vec<u8> = password.encode_utf16().flat_map(u16::to_be_bytes).collect();
    input.extend(JKS_CHECKSUM_PHRASE);
    input.extend(store);
    sha1(&input)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_end_its_line_or_its_quotes() {
        let value = " a\\\"\né😀";
        assert_eq!(
            properties_file(&[("k".into(), value.into())].into()),
            "k=\\u0020a\\u005c\"\\u000a\\u00e9\\ud83d\\ude00\n"
        );
        assert_eq!(
            login_module("M", &[("k".into(), value.into())]),
            r#"M required k=" a\\\"\né😀";"#
        );
    }
}
