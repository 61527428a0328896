//! The name of everything that a pipeline makes. These are stored formats: a change orphans what exists.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::logins::SecretRef;

pub mod annotation {
    pub const VERIFY: &str = "indexpipe.dev/verify";
    pub const SWEEP: &str = "indexpipe.dev/sweep";
    pub const REBUILD: &str = "indexpipe.dev/rebuild";
    pub const REINDEX: &str = "indexpipe.dev/reindex";
    pub const WAIT: &str = "indexpipe.dev/wait";
    pub const PIN: &str = "indexpipe.dev/pin";
    pub const ABANDON: &str = "indexpipe.dev/abandon";

    /// The one-off requests.
    pub const REQUESTS: [&str; 5] = [REBUILD, SWEEP, VERIFY, REINDEX, WAIT];

    /// The key under which `status.requests` echoes one.
    pub fn name(annotation: &str) -> &str {
        annotation.rsplit('/').next().unwrap_or(annotation)
    }
}

/// The first `length` hex digits of the SHA-256 of a value's JSON.
pub fn digest(value: &impl Serialize, length: usize) -> String {
    let hash = openssl::sha::sha256(&serde_json::to_vec(value).expect("maps have text keys"));
    let digit =
        |at: usize| b"0123456789abcdef"[usize::from(hash[at / 2] >> (4 - at % 2 * 4) & 0xf)];
    (0..length).map(digit).map(char::from).collect()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredNames")]
pub struct Names {
    pub namespace: String,
    pub name: String,
    pub alias: String,
    /// Of every name outside Kubernetes.
    #[serde(skip_serializing)]
    prefix: String,
}

#[derive(Deserialize)]
struct StoredNames {
    namespace: String,
    name: String,
    alias: String,
}

impl From<StoredNames> for Names {
    fn from(stored: StoredNames) -> Self {
        Self::new(&stored.namespace, &stored.name, &stored.alias)
    }
}

impl Names {
    pub fn new(namespace: &str, name: &str, alias: &str) -> Self {
        let readable: String = format!("{namespace}-{name}").chars().take(40).collect();
        // The hash tells `a-b/c` from `a/b-c`, and long names from each other.
        let hash = digest(&format!("{namespace}/{name}"), 8);
        let prefix = format!("indexpipe-{readable}-{hash}").replace('.', "-");
        Self {
            namespace: namespace.into(),
            name: name.into(),
            alias: alias.into(),
            prefix,
        }
    }

    pub fn owner(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// The pipeline's own schema, its slot, and the operator's own publication.
    pub fn in_database(&self) -> String {
        self.prefix.replace('-', "_")
    }

    /// The connector, and the prefix of the topics and consumer groups.
    pub fn connector(&self) -> String {
        self.prefix.clone()
    }

    pub fn changes_topic(&self) -> String {
        format!("{}.changes", self.prefix)
    }

    pub fn markers_topic(&self) -> String {
        format!("{}.markers", self.prefix)
    }

    /// What the name of each schema history topic begins with.
    pub fn history_topics(&self) -> String {
        format!("{}.history-", self.prefix)
    }

    /// Of the operator's own Connect worker: its configurations, offsets and statuses.
    pub fn worker_topics(&self) -> [String; 3] {
        ["configs", "offsets", "status"].map(|kind| format!("{}-{kind}", self.worker_group()))
    }

    pub fn worker_group(&self) -> String {
        format!("{}.connect", self.prefix)
    }

    /// That worker's Deployment, ConfigMap and Secret.
    pub fn worker(&self) -> String {
        format!("{}-ixp-connect", self.label())
    }

    pub fn worker_selector(&self) -> BTreeMap<String, String> {
        [
            ("indexpipe.dev/pipeline".into(), self.label()),
            ("app.kubernetes.io/component".into(), "connect".into()),
        ]
        .into()
    }

    /// Of its REST API.
    pub fn worker_password(&self) -> SecretRef {
        SecretRef {
            secret: self.worker(),
            key: "password".into(),
        }
    }

    pub fn work_topic(&self, revision: &str) -> String {
        format!("{}.{revision}.work", self.prefix)
    }

    pub fn changes_group(&self, revision: &str) -> String {
        format!("{}.{revision}.changes", self.prefix)
    }

    pub fn work_group(&self, revision: &str) -> String {
        self.work_topic(revision)
    }

    pub fn index(&self, revision: &str) -> String {
        format!("{}-{revision}", self.alias)
    }

    /// The revision whose index would have this name.
    pub fn revision_of<'a>(&self, index: &'a str) -> Option<&'a str> {
        index.strip_prefix(&self.alias)?.strip_prefix('-')
    }

    /// Indexers write through this alias, so they can never write to an index that took the place of ours.
    pub fn write_alias(&self, revision: &str) -> String {
        format!("{}-{revision}", self.prefix)
    }

    pub fn shadow_alias(&self) -> String {
        format!("{}-shadow", self.alias)
    }

    pub fn ledger_index(&self) -> String {
        format!("{}-ledger-1", self.prefix)
    }

    pub fn ledger_alias(&self) -> String {
        format!("{}-ledger", self.prefix)
    }

    pub fn vector_cache_index(&self) -> String {
        format!("{}-vectors-1", self.prefix)
    }

    pub fn vector_cache_alias(&self) -> String {
        format!("{}-vectors", self.prefix)
    }

    /// The pipeline's name, cut to fit a label with a revision after it.
    pub fn label(&self) -> String {
        match self.name.get(..40).filter(|_| self.name.len() > 50) {
            Some(start) => format!(
                "{}-{}",
                start.trim_end_matches(['-', '.']),
                digest(&self.name, 8)
            ),
            None => self.name.clone(),
        }
    }

    /// The labels that select a revision's pods.
    pub fn selector(&self, revision: &str) -> BTreeMap<String, String> {
        [
            ("indexpipe.dev/pipeline".into(), self.label()),
            ("indexpipe.dev/revision".into(), revision.into()),
        ]
        .into()
    }

    /// A revision's Deployment, and the ConfigMap with its plan.
    pub fn child(&self, revision: &str) -> String {
        format!("{}-{revision}", self.label())
    }

    pub fn state(&self) -> String {
        format!("{}-indexpipe-state", self.label())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn similar_pipelines_get_different_names() {
        assert_ne!(
            Names::new("a-b", "c", "x").in_database(),
            Names::new("a", "b-c", "x").in_database()
        );
        assert_ne!(
            Names::new("a", "b.c", "x").connector(),
            Names::new("a", "b-c", "x").connector()
        );
    }

    #[test]
    fn the_longest_names_fit() {
        let names = Names::new(&"n".repeat(63), &"p".repeat(253), "x");
        assert!(names.in_database().len() <= 63);
        assert!(names.child("r0123456789").len() <= 63);
        assert!(names.worker().len() <= 63);
    }
}
