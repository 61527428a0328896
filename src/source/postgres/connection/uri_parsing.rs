//! Turns the text of a URI into the driver's settings.
//!
//! The driver, tokio-postgres, reads most of a libpq URI itself. This file takes out what the
//! driver would refuse: other clients' schemes and parameters, and the parameters for TLS.
//!
//! No message may quote the URI, since the URI holds the password.

use std::time::Duration;

use tokio_postgres::{Config, config::SslMode};

use super::uri_options::{self, UriOptions};
use crate::{
    api::Reason,
    fault::{Fault, Result, with_causes},
};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct ParsedUri {
    pub config: Config,
    /// One of libpq's modes, such as `verify-full`.
    pub ssl_mode: &'static str,
}

/// Reads a URI. `ca` has the certificates that were given beside the URI, if any.
pub(super) fn parse(text: &str, ca: Option<&str>) -> Result<ParsedUri> {
    let after_scheme = strip_scheme(text.trim())?;
    let (base, query) = after_scheme.split_at(start_of_query(after_scheme));
    if base.matches('@').count() > 1 {
        return Err(malformed("has more than one @"));
    }

    let options = uri_options::parse(query.trim_start_matches('?'))
        .map_err(|problem| invalid(&format!("{problem}.")))?;
    let mut config = driver_config(base, &options.driver_query)?;
    if config.get_user().is_none() || config.get_hosts().is_empty() {
        return Err(malformed("lacks a user or a host"));
    }

    let ssl_mode = effective_ssl_mode(&options, ca)?;
    config
        .ssl_mode(driver_ssl_mode(ssl_mode))
        .connect_timeout(CONNECT_TIMEOUT)
        .tcp_user_timeout(Duration::from_secs(30))
        .keepalives_idle(Duration::from_secs(10))
        .keepalives_interval(Duration::from_secs(5));
    Ok(ParsedUri { config, ssl_mode })
}

/// Returns what follows `://`. Takes schemes such as `jdbc:postgresql` and `postgresql+psycopg`.
fn strip_scheme(text: &str) -> Result<&str> {
    let (scheme, after_scheme) = text.split_once("://").unwrap_or_default();
    match scheme.trim_start_matches("jdbc:").split('+').next() {
        Some("postgresql" | "postgres") => Ok(after_scheme),
        _ => Err(malformed("does not begin with postgresql://")),
    }
}

/// Returns the position of the `?` that begins the query, or the text's length if there is none.
///
/// A password before the host can hold a bare `?`, so the search begins at the `@`. But a password
/// that is given as a parameter can hold a bare `@`, and then the search begins at the start.
fn start_of_query(text: &str) -> usize {
    let has_login_in_query = text.contains("?user=") || text.contains("&user=");
    let search_start = if has_login_in_query {
        0
    } else {
        text.find('@').unwrap_or(0)
    };

    match text[search_start..].find('?') {
        Some(offset) => search_start + offset,
        None => text.len(),
    }
}

/// Has the driver read the login, hosts and database in `base`, and the parameters in `query`.
fn driver_config(base: &str, query: &str) -> Result<Config> {
    let uri = format!("postgresql://{base}?{query}");
    let error = match uri.trim_end_matches('?').parse::<Config>() {
        Ok(config) => return Ok(config),
        Err(error) => error,
    };

    let cause = with_causes(&error);
    let problem = format!("cannot be read ({cause})");
    if cause.contains("unknown option") {
        Err(invalid(&format!("{problem}. Remove that option.")))
    } else {
        Err(malformed(&problem))
    }
}

/// Returns the URI's SSL mode, raised so that the server is checked against any authority that the
/// user has named.
fn effective_ssl_mode(options: &UriOptions, ca: Option<&str>) -> Result<&'static str> {
    if ca.is_some() {
        return match options.ssl_mode {
            "allow" | "prefer" | "require" => Ok("verify-ca"),
            mode => Ok(mode),
        };
    }

    if options.root_certificates.is_empty() {
        return Ok(options.ssl_mode);
    }
    let names_a_file = options
        .root_certificates
        .iter()
        .any(|path| path != "system");
    if names_a_file {
        return Err(invalid(
            "names a file in sslrootcert. Put that certificate in a Secret and name it in \
             source.postgres.ca, or pass --ca.",
        ));
    }
    Ok("verify-full")
}

/// Returns whether the driver is to use TLS. `Uri::tls` decides what is verified.
fn driver_ssl_mode(ssl_mode: &str) -> SslMode {
    match ssl_mode {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        _ => SslMode::Require,
    }
}

/// Returns a fault that states `problem`, and shows the form that a URI must have.
fn malformed(problem: &str) -> Fault {
    invalid(&format!(
        "{problem}. Write it as postgresql://user:password@host:5432/database, with special \
         characters percent-encoded."
    ))
}

/// Returns a fault whose message is "The database URI", followed by `ending`.
fn invalid(ending: &str) -> Fault {
    Fault::new(Reason::InvalidUri, format!("The database URI {ending}"))
}
