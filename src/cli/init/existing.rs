//! The index that a pipeline is to replace: its settings, mappings and aliases, and a few documents.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::starter::{looks_secret, text};
use crate::{
    api::{Object, Span},
    cli::search_login::SearchOptions,
    search::indices::IndexInfo,
};

const SAMPLES: usize = 50;

/// Prefixes of the settings that the engine gives an index, or that belong to this one index alone.
const NOT_CARRIED_OVER: [&str; 15] = [
    "uuid",
    "version.",
    "creation_date",
    "provided_name",
    "history.",
    "blocks.",
    "resize.",
    "shrink.",
    "verified_",
    "replication.type",
    "remote_store.",
    "routing.allocation.include._tier_preference",
    "routing.allocation.initial_recovery.",
    "lifecycle.rollover_alias",
    "knn.derived_source.",
];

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

pub struct Existing {
    pub url: String,
    /// The name that was asked for.
    name: String,
    index: String,
    pub info: IndexInfo,
    /// Search hits.
    pub samples: Vec<Value>,
    /// The paths that have been taken out of `info` and `samples`, for their names.
    pub secret_fields: BTreeSet<String>,
}

impl Options {
    pub async fn read(&self) -> Result<Option<Existing>> {
        let Some(name) = self.from_index.clone() else {
            return Ok(None);
        };
        let url = self.search.url()?.to_owned();
        let engine = self.search.open()?;
        let mut found = engine.describe(&name).await?.0;
        let (index, info) = match (found.pop_first(), found.pop_first()) {
            (Some(only), None) => only,
            (Some((one, _)), Some((other, _))) => {
                bail!("{name} stands for several indices, such as {one} and {other}; name one")
            }
            (None, _) => bail!(
                "the search engine has no index or alias {name}; check the name, and --search-url"
            ),
        };
        let mut answer = engine.search_some(&index, json!({}), SAMPLES).await?;
        let samples = serde_json::from_value(answer["hits"]["hits"].take())?;
        let mut existing = Existing {
            url,
            name,
            index,
            info,
            samples,
            secret_fields: BTreeSet::new(),
        };
        existing.leave_out_secrets();
        Ok(Some(existing))
    }
}

fn is_for_writes(name: &str, alias: &Value) -> bool {
    alias["is_write_index"] == true || name.split(['-', '_', '.']).any(|word| word == "write")
}

/// One member to a line, down to `depth`. JSON is YAML, and no text in it can be taken for another type.
fn block(value: &Value, indent: usize, depth: usize) -> String {
    let Some(members) = value
        .as_object()
        .filter(|members| depth > 0 && !members.is_empty())
    else {
        return format!(" {value}\n");
    };
    let member = |(key, value): (&String, &Value)| {
        let depth = if key == "properties" || value.get("properties").is_some() {
            1
        } else {
            depth - 1
        };
        format!(
            "{:indent$}{}:{}",
            "",
            text(key),
            block(value, indent + 2, depth)
        )
    };
    format!("\n{}", members.iter().map(member).collect::<String>())
}

/// Gives the paths that it has removed. A field alias goes with the field that it stands for.
fn remove_secret_fields(mapping: &mut Value, prefix: &str) -> Vec<String> {
    let Some(properties) = mapping.get_mut("properties").and_then(Value::as_object_mut) else {
        return Vec::new();
    };
    let mut removed = Vec::new();
    properties.retain(|name, field| {
        let is_secret = looks_secret(name) || field["path"].as_str().is_some_and(looks_secret);
        if is_secret {
            removed.push(format!("{prefix}{name}"));
        } else {
            removed.extend(remove_secret_fields(field, &format!("{prefix}{name}.")));
        }
        !is_secret
    });
    removed
}

impl Existing {
    /// That the former indexer sent a secret is no reason to go on.
    fn leave_out_secrets(&mut self) {
        self.secret_fields
            .extend(remove_secret_fields(&mut self.info.mappings, ""));
        for source in self
            .samples
            .iter_mut()
            .filter_map(|hit| hit.get_mut("_source")?.as_object_mut())
        {
            self.secret_fields
                .extend(source.keys().filter(|name| looks_secret(name)).cloned());
            source.retain(|name, _| !looks_secret(name));
        }
    }

    /// The name that readers use.
    fn alias(&self) -> &str {
        let is_plain = |(name, alias): &(&String, &Value)| {
            alias.get("filter").is_none() && !is_for_writes(name, alias)
        };
        let plain = self
            .info
            .aliases
            .iter()
            .filter(is_plain)
            .map(|(name, _)| name)
            .min_by_key(|name| name.len());
        plain
            .filter(|_| self.name == self.index)
            .unwrap_or(&self.name)
    }

    pub fn index_section(&self) -> String {
        let alias = self.alias();
        let mut section = format!(
            "  index:\n    alias: {}   # what readers query\n",
            text(alias)
        );
        let (mut left_out, mut aliases) = (Vec::new(), Object::new());
        for (name, found) in &self.info.aliases {
            let mut definition =
                json!({"filter": found["filter"], "routing": found["search_routing"]});
            definition
                .as_object_mut()
                .expect("it is an object")
                .retain(|_, value| !value.is_null());
            if name != alias && (is_for_writes(name, found) || name.starts_with("indexpipe-")) {
                left_out.push(format!(
                    "the alias {name}, which an indexer seems to write through"
                ));
            } else if name != alias || definition != json!({}) {
                aliases.insert(name.clone(), definition);
            }
        }
        let settings = self.settings(&mut left_out);
        let mut mappings = self.info.mappings.as_object().cloned().unwrap_or_default();
        mappings
            .get_mut("_meta")
            .and_then(Value::as_object_mut)
            .map(|meta| meta.remove("indexpipe"));
        left_out.extend(
            mappings
                .remove("_source")
                .map(|_| "the mapping _source, since verification reads whole documents".into()),
        );
        for (key, members) in [
            ("aliases", aliases),
            ("settings", settings),
            ("mappings", mappings),
        ] {
            if !members.is_empty() {
                section += &format!("    {key}:{}", block(&members.into(), 6, 1));
            }
        }
        section.extend(
            left_out
                .iter()
                .map(|what| format!("    # Left out: {}.\n", what.escape_debug())),
        );
        if alias == self.index {
            let copy = text(&format!("{alias}-before-indexpipe"));
            section += &format!(
                "  cutover:\n    replaceIndex: {{keepAs: {copy}}}   # the alias takes the index's name, and the index is kept as this\n"
            );
        }
        section
    }

    fn settings(&self, left_out: &mut Vec<String>) -> Object {
        let mut settings = Object::new();
        for (key, value) in &self.info.settings {
            let key = key.strip_prefix("index.").unwrap_or(key);
            let span = value
                .as_str()
                .and_then(|text| Span::try_from(text.to_owned()).ok());
            let breaks_the_rules = match key {
                "default_pipeline" | "final_pipeline" | "mapping.source.mode" => true,
                "refresh_interval" => span.is_none(),
                "gc_deletes" => span < Some(Span::seconds(60)),
                _ => false,
            };
            if breaks_the_rules {
                left_out.push(format!(
                    "the setting {key}, under which the index could not be proved"
                ));
            } else if !NOT_CARRIED_OVER
                .iter()
                .any(|prefix| key.starts_with(prefix))
            {
                settings.insert(key.into(), value.clone());
            }
        }
        settings
    }
}
