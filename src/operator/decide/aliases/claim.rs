//! Checks whether the alias can ever be this pipeline's. Nothing is built until it can.

use crate::{
    api::Reason,
    fault::Fault,
    operator::{
        decide::pass::Pass,
        model::{Area, SearchObservation, View},
    },
    search::indices::Indices,
};

/// Notes a finding if something stands between the pipeline and its alias.
pub fn check(pass: &mut Pass) {
    let Some(search) = pass.observed.search.last() else {
        return;
    };
    if let Some(conflict) = conflict(pass.view(), search) {
        pass.note_finding(Area::Claim, conflict);
    }
}

fn conflict(view: View, search: &SearchObservation) -> Option<Fault> {
    let alias = &view.names.alias;

    if let Some(winner) = search.rivals.iter().find(|rival| rival.wins) {
        let message = format!(
            "Pipeline {} has the alias {alias}. Delete one of the two.",
            winner.owner
        );
        return Some(Fault::new(Reason::AliasConflict, message));
    }

    let behind_alias = search.indices.behind(alias);
    if behind_alias.len() > 1 && view.state.held.is_none() {
        let message = format!(
            "The alias {alias} is on several indices ({}). Leave it on one.",
            behind_alias.join(", ")
        );
        return Some(Fault::new(Reason::AliasConflict, message));
    }

    if search.indices.has(alias) {
        let problem = obstacle_to_replacing(view, &search.indices)?;
        let message = format!("{alias} is an index, not an alias. {problem}");
        return Some(Fault::new(Reason::AliasIsIndex, message));
    }
    None
}

/// Says why the concrete index that has the alias's name cannot be replaced, and what to do.
fn obstacle_to_replacing(view: View, indices: &Indices) -> Option<String> {
    let Some(replace_index) = &view.spec().cutover.replace_index else {
        let advice = "Set cutover.replaceIndex.keepAs to the name of a copy, and it is copied and \
                      replaced at the cut-over.";
        return Some(advice.into());
    };

    let copy = &replace_index.keep_as;
    let is_our_copy = view.state.copy.as_ref() == Some(copy);
    if indices.has(copy) && !is_our_copy {
        return Some(format!(
            "It cannot be copied to {copy}, which exists. Give cutover.replaceIndex.keepAs another \
             name."
        ));
    }
    None
}
