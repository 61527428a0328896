//! Where the database is.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{logins::SecretRef, units::ByteSize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "SourceKeys", into = "SourceKeys")]
#[schemars(with = "SourceKeys")]
pub enum Source {
    Postgres(Postgres),
    MySql(MySql),
}

/// The database that the documents come from.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.postgres) != has(self.mysql)", "message": "give either postgres or mysql"}
]))]
struct SourceKeys {
    /// PostgreSQL 14 or later, with wal_level=logical.
    #[serde(skip_serializing_if = "Option::is_none")]
    postgres: Option<Postgres>,
    /// MySQL 8.0 or 8.4, with a row-based binary log and GTIDs.
    #[serde(skip_serializing_if = "Option::is_none")]
    mysql: Option<MySql>,
}

impl TryFrom<SourceKeys> for Source {
    type Error = &'static str;

    fn try_from(keys: SourceKeys) -> Result<Self, Self::Error> {
        match (keys.postgres, keys.mysql) {
            (Some(postgres), None) => Ok(Self::Postgres(postgres)),
            (None, Some(mysql)) => Ok(Self::MySql(mysql)),
            _ => Err("give either postgres or mysql"),
        }
    }
}

impl From<Source> for SourceKeys {
    fn from(source: Source) -> Self {
        match source {
            Source::Postgres(postgres) => Self {
                postgres: Some(postgres),
                mysql: None,
            },
            Source::MySql(mysql) => Self {
                postgres: None,
                mysql: Some(mysql),
            },
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Postgres {
    /// The primary's libpq URI. It must not lead through a transaction pooler.
    pub uri: SecretRef,
    /// A physical standby's libpq URI. When given, documents are read there.
    pub replica_uri: Option<SecretRef>,
    /// Read the primary while the replica is behind, promoted or away. Default: wait for the replica.
    pub replica_fallback: Option<bool>,
    /// The PEM certificate of the authority that signed the servers' certificates.
    pub ca: Option<SecretRef>,
    /// A publication that a DBA keeps, which is then only checked. Default: the operator makes its own.
    #[schemars(length(max = 63), regex(pattern = r"^[a-z_][a-z0-9_]*$"))]
    pub publication: Option<String>,
    /// The most connections that one indexer opens to each server. Default: 2.
    #[schemars(range(min = 1, max = 8))]
    pub connections_per_indexer: Option<i32>,
    /// Limits on the replication slot.
    pub slot: Option<Slot>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Slot {
    /// How much WAL the slot may retain before SlotHealthy turns false. Default: 10Gi.
    pub wal_budget: Option<ByteSize>,
    /// True drops the slot as soon as it passes its budget, and false never does. A sweep follows a drop.
    /// Default: it is dropped if it is over its budget and not catching up.
    pub drop_over_budget: Option<bool>,
}

/// What becomes of a slot that is over its budget.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SlotPolicy {
    Keep,
    DropUnlessCatchingUp,
    DropAtOnce,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MySql {
    /// The primary's URI, as mysql://user:password@host:3306/database. It must not lead through a connection pooler.
    pub uri: SecretRef,
    /// A replica's URI. When given, documents are read there.
    pub replica_uri: Option<SecretRef>,
    /// Read the primary while the replica is behind or away. Default: wait for the replica.
    pub replica_fallback: Option<bool>,
    /// The PEM certificate of the authority that signed the servers' certificates.
    pub ca: Option<SecretRef>,
    /// The most connections that one indexer opens to each server. Default: 2.
    #[schemars(range(min = 1, max = 8))]
    pub connections_per_indexer: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DatabaseKind {
    Postgres,
    MySql,
}

impl DatabaseKind {
    /// Under `source`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Postgres => "postgres",
            Self::MySql => "mysql",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres => "PostgreSQL",
            Self::MySql => "MySQL",
        }
    }
}

impl fmt::Display for DatabaseKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The settings that every kind of source has.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub uri: &'a SecretRef,
    pub replica_uri: &'a Option<SecretRef>,
    pub ca: &'a Option<SecretRef>,
    replica_fallback: &'a Option<bool>,
    connections_per_indexer: &'a Option<i32>,
}

impl Access<'_> {
    pub fn falls_back(self) -> bool {
        *self.replica_fallback == Some(true)
    }

    pub fn connections_per_indexer(self) -> usize {
        self.connections_per_indexer.unwrap_or(2) as usize
    }
}

impl Source {
    pub fn kind(&self) -> DatabaseKind {
        match self {
            Self::Postgres(_) => DatabaseKind::Postgres,
            Self::MySql(_) => DatabaseKind::MySql,
        }
    }

    pub fn access(&self) -> Access<'_> {
        let (Self::Postgres(Postgres {
            uri,
            replica_uri,
            ca,
            replica_fallback,
            connections_per_indexer,
            ..
        })
        | Self::MySql(MySql {
            uri,
            replica_uri,
            ca,
            replica_fallback,
            connections_per_indexer,
        })) = self;
        Access {
            uri,
            replica_uri,
            ca,
            replica_fallback,
            connections_per_indexer,
        }
    }

    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let Access {
            uri,
            replica_uri,
            ca,
            ..
        } = self.access();
        [uri].into_iter().chain(replica_uri).chain(ca)
    }

    /// Without what only the operator needs, so that a change to that restarts no indexer.
    pub fn for_indexers(&self) -> Self {
        match self.clone() {
            Self::Postgres(postgres) => Self::Postgres(Postgres {
                slot: None,
                publication: None,
                ..postgres
            }),
            other => other,
        }
    }

    fn postgres(&self) -> Option<&Postgres> {
        if let Self::Postgres(postgres) = self {
            Some(postgres)
        } else {
            None
        }
    }

    /// Whether the database keeps its log for the pipeline, in a replication slot.
    pub fn has_slot(&self) -> bool {
        self.postgres().is_some()
    }

    /// A DBA's.
    pub fn publication(&self) -> Option<&str> {
        self.postgres()?.publication.as_deref()
    }

    fn slot(&self) -> Option<&Slot> {
        self.postgres()?.slot.as_ref()
    }

    pub fn wal_budget(&self) -> ByteSize {
        self.slot()
            .and_then(|slot| slot.wal_budget)
            .unwrap_or(ByteSize(10 << 30))
    }

    pub fn slot_policy(&self) -> SlotPolicy {
        match self.slot().and_then(|slot| slot.drop_over_budget) {
            None => SlotPolicy::DropUnlessCatchingUp,
            Some(true) => SlotPolicy::DropAtOnce,
            Some(false) => SlotPolicy::Keep,
        }
    }
}
