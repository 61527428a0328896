//! A database's URI: where it leads, as whom, and how the server's certificate is checked.

use std::sync::Arc;

use parking_lot::Mutex;
use postgres_native_tls::MakeTlsConnector;
use tokio_postgres::{
    Config,
    config::{Host, TargetSessionAttrs},
};

use super::uri_parsing::{self, CONNECT_TIMEOUT, ParsedUri};
use crate::{
    api::{Reason, digest},
    fault::{Fault, Result},
    net::tls,
    protocol::lineage::Lineage,
};

const DEFAULT_PORT: u16 = 5432;

/// A parsed libpq URI. It has no `Debug`, since it holds the password.
#[derive(Clone)]
pub struct Uri {
    config: Config,
    /// One of libpq's modes, such as `verify-full`.
    pub ssl_mode: &'static str,
    /// The certificates of the authorities that may vouch for the server, in PEM.
    ca: Option<String>,
    /// The one certificate of `ca` that last vouched for the primary.
    last_authority: Arc<Mutex<Option<String>>>,
}

impl Uri {
    /// Reads a URI as libpq and other common clients write it.
    ///
    /// `ca` has certificates in PEM. It takes the place of the parameter `sslrootcert`, whose path
    /// would have to exist in every pod.
    pub fn parse(text: &str, ca: Option<&str>) -> Result<Self> {
        let ParsedUri { config, ssl_mode } = uri_parsing::parse(text, ca)?;
        Ok(Self {
            config,
            ssl_mode,
            ca: ca.map(String::from),
            last_authority: Arc::default(),
        })
    }

    pub fn user(&self) -> &str {
        self.config.get_user().unwrap_or_default()
    }

    pub fn password(&self) -> Option<String> {
        let bytes = self.config.get_password()?;
        Some(String::from_utf8_lossy(bytes).into_owned())
    }

    /// Returns the database's name. As in libpq, the default is the user's name.
    pub fn database(&self) -> &str {
        self.config.get_dbname().unwrap_or(self.user())
    }

    /// Returns each host with its port. A host with no port of its own has the first host's port.
    pub fn addresses(&self) -> Vec<(String, u16)> {
        let ports = self.config.get_ports();
        let shared_port = ports.first().copied().unwrap_or(DEFAULT_PORT);

        let mut addresses = Vec::new();
        for (position, host) in self.config.get_hosts().iter().enumerate() {
            let name = match host {
                Host::Tcp(name) => name.clone(),
                Host::Unix(folder) => folder.display().to_string(),
            };
            let port = ports.get(position).copied().unwrap_or(shared_port);
            addresses.push((name, port));
        }
        addresses
    }

    /// Returns every name and IP address that a connection may go to. The folder of a Unix socket
    /// begins with a slash.
    pub fn hosts(&self) -> Vec<String> {
        let mut hosts = Vec::new();
        for (name, _port) in self.addresses() {
            hosts.push(name);
        }
        for ip_address in self.config.get_hostaddrs() {
            hosts.push(ip_address.to_string());
        }
        hosts
    }

    /// Returns a text that tells where the URI leads and as whom. The password is left out.
    pub fn place(&self) -> String {
        serde_json::json!([self.addresses(), self.database(), self.user()]).to_string()
    }

    /// Returns the lineage of a server that was reached through this URI.
    pub fn lineage(&self, boot: String, timeline: u64) -> Lineage {
        Lineage {
            boot,
            timeline: timeline.to_string(),
            address: digest(&self.addresses(), 12),
        }
    }

    /// Makes connections go to the host that accepts writes, if the URI has several hosts.
    pub fn preferring_primary(mut self) -> Self {
        if self.config.get_hosts().len() > 1 {
            self.config
                .target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        self
    }

    /// Returns the driver's settings.
    pub fn config(&self) -> Config {
        self.config.clone()
    }

    /// Returns a TLS connector that verifies as much as the SSL mode asks for.
    pub fn tls(&self) -> Result<MakeTlsConnector> {
        self.tls_trusting(self.ca.as_deref())
    }

    /// Returns the host and port for Debezium, which takes only one host. That is the first host
    /// that accepts writes, or the last host if none before it does.
    pub async fn primary_address(&self) -> Result<(String, u16)> {
        let mut addresses = self.addresses();
        let last_address = addresses.pop().unwrap_or_default();

        for (host, port) in addresses {
            if self.accepts_writes(&host, port).await? {
                return Ok((host, port));
            }
        }
        Ok(last_address)
    }

    /// Returns the certificate for Debezium, which takes only one. From a bundle, that is the
    /// certificate that vouches for the server. Returns `None` if no certificates were given.
    ///
    /// The choice is remembered, and is tested again only if `is_in_doubt` is true.
    pub async fn authority(&self, is_in_doubt: bool) -> Result<Option<String>> {
        let mut candidates = match &self.ca {
            Some(bundle) => tls::certificates(bundle)?,
            None => Vec::new(),
        };
        let last_authority = self.last_authority.lock().clone();

        if candidates.len() < 2 {
            return Ok(last_authority.or(candidates.pop()));
        }
        if last_authority.is_some() && !is_in_doubt {
            return Ok(last_authority);
        }

        // The certificate that vouched last time is tried first.
        candidates.sort_by_key(|candidate| Some(candidate) != last_authority.as_ref());
        for candidate in candidates {
            let connector = self.tls_trusting(Some(&candidate))?;
            if self.config.connect(connector).await.is_ok() {
                *self.last_authority.lock() = Some(candidate.clone());
                return Ok(Some(candidate));
            }
        }

        Err(Fault::new(
            Reason::InvalidCertificate,
            "No one certificate of source.postgres.ca vouches for the server. Give the server its \
             intermediate certificates, or set database.sslrootcert in connect.config.",
        ))
    }

    /// Connects to one host, and returns true if the host is up and accepts writes.
    async fn accepts_writes(&self, host: &str, port: u16) -> Result<bool> {
        let mut config = Config::new();
        config
            .host(host)
            .port(port)
            .user(self.user())
            .password(self.password().unwrap_or_default())
            .dbname(self.database())
            .ssl_mode(self.config.get_ssl_mode())
            .connect_timeout(CONNECT_TIMEOUT)
            .target_session_attrs(TargetSessionAttrs::ReadWrite);

        let connection = config.connect(self.tls()?).await;
        Ok(connection.is_ok())
    }

    /// Returns a TLS connector that trusts `ca`, in place of the URI's own certificates.
    fn tls_trusting(&self, ca: Option<&str>) -> Result<MakeTlsConnector> {
        let verifies_certificate = self.ssl_mode.starts_with("verify");
        let verifies_host_name = self.ssl_mode == "verify-full";

        let mut builder = tls::connector(ca, None)?;
        builder.danger_accept_invalid_certs(!verifies_certificate);
        builder.danger_accept_invalid_hostnames(!verifies_host_name);
        if !verifies_certificate {
            // The system's authorities are then of no use, and take a megabyte to load.
            builder.disable_built_in_roots(true);
        }

        let connector = builder.build().map_err(tls::invalid)?;
        Ok(MakeTlsConnector::new(connector))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uris_work_as_people_paste_them() {
        let uri = Uri::parse(
            " postgres://app:p%40ss%2F?w@a:1,b/shop?sslmode=verify-full&sslrootcert=/x\r\n",
            Some("pem"),
        )
        .unwrap();
        assert_eq!(
            (uri.user(), uri.password().unwrap().as_str(), uri.database()),
            ("app", "p@ss/?w", "shop")
        );
        assert_eq!(
            (uri.addresses(), uri.ssl_mode),
            (vec![("a".into(), 1), ("b".into(), 5432)], "verify-full")
        );
    }

    #[test]
    fn other_clients_parameters_keep_their_meaning() {
        for (text, ssl_mode, options) in [
            (
                "postgres://u@h/d?schema=public&connection_limit=5&pool_timeout=2",
                "prefer",
                Some(r#"-c search_path="public""#),
            ),
            (
                "postgres://u@h/d?options=-c%20a%3Db&schema=My%20App",
                "prefer",
                Some(r#"-c a=b -c search_path="My\ App""#),
            ),
            (
                "postgres://u@h/d?gssencmode=disable&sslmode=require&channel_binding=require",
                "require",
                None,
            ),
            (
                "jdbc:postgresql://h/d?user=u&password=p@ss&currentSchema=a,b&ssl=true",
                "require",
                Some("-c search_path=a,b"),
            ),
            (
                "postgresql+psycopg://u@h/d?sslmode=verify-full&ssl=true&sslcompression=0",
                "verify-full",
                None,
            ),
            (
                "postgres://u@h/d?ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory&pool=5",
                "require",
                None,
            ),
            (
                "postgres://u@h/d?sslmode=require&sslaccept=strict",
                "verify-full",
                None,
            ),
        ] {
            let uri = Uri::parse(text, None).unwrap();
            assert_eq!((uri.user(), uri.database()), ("u", "d"));
            assert_eq!(
                (uri.ssl_mode, uri.config.get_options()),
                (ssl_mode, options),
                "{text}"
            );
        }
    }

    #[test]
    fn no_option_weakens_another_by_its_place() {
        let all = "sslmode=disable sslmode=allow sslmode=prefer sslmode=require \
            sslmode=no-verify sslmode=verify-ca sslmode=verify-full ssl=true ssl=false \
            sslaccept=strict sslaccept=accept_invalid_certs sslrootcert=system sslrootcert=a.crt \
            channel_binding=require channel_binding=disable";
        let safety = |options: &[&str]| {
            let uri = Uri::parse(&format!("postgres://u@h/d?{}", options.join("&")), None).ok()?;
            Some((uri.ssl_mode, uri.config.get_channel_binding()))
        };
        assert_eq!(
            safety(&["sslmode=verify-full", "sslmode=disable"])
                .unwrap()
                .0,
            "verify-full"
        );
        let mut random = fastrand::Rng::with_seed(27);
        for _ in 0..2000 {
            let count = random.usize(2..5);
            let mut options = random.choose_multiple(all.split_whitespace(), count);
            let first = safety(&options);
            random.shuffle(&mut options);
            assert_eq!(safety(&options), first, "{options:?}");
        }
    }

    #[test]
    fn a_parameter_that_cannot_be_honoured_is_named() {
        for (parameter, named) in [
            ("gssencmode=require", "GSSAPI"),
            ("pgbouncer=true", "direct address"),
            ("sslcert=a.crt", "client certificate"),
            ("require_auth=gss", "`require_auth`). Remove"),
        ] {
            let fault = Uri::parse(&format!("postgres://u@h/d?{parameter}"), None)
                .err()
                .unwrap();
            assert!(fault.message.contains(named), "{fault}");
        }
    }

    #[test]
    fn a_refusal_never_quotes_the_password() {
        for text in [
            "mysql://u:hunter2@h/d",
            "postgres://u:hun@ter2@h/d",
            "postgres://u:hunter2@h:x/d",
            "postgres://u:hunter2@h/d?sslmode=on",
        ] {
            let fault = Uri::parse(text, None).err().unwrap();
            assert!(
                fault.reason == Reason::InvalidUri && !fault.message.contains("ter2"),
                "{fault}"
            );
        }
    }
}
