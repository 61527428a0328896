//! Reads the index that a pipeline is to replace: its settings, mappings and aliases, and a few of
//! its documents.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::names::looks_secret;
use crate::{
    cli::{output::counted, search_login::SearchOptions},
    search::indices::IndexInfo,
};

const SAMPLE_SIZE: usize = 50;

#[derive(clap::Args)]
#[command(next_help_heading = "An existing index")]
#[group(id = "existing")]
pub struct Options {
    /// Start from the settings, mappings, aliases and field names of this index, or of the one behind this alias
    #[arg(long, value_name = "NAME")]
    from_index: Option<String>,
    #[command(flatten)]
    search: SearchOptions,
}

pub struct ExistingIndex {
    pub search_url: String,
    /// The name that was asked for, which may be an alias.
    pub asked_name: String,
    /// The name of the index itself.
    pub name: String,
    pub info: IndexInfo,
    pub documents: i64,
    /// Some of the documents, as search hits.
    pub hits: Vec<Value>,
    /// The paths that have been taken out of `info` and `hits`, because their names look secret.
    pub secret_fields: BTreeSet<String>,
}

impl Options {
    /// Reads the index of `--from-index`, or returns `None` if that option is not given.
    pub async fn read(&self) -> Result<Option<ExistingIndex>> {
        let Some(asked_name) = &self.from_index else {
            return Ok(None);
        };
        let search_url = self.search.url()?.to_owned();
        let engine = self.search.open()?;

        let mut indices = engine.describe(asked_name).await?.0;
        let Some((name, info)) = indices.pop_first() else {
            bail!(
                "the search engine has no index or alias {asked_name}; check the name, and \
                 --search-url"
            );
        };
        if let Some(other) = indices.keys().next() {
            bail!("{asked_name} stands for several indices, such as {name} and {other}; name one");
        }

        let mut response = engine.search_some(&name, json!({}), SAMPLE_SIZE).await?;
        let hits = serde_json::from_value(response["hits"]["hits"].take())?;
        let mut existing = ExistingIndex {
            search_url,
            asked_name: asked_name.clone(),
            documents: engine.count(&name).await?,
            name,
            info,
            hits,
            secret_fields: BTreeSet::new(),
        };
        existing.leave_out_secrets();
        Ok(Some(existing))
    }
}

impl ExistingIndex {
    /// Returns the number of the root's rows past which counting tells nothing new.
    pub fn most_rows_to_count(&self) -> i64 {
        self.documents + self.documents / 2 + 10_000
    }

    /// Returns comments for the root's entry if its table has clearly more rows than the index has
    /// documents. An index can also be a few changes behind.
    pub fn note_on_missing_rows(&self, rows: Option<i64>) -> Vec<String> {
        let Some(rows) = rows.filter(|rows| *rows > self.documents + self.documents / 100) else {
            return Vec::new();
        };
        let at_least = if rows == self.most_rows_to_count() {
            "at least "
        } else {
            ""
        };
        vec![
            format!(
                "# To do: the index has {}, and the table has {at_least}{}.",
                counted(self.documents, "document", "documents"),
                counted(rows, "row", "rows")
            ),
            "# If the index is to hold only some rows, such as those that are published, add where.".into(),
        ]
    }

    /// Removes the fields that look secret. That the former indexer sent a secret is no reason to
    /// go on sending it.
    fn leave_out_secrets(&mut self) {
        let in_mappings = remove_secret_fields(&mut self.info.mappings, "");
        self.secret_fields.extend(in_mappings);

        for hit in &mut self.hits {
            let Some(Value::Object(document)) = hit.get_mut("_source") else {
                continue;
            };
            let in_document = document.keys().filter(|name| looks_secret(name));
            self.secret_fields.extend(in_document.cloned());
            document.retain(|name, _| !looks_secret(name));
        }
    }
}

/// Removes the fields that look secret from a mapping, at any depth, and returns their paths. A
/// field alias is removed with the field that it stands for.
fn remove_secret_fields(mapping: &mut Value, prefix: &str) -> Vec<String> {
    let Some(Value::Object(properties)) = mapping.get_mut("properties") else {
        return Vec::new();
    };

    let mut removed = Vec::new();
    properties.retain(|name, field| {
        let path = format!("{prefix}{name}");
        let is_alias_of_secret = field["path"].as_str().is_some_and(looks_secret);
        if looks_secret(name) || is_alias_of_secret {
            removed.push(path);
            return false;
        }
        removed.extend(remove_secret_fields(field, &format!("{path}.")));
        true
    });
    removed
}
