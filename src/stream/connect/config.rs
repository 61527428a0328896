//! A connector's configuration.

use std::collections::BTreeMap;

/// A connector's settings, by name.
pub type Config = BTreeMap<String, String>;

/// The setting that names the connector's Java class.
pub const CLASS: &str = "connector.class";
/// The setting that holds the database's password, or a placeholder for the password.
pub const PASSWORD: &str = "database.password";

/// Returns true if Kafka Connect would take a part of `value` for a placeholder, such as
/// `${provider:path:key}`, and try to resolve it. Connect has no way to escape such text.
pub fn has_placeholder(value: &str) -> bool {
    for (start, _) in value.match_indices("${") {
        if let Some((inside_braces, _)) = value[start..].split_once('}')
            && inside_braces.contains(':')
        {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_is_what_connects_own_pattern_finds() {
        for value in [
            "${env:HOME}",
            "a${dir:/mnt:password}b",
            "${a}${:}",
            "${${a:b}",
        ] {
            assert!(has_placeholder(value), "{value}");
        }
        for value in ["${topic}", "${a}:b}", "$ {a:b}", "${a:b", "$\u{ad}{a:b}"] {
            assert!(!has_placeholder(value), "{value}");
        }
    }
}
