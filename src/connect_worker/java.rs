//! Java's three ways of writing settings. A value stays as it is in each, whatever it holds.

use std::collections::BTreeMap;

pub type Properties = BTreeMap<String, String>;

/// A `.properties` file, which is read as Latin-1. The keys must be plain.
pub fn properties(properties: &Properties) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii_graphic() && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    let line = |(key, value): (&String, &String)| {
        format!(
            "{key}={}\n",
            value.encode_utf16().map(escape).collect::<String>()
        )
    };
    properties.iter().map(line).collect()
}

fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
            .replace('\r', "\\r")
    )
}

/// One entry of a JAAS configuration.
pub fn login_module(class: &str, options: impl IntoIterator<Item = (String, String)>) -> String {
    let options: String = options
        .into_iter()
        .map(|(key, value)| format!(" {key}={}", quoted(&value)))
        .collect();
    format!("{class} required{options};")
}

/// System properties, as an argument file for `java`.
pub fn options(system: &Properties) -> String {
    system
        .iter()
        .map(|(key, value)| quoted(&format!("-D{key}={value}")) + "\n")
        .collect()
}

/// A JKS file of trusted certificates. OpenSSL's PKCS #12 lacks the mark by which Java would trust them.
pub fn trust_store(pem: &str, password: &str) -> anyhow::Result<Vec<u8>> {
    const MAGIC: u32 = 0xfeed_feed;
    const VERSION: u32 = 2;
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let certificates = openssl::x509::X509::stack_from_pem(pem.as_bytes())?;
    let mut store = [MAGIC, VERSION, certificates.len() as u32]
        .map(u32::to_be_bytes)
        .concat();
    for (number, certificate) in certificates.iter().enumerate() {
        let (der, made_at) = (certificate.to_der()?, 0_u64);
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        store.extend(text(&format!("authority-{number}")));
        store.extend(made_at.to_be_bytes());
        store.extend(text("X.509"));
        store.extend((der.len() as u32).to_be_bytes());
        store.extend(der);
    }
    // The format's own checksum.
    let password: Vec<_> = password.encode_utf16().flat_map(u16::to_be_bytes).collect();
    store.extend(openssl::sha::sha1(
        &[&password[..], b"Mighty Aphrodite", &store].concat(),
    ));
    Ok(store)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_end_its_line_or_its_quotes() {
        let value = " a\\\"\né😀";
        assert_eq!(
            properties(&[("k".into(), value.into())].into()),
            "k=\\u0020a\\u005c\"\\u000a\\u00e9\\ud83d\\ude00\n"
        );
        assert_eq!(
            login_module("M", [("k".into(), value.into())]),
            r#"M required k=" a\\\"\né😀";"#
        );
    }
}
