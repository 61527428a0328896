//! Writes pieces of YAML. A starter spec is put together as text, because it has comments.

use serde_json::{Value, json};

use crate::source::text::list;

/// The words that YAML, or kubectl's older dialect of it, does not read as text.
const SPECIAL_WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

/// Writes a text, in quotes unless every dialect of YAML reads it as the same text without them.
pub fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    let is_special = SPECIAL_WORDS.contains(&text.to_lowercase().as_str());
    if is_word && !is_special {
        text.into()
    } else {
        json!(text).to_string()
    }
}

/// Returns the lines of a key whose value is a text of several lines, such as a query. The text
/// must not begin with white space.
pub fn text_block(key: &str, text: &str) -> Vec<String> {
    // YAML takes some of these for line breaks, and refuses the others.
    let is_unprintable =
        |c: char| (c.is_control() || "\u{2028}\u{2029}".contains(c)) && c != '\n' && c != '\t';
    if text.contains(is_unprintable) {
        return vec![format!("{key}: {}", scalar(text))];
    }

    let mut lines = vec![format!("{key}: |-")];
    for line in text.lines() {
        let margin = if line.is_empty() { "" } else { "  " };
        lines.push(format!("{margin}{line}"));
    }
    lines
}

/// Writes texts with commas between them, as in `id, name`.
pub fn scalars(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    list(texts.into_iter().map(|text| scalar(text.as_ref())))
}

/// Writes a map on one line, as in `{product_id: id}`.
pub fn inline_map(keys: &[String], values: &[String]) -> String {
    let members = keys
        .iter()
        .zip(values)
        .map(|(key, value)| format!("{}: {}", scalar(key), scalar(value)));
    format!("{{{}}}", list(members))
}

/// Writes an object to follow a key's colon, with one member on each line.
///
/// A member's value is written as JSON, which is valid YAML, and in which no text can be taken for
/// another type. But a mapping's `properties`, and each field that has some, become blocks in turn.
pub fn block(value: &Value, indent: usize) -> String {
    let members = match value.as_object() {
        Some(members) if !members.is_empty() => members,
        _ => return inline(value),
    };

    let margin = " ".repeat(indent);
    let mut text = String::from("\n");
    for (key, value) in members {
        let has_fields = key == "properties" || value.get("properties").is_some();
        let written = if has_fields {
            block(value, indent + 2)
        } else {
            inline(value)
        };
        text += &format!("{margin}{}:{written}", scalar(key));
    }
    text
}

/// Writes a value as JSON, to follow a key's colon on the same line.
fn inline(value: &Value) -> String {
    format!(" {value}\n")
}
