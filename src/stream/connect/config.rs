//! A connector's configuration.

use std::collections::BTreeMap;

pub type Config = BTreeMap<String, String>;

pub const CLASS: &str = "connector.class";
pub const PASSWORD: &str = "database.password";
