//! libpq URIs, with the TLS parameters that tokio-postgres does not read.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use postgres_native_tls::MakeTlsConnector;
use tokio_postgres::{
    Config,
    config::{Host, SslMode, TargetSessionAttrs},
};

use super::uri_options::{self, UriOptions};
use crate::{
    api::{Reason, digest},
    fault::{Fault, Result, with_causes},
    net::tls,
    protocol::lineage::Lineage,
};

/// Has no `Debug`, since it holds the password.
#[derive(Clone)]
pub struct Uri {
    config: Config,
    pub ssl_mode: &'static str,
    /// PEM.
    ca: Option<String>,
    /// The one of those that last vouched for the primary.
    authority: Arc<Mutex<Option<String>>>,
}

fn invalid(cause: &str) -> Fault {
    let form =
        "postgresql://user:password@host:5432/database, with special characters percent-encoded";
    Fault::new(
        Reason::InvalidUri,
        format!("The database URI {cause}. Write it as {form}."),
    )
}

impl Uri {
    /// `ca` stands in for `sslrootcert`: the URI's path would have to exist in every pod.
    pub fn parse(text: &str, ca: Option<&str>) -> Result<Self> {
        let (scheme, text) = text.trim().split_once("://").unwrap_or_default();
        // As in jdbc:postgresql and postgresql+psycopg.
        if !matches!(
            scheme.trim_start_matches("jdbc:").split('+').next(),
            Some("postgresql" | "postgres")
        ) {
            return Err(invalid("does not begin with postgresql://"));
        }
        // A password can hold a bare ?, and one that is given as a parameter a bare @.
        let has_login_in_query = text.contains("?user=") || text.contains("&user=");
        let after_login = if has_login_in_query {
            0
        } else {
            text.find('@').unwrap_or(0)
        };
        let (base, query) = text.split_at(
            text[after_login..]
                .find('?')
                .map_or(text.len(), |at| after_login + at),
        );
        if base.matches('@').count() > 1 {
            return Err(invalid("has more than one @"));
        }
        let UriOptions {
            mut ssl_mode,
            root_certificates,
            rest,
        } = uri_options::parse(query.trim_start_matches('?')).map_err(|problem| {
            Fault::new(Reason::InvalidUri, format!("The database URI {problem}."))
        })?;
        let parsed = format!("postgresql://{base}?{rest}")
            .trim_end_matches('?')
            .parse::<Config>();
        let mut config = parsed.map_err(|error| match with_causes(&error) {
            cause if cause.contains("unknown option") => Fault::new(
                Reason::InvalidUri,
                format!("The database URI cannot be read ({cause}). Remove that option."),
            ),
            cause => invalid(&format!("cannot be read ({cause})")),
        })?;
        if config.get_user().is_none() || config.get_hosts().is_empty() {
            return Err(invalid("lacks a user or a host"));
        }
        if ca.is_none() && root_certificates.iter().any(|path| path != "system") {
            let fix =
                "Put that certificate in a Secret and name it in source.postgres.ca, or pass --ca.";
            return Err(Fault::new(
                Reason::InvalidUri,
                format!("The database URI names a file in sslrootcert. {fix}"),
            ));
        } else if ca.is_none() && !root_certificates.is_empty() {
            ssl_mode = "verify-full";
        } else if ca.is_some() && matches!(ssl_mode, "allow" | "prefer" | "require") {
            ssl_mode = "verify-ca";
        }
        config.ssl_mode(match ssl_mode {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            _ => SslMode::Require,
        });
        config
            .connect_timeout(Duration::from_secs(5))
            .tcp_user_timeout(Duration::from_secs(30));
        config
            .keepalives_idle(Duration::from_secs(10))
            .keepalives_interval(Duration::from_secs(5));
        Ok(Self {
            config,
            ssl_mode,
            ca: ca.map(Into::into),
            authority: Arc::default(),
        })
    }

    pub fn user(&self) -> &str {
        self.config.get_user().unwrap_or_default()
    }

    pub fn password(&self) -> Option<String> {
        self.config
            .get_password()
            .map(|password| String::from_utf8_lossy(password).into_owned())
    }

    pub fn database(&self) -> &str {
        self.config.get_dbname().unwrap_or(self.user())
    }

    pub fn addresses(&self) -> Vec<(String, u16)> {
        let ports = self.config.get_ports();
        let address = |(at, host): (usize, &Host)| {
            let name = match host {
                Host::Tcp(name) => name.clone(),
                Host::Unix(path) => path.display().to_string(),
            };
            (
                name,
                ports.get(at).or(ports.first()).copied().unwrap_or(5432),
            )
        };
        self.config
            .get_hosts()
            .iter()
            .enumerate()
            .map(address)
            .collect()
    }

    /// Every name and address that a connection may go to. A socket's folder begins with a slash.
    pub fn hosts(&self) -> Vec<String> {
        let names = self.addresses().into_iter().map(|(name, _)| name);
        names
            .chain(self.config.get_hostaddrs().iter().map(ToString::to_string))
            .collect()
    }

    /// Where it leads and as whom, without the password.
    pub fn place(&self) -> String {
        serde_json::json!([self.addresses(), self.database(), self.user()]).to_string()
    }

    pub fn lineage(&self, boot: String, timeline: u64) -> Lineage {
        Lineage {
            boot,
            timeline: timeline.to_string(),
            address: digest(&self.addresses(), 12),
        }
    }

    /// Among several hosts, takes the one that accepts writes.
    pub fn preferring_primary(mut self) -> Self {
        if self.config.get_hosts().len() > 1 {
            self.config
                .target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        self
    }

    /// Debezium takes one host, so among several it is given the one that accepts writes.
    pub async fn primary_address(&self) -> Result<(String, u16)> {
        let mut addresses = self.addresses();
        let last = addresses.pop().unwrap_or_default();
        for (host, port) in addresses {
            let mut single = Config::new();
            single
                .host(&host)
                .port(port)
                .user(self.user())
                .dbname(self.database())
                .ssl_mode(self.config.get_ssl_mode());
            single
                .password(self.password().unwrap_or_default())
                .connect_timeout(Duration::from_secs(5));
            if single
                .target_session_attrs(TargetSessionAttrs::ReadWrite)
                .connect(self.tls()?)
                .await
                .is_ok()
            {
                return Ok((host, port));
            }
        }
        Ok(last)
    }

    /// Debezium takes one certificate, so from a bundle it is given the one that vouches for the server.
    pub async fn authority(&self, is_in_doubt: bool) -> Result<Option<String>> {
        let mut candidates = self
            .ca
            .as_deref()
            .map(tls::certificates)
            .transpose()?
            .unwrap_or_default();
        let known = self.authority.lock().clone();
        if candidates.len() < 2 || (known.is_some() && !is_in_doubt) {
            return Ok(known.or(candidates.pop()));
        }
        candidates.sort_by_key(|candidate| Some(candidate) != known.as_ref());
        for candidate in candidates {
            let single = Self {
                ca: Some(candidate),
                ..self.clone()
            };
            if self.config.connect(single.tls()?).await.is_ok() {
                self.authority.lock().clone_from(&single.ca);
                return Ok(single.ca);
            }
        }
        let fix = "Give the server its intermediate certificates, or set database.sslrootcert in connect.config.";
        Err(Fault::new(
            Reason::InvalidCertificate,
            format!("No one certificate of source.postgres.ca vouches for the server. {fix}"),
        ))
    }

    pub fn config(&self) -> Config {
        self.config.clone()
    }

    pub fn tls(&self) -> Result<MakeTlsConnector> {
        let mut builder = tls::connector(self.ca.as_deref(), None)?;
        builder.danger_accept_invalid_certs(!self.ssl_mode.starts_with("verify"));
        builder.danger_accept_invalid_hostnames(self.ssl_mode != "verify-full");
        // A plain connection has no use for the system's authorities, which take a megabyte to load.
        if !self.ssl_mode.starts_with("verify") {
            builder.disable_built_in_roots(true);
        }
        Ok(MakeTlsConnector::new(
            builder.build().map_err(tls::invalid)?,
        ))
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
        let all = "sslmode=disable sslmode=allow sslmode=prefer sslmode=require sslmode=no-verify sslmode=verify-ca \
            sslmode=verify-full ssl=true ssl=false sslaccept=strict sslaccept=accept_invalid_certs sslrootcert=system \
            sslrootcert=a.crt channel_binding=require channel_binding=disable";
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
