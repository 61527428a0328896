//! The operator's copy of a pipeline's logins.
//!
//! With the copy, the operator can still drop a slot when the spec's Secrets are gone, or when the
//! URI has been changed to another database. The copy is kept in a Secret of the operator's own.
//! Nothing here has `Debug`, so that no login can be printed by accident.

use serde::{Deserialize, Serialize};

use super::lineage::Site;
use crate::api::SecretRef;

/// The key under which the Secret holds [`Logins`].
pub const KEY: &str = "logins.json";

/// All the logins that are saved for one pipeline.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Logins {
    /// The last value of each Secret that the spec refers to.
    pub secrets: Vec<(SecretRef, String)>,
    /// The database in use, and the former databases that may still have our slot.
    pub databases: Vec<KnownDatabase>,
}

/// A database, and how to connect to it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct KnownDatabase {
    pub site: Site,
    pub uri: String,
    /// The PEM certificate of the authority that signed the server's certificate.
    pub ca: Option<String>,
}
