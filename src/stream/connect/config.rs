//! A connector's configuration.

use std::collections::BTreeMap;

pub type Config = BTreeMap<String, String>;

pub const CLASS: &str = "connector.class";
pub const PASSWORD: &str = "database.password";

/// Whether Kafka Connect would try to resolve a part of this value, as in `${provider:path:key}`. It has no escape.
pub fn has_placeholder(value: &str) -> bool {
    value.match_indices("${").any(|(at, _)| {
        value[at..]
            .split_once('}')
            .is_some_and(|(inside, _)| inside.contains(':'))
    })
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
