//! A URI's parameters, as libpq, JDBC, Prisma and the providers' consoles write them.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::source::postgres::sql;

/// The weakest first. Of several that a URI asks for, the strongest holds, whatever their order.
const SSL_MODES: [&str; 6] = [
    "disable",
    "allow",
    "prefer",
    "require",
    "verify-ca",
    "verify-full",
];
const CHANNEL_BINDINGS: [&str; 3] = ["disable", "prefer", "require"];

/// They tune another client, or its pool, and change neither where a connection leads nor how safe it is.
const IGNORED: [&str; 32] = [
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

pub(super) struct UriOptions {
    pub ssl_mode: &'static str,
    pub root_certificates: Vec<String>,
    /// Those for the driver to read, or to refuse by name.
    pub rest: String,
}

/// The error completes "The database URI".
pub(super) fn parse(query: &str) -> Result<UriOptions, &'static str> {
    let mut options = UriOptions {
        ssl_mode: "prefer",
        root_certificates: Vec::new(),
        rest: String::new(),
    };
    let (mut rest, mut startup) = (Vec::new(), Vec::new());
    let mut ssl_modes = Vec::new();
    let mut channel_bindings = Vec::new();
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let value = percent_decode_str(value).decode_utf8_lossy();
        match (name.to_lowercase().as_str(), value.as_ref()) {
            ("sslmode", "no-verify") | ("ssl", "true" | "1" | "require") => {
                ssl_modes.push("require")
            }
            ("sslmode", mode) => {
                let known = SSL_MODES.iter().find(|known| **known == mode);
                ssl_modes
                    .push(known.ok_or(
                        "has an unknown sslmode. Use one of libpq's, such as verify-full",
                    )?);
            }
            ("channel_binding", binding) => {
                let known = CHANNEL_BINDINGS.iter().find(|known| **known == binding);
                channel_bindings.push(
                    *known
                        .ok_or("has an unknown channel_binding. Use disable, prefer or require")?,
                );
            }
            ("sslfactory", "org.postgresql.ssl.NonValidatingFactory") => {}
            ("sslaccept", "strict") => ssl_modes.push("verify-full"),
            ("sslrootcert", path) => options.root_certificates.push(path.into()),
            ("sslcert" | "sslkey" | "sslidentity" | "sslpassword", _) => {
                return Err(
                    "names a client certificate, which is not supported. Log in with a password, and give an \
                            authority's certificate as source.postgres.ca",
                );
            }
            ("pgbouncer", "true") => {
                return Err(
                    "leads through a transaction pooler (pgbouncer=true). Use the server's direct address",
                );
            }
            ("gssencmode", "disable" | "prefer")
            | ("ssl" | "pgbouncer", "false")
            | ("sslaccept", "accept_invalid_certs") => {}
            ("gssencmode", _) => {
                return Err(
                    "demands GSSAPI encryption, which is not supported. Use sslmode in its place",
                );
            }
            ("options", given) => startup.push(given.to_owned()),
            ("schema", schema) => startup.push(search_path(&sql::identifier(schema))),
            ("currentschema" | "search_path", path) => startup.push(search_path(path)),
            (name, _) if IGNORED.contains(&name) => {}
            _ => rest.push(parameter.replace('@', "%40")),
        }
    }
    options.ssl_mode = SSL_MODES
        .into_iter()
        .rfind(|mode| ssl_modes.contains(mode))
        .unwrap_or("prefer");
    if let Some(binding) = CHANNEL_BINDINGS
        .into_iter()
        .rfind(|binding| channel_bindings.contains(binding))
    {
        rest.push(format!("channel_binding={binding}"));
    }
    if !startup.is_empty() {
        rest.push(format!(
            "options={}",
            utf8_percent_encode(&startup.join(" "), NON_ALPHANUMERIC)
        ));
    }
    options.rest = rest.join("&");
    Ok(options)
}

/// The server splits `options` at spaces.
fn search_path(path: &str) -> String {
    format!(
        "-c search_path={}",
        path.replace('\\', "\\\\").replace(' ', "\\ ")
    )
}
