//! The name of everything that a pipeline makes.
//!
//! These names are a stored format. If one were changed, the thing that has the old name would be
//! left behind with no owner.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::spec::logins::SecretRef;

/// The label that ties a pod to its pipeline.
const PIPELINE_LABEL: &str = "indexpipe.dev/pipeline";

/// How much of a long name is kept, before the digest that stands for the whole name.
const READABLE_LENGTH: usize = 40;

/// The longest name of a pipeline that is used in a label as it is.
const MAX_PLAIN_LABEL_LENGTH: usize = 50;

/// The annotations through which a user asks something of the operator.
pub mod annotation {
    pub const VERIFY: &str = "indexpipe.dev/verify";
    pub const SWEEP: &str = "indexpipe.dev/sweep";
    pub const REBUILD: &str = "indexpipe.dev/rebuild";
    pub const REINDEX: &str = "indexpipe.dev/reindex";
    pub const WAIT: &str = "indexpipe.dev/wait";
    pub const PIN: &str = "indexpipe.dev/pin";
    pub const ABANDON: &str = "indexpipe.dev/abandon";
    pub const TAKE_OVER: &str = "indexpipe.dev/take-over";

    /// The annotations that ask for something to be done once for each new value.
    pub const REQUESTS: [&str; 5] = [REBUILD, SWEEP, VERIFY, REINDEX, WAIT];

    /// Returns the key under which `status.requests` echoes an annotation, such as `verify`.
    pub fn name(annotation: &str) -> &str {
        match annotation.rsplit_once('/') {
            Some((_domain, name)) => name,
            None => annotation,
        }
    }
}

/// Returns the first `length` hexadecimal digits of the SHA-256 of a value's JSON. There are 64.
pub fn digest(value: &impl Serialize, length: usize) -> String {
    const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

    let json = serde_json::to_vec(value).expect("maps have text keys");
    let hash = openssl::sha::sha256(&json);

    let mut digits = String::with_capacity(length);
    for position in 0..length {
        let byte = hash[position / 2];
        let nibble = if position % 2 == 0 {
            byte >> 4
        } else {
            byte & 0xf
        };
        digits.push(char::from(HEX_DIGITS[usize::from(nibble)]));
    }
    digits
}

/// Gives the names of one pipeline's things in Kubernetes, the database, Kafka and the search
/// engine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredNames")]
pub struct Names {
    pub namespace: String,
    /// The name of the `IndexPipeline`.
    pub name: String,
    /// The alias that readers search.
    pub alias: String,
    /// Begins the pipeline's own names outside Kubernetes, where there are no namespaces to keep
    /// pipelines apart. It has the form `indexpipe-<namespace>-<name>-<digest>`.
    #[serde(skip_serializing)]
    prefix: String,
}

/// [`Names`] as it is stored. The prefix is worked out again when it is read.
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
        let full_name = format!("{namespace}-{name}");
        let readable: String = full_name.chars().take(READABLE_LENGTH).collect();
        // The digest tells `a-b/c` from `a/b-c`, and tells apart long names that begin alike.
        let digest = digest(&format!("{namespace}/{name}"), 8);
        let prefix = format!("indexpipe-{readable}-{digest}").replace('.', "-");

        Self {
            namespace: namespace.into(),
            name: name.into(),
            alias: alias.into(),
            prefix,
        }
    }

    /// Returns `<namespace>/<name>`, by which the pipeline marks what belongs to it.
    pub fn owner(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// Returns the name of the pipeline's own schema, of its slot, and of the publication if the
    /// operator makes one.
    pub fn database_object(&self) -> String {
        self.prefix.replace('-', "_")
    }
}

/// Names in Kafka and Kafka Connect.
impl Names {
    /// Returns the name of the connector, which also begins the names of topics and groups.
    pub fn connector(&self) -> String {
        self.prefix.clone()
    }

    /// Returns the topic to which the connector writes the changes of all the tables.
    pub fn changes_topic(&self) -> String {
        format!("{}.changes", self.prefix)
    }

    /// Returns the topic to which the connector writes the markers.
    pub fn markers_topic(&self) -> String {
        format!("{}.markers", self.prefix)
    }

    /// Returns what the name of each schema history topic begins with.
    pub fn history_topic_prefix(&self) -> String {
        format!("{}.history-", self.prefix)
    }

    /// Returns the topic that carries a revision's bulk work.
    pub fn work_topic(&self, revision: &str) -> String {
        format!("{}.{revision}.work", self.prefix)
    }

    /// Returns the consumer group in which a revision's indexers read the changes topic.
    pub fn changes_group(&self, revision: &str) -> String {
        format!("{}.{revision}.changes", self.prefix)
    }

    /// Returns the consumer group in which a revision's indexers read their work topic.
    pub fn work_group(&self, revision: &str) -> String {
        self.work_topic(revision)
    }

    /// Returns the consumer group that holds the pipeline's owner record.
    pub fn owner_group(&self) -> String {
        format!("{}.owner", self.prefix)
    }

    /// Returns the group of the operator's own Connect worker.
    pub fn worker_group(&self) -> String {
        format!("{}.connect", self.prefix)
    }

    /// Returns the topics in which the operator's own Connect worker keeps its configurations, its
    /// offsets and its statuses, in that order.
    pub fn worker_topics(&self) -> [String; 3] {
        let group = self.worker_group();
        ["configs", "offsets", "status"].map(|kind| format!("{group}-{kind}"))
    }
}

/// Names in the search engine.
impl Names {
    /// Returns the name of a revision's index.
    pub fn index(&self, revision: &str) -> String {
        format!("{}-{revision}", self.alias)
    }

    /// Returns the revision whose index would have this name.
    pub fn revision_of<'a>(&self, index: &'a str) -> Option<&'a str> {
        let revision = index.strip_prefix(&self.alias)?.strip_prefix('-')?;

        // The index of another alias, such as `items-review`, begins with `items-` too.
        let digest = revision.strip_prefix('r')?;
        if digest.contains('-') {
            return None;
        }
        Some(revision)
    }

    /// Returns the alias through which indexers write to a revision's index. The alias is deleted
    /// with its index, so they can never write to another index that has taken the same name.
    pub fn write_alias(&self, revision: &str) -> String {
        format!("{}-{revision}", self.prefix)
    }

    /// Returns the alias through which the shadow index can be searched before the cut-over.
    pub fn shadow_alias(&self) -> String {
        format!("{}-shadow", self.alias)
    }

    /// Returns the name of the ledger's index, which ends in the number of its format.
    pub fn ledger_index(&self) -> String {
        format!("{}-ledger-1", self.prefix)
    }

    /// Returns the alias through which the ledger is used.
    pub fn ledger_alias(&self) -> String {
        format!("{}-ledger", self.prefix)
    }

    /// Returns the name of the vector cache's index, which ends in the number of its format.
    pub fn vector_cache_index(&self) -> String {
        format!("{}-vectors-1", self.prefix)
    }

    /// Returns the alias through which the vector cache is used.
    pub fn vector_cache_alias(&self) -> String {
        format!("{}-vectors", self.prefix)
    }
}

/// Names in Kubernetes.
impl Names {
    /// Returns the pipeline's name, shortened if need be so that it fits in a label even with a
    /// revision after it.
    pub fn label(&self) -> String {
        if self.name.len() > MAX_PLAIN_LABEL_LENGTH
            && let Some(start) = self.name.get(..READABLE_LENGTH)
        {
            let start = start.trim_end_matches(['-', '.']);
            return format!("{start}-{}", digest(&self.name, 8));
        }
        self.name.clone()
    }

    /// Returns the name of the ConfigMap that holds the pipeline's state.
    pub fn state(&self) -> String {
        format!("{}-indexpipe-state", self.label())
    }

    /// Returns the name of a revision's Deployment, and of the ConfigMap that holds its plan.
    pub fn indexer(&self, revision: &str) -> String {
        format!("{}-{revision}", self.label())
    }

    /// Returns the labels that select a revision's pods.
    pub fn selector(&self, revision: &str) -> BTreeMap<String, String> {
        BTreeMap::from([
            (PIPELINE_LABEL.into(), self.label()),
            ("indexpipe.dev/revision".into(), revision.into()),
        ])
    }

    /// Returns the name of the Deployment, ConfigMap and Secret of the operator's Connect worker.
    pub fn worker(&self) -> String {
        format!("{}-ixp-connect", self.label())
    }

    /// Returns the labels that select the pod of the operator's Connect worker.
    pub fn worker_selector(&self) -> BTreeMap<String, String> {
        BTreeMap::from([
            (PIPELINE_LABEL.into(), self.label()),
            ("app.kubernetes.io/component".into(), "connect".into()),
        ])
    }

    /// Returns where the password of the Connect worker's REST API is kept.
    pub fn worker_password(&self) -> SecretRef {
        SecretRef {
            secret: self.worker(),
            key: "password".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn similar_pipelines_get_different_names() {
        assert_ne!(
            Names::new("a-b", "c", "x").database_object(),
            Names::new("a", "b-c", "x").database_object()
        );
        assert_ne!(
            Names::new("a", "b.c", "x").connector(),
            Names::new("a", "b-c", "x").connector()
        );
    }

    #[test]
    fn the_longest_names_fit() {
        let names = Names::new(&"n".repeat(63), &"p".repeat(253), "x");
        assert!(names.database_object().len() <= 63);
        assert!(names.indexer("r0123456789").len() <= 63);
        assert!(names.worker().len() <= 63);
    }
}
