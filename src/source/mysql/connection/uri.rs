//! Reads MySQL URIs, as the client, JDBC, Prisma and the providers' consoles write them.

use percent_encoding::percent_decode_str;
use reqwest::Url;

use super::tls_options::TlsOptions;
use crate::{
    api::{Reason, digest},
    fault::{Fault, Result},
    net::tls,
    protocol::lineage::Lineage,
};

const DEFAULT_PORT: u16 = 3306;

/// Options that tune another client or its pool. They change neither where a connection leads nor
/// how safe it is.
const IGNORED_OPTIONS: &str = "allowpublickeyretrieval allowmultiqueries autoreconnect \
    characterencoding charset collation connectionlimit connectiontimezone connecttimeout encoding \
    interpolateparams loc multistatements parsetime pool pooltimeout readtimeout reconnect \
    rewritebatchedstatements servertimezone sockettimeout timeout timezone useunicode writetimeout \
    zerodatetimebehavior";

/// Where a server is, and how to log in. The type has no `Debug`, since it holds the password.
#[derive(Clone)]
pub struct Uri {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: Option<String>,
    pub database: String,
    /// The mode as Debezium spells it, such as `verify_ca`.
    pub ssl_mode: &'static str,
    /// The certificate of the server's authority, as PEM.
    pub ca: Option<String>,
}

impl Uri {
    /// Reads and checks a URI. No error quotes the password.
    pub fn parse(text: &str, ca: Option<&str>) -> Result<Self> {
        let url = parse_url(text)?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let mut uri = Self {
            host: decoded(host),
            port: url.port().unwrap_or(DEFAULT_PORT),
            user: decoded(url.username()),
            password: url.password().map(decoded),
            database: decoded(url.path().trim_start_matches('/')),
            ssl_mode: "preferred",
            ca: ca.map(String::from),
        };

        let mut tls_options = TlsOptions::default();
        for (name, value) in url.query_pairs() {
            uri.take_option(&name, &value, &mut tls_options)?;
        }
        uri.ssl_mode = tls_options.mode();

        if uri.user.is_empty() || uri.host.is_empty() || uri.database.is_empty() {
            return Err(malformed("lacks a user, a host or a database"));
        }
        if uri.host.contains(',') {
            let problem = "has several hosts. Give the one name that follows the primary";
            return Err(refused(problem));
        }

        if let Some(ca) = ca {
            // The connector is made only to find out whether the certificate can be read.
            tls::connector(Some(ca), None)?;
            if matches!(uri.ssl_mode, "preferred" | "required") {
                uri.ssl_mode = "verify_ca";
            }
        }
        Ok(uri)
    }

    /// Returns the server's lineage. `boot` is a session's `@indexpipe_boot`, which begins with the
    /// server's UUID.
    pub fn lineage(&self, boot: String) -> Lineage {
        let server_uuid = boot.split('/').next().unwrap_or_default().to_owned();
        Lineage {
            boot,
            timeline: server_uuid,
            address: digest(&(&self.host, self.port), 12),
        }
    }

    /// Returns where the URI leads and as which user, without the password.
    pub fn place(&self) -> String {
        serde_json::json!([self.host, self.port, self.database, self.user]).to_string()
    }

    /// Applies one option of the URI's query string, or refuses it.
    fn take_option(&mut self, name: &str, value: &str, tls_options: &mut TlsOptions) -> Result<()> {
        let plain_name = name.to_lowercase().replace(['-', '_'], "");
        let plain_value = value.to_lowercase().replace('-', "_");
        if tls_options.take(&plain_name, &plain_value)? {
            return Ok(());
        }

        match plain_name.as_str() {
            "user" => self.user = value.into(),
            "password" => self.password = Some(value.into()),
            "sslca" if self.ca.is_some() => {}
            "sslca" => {
                let problem = "names a file in ssl-ca. Put that certificate in a Secret and name \
                               it in source.mysql.ca, or pass --ca";
                return Err(refused(problem));
            }
            other if is_ignored(other) => {}
            _ => {
                let problem = format!("has the option {name}, which is not supported. Remove it");
                return Err(refused(&problem));
            }
        }
        Ok(())
    }
}

/// Splits a URI into its parts, and checks its scheme.
fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim().trim_start_matches("jdbc:"))
        .map_err(|error| malformed(&format!("cannot be read ({error})")))?;

    // After a bare `/`, `?` or `#`, the rest of a password would pass for the database or for an
    // option, and a message would quote it.
    let has_lost_its_user =
        url.username().is_empty() && text.contains('@') && !text.contains("user=");
    if url.fragment().is_some() || url.path().contains('@') || has_lost_its_user {
        return Err(malformed("has a character that ends the password early"));
    }

    if !url.scheme().starts_with("mysql") && !url.scheme().starts_with("mariadb") {
        return Err(malformed("does not begin with mysql://"));
    }
    Ok(url)
}

fn is_ignored(option: &str) -> bool {
    IGNORED_OPTIONS
        .split_whitespace()
        .any(|ignored| ignored == option)
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

/// Returns the fault for a URI of the wrong form, with the right form as its advice.
fn malformed(cause: &str) -> Fault {
    let form = "mysql://user:password@host:3306/database, with special characters percent-encoded";
    refused(&format!("{cause}. Write it as {form}"))
}

fn refused(problem: &str) -> Fault {
    Fault::new(Reason::InvalidUri, format!("The database URI {problem}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uris_are_read_as_people_write_them() {
        for (text, ssl_mode) in [
            (" mysql://u:p%2Fw@h/shop\n", "preferred"),
            (
                "mysql2://u:p%2Fw@h:3306/shop?encoding=utf8mb4&ssl-mode=REQUIRED",
                "required",
            ),
            (
                "mysql+pymysql://u:p%2Fw@h/shop?charset=utf8mb4",
                "preferred",
            ),
            (
                "jdbc:mysql://h:3306/shop?user=u&password=p/w&useSSL=false&serverTimezone=UTC",
                "disabled",
            ),
            (
                "mysql://u:p%2Fw@h/shop?sslaccept=strict&connection_limit=5",
                "verify_identity",
            ),
        ] {
            let uri = Uri::parse(text, None).unwrap();
            assert_eq!(
                (uri.place().as_str(), uri.password.as_deref()),
                (r#"["h",3306,"shop","u"]"#, Some("p/w")),
                "{text}"
            );
            assert_eq!(uri.ssl_mode, ssl_mode, "{text}");
        }
    }

    fn ssl_mode(options: &[&str]) -> &'static str {
        Uri::parse(&format!("mysql://u@h/shop?{}", options.join("&")), None)
            .unwrap()
            .ssl_mode
    }

    #[test]
    fn ssl_mode_wins_as_in_connector_j() {
        assert_eq!(
            ssl_mode(&["sslMode=VERIFY_IDENTITY", "useSSL=false"]),
            "verify_identity"
        );
        assert_eq!(
            ssl_mode(&["sslMode=VERIFY_IDENTITY", "verifyServerCertificate=true"]),
            "verify_identity"
        );
        assert_eq!(
            ssl_mode(&["sslMode=DISABLED", "requireSSL=true"]),
            "disabled"
        );
        assert_eq!(ssl_mode(&["tls=true", "useSSL=false"]), "verify_identity");
    }

    #[test]
    fn no_option_weakens_another_by_its_place() {
        let all = "sslMode=DISABLED sslMode=PREFERRED ssl-mode=REQUIRED sslMode=VERIFY_CA sslMode=VERIFY_IDENTITY \
            useSSL=true useSSL=false requireSSL=true requireSSL=false verifyServerCertificate=true \
            verifyServerCertificate=false ssl=true ssl=false tls=true tls=false tls=preferred tls=skip-verify \
            sslaccept=strict sslaccept=accept_invalid_certs";
        let mut random = fastrand::Rng::with_seed(27);
        for _ in 0..2000 {
            let count = random.usize(2..5);
            let mut options = random.choose_multiple(all.split_whitespace(), count);
            let first = ssl_mode(&options);
            random.shuffle(&mut options);
            assert_eq!(ssl_mode(&options), first, "{options:?}");
        }
    }

    #[test]
    fn a_refusal_never_quotes_the_password() {
        for text in [
            "mysql://u:hunter2@h",
            "mysql://u:1/hunter2@h/shop",
            "mysql://u:1?hunter2@h/shop",
            "mysql://u:1#hunter2@h/shop",
            "mysql://u:x/hunter2@h/shop",
            "mysql://u:hunter2@h/shop?socket=/tmp/s",
            "mysql://u:hunter2@h/shop?ssl-mode=yes",
            "mysql://u:hunter2@a,b/shop",
            "u:hunter2@tcp(h:3306)/shop",
        ] {
            let fault = Uri::parse(text, None).err().expect(text);
            assert!(
                fault.reason == Reason::InvalidUri && !fault.message.contains("hunter2"),
                "{text}: {fault}"
            );
        }
    }
}
