//! Decides which index a sync works on, and how the aliases change. Nothing here does I/O.

use std::collections::BTreeMap;

use crate::{
    api::{Definition, Names, Object, Spec},
    protocol::sync_mark::{self, SyncMark},
    search::indices::{AliasChange, IndexInfo, Indices},
};

/// The index that a sync works on.
#[derive(Debug, PartialEq)]
pub struct Choice {
    pub index: String,
    pub exists: bool,
}

/// Whether the user has allowed taking the alias from another indexer.
#[derive(Clone, Copy, PartialEq)]
pub enum Foreign {
    LeaveAlone,
    Replace,
}

/// Returns why a sync must not touch this alias, if there is a reason. `indices` has the indices of
/// every revision, and those under each name that the spec gives.
pub fn refusal(spec: &Spec, indices: &Indices, foreign: Foreign) -> Option<String> {
    let alias = &spec.index.alias;
    if let Some(pipeline) = running_pipeline(alias, indices) {
        return Some(format!(
            "the pipeline {pipeline} runs {alias}, and keeps it current. Compare it with `indexpipe audit`, or \
             give the spec another index.alias"
        ));
    }

    let live = live_indices(alias, indices);
    let foreign_index = live.iter().find(|index| !is_made_by_sync(indices, index));
    if let Some(index) = foreign_index
        && foreign == Foreign::LeaveAlone
    {
        let what = if index == alias {
            format!("{alias} is an index")
        } else {
            format!("{alias} is on {index}")
        };
        return Some(format!(
            "{what}, which `indexpipe sync` did not make, so it is left alone. Stop whatever writes to it and \
             add --replace, which keeps its documents. Or give the spec another index.alias"
        ));
    }

    for declared in spec
        .index
        .aliases
        .keys()
        .filter(|declared| *declared != alias)
    {
        if indices.has(declared) {
            return Some(format!(
                "index.aliases names {declared}, which is an index. Give the alias another name"
            ));
        }
        let is_unrelated = |index: &&str| !live.contains(index) && !is_made_by_sync(indices, index);
        if let Some(index) = indices.behind(declared).into_iter().find(is_unrelated) {
            return Some(format!(
                "index.aliases names {declared}, which is on {index}. Remove it there, or give the alias another name"
            ));
        }
    }
    None
}

/// Returns the indices that readers of the alias get. An index can have the alias's name itself.
pub fn live_indices<'a>(alias: &'a str, indices: &'a Indices) -> Vec<&'a str> {
    if indices.has(alias) {
        vec![alias]
    } else {
        indices.behind(alias)
    }
}

/// Chooses the index that an earlier sync made for this spec and these mappings, or else a new one.
///
/// It has the name that a pipeline would give it, so that a pipeline can take it over. If that name is
/// taken, as after a column's type has changed, the name of the next rebuild is used.
pub fn choose_index(
    spec: &Spec,
    names: &Names,
    mappings_digest: &str,
    indices: &Indices,
) -> Choice {
    let name_for = |rebuilds| names.index(&Definition::of(spec, rebuilds).revision());
    let fits = |index: &String| {
        let mark = indices.get(index).and_then(IndexInfo::sync_mark);
        mark.is_some_and(|mark| mark.mappings_digest == mappings_digest)
    };

    // Among one more name than there are indices, at least one is free.
    let candidates: Vec<String> = (0..=indices.0.len() as u32 + 1).map(name_for).collect();
    if let Some(index) = candidates.iter().find(|index| fits(index)) {
        return Choice {
            index: index.clone(),
            exists: true,
        };
    }
    let index = candidates
        .into_iter()
        .find(|index| !indices.has(index))
        .expect("one is free");
    Choice {
        index,
        exists: false,
    }
}

/// Returns the one atomic change that gives `index` the spec's aliases, and takes them from other indices.
/// It is empty if all is in place.
pub fn alias_changes(spec: &Spec, index: &str, indices: &Indices) -> Vec<AliasChange> {
    let alias = &spec.index.alias;
    let mut wanted: BTreeMap<String, Object> = BTreeMap::new();

    // An alias that somebody has put on the index of an earlier sync goes along with the readers.
    for former in indices.behind(alias) {
        wanted.extend(undeclared_aliases(former, &indices.0[former]));
    }
    wanted.insert(alias.clone(), Object::new());
    for (name, declared) in &spec.index.aliases {
        wanted.insert(name.clone(), declared.definition());
    }

    let mut changes = Vec::new();
    if indices.has(alias) {
        changes.push(AliasChange::DeleteIndex(alias.clone()));
    }
    let no_aliases = Object::new();
    let present = indices.get(index).map_or(&no_aliases, |info| &info.aliases);
    for (name, definition) in &wanted {
        for other in indices.behind(name) {
            let is_replaced =
                indices.0[other].aliases.contains_key(alias) || is_made_by_sync(indices, other);
            if other != index && is_replaced {
                changes.push(AliasChange::Remove {
                    index: other.into(),
                    alias: name.clone(),
                });
            }
        }
        if present.get(name).and_then(|present| present.as_object()) != Some(definition) {
            changes.push(AliasChange::Add {
                index: index.into(),
                alias: name.clone(),
                definition: definition.clone(),
            });
        }
    }

    let formerly_declared = indices
        .get(index)
        .and_then(IndexInfo::sync_mark)
        .map_or_else(Vec::new, |mark| mark.aliases);
    for name in formerly_declared {
        if !wanted.contains_key(&name) && present.contains_key(&name) {
            changes.push(AliasChange::Remove {
                index: index.into(),
                alias: name,
            });
        }
    }
    changes
}

/// Returns the indices that earlier syncs made for this alias, apart from `index`.
pub fn former_indices<'a>(names: &Names, index: &str, indices: &'a Indices) -> Vec<&'a str> {
    let mut former = Vec::new();
    for (name, info) in &indices.0 {
        let is_of_this_alias = info
            .sync_mark()
            .is_some_and(|mark| mark.alias == names.alias);
        if name != index && is_of_this_alias {
            former.push(name.as_str());
        }
    }
    former
}

fn undeclared_aliases(index: &str, info: &IndexInfo) -> BTreeMap<String, Object> {
    let mut aliases = BTreeMap::new();
    let Some(SyncMark {
        aliases: declared, ..
    }) = info.sync_mark()
    else {
        return aliases;
    };
    for (name, definition) in &info.aliases {
        if !declared.contains(name) && *name != sync_mark::write_alias(index) {
            aliases.insert(
                name.clone(),
                definition.as_object().cloned().unwrap_or_default(),
            );
        }
    }
    aliases
}

fn is_made_by_sync(indices: &Indices, index: &str) -> bool {
    indices
        .get(index)
        .is_some_and(|info| info.sync_mark().is_some())
}

/// Returns the pipeline that serves this alias or builds an index for it. A pipeline that is deleted takes
/// its write alias off any index that it leaves.
fn running_pipeline<'a>(alias: &str, indices: &'a Indices) -> Option<&'a str> {
    for (index, info) in &indices.0 {
        let Some(owner) = info.owner() else { continue };
        let Some((namespace, name)) = owner.split_once('/') else {
            continue;
        };
        let names = Names::new(namespace, name, alias);
        let has_write_alias = info
            .aliases
            .keys()
            .any(|other| other.starts_with(&names.write_alias("")));
        let is_of_this_alias =
            info.aliases.contains_key(alias) || names.revision_of(index).is_some();
        if has_write_alias && is_of_this_alias {
            return Some(owner);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn spec(aliases: Value) -> Spec {
        let spec = json!({
            "source": {"postgres": {"uri": {"secret": "s", "key": "k"}}},
            "kafka": {"bootstrapServers": "k"},
            "search": {"url": "http://s"},
            "tables": [{"name": "item", "table": "items"}],
            "index": {"alias": "items", "aliases": aliases},
        });
        serde_json::from_value(spec).unwrap()
    }

    fn names() -> Names {
        Names::new("shop", "p", "items")
    }

    fn index(mark: Value, aliases: &[&str]) -> IndexInfo {
        let aliases: Object = aliases
            .iter()
            .map(|alias| (alias.to_string(), json!({})))
            .collect();
        IndexInfo {
            aliases,
            mappings: json!({"_meta": {"indexpipe": mark}}),
            settings: Object::new(),
        }
    }

    fn synced(digest: &str, declared: &[&str]) -> Value {
        json!({"sync": {"alias": "items", "mappingsDigest": digest, "aliases": declared, "dynamicSettings": []}})
    }

    fn name_of(rebuilds: u32) -> String {
        names().index(&Definition::of(&spec(json!({})), rebuilds).revision())
    }

    #[test]
    fn a_running_pipeline_is_refused_whatever_the_user_says_and_another_indexer_until_told() {
        let write_alias = names().write_alias("r1");
        let owned = json!({"owner": "shop/p"});
        for (name, info, unless_told, when_told) in [
            (
                name_of(0),
                index(owned.clone(), &["items", &write_alias]),
                true,
                true,
            ),
            (
                name_of(0),
                index(owned.clone(), &[&write_alias]),
                true,
                true,
            ),
            (name_of(0), index(owned.clone(), &["items"]), true, false),
            (name_of(0), index(owned.clone(), &[]), false, false),
            (
                "items-review-r0123abcd".into(),
                index(owned.clone(), &["items-review", &write_alias]),
                false,
                false,
            ),
            (
                "nightly".into(),
                index(Value::Null, &["items"]),
                true,
                false,
            ),
            ("items".into(), index(Value::Null, &[]), true, false),
            (
                name_of(0),
                index(synced("a", &[]), &["items"]),
                false,
                false,
            ),
        ] {
            let indices = Indices([(name, info)].into());
            let is_refused = |foreign| refusal(&spec(json!({})), &indices, foreign).is_some();
            assert_eq!(
                (
                    is_refused(Foreign::LeaveAlone),
                    is_refused(Foreign::Replace)
                ),
                (unless_told, when_told),
                "{indices:?}"
            );
        }
    }

    #[test]
    fn an_index_is_used_again_only_if_a_sync_made_it_with_these_mappings() {
        let choose = |indices: Vec<(String, IndexInfo)>| {
            choose_index(
                &spec(json!({})),
                &names(),
                "a",
                &Indices(indices.into_iter().collect()),
            )
        };
        let choice = |rebuilds, exists| Choice {
            index: name_of(rebuilds),
            exists,
        };
        assert_eq!(choose(vec![]), choice(0, false));
        assert_eq!(
            choose(vec![(name_of(0), index(synced("a", &[]), &[]))]),
            choice(0, true)
        );
        assert_eq!(
            choose(vec![(name_of(0), index(synced("b", &[]), &[]))]),
            choice(1, false)
        );
        assert_eq!(
            choose(vec![(name_of(1), index(synced("a", &[]), &[]))]),
            choice(1, true)
        );
        assert_eq!(
            choose(vec![(name_of(0), index(json!({"owner": "shop/p"}), &[]))]),
            choice(1, false)
        );
    }

    #[test]
    fn aliases_follow_the_readers_and_one_that_has_left_the_spec_goes() {
        let old = index(
            synced("a", &["gone", "kept"]),
            &["items", "gone", "kept", "by-hand", "old-sync"],
        );
        let indices = Indices([("old".to_owned(), old)].into());
        let spec = spec(json!({"kept": {}}));
        let remove = |alias: &str| AliasChange::Remove {
            index: "old".into(),
            alias: alias.into(),
        };
        let add = |alias: &str| AliasChange::Add {
            index: "new".into(),
            alias: alias.into(),
            definition: Object::new(),
        };

        assert_eq!(alias_changes(&spec, "old", &indices), [remove("gone")]);
        let moves = ["by-hand", "items", "kept"]
            .into_iter()
            .flat_map(|alias| [remove(alias), add(alias)]);
        assert_eq!(
            alias_changes(&spec, "new", &indices),
            moves.collect::<Vec<_>>()
        );
    }
}
