//! From a URI to the database that it names. This is the one place that chooses between the kinds.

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

/// Has no `Debug`, since it holds the password.
#[derive(Clone)]
pub enum Uri {
    Postgres(Box<postgres::Uri>),
    MySql(mysql::Uri),
}

impl Uri {
    /// The kind of database that a URI's scheme names.
    pub fn kind_of(text: &str) -> Option<DatabaseKind> {
        let (scheme, _) = text.trim().split_once("://")?;
        // As in jdbc:postgresql and mysql+pymysql.
        match scheme.trim_start_matches("jdbc:").split('+').next()? {
            "postgresql" | "postgres" => Some(DatabaseKind::Postgres),
            "mysql" | "mysql2" | "mariadb" => Some(DatabaseKind::MySql),
            _ => None,
        }
    }

    /// `ca` is PEM.
    pub fn parse(kind: DatabaseKind, text: &str, ca: Option<&str>) -> Result<Self> {
        if let Some(other) = Self::kind_of(text).filter(|other| *other != kind) {
            let message = format!(
                "The database URI is {other}'s, and the spec has source.{}. Give a URI of {kind}, or write source.{}.",
                kind.key(),
                other.key()
            );
            return Err(Fault::new(Reason::InvalidUri, message));
        }
        Ok(match kind {
            DatabaseKind::Postgres => Self::Postgres(Box::new(postgres::Uri::parse(text, ca)?)),
            DatabaseKind::MySql => Self::MySql(mysql::Uri::parse(text, ca)?),
        })
    }

    pub fn password(&self) -> Option<String> {
        match self {
            Self::Postgres(uri) => uri.password(),
            Self::MySql(uri) => uri.password.clone(),
        }
    }

    /// Every name and address that a connection may go to. A socket's folder begins with a slash.
    pub fn hosts(&self) -> Vec<String> {
        match self {
            Self::Postgres(uri) => uri.hosts(),
            Self::MySql(uri) => vec![uri.host.clone()],
        }
    }

    /// Where it leads and as whom, without the password.
    pub fn place(&self) -> String {
        match self {
            Self::Postgres(uri) => uri.place(),
            Self::MySql(uri) => uri.place(),
        }
    }
}

/// A primary and its replica, which are of one kind.
#[derive(Clone)]
pub struct Servers {
    pub primary: Uri,
    pub replica: Option<Uri>,
}

impl Servers {
    pub fn primary_of(source: &Source, secrets: &Secrets) -> Result<Self> {
        let access = source.access();
        Self::of_primary(
            source.kind(),
            secrets.get(access.uri)?,
            secrets.get_optional(access.ca)?,
        )
    }

    /// `ca` is PEM.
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

    pub fn of(source: &Source, secrets: &Secrets) -> Result<Self> {
        let (access, mut servers) = (source.access(), Self::primary_of(source, secrets)?);
        if let Some(text) = secrets.get_optional(access.replica_uri)? {
            servers.replica = Some(Uri::parse(
                source.kind(),
                text,
                secrets.get_optional(access.ca)?,
            )?);
        }
        Ok(servers)
    }

    /// See `work::connection`.
    pub fn connection(&self, search_url: &str) -> String {
        work::connection(
            &self.primary.place(),
            self.replica.as_ref().map(Uri::place).as_deref(),
            search_url,
        )
    }

    /// `connections` is the most to each server.
    pub fn open(&self, connections: usize, application: &str) -> Result<Database> {
        Ok(match (&self.primary, &self.replica) {
            (Uri::Postgres(primary), Some(Uri::Postgres(replica))) => Arc::new(Postgres::new(
                primary,
                Some(replica),
                connections,
                application,
            )?),
            (Uri::Postgres(primary), _) => {
                Arc::new(Postgres::new(primary, None, connections, application)?)
            }
            (Uri::MySql(primary), Some(Uri::MySql(replica))) => {
                Arc::new(MySql::new(primary, Some(replica), connections, application))
            }
            (Uri::MySql(primary), _) => {
                Arc::new(MySql::new(primary, None, connections, application))
            }
        })
    }
}
