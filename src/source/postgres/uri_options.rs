//! A URI's parameters, as libpq, JDBC, Prisma and the providers' consoles write them.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::sql;

const SSL_MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];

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
    pub root_certificate: Option<String>,
    /// Those for the driver to read, or to refuse by name.
    pub rest: String,
}

/// The error completes "The database URI".
pub(super) fn parse(query: &str) -> Result<UriOptions, &'static str> {
    let mut options = UriOptions { ssl_mode: "prefer", root_certificate: None, rest: String::new() };
    let (mut rest, mut startup) = (Vec::new(), Vec::new());
    let (mut asks_for_tls, mut is_strict) = (false, false);
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let value = percent_decode_str(value).decode_utf8_lossy();
        match (name.to_lowercase().as_str(), value.as_ref()) {
            ("sslmode", "no-verify") => options.ssl_mode = "require",
            ("sslmode", mode) => {
                let known = SSL_MODES.iter().find(|known| **known == mode);
                options.ssl_mode = known.ok_or("has an unknown sslmode. Use one of libpq's, such as verify-full")?;
            }
            ("ssl", "true" | "1" | "require") => asks_for_tls = true,
            ("sslfactory", "org.postgresql.ssl.NonValidatingFactory") => {}
            ("sslaccept", "strict") => is_strict = true,
            ("sslrootcert", path) => options.root_certificate = Some(path.into()),
            ("sslcert" | "sslkey" | "sslidentity" | "sslpassword", _) => {
                return Err("names a client certificate, which is not supported. Log in with a password, and give an \
                            authority's certificate as source.postgres.ca");
            }
            ("pgbouncer", "true") => {
                return Err("leads through a transaction pooler (pgbouncer=true). Use the server's direct address");
            }
            ("gssencmode", "disable" | "prefer")
            | ("ssl" | "pgbouncer", "false")
            | ("sslaccept", "accept_invalid_certs") => {}
            ("gssencmode", _) => {
                return Err("demands GSSAPI encryption, which is not supported. Use sslmode in its place");
            }
            ("options", given) => startup.push(given.to_owned()),
            ("schema", schema) => startup.push(search_path(&sql::identifier(schema))),
            ("currentschema" | "search_path", path) => startup.push(search_path(path)),
            (name, _) if IGNORED.contains(&name) => {}
            _ => rest.push(parameter.replace('@', "%40")),
        }
    }
    if is_strict {
        options.ssl_mode = "verify-full";
    } else if asks_for_tls && !options.ssl_mode.starts_with("verify") {
        options.ssl_mode = "require";
    }
    if !startup.is_empty() {
        rest.push(format!("options={}", utf8_percent_encode(&startup.join(" "), NON_ALPHANUMERIC)));
    }
    options.rest = rest.join("&");
    Ok(options)
}

/// The server splits `options` at spaces.
fn search_path(path: &str) -> String {
    format!("-c search_path={}", path.replace('\\', "\\\\").replace(' ', "\\ "))
}
