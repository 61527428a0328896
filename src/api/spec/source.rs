//! Where the database is, and how it is read.

use std::{fmt, iter};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::logins::SecretRef;
use crate::api::units::ByteSize;

const DEFAULT_CONNECTIONS_PER_INDEXER: i32 = 2;
const DEFAULT_WAL_BUDGET: ByteSize = ByteSize(10 << 30);

// The resource has a key for each kind of database, of which exactly one is given. `SourceKeys` is
// that written form, and gives the CRD its schema and its description.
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
    /// `dropOverBudget` is false.
    Keep,
    /// `dropOverBudget` is not given.
    DropUnlessCatchingUp,
    /// `dropOverBudget` is true.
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

/// The kinds of database that can be a source.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DatabaseKind {
    Postgres,
    MySql,
}

impl DatabaseKind {
    /// Returns the key under `spec.source` that holds the settings of this kind.
    pub fn key(self) -> &'static str {
        match self {
            Self::Postgres => "postgres",
            Self::MySql => "mysql",
        }
    }

    /// Returns the product's name, for messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres => "PostgreSQL",
            Self::MySql => "MySQL",
        }
    }
}

impl fmt::Display for DatabaseKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// The settings that every kind of source has.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub uri: &'a SecretRef,
    pub replica_uri: &'a Option<SecretRef>,
    pub ca: &'a Option<SecretRef>,
    replica_fallback: Option<bool>,
    connections_per_indexer: Option<i32>,
}

impl Access<'_> {
    /// Returns true if the primary is read while the replica cannot be.
    pub fn falls_back(self) -> bool {
        self.replica_fallback == Some(true)
    }

    /// Returns the most connections that one indexer opens to each server.
    pub fn connections_per_indexer(self) -> usize {
        let given = self.connections_per_indexer;
        given.unwrap_or(DEFAULT_CONNECTIONS_PER_INDEXER) as usize
    }
}

impl Source {
    pub fn kind(&self) -> DatabaseKind {
        match self {
            Self::Postgres(_) => DatabaseKind::Postgres,
            Self::MySql(_) => DatabaseKind::MySql,
        }
    }

    /// Returns the settings that do not depend on the kind of database.
    pub fn access(&self) -> Access<'_> {
        match self {
            Self::Postgres(postgres) => Access {
                uri: &postgres.uri,
                replica_uri: &postgres.replica_uri,
                ca: &postgres.ca,
                replica_fallback: postgres.replica_fallback,
                connections_per_indexer: postgres.connections_per_indexer,
            },
            Self::MySql(mysql) => Access {
                uri: &mysql.uri,
                replica_uri: &mysql.replica_uri,
                ca: &mysql.ca,
                replica_fallback: mysql.replica_fallback,
                connections_per_indexer: mysql.connections_per_indexer,
            },
        }
    }

    /// Returns the Secrets that are needed to connect to the primary and the replica.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let access = self.access();
        iter::once(access.uri)
            .chain(access.replica_uri)
            .chain(access.ca)
    }

    /// Returns a copy without the settings that only the operator needs. A change to one of those
    /// settings then restarts no indexer.
    pub fn for_indexers(&self) -> Self {
        let mut source = self.clone();
        if let Self::Postgres(postgres) = &mut source {
            postgres.slot = None;
            postgres.publication = None;
        }
        source
    }

    /// Returns true if the database keeps its log for the pipeline, in a replication slot.
    pub fn has_slot(&self) -> bool {
        self.postgres().is_some()
    }

    /// Returns the name of the publication that a DBA keeps, if the spec names one.
    pub fn publication(&self) -> Option<&str> {
        self.postgres()?.publication.as_deref()
    }

    /// Returns how much WAL the slot may retain.
    pub fn wal_budget(&self) -> ByteSize {
        let given = self.slot().and_then(|slot| slot.wal_budget);
        given.unwrap_or(DEFAULT_WAL_BUDGET)
    }

    /// Returns what becomes of the slot once it retains more than its budget.
    pub fn slot_policy(&self) -> SlotPolicy {
        match self.slot().and_then(|slot| slot.drop_over_budget) {
            None => SlotPolicy::DropUnlessCatchingUp,
            Some(true) => SlotPolicy::DropAtOnce,
            Some(false) => SlotPolicy::Keep,
        }
    }

    fn postgres(&self) -> Option<&Postgres> {
        match self {
            Self::Postgres(postgres) => Some(postgres),
            Self::MySql(_) => None,
        }
    }

    fn slot(&self) -> Option<&Slot> {
        self.postgres()?.slot.as_ref()
    }
}
