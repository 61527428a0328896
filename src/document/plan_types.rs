//! Visits every type that a plan holds.

use super::{
    plan::{Column, Join, Node, Plan, Target},
    types::Type,
};

impl Plan {
    /// Calls `visit` with the type of each column, output and reference.
    pub fn for_each_type(&mut self, visit: &mut dyn FnMut(&mut Type)) {
        for node in &mut self.nodes {
            visit_node(node, visit);
        }

        let mut columns: Vec<&mut Column> = Vec::new();
        columns.extend(&mut self.id);
        columns.extend(&mut self.range_key);
        if let Some(retention) = &mut self.retention {
            columns.push(&mut retention.column);
        }
        for template in self.id_format.iter_mut().chain(&mut self.routing) {
            columns.extend(&mut template.columns);
        }
        for changed_at in &mut self.changed_at {
            columns.extend(&mut changed_at.key);
            columns.push(&mut changed_at.column);
            columns.extend(&mut changed_at.initial);
        }
        for table in &mut self.tables {
            columns.extend(table.columns.values_mut());
        }
        for cascade in &mut self.cascades {
            for lead in &mut cascade.leads {
                columns.extend(lead.columns.values_mut());
            }
        }

        for column in columns {
            visit_column(column, visit);
        }
    }

    /// Returns each distinct type that the plan holds.
    pub fn types(&self) -> Vec<Type> {
        let mut types = Vec::new();
        self.clone().for_each_type(&mut |ty| {
            if !types.contains(ty) {
                types.push(ty.clone());
            }
        });
        types
    }
}

fn visit_node(node: &mut Node, visit: &mut dyn FnMut(&mut Type)) {
    visit_join(&mut node.join, visit);
    if let Some(junction) = &mut node.through {
        visit_join(&mut junction.join, visit);
    }
    if let Some(ancestors) = &mut node.ancestors {
        visit_join(ancestors, visit);
    }

    if let Some(derived) = &mut node.derived {
        for column in &mut derived.columns {
            visit_column(column, visit);
        }
    }
    for field in &mut node.fields {
        visit(&mut field.ty);
    }
    if let Some(value) = &mut node.value {
        visit(&mut value.ty);
    }
    for aggregate in &mut node.aggregates {
        visit(&mut aggregate.ty);
    }

    for reference in &mut node.references {
        visit(&mut reference.ty);
        if let Target::Parent(column) = &mut reference.target {
            visit_column(column, visit);
        }
    }
}

fn visit_join(join: &mut Join, visit: &mut dyn FnMut(&mut Type)) {
    for column in join.own.iter_mut().chain(&mut join.other) {
        visit_column(column, visit);
    }
}

fn visit_column(column: &mut Column, visit: &mut dyn FnMut(&mut Type)) {
    visit(&mut column.ty);
    if let Some(computed) = &mut column.computed {
        for read in &mut computed.reads {
            visit_column(read, visit);
        }
    }
}
