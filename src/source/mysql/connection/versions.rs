//! Recognizes servers that indexpipe is not tested on.
//!
//! Other products speak MySQL's protocol too. They would fail on our session's settings, with a
//! message that helps nobody, so they are refused by name first.

use crate::{api::Reason, fault::Fault};

const OTHER_PRODUCTS: [&str; 7] = [
    "MariaDB",
    "TiDB",
    "Vitess",
    "Percona",
    "SingleStore",
    "OceanBase",
    "Dolt",
];

/// Says what the server is, or returns `None` if it is a tested version of MySQL. The arguments are
/// the server's `version()` and `@@version_comment`.
pub fn describe_untested(version: &str, comment: &str) -> Option<String> {
    let banner = format!("{version} {comment}").to_lowercase();
    for product in OTHER_PRODUCTS {
        if banner.contains(&product.to_lowercase()) {
            return Some(format!("The server is {product} ({version})"));
        }
    }

    let numbers: Vec<u32> = version
        .split(['.', '-'])
        .map_while(|part| part.parse().ok())
        .collect();
    match numbers[..] {
        [8, 0, patch, ..] if patch >= 33 => None,
        [8, 4, ..] => None,
        _ => Some(format!("The server is MySQL {version}")),
    }
}

/// Returns the fault for an untested server. `description` begins the message.
pub fn unsupported(description: &str) -> Fault {
    let message = format!(
        "{description}, which indexpipe is not tested on. Use MySQL 8.4, or 8.0 from 8.0.33 on."
    );
    Fault::new(Reason::UnsupportedServer, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_that_is_not_tested_is_refused_by_name() {
        for (version, comment, named) in [
            ("8.4.2", "MySQL Community Server - GPL", None),
            ("8.0.39-0ubuntu0.24.04.2", "(Ubuntu)", None),
            ("8.0.40-google", "(Google)", None),
            ("8.0.32", "", Some("MySQL 8.0.32")),
            ("5.7.44-log", "", Some("MySQL 5.7.44")),
            ("9.1.0", "", Some("MySQL 9.1.0")),
            ("11.8.3-MariaDB-0+deb13u1", "", Some("MariaDB")),
            ("8.0.40-Vitess", "", Some("Vitess")),
            (
                "8.0.36-28",
                "Percona Server (GPL), Release 28",
                Some("Percona"),
            ),
        ] {
            let found = describe_untested(version, comment);
            assert_eq!(found.is_some(), named.is_some(), "{version}");
            assert!(
                found
                    .unwrap_or_default()
                    .contains(named.unwrap_or_default())
            );
        }
    }
}
