//! Moves the readers' alias, and recognises a move that has happened.
//!
//! A call to the engine can fail and still take effect. So the state notes where the alias is about
//! to go, and a move counts only once a later observation shows the alias there.

use super::further;
use crate::{
    operator::{
        decide::{pass::Pass, revisions::life},
        model::{Area, Event, KubernetesAction, SearchAction},
    },
    protocol::state::Phase,
    search::indices::Indices,
};

/// Asks for the alias to be on the index `to`, and on no other index.
pub fn move_to(pass: &mut Pass, indices: &Indices, to: String) {
    let alias = &pass.names.alias;
    let from: Vec<String> = indices
        .behind(alias)
        .into_iter()
        .map(String::from)
        .collect();
    if from == [to.as_str()] {
        further::keep_declared(pass, indices);
        return;
    }

    let action = if indices.has(alias) {
        let Some(next_step) = replace_concrete_index(pass, indices, &to) else {
            return;
        };
        next_step
    } else {
        SearchAction::MoveAlias {
            changes: further::changes_for_move(pass, indices, &from, &to),
            from: from.clone(),
            to: to.clone(),
        }
    };

    pass.state.moving_from = from.into_iter().next();
    pass.state.moving_to = Some(to);
    pass.act_and_observe(Area::Alias, KubernetesAction::ConfirmSpec);
    pass.act_and_observe(Area::Alias, action);
}

/// Notes a move that the last full pass has asked for, if the alias is seen to have moved. While no
/// index is held, an alias that is found on one of our own indices is adopted.
pub fn recognise(pass: &mut Pass, indices: &Indices) {
    let moving_to = pass.state.moving_to.take();
    let moving_from = pass.state.moving_from.take();
    let Some(live) = pass.view().live_index_in(indices) else {
        return;
    };
    let alias = &pass.names.alias;
    let is_our_move = moving_to.as_deref() == Some(live);
    let live_position = pass
        .position_of_index(live)
        .filter(|&position| pass.state.revisions[position].phase() > Phase::Planned);

    if pass.state.held.as_deref() == Some(live) {
        if is_our_move && indices.behind(alias) == [live] {
            let message =
                format!("Put {alias} back on {live}. To hold it elsewhere, use cutover.pin.");
            pass.raise_event(Event::normal("AliasRestored", message));
        }
    } else if is_our_move {
        let from = pass.state.held.take().or(moving_from);
        announce_move(pass, from.as_deref(), live);
        note_departure(pass, from);
    } else {
        let is_adopted = pass.state.held.is_none() && live_position.is_some();
        if !is_adopted {
            return;
        }
    }

    pass.state.held = Some(live.into());
    if let Some(position) = live_position {
        life::went_live(&mut pass.state.revisions[position]);
    }
}

/// Returns the next action in replacing a concrete index that has the alias's name: first a copy,
/// and then the swap. Only here is an index changed that the pipeline did not make, and only once
/// its copy has been checked.
fn replace_concrete_index(pass: &mut Pass, indices: &Indices, to: &str) -> Option<SearchAction> {
    let copy = &pass.pipeline.spec.cutover.replace_index.as_ref()?.keep_as;
    let was_blocked = indices.get(&pass.names.alias)?.is_set("index.blocks.write");
    let is_our_copy = pass.state.copy.as_ref() == Some(copy);

    // A swap that has been asked for may still land. So a checked copy is never made again, as long
    // as the block that keeps the copy whole has stayed.
    let has_checked_copy = is_our_copy && pass.state.is_copy_checked && indices.has(copy);
    if has_checked_copy && was_blocked {
        return Some(SearchAction::ReplaceIndex {
            to: to.into(),
            changes: further::changes_for_replacement(pass, indices, copy, to),
        });
    }

    pass.state.copy = Some(copy.clone());
    pass.state.is_copy_checked = false;
    Some(SearchAction::CopyIndex {
        copy: copy.clone(),
        replaces_a_copy: is_our_copy,
        was_blocked,
    })
}

fn announce_move(pass: &mut Pass, from: Option<&str>, to: &str) {
    let alias = &pass.names.alias;
    let message = match from {
        Some(from) => format!("Moved {alias} from {from} to {to}."),
        None => format!("Moved {alias} to {to}."),
    };
    pass.raise_event(Event::normal("AliasMoved", message));
}

/// Notes the index that readers have left as the way back. If they have left a concrete index, the
/// way back is that index's copy.
fn note_departure(pass: &mut Pass, from: Option<String>) {
    if let Some(index) = &from
        && let Some(position) = pass.position_of_index(index)
    {
        life::left(pass, position);
    }

    let copy = pass.state.copy.take();
    if let Some(previous) = from.or(copy) {
        pass.state.previous = Some(previous);
    }
}
