//! Decides which index a sync works on, and how the aliases change. Nothing here does I/O.

use std::collections::BTreeMap;

use crate::{
    api::{Definition, Names, Object, Spec},
    protocol::{source_id::SourceId, sync_mark},
    search::indices::{AliasChange, IndexInfo, Indices},
};

/// Aliases by name, each with its definition in the form in which the engines report it.
type Aliases = BTreeMap<String, Object>;

/// The index that a sync works on.
#[derive(Debug, PartialEq)]
pub struct Choice {
    pub index: String,
    pub exists: bool,
}

/// What a sync builds its index from.
pub struct Origin {
    pub spec_name: String,
    pub database: SourceId,
    pub mappings_digest: String,
}

/// Whether the user has allowed taking the alias from an index that has another origin.
#[derive(Clone, Copy, PartialEq)]
pub enum Foreign {
    LeaveAlone,
    Replace,
}

/// Returns why a sync must not touch this alias, if there is a reason. `indices` has the indices of
/// every revision, and those under each name that the spec gives.
pub fn refusal(
    spec: &Spec,
    origin: &Origin,
    indices: &Indices,
    foreign: Foreign,
) -> Option<String> {
    let alias = &spec.index.alias;
    if let Some(pipeline) = running_pipeline(alias, indices) {
        return Some(format!(
            "the pipeline {pipeline} runs {alias}, and keeps it current. Compare it with `indexpipe audit`, or \
             give the spec another index.alias"
        ));
    }

    let live = live_indices(alias, indices);
    if foreign == Foreign::LeaveAlone {
        for index in &live {
            if let Some(reason) = why_foreign(alias, index, &indices.0[*index], origin) {
                return Some(reason);
            }
        }
    }

    let copy = name_of_copy(spec);
    let is_copy_taken = indices.has(&copy) || !indices.behind(&copy).is_empty();
    if indices.has(alias) && is_copy_taken {
        return Some(format!(
            "{alias} would be kept as {copy}, which exists. Delete it, or set cutover.replaceIndex.keepAs"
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

/// Returns why a live index is not this sync's to change, with what the user can do.
fn why_foreign(alias: &str, index: &str, info: &IndexInfo, origin: &Origin) -> Option<String> {
    let Some(mark) = info.sync_mark() else {
        let what = if index == alias {
            format!("{alias} is an index")
        } else {
            format!("{alias} is on {index}")
        };
        return Some(format!(
            "{what}, which `indexpipe sync` did not make, so it is left alone. Stop whatever writes to it and \
             add --replace, which keeps its documents. Or give the spec another index.alias"
        ));
    };

    if !info.source().is(&origin.database) {
        return Some(format!(
            "{alias} is on {index}, which was built from another database, so it is left alone. Check --db or \
             DATABASE_URL. If this database is the right one, add --replace to build the index anew from it"
        ));
    }
    if mark.spec_name != origin.spec_name {
        return Some(format!(
            "{alias} is on {index}, which was built from the spec {}, so it is left alone. Give {} another \
             index.alias, or add --replace to put its documents there instead",
            mark.spec_name, origin.spec_name
        ));
    }
    None
}

/// Returns the name under which an index is kept, if it has the alias's own name.
pub fn name_of_copy(spec: &Spec) -> String {
    match &spec.cutover.replace_index {
        Some(replace) => replace.keep_as.clone(),
        None => format!("{}-before-sync", spec.index.alias),
    }
}

/// Returns the indices that readers of the alias get. An index can have the alias's name itself.
pub fn live_indices<'a>(alias: &'a str, indices: &'a Indices) -> Vec<&'a str> {
    if indices.has(alias) {
        vec![alias]
    } else {
        indices.behind(alias)
    }
}

/// Chooses the index that an earlier sync made for this spec, database and mappings, or else a new one.
///
/// It has the name that a pipeline would give it, so that a pipeline can take it over. If that name is
/// taken, as after a column's type has changed, the name of the next rebuild is used.
pub fn choose_index(spec: &Spec, names: &Names, origin: &Origin, indices: &Indices) -> Choice {
    let name_for = |rebuilds| names.index(&Definition::of(spec, rebuilds).revision());
    let fits = |index: &String| indices.get(index).is_some_and(|info| fits(info, origin));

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

fn fits(info: &IndexInfo, origin: &Origin) -> bool {
    let has_same_mappings = info
        .sync_mark()
        .is_some_and(|mark| mark.mappings_digest == origin.mappings_digest);
    has_same_mappings && info.source().is(&origin.database)
}

/// Returns the one atomic change that gives `index` the spec's aliases, and takes them from other indices.
/// It is empty if all is in place.
pub fn alias_changes(spec: &Spec, index: &str, indices: &Indices) -> Vec<AliasChange> {
    let alias = &spec.index.alias;
    let wanted = wanted_aliases(spec, indices);

    let mut changes = Vec::new();
    if indices.has(alias) {
        changes.push(AliasChange::DeleteIndex(alias.clone()));
        for (name, definition) in aliases_that_stay(spec, alias, indices) {
            changes.push(AliasChange::Add {
                index: name_of_copy(spec),
                alias: name,
                definition,
            });
        }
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

/// Returns the aliases that the live index must have once the sync has ended.
fn wanted_aliases(spec: &Spec, indices: &Indices) -> Aliases {
    let alias = &spec.index.alias;
    let mut wanted = Aliases::new();
    for live in indices.behind(alias) {
        let mut aliases = undeclared_aliases(live, &indices.0[live]);
        // Another indexer may write through its further aliases, so only the readers' alias leaves its index.
        if !is_made_by_sync(indices, live) {
            aliases.retain(|name, _| name == alias);
        }
        wanted.extend(aliases);
    }

    // A filter on the readers' alias may hide documents, so it stays unless the spec gives another.
    let readers_alias = wanted.entry(alias.clone()).or_default();
    readers_alias.remove("is_write_index");
    for (name, declared) in &spec.index.aliases {
        wanted.insert(name.clone(), declared.definition());
    }
    wanted
}

/// Returns the aliases of another indexer's index that do not go along with the readers.
pub fn aliases_that_stay(spec: &Spec, index: &str, indices: &Indices) -> Aliases {
    if is_made_by_sync(indices, index) {
        return Aliases::new();
    }
    let mut aliases = undeclared_aliases(index, &indices.0[index]);
    aliases.retain(|name, _| *name != spec.index.alias && !spec.index.aliases.contains_key(name));
    aliases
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

/// Returns the aliases of an index that no sync has put there for the spec's sake or its own.
fn undeclared_aliases(index: &str, info: &IndexInfo) -> Aliases {
    let declared = info.sync_mark().map_or_else(Vec::new, |mark| mark.aliases);
    let mut aliases = Aliases::new();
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

/// Says whether an index is a sync's, and has no readers.
pub fn is_disposable(alias: &str, info: &IndexInfo) -> bool {
    info.sync_mark().is_some() && !info.aliases.contains_key(alias)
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
        json!({"systemId": "1", "sync": {"alias": "items", "specName": "p", "mappingsDigest": digest, "aliases": declared, "dynamicSettings": []}})
    }

    fn origin() -> Origin {
        Origin {
            spec_name: "p".into(),
            database: SourceId {
                system_id: "1".into(),
                database: None,
            },
            mappings_digest: "a".into(),
        }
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
            let is_refused =
                |foreign| refusal(&spec(json!({})), &origin(), &indices, foreign).is_some();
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
    fn a_synced_index_of_another_database_or_spec_is_left_alone_until_told() {
        let spec = spec(json!({}));
        let indices = Indices([(name_of(0), index(synced("a", &[]), &["items"]))].into());
        let mut other_database = origin();
        other_database.database.system_id = "2".into();
        let mut other_spec = origin();
        other_spec.spec_name = "q".into();

        for origin in [&other_database, &other_spec] {
            assert!(refusal(&spec, origin, &indices, Foreign::LeaveAlone).is_some());
            assert_eq!(refusal(&spec, origin, &indices, Foreign::Replace), None);
        }
        assert!(!choose_index(&spec, &names(), &other_database, &indices).exists);
    }

    #[test]
    fn a_filter_on_the_readers_alias_stays_unless_the_spec_has_declared_it() {
        let filtered = json!({"filter": {"term": {"public": true}}});
        let wanted_after = |mark: Value| {
            let mut live = index(mark, &[]);
            live.aliases.insert("items".into(), filtered.clone());
            let indices = Indices([("old".to_owned(), live)].into());
            json!(wanted_aliases(&spec(json!({})), &indices))
        };
        assert_eq!(wanted_after(Value::Null), json!({"items": filtered}));
        assert_eq!(wanted_after(synced("a", &[])), json!({"items": filtered}));
        assert_eq!(wanted_after(synced("a", &["items"])), json!({"items": {}}));
    }

    #[test]
    fn an_index_is_used_again_only_if_a_sync_made_it_with_these_mappings() {
        let choose = |indices: Vec<(String, IndexInfo)>| {
            choose_index(
                &spec(json!({})),
                &names(),
                &origin(),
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
