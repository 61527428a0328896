//! The paths by which a table's rows reach documents, and whether a cascade's event covers them.

use std::collections::BTreeSet;

use super::effects::RowChange;
use crate::{
    document::plan::{CascadeTrace, Column, Join, Path, Plan, TableName},
    source::mysql::{catalog::table::CascadeRule, types},
};

/// One path by which a table's rows reach documents.
pub struct DocumentPath<'a> {
    pub table: &'a TableName,
    /// The table's values that lead on: its side of a join, or the root's id and routing columns.
    side: Vec<Column>,
    /// The table from whose rows these rows hang, if that table leads to the same documents.
    parent: Option<Parent<'a>>,
    /// Is set if the spelling of the side's values matters, as it does for an id or a route. A
    /// value that is merely equal will then not do.
    needs_exact_spelling: bool,
    /// Is set if something is computed from the side's values, so that a null leads somewhere too.
    is_evaluated: bool,
}

struct Parent<'a> {
    table: &'a TableName,
    /// The child's side of the join, and then the parent's.
    sides: (&'a [Column], &'a [Column]),
}

/// Returns every path in a plan.
pub fn paths_of(plan: &Plan) -> Vec<DocumentPath<'_>> {
    let mut paths = vec![DocumentPath::of_root(plan)];
    for source in plan.derived_root().iter().flat_map(|root| &root.id_sources) {
        paths.push(DocumentPath {
            table: &source.table,
            side: [&source.id[..], &source.routing].concat(),
            ..DocumentPath::of_root(plan)
        });
    }
    for node in &plan.nodes {
        paths.extend(node.following.paths.iter().map(DocumentPath::of_path));
        let Some(parent) = node.parent else {
            continue;
        };

        let mut above = &plan.nodes[parent].table;
        if let Some(junction) = &node.through {
            let path = DocumentPath::of_join(&junction.table, &junction.join, Some(above));
            paths.push(path);
            above = &junction.table;
        }

        match &node.ancestors {
            None => paths.push(DocumentPath::of_join(&node.table, &node.join, Some(above))),
            // An ancestor belongs to a document by the rows below it, and so hangs from no parent.
            Some(step) => {
                paths.push(DocumentPath::of_join(&node.table, &node.join, None));
                paths.push(DocumentPath::of_join(&node.table, step, None));
            }
        }
    }
    paths
}

impl<'a> DocumentPath<'a> {
    /// Returns true if the rows hang from their parent by this rule's very foreign key.
    pub fn hangs_by(&self, rule: &CascadeRule) -> bool {
        let Some(Parent {
            table,
            sides: (own_side, other_side),
        }) = self.parent
        else {
            return false;
        };
        if *table != rule.key.target {
            return false;
        }

        let mut joined_pairs = BTreeSet::new();
        for (own, other) in own_side.iter().zip(other_side) {
            if own.computed.is_none() && other.computed.is_none() {
                joined_pairs.insert((&own.name, &other.name));
            }
        }
        let mut key_pairs = rule.key.columns.iter().zip(&rule.key.target_columns);
        key_pairs.all(|pair| joined_pairs.contains(&pair))
    }

    /// Returns true if the event tells enough of the changed rows to follow this path from them.
    pub fn can_be_followed(&self, trace: &CascadeTrace, change: RowChange) -> bool {
        // An update may set the columns to null, and the event does not tell where that leads.
        if change == RowChange::Update && self.is_evaluated {
            return false;
        }

        let mut read_columns = self.side.iter().flat_map(Column::reads);
        read_columns.all(|column| match trace.columns.get(&column.name) {
            Some(known) => !self.needs_exact_spelling || types::has_one_spelling(&known.ty),
            None => false,
        })
    }

    fn of_root(plan: &'a Plan) -> Self {
        Self {
            table: &plan.nodes[0].table,
            side: [&plan.id[..], plan.routing_columns()].concat(),
            parent: None,
            needs_exact_spelling: true,
            is_evaluated: plan.routing.is_some(),
        }
    }

    fn of_path(path: &'a Path) -> Self {
        let is_evaluated = path
            .columns
            .iter()
            .any(|column| column.computed.is_some() || column.ty.array);
        // A row of a tree belongs to a document by the rows below it, and so hangs from no parent.
        let first_hop = path.hops.first().filter(|hop| hop.tree.is_none());
        Self {
            table: &path.table,
            side: path.columns.clone(),
            parent: first_hop.map(|hop| Parent {
                table: &hop.table,
                sides: (&path.columns, &hop.matched),
            }),
            needs_exact_spelling: is_evaluated,
            is_evaluated,
        }
    }

    fn of_join(table: &'a TableName, join: &'a Join, parent: Option<&'a TableName>) -> Self {
        let is_evaluated = join
            .own
            .iter()
            .any(|column| column.computed.is_some() || column.ty.array);
        Self {
            table,
            side: join.own.clone(),
            parent: parent.map(|table| Parent {
                table,
                sides: (&join.own, &join.other),
            }),
            needs_exact_spelling: is_evaluated,
            is_evaluated,
        }
    }
}
