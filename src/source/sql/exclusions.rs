//! The statements that find out which `where` or `required` keeps a row from having a document.
//!
//! Each *probe* narrows the root's row down by one more condition. The first that gives no row
//! names the cause.

use super::{
    rows::{Given, NodeRows, RowSyntax},
    stored::ReferenceSet,
};
use crate::{document::plan::Plan, source::exclusion::Exclusion};

struct Probe {
    /// What it means if this probe is the first to give no row.
    exclusion: Exclusion,
    /// What follows FROM in the probe's statement.
    from: String,
}

/// Returns the statements in the order in which they are to be tried.
pub fn all(syntax: &dyn RowSyntax, plan: &Plan) -> Vec<(Exclusion, String)> {
    let root = NodeRows::new(syntax, plan, 0);

    let mut statements = Vec::new();
    for Probe { exclusion, from } in probes(syntax, root, Given::Keys) {
        statements.push((exclusion, format!("select '' from {from} limit 1")));
    }
    statements
}

/// Returns the probes of a node: that it has a row, that the row meets its `where`, and then the
/// probes of each required child.
fn probes(syntax: &dyn RowSyntax, rows: NodeRows, given: Given) -> Vec<Probe> {
    let joined = rows.joined(given);
    let no_references = ReferenceSet::new();
    let mut probes = vec![Probe {
        exclusion: Exclusion::NoRow(rows.index),
        from: joined.clone(),
    }];

    // Each probe includes the conditions that the earlier probes have shown to be met.
    let mut met = Vec::new();
    if let Some(filter) = rows.filter() {
        met.push(filter.sql);
        probes.push(Probe {
            exclusion: Exclusion::Where(rows.index),
            from: rows.meeting(joined.clone(), &no_references, met.clone()),
        });
    }

    for child in rows.required_children() {
        for probe in self::probes(syntax, child, Given::ParentRow) {
            let mut conditions = met.clone();
            conditions.push(syntax.has_any(&probe.from));
            probes.push(Probe {
                exclusion: probe.exclusion,
                from: rows.meeting(joined.clone(), &no_references, conditions),
            });
        }
        met.push(syntax.has_row(child));
    }
    probes
}
