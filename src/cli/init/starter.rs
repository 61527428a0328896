//! The text of a starter spec.

use std::collections::BTreeSet;

use serde_json::json;

use super::relations::{Link, Relation};
use crate::{
    api::{DatabaseKind, MAX_ENTRIES},
    source::{schema::Table, text::list},
};

pub struct Starter {
    pub name: String,
    pub search_url: String,
    pub entries: Vec<EntryText>,
    /// From `index` on.
    pub rest: String,
}

pub struct EntryText {
    pub name: String,
    pub comment: &'static str,
    pub lines: Vec<String>,
}

/// Quoted unless YAML, in kubectl's older dialect too, reads it as the same text.
pub fn text(name: &str) -> String {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    let is_special = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"]
        .contains(&&*name.to_lowercase());
    if is_word && !is_special {
        name.into()
    } else {
        json!(name).to_string()
    }
}

fn table_name(table: &Table) -> String {
    text(&if table.is_in_default_schema {
        table.name.name.clone()
    } else {
        table.name.to_string()
    })
}

pub fn pairs(own: &[String], other: &[String]) -> String {
    format!(
        "{{{}}}",
        list(
            own.iter()
                .zip(other)
                .map(|(own, other)| format!("{}: {}", text(own), text(other)))
        )
    )
}

/// Whether a column or a field of this name is likely to hold what no search should find.
pub fn looks_secret(name: &str) -> bool {
    let name = name.to_lowercase().replace(['_', '-'], "");
    [
        "password",
        "passwd",
        "secret",
        "token",
        "apikey",
        "privatekey",
    ]
    .iter()
    .any(|word| name.contains(word))
}

fn columns(table: &Table, without: &[String]) -> String {
    let names = table
        .columns
        .iter()
        .map(|column| &column.name)
        .filter(|name| !without.contains(name));
    let (secret, plain): (Vec<_>, Vec<_>) = names.partition(|name| looks_secret(name));
    let spell = |names: Vec<&String>| list(names.into_iter().map(|name| text(name)));
    let note = if secret.is_empty() {
        String::new()
    } else {
        format!("   # left out: {}", spell(secret))
    };
    format!(
        "columns: [{}]{note}",
        if plain.is_empty() {
            spell(without.iter().collect())
        } else {
            spell(plain)
        }
    )
}

impl EntryText {
    pub fn root(table: &Table) -> Self {
        Self {
            name: "root".into(),
            comment: "one row, one document",
            lines: vec![format!("table: {}", table_name(table))],
        }
    }

    /// With no shape and no fields yet.
    pub fn joining(relation: &Relation, name: &str, comment: &'static str) -> Self {
        let mut lines = vec![format!("table: {}", table_name(relation.table))];
        if let Link::Through(junction, near) = relation.link {
            let join = pairs(&near.columns, &near.target_columns);
            lines.push(format!(
                "through: {{table: {}, join: {join}}}",
                table_name(junction)
            ));
        }
        lines.push(format!("join: {}", pairs(relation.join.0, relation.join.1)));
        Self {
            name: name.into(),
            comment,
            lines,
        }
    }
}

/// `wanted`, or that with a number if it is taken.
pub fn free_name(wanted: &str, taken: &mut BTreeSet<String>) -> String {
    let mut choices = [wanted.into()]
        .into_iter()
        .chain((2..).map(|n| format!("{wanted}_{n}")));
    choices
        .find(|choice| taken.insert(choice.clone()))
        .unwrap_or_default()
}

/// Every related table with every column.
pub fn all_entries(root: &Table, relations: &[Relation]) -> Vec<EntryText> {
    let mut taken: BTreeSet<_> = root
        .columns
        .iter()
        .map(|column| column.name.clone())
        .chain(["root".into()])
        .collect();
    let mut entries = vec![EntryText::root(root)];
    entries[0].lines.push(columns(root, &[]));
    for relation in relations {
        let comment = match relation.link {
            Link::Referenced(None) => {
                "one row, or null; shape: Flat would put its fields in the document itself"
            }
            Link::Referenced(Some(_)) => {
                "one row of a tree; the two commented lines would give it with all the rows above it"
            }
            Link::One => "one row, or null",
            Link::Many => "all its rows; see orderBy, limit, where and aggregates",
            Link::Through(..) => "many to many",
        };
        let mut entry =
            EntryText::joining(relation, &free_name(&relation.name, &mut taken), comment);
        if let Link::Referenced(Some(up)) = relation.link {
            entry.lines.extend([
                "# shape: List".into(),
                format!("# ancestors: {}", pairs(&up.target_columns, &up.columns)),
            ]);
        }
        entry
            .lines
            .extend(relation.is_a_list().then(|| "shape: List".into()));
        entry
            .lines
            .push(columns(relation.table, relation.link_columns()));
        entries.push(entry);
    }
    entries
}

impl Starter {
    pub fn new(root: &Table) -> Self {
        let lower = root.name.name.to_lowercase();
        let words: Vec<_> = lower
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let name = if words.is_empty() {
            "documents".into()
        } else {
            words.join("-")
        };
        let rest = format!(
            "  index:\n    alias: {}   # what readers query; mappings follow from the column types\n",
            text(&name)
        );
        Self {
            name,
            search_url: "http://search.data.svc:9200".into(),
            entries: Vec::new(),
            rest,
        }
    }

    pub fn render(&self, kind: DatabaseKind) -> String {
        let entry = |EntryText {
                         name,
                         comment,
                         lines,
                     }: &EntryText| {
            format!(
                "    - name: {}   # {comment}\n      {}\n",
                text(name),
                lines.join("\n      ")
            )
        };
        let entries = self
            .entries
            .iter()
            .take(MAX_ENTRIES)
            .map(entry)
            .collect::<Vec<_>>()
            .join("\n");
        let (name, secret) = (text(&self.name), text(&format!("{}-db", self.name)));
        let (search_url, rest, source) = (json!(self.search_url), &self.rest, kind.key());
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

  tables:
{entries}
{rest}"
        )
    }
}
