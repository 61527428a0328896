//! The operator's copy of a pipeline's logins. It is kept in a Secret, so nothing here has `Debug`.

use serde::{Deserialize, Serialize};

use super::lineage::Site;
use crate::api::SecretRef;

/// The Secret's key.
pub const KEY: &str = "logins.json";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Logins {
    /// The last value of each Secret that the spec refers to.
    pub secrets: Vec<(SecretRef, String)>,
    /// The database in use, and the former ones that may still have our slot.
    pub databases: Vec<KnownDatabase>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct KnownDatabase {
    pub site: Site,
    pub uri: String,
    /// PEM.
    pub ca: Option<String>,
}
