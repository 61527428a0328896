//! Java's three ways of writing settings. A value stays as it is in each, whatever it holds.

use std::collections::BTreeMap;

pub type Properties = BTreeMap<String, String>;

/// A `.properties` file, which is read as Latin-1. The keys must be plain.
pub fn properties(properties: &Properties) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii_graphic() && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    let line =
        |(key, value): (&String, &String)| format!("{key}={}\n", value.encode_utf16().map(escape).collect::<String>());
    properties.iter().map(line).collect()
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\r', "\\r"))
}

/// One entry of a JAAS configuration.
pub fn login_module(class: &str, options: impl IntoIterator<Item = (String, String)>) -> String {
    let options: String = options.into_iter().map(|(key, value)| format!(" {key}={}", quoted(&value))).collect();
    format!("{class} required{options};")
}

/// System properties, as an argument file for `java`.
pub fn options(system: &Properties) -> String {
    system.iter().map(|(key, value)| quoted(&format!("-D{key}={value}")) + "\n").collect()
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
        assert_eq!(login_module("M", [("k".into(), value.into())]), r#"M required k=" a\\\"\né😀";"#);
    }
}
