//! MySQL URIs, as the client, JDBC, Prisma and the providers' consoles write them.

use percent_encoding::percent_decode_str;

use crate::{
    api::{Reason, digest},
    fault::{Fault, Result},
    net::tls,
    protocol::lineage::Lineage,
};

/// As Debezium spells them, the weakest first.
const SSL_MODES: [&str; 5] = [
    "disabled",
    "preferred",
    "required",
    "verify_ca",
    "verify_identity",
];
/// They tune another client, or its pool, and change neither where a connection leads nor how safe it is.
const IGNORED: &str = "allowpublickeyretrieval allowmultiqueries autoreconnect characterencoding charset collation \
    connectionlimit connectiontimezone connecttimeout encoding interpolateparams loc multistatements parsetime pool \
    pooltimeout readtimeout reconnect rewritebatchedstatements servertimezone sockettimeout timeout timezone useunicode \
    writetimeout zerodatetimebehavior";

/// Has no `Debug`, since it holds the password.
#[derive(Clone)]
pub struct Uri {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: Option<String>,
    pub database: String,
    pub ssl_mode: &'static str,
    /// PEM.
    pub ca: Option<String>,
}

fn invalid(cause: &str) -> Fault {
    let form = "mysql://user:password@host:3306/database, with special characters percent-encoded";
    Fault::new(
        Reason::InvalidUri,
        format!("The database URI {cause}. Write it as {form}."),
    )
}

fn refused(problem: String) -> Fault {
    Fault::new(Reason::InvalidUri, format!("The database URI {problem}."))
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

/// What a URI's options say of TLS. The order in which they stand makes no difference.
#[derive(Default)]
struct TlsOptions {
    /// Those of `sslMode`, and of other clients' options for the same.
    modes: Vec<&'static str>,
    /// Those of the options that Connector/J had before `sslMode`, which it ignores beside that.
    former_modes: Vec<&'static str>,
    has_ssl_mode: bool,
}

impl TlsOptions {
    /// Says whether it is an option for TLS.
    fn take(&mut self, name: &str, value: &str) -> Result<bool> {
        match (name, value) {
            ("sslmode", mode) => {
                let known = SSL_MODES.iter().find(|known| **known == mode);
                let unknown = || {
                    refused(format!(
                        "has an unknown ssl-mode. Use one of {}",
                        SSL_MODES.join(", ").to_uppercase()
                    ))
                };
                self.modes.push(known.ok_or_else(unknown)?);
                self.has_ssl_mode = true;
            }
            ("tls", "true") | ("sslaccept", "strict") => self.modes.push("verify_identity"),
            ("ssl", "true") | ("tls", "skip_verify") | ("sslaccept", "accept_invalid_certs") => {
                self.modes.push("required");
            }
            ("tls", "preferred") => self.modes.push("preferred"),
            ("ssl" | "tls", "false") => self.modes.push("disabled"),
            ("verifyservercertificate", "true") => self.former_modes.push("verify_ca"),
            ("usessl" | "requiressl", "true") => self.former_modes.push("required"),
            ("usessl", "false") => self.former_modes.push("disabled"),
            ("requiressl" | "verifyservercertificate", "false") => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Of several that count, the strongest holds.
    fn mode(&self) -> &'static str {
        let counts = |mode: &&str| {
            self.modes.contains(mode) || (!self.has_ssl_mode && self.former_modes.contains(mode))
        };
        SSL_MODES.into_iter().rfind(counts).unwrap_or("preferred")
    }
}

impl Uri {
    pub fn parse(text: &str, ca: Option<&str>) -> Result<Self> {
        let url = reqwest::Url::parse(text.trim().trim_start_matches("jdbc:"));
        let url = url.map_err(|error| invalid(&format!("cannot be read ({error})")))?;
        // The rest of a password with a bare / ? or # would pass for the database or an option, and be quoted.
        if url.fragment().is_some()
            || url.path().contains('@')
            || (url.username().is_empty() && text.contains('@') && !text.contains("user="))
        {
            return Err(invalid("has a character that ends the password early"));
        }
        if !url.scheme().starts_with("mysql") && !url.scheme().starts_with("mariadb") {
            return Err(invalid("does not begin with mysql://"));
        }
        let mut uri = Self {
            host: decoded(url.host_str().unwrap_or_default().trim_matches(['[', ']'])),
            port: url.port().unwrap_or(3306),
            user: decoded(url.username()),
            password: url.password().map(decoded),
            database: decoded(url.path().trim_start_matches('/')),
            ssl_mode: "preferred",
            ca: ca.map(Into::into),
        };
        let mut tls_options = TlsOptions::default();
        for (name, value) in url.query_pairs() {
            uri.take_option(&name, &value, &mut tls_options)?;
        }
        uri.ssl_mode = tls_options.mode();
        if uri.user.is_empty() || uri.host.is_empty() || uri.database.is_empty() {
            return Err(invalid("lacks a user, a host or a database"));
        }
        if uri.host.contains(',') {
            return Err(refused(
                "has several hosts. Give the one name that follows the primary".into(),
            ));
        }
        if let Some(ca) = ca {
            tls::connector(Some(ca), None)?;
            if matches!(uri.ssl_mode, "preferred" | "required") {
                uri.ssl_mode = "verify_ca";
            }
        }
        Ok(uri)
    }

    fn take_option(&mut self, name: &str, value: &str, tls_options: &mut TlsOptions) -> Result<()> {
        let plain = name.to_lowercase().replace(['-', '_'], "");
        if tls_options.take(&plain, &value.to_lowercase().replace('-', "_"))? {
            return Ok(());
        }
        match plain.as_str() {
            "user" => self.user = value.into(),
            "password" => self.password = Some(value.into()),
            "sslca" if self.ca.is_some() => {}
            "sslca" => {
                return Err(refused("names a file in ssl-ca. Put that certificate in a Secret and name it in source.mysql.ca, or pass --ca".into()));
            }
            plain if IGNORED.split_whitespace().any(|ignored| ignored == plain) => {}
            _ => {
                return Err(refused(format!(
                    "has the option {name}, which is not supported. Remove it"
                )));
            }
        }
        Ok(())
    }

    /// `boot` is the session's `@indexpipe_boot`, which begins with the server's UUID.
    pub fn lineage(&self, boot: String) -> Lineage {
        let uuid = boot.split('/').next().unwrap_or_default().to_owned();
        Lineage {
            boot,
            timeline: uuid,
            address: digest(&(&self.host, self.port), 12),
        }
    }

    /// Where it leads and as whom, without the password.
    pub fn place(&self) -> String {
        serde_json::json!([self.host, self.port, self.database, self.user]).to_string()
    }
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
