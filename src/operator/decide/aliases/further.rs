//! Looks after the *further* aliases, which go wherever the readers' alias goes. These are the
//! aliases that the spec declares, and the aliases that users have put on our indices.
//!
//! Suppose that a user has put a filtered alias `cheap-products` on the live index. A cut-over then
//! moves that alias, with its filter, in the same atomic call as the readers' alias.

use std::collections::BTreeMap;

use crate::{
    api::{Object, Reason, is_index_name},
    fault::Fault,
    operator::{
        decide::pass::Pass,
        model::{Area, Event, SearchAction, View},
    },
    search::indices::{AliasChange, Indices},
};

/// Aliases by name, each with its definition in the form in which the engines report it.
type Aliases = BTreeMap<String, Object>;

/// Returns the aliases of another indexer's index that a cut-over leaves there.
pub fn left_on(view: View, index: &str) -> Vec<String> {
    let Some(search) = view.observed.search.last() else {
        return Vec::new();
    };
    public_aliases_of(view, &search.indices, index)
        .into_keys()
        .filter(|alias| !follows_readers(view, alias))
        .collect()
}

/// Returns a fault if the spec declares an alias whose name is in use where no cut-over would take
/// it from. An alias that is shared with another pipeline is no conflict.
pub fn conflict(view: View, indices: &Indices) -> Option<Fault> {
    declared(view)
        .keys()
        .find_map(|alias| conflict_over(view, indices, alias))
}

/// Returns all the changes by which one atomic call takes the readers from some indices to another.
/// Notes in the state which aliases go along.
pub fn changes_for_move(
    pass: &mut Pass,
    indices: &Indices,
    from: &[String],
    to: &str,
) -> Vec<AliasChange> {
    let view = pass.view();
    let mut changes = Vec::new();
    let mut moved = Aliases::new();
    for index in from {
        if index == to {
            continue;
        }
        let aliases = aliases_that_move(view, indices, index);
        // A concrete index is deleted, and takes its aliases with it.
        if *index != view.names.alias {
            changes.extend(aliases.keys().map(|alias| removal(index, alias)));
        }
        moved.extend(aliases);
    }

    let wanted = aliases_for_target(view, indices, to, moved);
    remember_moved(pass, indices, to, &wanted);
    changes.extend(additions(to, wanted));
    changes
}

/// Returns the changes for a move from the concrete index that has the alias's name. That index is
/// deleted, and its aliases that do not follow the readers go to its copy.
pub fn changes_for_replacement(
    pass: &mut Pass,
    indices: &Indices,
    copy: &str,
    to: &str,
) -> Vec<AliasChange> {
    let concrete_index = pass.names.alias.clone();
    let mut staying = public_aliases_of(pass.view(), indices, &concrete_index);
    staying.retain(|alias, _| !follows_readers(pass.view(), alias));

    let mut changes = vec![AliasChange::DeleteIndex(concrete_index.clone())];
    changes.extend(additions(copy, staying));
    changes.extend(changes_for_move(pass, indices, &[concrete_index], to));
    changes
}

/// Keeps the live index's aliases as the spec declares them, between cut-overs.
pub fn keep_declared(pass: &mut Pass, indices: &Indices) {
    let view = pass.view();
    let Some(live) = view.live_index_in(indices) else {
        return;
    };
    if !view.serves_desired() {
        return;
    }

    let changes = corrections(view, indices, live);
    let declared_names = declared(view).into_keys();
    pass.state.carried_aliases.clear();
    if changes.is_empty() {
        pass.state.declared_aliases = declared_names.collect();
    } else {
        // An alias that has left the spec is remembered until it has left the index too.
        pass.state.declared_aliases.extend(declared_names);
        pass.act_and_observe(Area::Alias, SearchAction::ChangeAliases(changes));
    }
}

/// Moves the aliases of an index that is about to be deleted. Whoever reads that index through an
/// alias of their own gets the live index instead.
pub fn rescue(pass: &mut Pass, indices: &Indices, index: &str) {
    let view = pass.view();
    let Some(live) = view.live_index_in(indices) else {
        return;
    };
    if indices.own(index, view.names).is_none() {
        return;
    }

    let on_live = public_aliases_of(view, indices, live);
    let mut aliases = public_aliases_of(view, indices, index);
    aliases.retain(|alias, _| !on_live.contains_key(alias));
    if aliases.is_empty() {
        return;
    }

    let names: Vec<_> = aliases.keys().cloned().collect();
    let mut changes: Vec<_> = names.iter().map(|alias| removal(index, alias)).collect();
    changes.extend(additions(live, aliases));
    pass.act_and_observe(Area::Retirement, SearchAction::ChangeAliases(changes));

    let message = format!(
        "Moving {} from {index}, which is being removed, to {live}.",
        names.join(", ")
    );
    pass.raise_event(Event::normal("AliasMoved", message));
}

/// Returns the aliases that leave an index together with the readers.
fn aliases_that_move(view: View, indices: &Indices, index: &str) -> Aliases {
    let mut aliases = public_aliases_of(view, indices, index);
    if indices.own(index, view.names).is_none() {
        aliases.retain(|alias, _| follows_readers(view, alias));
    }
    aliases
}

/// Returns the aliases that a move puts on the index `to`, given the aliases that it takes along.
fn aliases_for_target(view: View, indices: &Indices, to: &str, mut aliases: Aliases) -> Aliases {
    // A definition that somebody has put on the target is meant for the target.
    for (alias, on_target) in public_aliases_of(view, indices, to) {
        if let Some(definition) = aliases.get_mut(&alias) {
            *definition = on_target;
        }
    }

    // A filter in the spec may name a field that only the spec's own revision has. So another index
    // gets the spec's aliases only if there is no readers' alias to take along.
    let is_desired_index = to == view.names.index(&view.memory.desired.id);
    if is_desired_index || !aliases.contains_key(&view.names.alias) {
        apply_spec(view, indices, &mut aliases);
    }

    if let Some(readers_alias) = aliases.get_mut(&view.names.alias) {
        readers_alias.remove("is_write_index");
    }
    aliases
}

/// Notes which of the aliases that go to the index `to` are declared, and which are carried to
/// another indexer's index.
fn remember_moved(pass: &mut Pass, indices: &Indices, to: &str, moved: &Aliases) {
    if indices.own(to, pass.names).is_none() {
        pass.state.carried_aliases = moved.keys().cloned().collect();
    }
    for alias in declared(pass.view()).into_keys() {
        if moved.contains_key(&alias) {
            pass.state.declared_aliases.insert(alias);
        }
    }
}

/// Returns the changes that give the live index just the aliases that it should have.
fn corrections(view: View, indices: &Indices, live: &str) -> Vec<AliasChange> {
    let present = public_aliases_of(view, indices, live);
    let mut wanted = present.clone();
    apply_spec(view, indices, &mut wanted);

    let mut changes = Vec::new();
    for alias in present.keys() {
        if !wanted.contains_key(alias) {
            changes.push(removal(live, alias));
        }
    }

    // An alias on two of our indices would give every document twice.
    for alias in declared(view).keys() {
        if !wanted.contains_key(alias) {
            continue;
        }
        for index in indices.behind(alias) {
            if index != live && indices.own(index, view.names).is_some() {
                changes.push(removal(index, alias));
            }
        }
    }

    wanted.retain(|alias, definition| present.get(alias) != Some(definition));
    changes.extend(additions(live, wanted));
    changes
}

/// Adds the aliases that the spec declares, and takes away those that it no longer declares.
fn apply_spec(view: View, indices: &Indices, aliases: &mut Aliases) {
    for once_declared in &view.state.declared_aliases {
        aliases.remove(once_declared);
    }

    aliases.entry(view.names.alias.clone()).or_default();
    for (alias, definition) in declared(view) {
        if conflict_over(view, indices, &alias).is_none() {
            aliases.insert(alias, definition);
        }
    }
}

fn conflict_over(view: View, indices: &Indices, alias: &str) -> Option<Fault> {
    let main = &view.names.alias;
    if alias == main {
        return None;
    }

    let mut behind_alias = indices.behind(alias).into_iter();
    let problem = match behind_alias.find(|index| is_unrelated(view, indices, index)) {
        Some(index) => {
            format!("is on {index}, which {main} is not. Remove it there, or put {main} there too")
        }
        None if indices.has(alias) => "is an index. Give the alias another name".into(),
        None => return None,
    };
    let message = format!("index.aliases names {alias}, which {problem}.");
    Some(Fault::new(Reason::AliasConflict, message))
}

/// Says whether an index belongs to no pipeline, and is not what the readers get either.
fn is_unrelated(view: View, indices: &Indices, index: &str) -> bool {
    let readers_alias = &view.names.alias;
    let info = &indices.0[index];
    let has_readers = info.aliases.contains_key(readers_alias) || index == readers_alias;
    info.owner().is_none() && !has_readers
}

/// Returns the aliases that the spec declares under valid names.
fn declared(view: View) -> Aliases {
    let mut aliases = Aliases::new();
    for (name, alias) in &view.spec().index.aliases {
        if is_index_name(name) && !is_private(view, name) {
            aliases.insert(name.clone(), alias.definition());
        }
    }
    aliases
}

/// Returns an index's aliases, but for the operator's private ones.
fn public_aliases_of(view: View, indices: &Indices, index: &str) -> Aliases {
    let mut aliases = Aliases::new();
    let Some(info) = indices.get(index) else {
        return aliases;
    };
    for (name, definition) in &info.aliases {
        if !is_private(view, name) {
            let definition = definition.as_object().cloned().unwrap_or_default();
            aliases.insert(name.clone(), definition);
        }
    }
    aliases
}

/// Says whether an alias is the shadow alias, or some revision's write alias.
fn is_private(view: View, alias: &str) -> bool {
    let write_alias_prefix = view.names.write_alias("");
    alias == view.names.shadow_alias() || alias.starts_with(&write_alias_prefix)
}

/// Says whether an alias leaves another indexer's index together with the readers. Any other alias
/// stays, since it may be the alias through which that indexer writes.
fn follows_readers(view: View, alias: &str) -> bool {
    alias == view.names.alias
        || view.spec().index.aliases.contains_key(alias)
        || view.state.declared_aliases.contains(alias)
        || view.state.carried_aliases.contains(alias)
}

fn additions(index: &str, aliases: Aliases) -> impl Iterator<Item = AliasChange> {
    aliases
        .into_iter()
        .map(move |(alias, definition)| AliasChange::Add {
            index: index.into(),
            alias,
            definition,
        })
}

fn removal(index: &str, alias: &str) -> AliasChange {
    AliasChange::Remove {
        index: index.into(),
        alias: alias.into(),
    }
}
