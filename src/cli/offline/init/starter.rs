//! The text of a starter spec as a whole.

use serde_json::json;

use super::{entries::EntryText, yaml};
use crate::api::{DatabaseKind, MAX_ENTRIES};

pub struct Starter {
    /// The pipeline's name.
    name: String,
    pub search_url: String,
    pub entries: Vec<EntryText>,
    /// The columns that have been taken for foreign keys by their names.
    pub guessed_keys: Vec<String>,
    /// The text from the key `index` to the end.
    pub index_section: String,
}

impl Starter {
    /// Begins a spec with no entries, whose pipeline and alias are named after a table or a file.
    pub fn new(subject: &str) -> Self {
        let name = pipeline_name(subject);
        let index_section = format!(
            "  index:\n    alias: {}   # what readers query; mappings follow from the column types\n",
            yaml::scalar(&name)
        );
        Self {
            name,
            search_url: "http://search.data.svc:9200".into(),
            entries: Vec::new(),
            guessed_keys: Vec::new(),
            index_section,
        }
    }

    /// Returns the manifest. Entries beyond the most that a spec may have are left out.
    pub fn render(&self, kind: DatabaseKind) -> String {
        let name = yaml::scalar(&self.name);
        let source = kind.key();
        let secret = yaml::scalar(&format!("{}-db", self.name));
        let search_url = json!(self.search_url);
        let entries: Vec<String> = self
            .entries
            .iter()
            .take(MAX_ENTRIES)
            .map(EntryText::render)
            .collect();
        let entries = entries.join("\n");
        let index_section = &self.index_section;
        let mut note_on_keys = String::new();
        if !self.guessed_keys.is_empty() {
            let columns = yaml::scalars(&self.guessed_keys);
            note_on_keys = format!(
                "  # These have no foreign key, and were taken for one by their names: {columns}\n"
            );
        }

        format!(
            "# A starting point: remove what search does not need, then run `indexpipe check -f` on this file.
apiVersion: indexpipe.dev/v1alpha1
kind: IndexPipeline
metadata:
  name: {name}
spec:
  source:
    {source}:
      uri: {{secret: {secret}, key: uri}}   # a Secret in this namespace that holds the database's URI
  kafka: {{bootstrapServers: \"kafka.data.svc:9092\"}}   # fill in these two, each host with its namespace
  search: {{url: {search_url}}}
  consumers: 2

{note_on_keys}  tables:
{entries}
{index_section}"
        )
    }
}

/// Makes a name for Kubernetes from a table's name, such as `order-items` from `Order_Items`.
fn pipeline_name(table: &str) -> String {
    let lower_case = table.to_lowercase();
    let words: Vec<&str> = lower_case
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        return "documents".into();
    }
    words.join("-")
}
