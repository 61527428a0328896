//! Writes a spec's `index` section as a copy of an existing index's aliases, settings and mappings.

use serde_json::Value;

use super::{existing::ExistingIndex, yaml};
use crate::api::{Object, Span};

/// The indentation of the members of `aliases`, `settings` and `mappings`.
const MEMBER_INDENT: usize = 6;

/// Prefixes of the settings that the engine gives an index, or that belong to one index alone.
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

/// Returns the text from the key `index` to the end of the spec. What a pipeline cannot take over
/// is named in comments.
pub fn copy_of(existing: &ExistingIndex) -> String {
    let alias = readers_alias(existing);
    let mut left_out = Vec::new();
    let aliases = copy_aliases(&existing.info.aliases, alias, &mut left_out);
    let settings = copy_settings(&existing.info.settings, &mut left_out);
    let mappings = copy_mappings(&existing.info.mappings, &mut left_out);

    let mut section = String::from("  index:\n");
    section += &format!(
        "    alias: {}   # what readers query\n",
        yaml::scalar(alias)
    );
    section += &subsection("aliases", aliases);
    section += &subsection("settings", settings);
    section += &subsection("mappings", mappings);
    for item in left_out {
        section += &format!("    # Left out: {}.\n", item.escape_debug());
    }

    // Readers use the index's own name, so the index must make way for the alias.
    if alias == existing.name {
        let copy = yaml::scalar(&format!("{alias}-before-indexpipe"));
        section += "  cutover:\n";
        section += &format!(
            "    replaceIndex: {{keepAs: {copy}}}   \
             # the alias takes the index's name, and the index is kept as this\n"
        );
    }
    section
}

/// Returns the name that readers use: the alias that was asked for, or else the index's shortest
/// plain alias, or else the index's own name.
fn readers_alias(existing: &ExistingIndex) -> &str {
    if existing.asked_name != existing.name {
        return &existing.asked_name;
    }

    let mut plain_aliases = Vec::new();
    for (name, definition) in &existing.info.aliases {
        if definition.get("filter").is_none() && !is_for_writes(name, definition) {
            plain_aliases.push(name);
        }
    }
    let shortest = plain_aliases.into_iter().min_by_key(|name| name.len());
    shortest.unwrap_or(&existing.name)
}

fn is_for_writes(name: &str, definition: &Value) -> bool {
    let is_named_so = name.split(['-', '_', '.']).any(|word| word == "write");
    definition["is_write_index"] == true || is_named_so
}

/// Returns the aliases that the spec should declare, and adds the others to `left_out`.
fn copy_aliases(existing: &Object, readers_alias: &str, left_out: &mut Vec<String>) -> Object {
    let mut aliases = Object::new();
    for (name, definition) in existing {
        let declaration = alias_declaration(definition);
        if name == readers_alias {
            // `index.alias` names this alias already. It is declared only for a filter or a route.
            if !declaration.is_empty() {
                aliases.insert(name.clone(), declaration.into());
            }
        } else if is_for_writes(name, definition) || name.starts_with("indexpipe-") {
            left_out.push(format!(
                "the alias {name}, which an indexer seems to write through"
            ));
        } else {
            aliases.insert(name.clone(), declaration.into());
        }
    }
    aliases
}

/// Turns the engine's definition of an alias into the form that a spec has.
fn alias_declaration(definition: &Value) -> Object {
    let mut declaration = Object::new();
    declaration.insert("filter".into(), definition["filter"].clone());
    declaration.insert("routing".into(), definition["search_routing"].clone());
    declaration.retain(|_, value| !value.is_null());
    declaration
}

/// Returns the settings that a new index should have. Those that a pipeline would refuse are added
/// to `left_out`.
fn copy_settings(existing: &Object, left_out: &mut Vec<String>) -> Object {
    let mut settings = Object::new();
    for (key, value) in existing {
        let key = key.strip_prefix("index.").unwrap_or(key);
        if prevents_proof(key, value) {
            left_out.push(format!(
                "the setting {key}, under which the index could not be proved"
            ));
            continue;
        }

        let is_carried_over = !NOT_CARRIED_OVER
            .iter()
            .any(|prefix| key.starts_with(prefix));
        if is_carried_over {
            settings.insert(key.into(), value.clone());
        }
    }
    settings
}

/// Returns true if an index with this setting could not be shown to equal its source.
fn prevents_proof(key: &str, value: &Value) -> bool {
    let span = value
        .as_str()
        .and_then(|text| Span::try_from(text.to_owned()).ok());
    match key {
        "default_pipeline" | "final_pipeline" | "mapping.source.mode" => true,
        "refresh_interval" => span.is_none(),
        "gc_deletes" => span.is_none_or(|span| span < Span::seconds(60)),
        _ => false,
    }
}

/// Returns the mappings without our own mark, and without `_source`, which is added to `left_out`.
fn copy_mappings(existing: &Value, left_out: &mut Vec<String>) -> Object {
    let mut mappings = existing.as_object().cloned().unwrap_or_default();
    if let Some(Value::Object(meta)) = mappings.get_mut("_meta") {
        meta.remove("indexpipe");
    }
    if mappings.remove("_source").is_some() {
        left_out.push("the mapping _source, since verification reads whole documents".into());
    }
    mappings
}

/// Returns a key of `index` with its members, or nothing if it has none.
fn subsection(key: &str, members: Object) -> String {
    if members.is_empty() {
        return String::new();
    }
    format!("    {key}:{}", yaml::block(&members.into(), MEMBER_INDENT))
}
