//! Works out one SSL mode from a URI's options, which each client spells in its own way.

use crate::{
    api::Reason,
    fault::{Fault, Result},
};

/// The modes as Debezium spells them, the weakest first.
const SSL_MODES: [&str; 5] = [
    "disabled",
    "preferred",
    "required",
    "verify_ca",
    "verify_identity",
];

/// What a URI's options say of TLS. The order in which they stand makes no difference.
#[derive(Default)]
pub struct TlsOptions {
    /// The modes asked for by `sslMode`, and by other clients' options with the same purpose.
    modes: Vec<&'static str>,
    /// The modes asked for by the options that Connector/J had before `sslMode`. Connector/J
    /// ignores those options if there is an `sslMode`, and so do we.
    legacy_modes: Vec<&'static str>,
    has_ssl_mode: bool,
}

impl TlsOptions {
    /// Notes an option, and returns true if it is an option for TLS. Both arguments are in lower
    /// case. The name has no dashes or underscores, and the value has underscores for its dashes.
    pub fn take(&mut self, name: &str, value: &str) -> Result<bool> {
        match (name, value) {
            ("sslmode", mode) => {
                self.modes.push(known_mode(mode)?);
                self.has_ssl_mode = true;
            }
            ("tls", "true") | ("sslaccept", "strict") => self.modes.push("verify_identity"),
            ("ssl", "true") | ("tls", "skip_verify") | ("sslaccept", "accept_invalid_certs") => {
                self.modes.push("required");
            }
            ("tls", "preferred") => self.modes.push("preferred"),
            ("ssl" | "tls", "false") => self.modes.push("disabled"),
            ("verifyservercertificate", "true") => self.legacy_modes.push("verify_ca"),
            ("usessl" | "requiressl", "true") => self.legacy_modes.push("required"),
            ("usessl", "false") => self.legacy_modes.push("disabled"),
            ("requiressl" | "verifyservercertificate", "false") => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Returns the strongest mode that is asked for, or `preferred` if none is.
    pub fn mode(&self) -> &'static str {
        for mode in SSL_MODES.into_iter().rev() {
            let is_a_legacy_mode = !self.has_ssl_mode && self.legacy_modes.contains(&mode);
            if self.modes.contains(&mode) || is_a_legacy_mode {
                return mode;
            }
        }
        "preferred"
    }
}

fn known_mode(mode: &str) -> Result<&'static str> {
    if let Some(known) = SSL_MODES.into_iter().find(|known| *known == mode) {
        return Ok(known);
    }

    let choices = SSL_MODES.join(", ").to_uppercase();
    let message = format!("The database URI has an unknown ssl-mode. Use one of {choices}.");
    Err(Fault::new(Reason::InvalidUri, message))
}
