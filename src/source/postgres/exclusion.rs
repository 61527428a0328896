//! Finds out which `where` or `required` keeps a row from having a document.

use super::{
    matching::{self, Given},
    snapshot::{ReadError, Snapshot},
};
use crate::document::{key::Key, plan::Plan};

/// Each holds a position among the plan's nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exclusion {
    /// The root has no such row, or a required entry has none that joins.
    NoRow(usize),
    /// No row of the root, or of a required entry, meets its `where`.
    Where(usize),
}

/// FROM clauses that narrow a node's rows down, each with what it means if that one is the first to give none.
fn probes(plan: &Plan, index: usize, given: Given) -> Vec<(Exclusion, String)> {
    let rows = |conditions: Vec<String>| matching::rows_where(plan, index, given, "", conditions);
    let mut probes = vec![(Exclusion::NoRow(index), matching::joined(plan, index, given))];
    let mut met: Vec<_> = matching::filter(&plan.nodes[index]).into_iter().collect();
    if !met.is_empty() {
        probes.push((Exclusion::Where(index), rows(met.clone())));
    }
    for child in plan.children(index).filter(|&child| plan.nodes[child].required) {
        for (exclusion, from) in self::probes(plan, child, Given::ParentRow) {
            probes.push((exclusion, rows([met.clone(), vec![format!("exists (select from {from})")]].concat())));
        }
        met.push(matching::has_row(plan, child));
    }
    probes
}

/// `None` if nothing does.
pub async fn find(snapshot: &Snapshot, plan: &Plan, key: &Key) -> Result<Option<Exclusion>, ReadError> {
    for (exclusion, from) in probes(plan, 0, Given::Keys) {
        let query = format!("select '' from {from} limit 1");
        if snapshot.look_up(&query, &plan.id, std::slice::from_ref(key)).await?.all().await?.is_empty() {
            return Ok(Some(exclusion));
        }
    }
    Ok(None)
}
