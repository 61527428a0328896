//! Leads from a URI to the database that it names. This is the one file that chooses between the
//! kinds of database.

use std::sync::Arc;

use super::{
    backend::Database,
    dialect::Dialect,
    mysql::{self, MySql, MySqlDialect},
    postgres::{self, Postgres, PostgresDialect},
};
use crate::{
    api::{DatabaseKind, Reason, Source},
    fault::{Fault, Result},
    net::secrets::Secrets,
    protocol::work,
};

pub fn dialect_of(kind: DatabaseKind) -> &'static dyn Dialect {
    match kind {
        DatabaseKind::Postgres => &PostgresDialect,
        DatabaseKind::MySql => &MySqlDialect,
    }
}

/// How to reach one server. This type has no `Debug`, since it holds the password.
#[derive(Clone)]
pub enum Uri {
    Postgres(Box<postgres::Uri>),
    MySql(mysql::Uri),
}

impl Uri {
    /// Returns the kind of database that a URI's scheme names, if the scheme is known.
    pub fn kind_of(text: &str) -> Option<DatabaseKind> {
        let (scheme, _) = text.trim().split_once("://")?;

        // A scheme may name a driver too, as in `jdbc:postgresql` and `mysql+pymysql`.
        let database = scheme.trim_start_matches("jdbc:").split('+').next()?;
        match database {
            "postgresql" | "postgres" => Some(DatabaseKind::Postgres),
            "mysql" | "mysql2" | "mariadb" => Some(DatabaseKind::MySql),
            _ => None,
        }
    }

    /// Parses the URI of a database of this kind. `ca` is the certificate that vouches for the
    /// server, as PEM.
    pub fn parse(kind: DatabaseKind, text: &str, ca: Option<&str>) -> Result<Self> {
        if let Some(uri_kind) = Self::kind_of(text)
            && uri_kind != kind
        {
            return Err(wrong_kind(kind, uri_kind));
        }

        match kind {
            DatabaseKind::Postgres => {
                let uri = postgres::Uri::parse(text, ca)?;
                Ok(Self::Postgres(Box::new(uri)))
            }
            DatabaseKind::MySql => {
                let uri = mysql::Uri::parse(text, ca)?;
                Ok(Self::MySql(uri))
            }
        }
    }

    pub fn password(&self) -> Option<String> {
        match self {
            Self::Postgres(uri) => uri.password(),
            Self::MySql(uri) => uri.password.clone(),
        }
    }

    /// Returns every name and address that a connection may go to. The folder of a Unix socket
    /// begins with a slash.
    pub fn hosts(&self) -> Vec<String> {
        match self {
            Self::Postgres(uri) => uri.hosts(),
            Self::MySql(uri) => vec![uri.host.clone()],
        }
    }

    /// Returns where the URI leads and as which user, without the password.
    pub fn place(&self) -> String {
        match self {
            Self::Postgres(uri) => uri.place(),
            Self::MySql(uri) => uri.place(),
        }
    }
}

/// A primary and perhaps its replica, which are of one kind.
#[derive(Clone)]
pub struct Servers {
    pub primary: Uri,
    pub replica: Option<Uri>,
}

impl Servers {
    /// Returns the primary and the replica that a spec's secrets name.
    pub fn of(source: &Source, secrets: &Secrets) -> Result<Self> {
        let mut servers = Self::primary_of(source, secrets)?;

        let access = source.access();
        if let Some(replica_uri) = secrets.get_optional(access.replica_uri)? {
            let ca = secrets.get_optional(access.ca)?;
            servers.replica = Some(Uri::parse(source.kind(), replica_uri, ca)?);
        }
        Ok(servers)
    }

    /// Returns the primary that a spec's secrets name, and leaves out any replica.
    pub fn primary_of(source: &Source, secrets: &Secrets) -> Result<Self> {
        let access = source.access();
        let uri = secrets.get(access.uri)?;
        let ca = secrets.get_optional(access.ca)?;
        Self::of_primary(source.kind(), uri, ca)
    }

    /// Returns the primary at this URI, with no replica. `ca` is the certificate that vouches for
    /// the server, as PEM.
    pub fn of_primary(kind: DatabaseKind, uri: &str, ca: Option<&str>) -> Result<Self> {
        let primary = match Uri::parse(kind, uri, ca)? {
            Uri::Postgres(uri) => Uri::Postgres(Box::new(uri.preferring_primary())),
            other => other,
        };
        Ok(Self {
            primary,
            replica: None,
        })
    }

    /// Returns a digest of these servers and the search engine. See `work::connection`.
    pub fn connection(&self, search_url: &str) -> String {
        let primary = self.primary.place();
        let replica = self.replica.as_ref().map(Uri::place);
        work::connection(&primary, replica.as_deref(), search_url)
    }

    /// Returns the backend for these servers. It keeps at most `connections` connections to each
    /// server, and makes none until the first request.
    pub fn open(&self, connections: usize, application: &str) -> Result<Database> {
        match &self.primary {
            Uri::Postgres(primary) => {
                let replica = match &self.replica {
                    Some(Uri::Postgres(replica)) => Some(replica.as_ref()),
                    _ => None,
                };
                let backend = Postgres::new(primary, replica, connections, application)?;
                Ok(Arc::new(backend))
            }
            Uri::MySql(primary) => {
                let replica = match &self.replica {
                    Some(Uri::MySql(replica)) => Some(replica),
                    _ => None,
                };
                let backend = MySql::new(primary, replica, connections, application);
                Ok(Arc::new(backend))
            }
        }
    }
}

/// Returns the fault for a URI whose scheme names another kind of database than the spec does.
fn wrong_kind(spec_kind: DatabaseKind, uri_kind: DatabaseKind) -> Fault {
    let message = format!(
        "The database URI is {uri_kind}'s, and the spec has source.{}. Give a URI of {spec_kind}, \
         or write source.{}.",
        spec_kind.key(),
        uri_kind.key()
    );
    Fault::new(Reason::InvalidUri, message)
}
