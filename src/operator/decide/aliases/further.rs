//! The aliases that go with the readers' one: those that the spec declares, and those that users put on our indices.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    api::{Object, Reason, is_index_name},
    fault::Fault,
    operator::{
        decide::pass::Pass,
        model::{Area, Event, SearchAction, View},
    },
    search::indices::{AliasChange, Indices},
};

/// By name, as the engines report them.
type Definitions = BTreeMap<String, Object>;

fn declared(view: View) -> Definitions {
    let valid = view
        .spec()
        .index
        .aliases
        .iter()
        .filter(|(name, _)| is_index_name(name) && !is_private(view, name));
    valid
        .map(|(name, alias)| (name.clone(), alias.definition()))
        .collect()
}

fn is_private(view: View, alias: &str) -> bool {
    alias == view.names.shadow_alias() || alias.starts_with(&view.names.write_alias(""))
}

/// An index's aliases, but for our private ones.
fn found_on(view: View, indices: &Indices, index: &str) -> Definitions {
    let aliases = indices
        .get(index)
        .into_iter()
        .flat_map(|info| &info.aliases);
    let public = aliases.filter(|(name, _)| !is_private(view, name));
    public
        .map(|(name, definition)| {
            (
                name.clone(),
                definition.as_object().cloned().unwrap_or_default(),
            )
        })
        .collect()
}

/// On another indexer's index, any other alias may be the one that it writes through.
fn follows_readers(view: View, alias: &str) -> bool {
    alias == view.names.alias
        || view.spec().index.aliases.contains_key(alias)
        || view.state.declared_aliases.contains(alias)
        || view.state.carried_aliases.contains(alias)
}

/// The aliases of another indexer's index that a cut-over leaves there.
pub fn left_on(view: View, index: &str) -> Vec<String> {
    let Some(search) = view.observed.search.last() else {
        return Vec::new();
    };
    found_on(view, &search.indices, index)
        .into_keys()
        .filter(|alias| !follows_readers(view, alias))
        .collect()
}

/// A declared name that is in use where no cut-over would take it from. Another pipeline may share an alias.
pub fn conflict(view: View, indices: &Indices) -> Option<Fault> {
    declared(view)
        .keys()
        .find_map(|alias| conflict_over(view, indices, alias))
}

fn conflict_over(view: View, indices: &Indices, alias: &str) -> Option<Fault> {
    let main = &view.names.alias;
    if alias == main {
        return None;
    }
    let is_unrelated = |index: &&str| {
        let info = &indices.0[*index];
        info.owner().is_none() && !info.aliases.contains_key(main) && index != main
    };
    let problem = match indices.behind(alias).into_iter().find(is_unrelated) {
        Some(index) => {
            format!("is on {index}, which {main} is not. Remove it there, or put {main} there too")
        }
        None if indices.has(alias) => "is an index. Give the alias another name".into(),
        None => return None,
    };
    Some(Fault::new(
        Reason::AliasConflict,
        format!("index.aliases names {alias}, which {problem}."),
    ))
}

/// Adds the aliases that the spec declares, and takes away those that it no longer does.
fn apply_spec(view: View, indices: &Indices, aliases: &mut Definitions) {
    for former in &view.state.declared_aliases {
        aliases.remove(former);
    }
    aliases.entry(view.names.alias.clone()).or_default();
    aliases.extend(
        declared(view)
            .into_iter()
            .filter(|(alias, _)| conflict_over(view, indices, alias).is_none()),
    );
}

fn additions(to: &str, aliases: Definitions) -> impl Iterator<Item = AliasChange> {
    aliases
        .into_iter()
        .map(move |(alias, definition)| AliasChange::Add {
            index: to.into(),
            alias,
            definition,
        })
}

/// All that one atomic call does to take the readers from some indices to another.
pub fn moving(pass: &mut Pass, indices: &Indices, from: &[String], to: &str) -> Vec<AliasChange> {
    let view = pass.view();
    let (mut changes, mut wanted) = (Vec::new(), Definitions::new());
    for index in from.iter().filter(|index| *index != to) {
        let mut aliases = found_on(view, indices, index);
        aliases.retain(|alias, _| {
            indices.own(index, view.names).is_some() || follows_readers(view, alias)
        });
        // A concrete index takes its aliases with it.
        if *index != view.names.alias {
            changes.extend(aliases.keys().map(|alias| AliasChange::Remove {
                index: index.clone(),
                alias: alias.clone(),
            }));
        }
        wanted.extend(aliases);
    }
    // What someone has put on the target is meant for it.
    let on_target = found_on(view, indices, to);
    wanted.extend(
        on_target
            .into_iter()
            .filter(|(alias, _)| wanted.contains_key(alias))
            .collect::<Definitions>(),
    );
    // A filter in the spec may name a field that only its own revision has.
    if to == view.names.index(&view.memory.desired.id) || !wanted.contains_key(&view.names.alias) {
        apply_spec(view, indices, &mut wanted);
    }
    if let Some(main) = wanted.get_mut(&view.names.alias) {
        main.remove("is_write_index");
    }
    let spec_names: BTreeSet<_> = declared(view).into_keys().collect();
    if indices.own(to, view.names).is_none() {
        pass.state.carried_aliases = wanted.keys().cloned().collect();
    }
    pass.state.declared_aliases.extend(
        spec_names
            .into_iter()
            .filter(|alias| wanted.contains_key(alias)),
    );
    changes.extend(additions(to, wanted));
    changes
}

/// The same from a concrete index, which is deleted. The aliases that do not follow the readers go to its copy.
pub fn replacing(pass: &mut Pass, indices: &Indices, copy: &str, to: &str) -> Vec<AliasChange> {
    let name = pass.names.alias.clone();
    let mut others = found_on(pass.view(), indices, &name);
    others.retain(|alias, _| !follows_readers(pass.view(), alias));
    let mut changes = vec![AliasChange::DeleteIndex(name.clone())];
    changes.extend(additions(copy, others));
    changes.extend(moving(pass, indices, &[name], to));
    changes
}

/// Between cut-overs, keeps the live index's aliases as the spec has them.
pub fn keep_declared(pass: &mut Pass, indices: &Indices) {
    let view = pass.view();
    let Some(live) = view
        .live_index_in(indices)
        .filter(|_| view.serves_desired())
    else {
        return;
    };
    let found = found_on(view, indices, live);
    let mut wanted = found.clone();
    apply_spec(view, indices, &mut wanted);
    let gone = found.keys().filter(|alias| !wanted.contains_key(*alias));
    let mut changes: Vec<_> = gone
        .map(|alias| AliasChange::Remove {
            index: live.into(),
            alias: alias.clone(),
        })
        .collect();
    // On two of our indices, an alias would give every document twice.
    for alias in declared(view)
        .keys()
        .filter(|alias| wanted.contains_key(*alias))
    {
        let others = indices
            .behind(alias)
            .into_iter()
            .filter(|index| *index != live && indices.own(index, view.names).is_some());
        changes.extend(others.map(|index| AliasChange::Remove {
            index: index.into(),
            alias: alias.clone(),
        }));
    }
    wanted.retain(|alias, definition| found.get(alias) != Some(definition));
    changes.extend(additions(live, wanted));
    let spec_names = declared(view).into_keys();
    pass.state.carried_aliases.clear();
    if changes.is_empty() {
        pass.state.declared_aliases = spec_names.collect();
    } else {
        pass.state.declared_aliases.extend(spec_names);
        pass.change(Area::Alias, SearchAction::ChangeAliases(changes));
    }
}

/// An index is about to be deleted. Whoever reads it through an alias of their own gets the live index.
pub fn rescue(pass: &mut Pass, indices: &Indices, index: &str) {
    let view = pass.view();
    let Some(live) = view
        .live_index_in(indices)
        .filter(|_| indices.own(index, view.names).is_some())
    else {
        return;
    };
    let on_live = found_on(view, indices, live);
    let mut aliases = found_on(view, indices, index);
    aliases.retain(|alias, _| !on_live.contains_key(alias));
    if aliases.is_empty() {
        return;
    }
    let names: Vec<_> = aliases.keys().cloned().collect();
    let removals = names.iter().map(|alias| AliasChange::Remove {
        index: index.into(),
        alias: alias.clone(),
    });
    pass.change(
        Area::Retirement,
        SearchAction::ChangeAliases(removals.chain(additions(live, aliases)).collect()),
    );
    let message = format!(
        "Moving {} from {index}, which is being removed, to {live}.",
        names.join(", ")
    );
    pass.tell(Event::normal("AliasMoved", message));
}
