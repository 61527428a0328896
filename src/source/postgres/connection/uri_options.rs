//! Reads a URI's parameters, as libpq, JDBC, Prisma and the providers' consoles write them.
//!
//! A URI can ask for safety in several ways at once, such as `sslmode=verify-full&ssl=true`. The
//! strongest request holds, whatever the order of the parameters.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::source::postgres::sql;

/// The values of `sslmode`, from the weakest to the strongest.
const SSL_MODES: [&str; 6] = [
    "disable",
    "allow",
    "prefer",
    "require",
    "verify-ca",
    "verify-full",
];
const DEFAULT_SSL_MODE: &str = "prefer";

/// The values of `channel_binding`, from the weakest to the strongest.
const CHANNEL_BINDINGS: [&str; 3] = ["disable", "prefer", "require"];

/// Parameters that tune another client or its pool. They change neither where a connection leads
/// nor how safe the connection is.
const IGNORED_PARAMETERS: [&str; 32] = [
    "applicationname",
    "client_encoding",
    "connection_limit",
    "connecttimeout",
    "encoding",
    "fallback_application_name",
    "gssdelegation",
    "gsslib",
    "keepalives_count",
    "krbsrvname",
    "logintimeout",
    "max_connection_lifetime",
    "max_idle_connection_lifetime",
    "pool",
    "pool_max_conns",
    "pool_min_conns",
    "pool_size",
    "pool_timeout",
    "preparethreshold",
    "reconnect",
    "rewritebatchedinserts",
    "socket_timeout",
    "sockettimeout",
    "sslcompression",
    "sslsni",
    "statement_cache_size",
    "stringtype",
    "supa",
    "tcpkeepalive",
    "timeout",
    "timezone",
    "uselibpqcompat",
];

// Each of these problems completes a sentence that begins "The database URI".
const UNKNOWN_SSL_MODE: &str = "has an unknown sslmode. Use one of libpq's, such as verify-full";
const UNKNOWN_CHANNEL_BINDING: &str =
    "has an unknown channel_binding. Use disable, prefer or require";
const NAMES_CLIENT_CERTIFICATE: &str = "names a client certificate, which is not supported. Log in \
    with a password, and give an authority's certificate as source.postgres.ca";
const LEADS_THROUGH_POOLER: &str =
    "leads through a transaction pooler (pgbouncer=true). Use the server's direct address";
const DEMANDS_GSSAPI: &str =
    "demands GSSAPI encryption, which is not supported. Use sslmode in its place";

pub(super) struct UriOptions {
    /// The strongest mode that the URI asks for.
    pub ssl_mode: &'static str,
    /// Each value of `sslrootcert`: a file's path, or the word `system`.
    pub root_certificates: Vec<String>,
    /// A query with the other parameters, which the driver reads or refuses by name.
    pub driver_query: String,
}

/// Reads the part of a URI that follows the `?`. The error completes a sentence that begins "The
/// database URI".
pub(super) fn parse(query: &str) -> Result<UriOptions, &'static str> {
    let mut requests = Requests::default();
    for parameter in query.split('&') {
        if !parameter.is_empty() {
            requests.add(parameter)?;
        }
    }
    Ok(requests.into_options())
}

/// All that the parameters have asked for so far.
#[derive(Default)]
struct Requests {
    ssl_modes: Vec<&'static str>,
    channel_bindings: Vec<&'static str>,
    root_certificates: Vec<String>,
    /// Arguments for the server's process, such as `-c search_path=shop`.
    server_arguments: Vec<String>,
    /// Parameters that are passed on to the driver, each as `name=value`.
    driver_parameters: Vec<String>,
}

impl Requests {
    /// Takes in one `name=value`, or returns why the parameter cannot be honoured.
    fn add(&mut self, parameter: &str) -> Result<(), &'static str> {
        let (name, encoded_value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let name = name.to_lowercase();
        let value = percent_decode_str(encoded_value).decode_utf8_lossy();

        match (name.as_str(), value.as_ref()) {
            // These parameters say how safe the connection must be.
            ("sslmode", "no-verify") | ("ssl", "true" | "1" | "require") => {
                self.ssl_modes.push("require");
            }
            ("sslmode", mode) => {
                let mode = find_level(&SSL_MODES, mode).ok_or(UNKNOWN_SSL_MODE)?;
                self.ssl_modes.push(mode);
            }
            ("sslaccept", "strict") => self.ssl_modes.push("verify-full"),
            ("sslrootcert", path) => self.root_certificates.push(path.into()),
            ("channel_binding", binding) => {
                let binding =
                    find_level(&CHANNEL_BINDINGS, binding).ok_or(UNKNOWN_CHANNEL_BINDING)?;
                self.channel_bindings.push(binding);
            }

            // These parameters ask for nothing that we must act on.
            ("sslfactory", "org.postgresql.ssl.NonValidatingFactory")
            | ("sslaccept", "accept_invalid_certs")
            | ("gssencmode", "disable" | "prefer")
            | ("ssl" | "pgbouncer", "false") => {}
            (name, _) if IGNORED_PARAMETERS.contains(&name) => {}

            // These parameters ask for something that we cannot do.
            ("sslcert" | "sslkey" | "sslidentity" | "sslpassword", _) => {
                return Err(NAMES_CLIENT_CERTIFICATE);
            }
            ("pgbouncer", "true") => return Err(LEADS_THROUGH_POOLER),
            ("gssencmode", _) => return Err(DEMANDS_GSSAPI),

            // These parameters are settings for the session.
            ("options", arguments) => self.server_arguments.push(arguments.into()),
            ("schema", schema) => self.set_search_path(&sql::identifier(schema)),
            ("currentschema" | "search_path", path) => self.set_search_path(path),

            // The driver would take a bare @ for the end of the login.
            _ => self.driver_parameters.push(parameter.replace('@', "%40")),
        }
        Ok(())
    }

    fn set_search_path(&mut self, path: &str) {
        // The server splits its arguments at each space that has no backslash before it.
        let escaped = path.replace('\\', "\\\\").replace(' ', "\\ ");
        self.server_arguments
            .push(format!("-c search_path={escaped}"));
    }

    fn into_options(self) -> UriOptions {
        let mut driver_parameters = self.driver_parameters;
        if let Some(binding) = strongest_level(&CHANNEL_BINDINGS, &self.channel_bindings) {
            driver_parameters.push(format!("channel_binding={binding}"));
        }
        if !self.server_arguments.is_empty() {
            let arguments = self.server_arguments.join(" ");
            let encoded = utf8_percent_encode(&arguments, NON_ALPHANUMERIC);
            driver_parameters.push(format!("options={encoded}"));
        }

        UriOptions {
            ssl_mode: strongest_level(&SSL_MODES, &self.ssl_modes).unwrap_or(DEFAULT_SSL_MODE),
            root_certificates: self.root_certificates,
            driver_query: driver_parameters.join("&"),
        }
    }
}

/// Returns the one of `levels` that is spelt like `value`.
fn find_level(levels: &[&'static str], value: &str) -> Option<&'static str> {
    levels.iter().copied().find(|level| *level == value)
}

/// Returns the last of `levels` that is among the `requested` ones.
fn strongest_level(levels: &[&'static str], requested: &[&str]) -> Option<&'static str> {
    let mut strongest_first = levels.iter().copied().rev();
    strongest_first.find(|level| requested.contains(level))
}
