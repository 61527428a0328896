//! Finds out which `where` or `required` keeps a row from having a document.

use super::matching::{self, Given};
use crate::{document::plan::Plan, source::exclusion::Exclusion};

/// FROM clauses that narrow a node's rows down, each with what it means if that one is the first to give none.
fn probes(plan: &Plan, index: usize, given: Given) -> Vec<(Exclusion, String)> {
    let rows = |conditions: Vec<String>| matching::rows_where(plan, index, given, "", conditions);
    let mut probes = vec![(
        Exclusion::NoRow(index),
        matching::joined(plan, index, given),
    )];
    let mut met: Vec<_> = matching::filter(&plan.nodes[index]).into_iter().collect();
    if !met.is_empty() {
        probes.push((Exclusion::Where(index), rows(met.clone())));
    }
    for child in plan
        .children(index)
        .filter(|&child| plan.nodes[child].required)
    {
        for (exclusion, from) in self::probes(plan, child, Given::ParentRow) {
            probes.push((
                exclusion,
                rows([met.clone(), vec![format!("exists (select from {from})")]].concat()),
            ));
        }
        met.push(matching::has_row(plan, child));
    }
    probes
}

pub fn all(plan: &Plan) -> Vec<(Exclusion, String)> {
    let probes = probes(plan, 0, Given::Keys).into_iter();
    probes
        .map(|(exclusion, from)| (exclusion, format!("select '' from {from} limit 1")))
        .collect()
}
