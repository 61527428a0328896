//! Makes paths of the routes that `inference` has found, by giving their values types.

use super::{
    context::Planner,
    draft::IndexPurpose,
    expressions::ExpressionKey,
    joins::{self, JoinedTable},
};
use crate::{
    document::plan::{Column, Following, Hop, IdPart, Join, Path, PathEnd, TableName},
    source::{
        inference::{Inference, Route, TableRoutes},
        schema::Table,
    },
};

impl Planner<'_> {
    /// Adds a path for each route of a table. Returns true if the table then has a path from every
    /// place at which it is read. `id_parts` is set for the root, and has the parts of its id that
    /// a path need not give.
    pub fn add_inferred_paths(
        &mut self,
        following: &mut Following,
        table: &Table,
        routes: &TableRoutes,
        id_parts: Option<&[IdPart]>,
    ) -> bool {
        let mut has_every_path = !routes.lacks_a_route;
        for route in &routes.routes {
            let end = match id_parts {
                Some(parts) => end_at_root(route, self.draft.plan.id.len(), parts),
                None => Some(PathEnd::Key(route.positions.clone())),
            };
            match end.and_then(|end| self.path_of(route, end)) {
                Some(path) => self.add_path(following, table, path),
                None => has_every_path = false,
            }
        }
        has_every_path
    }

    /// Returns the parts of the root's id that come from one of these tables.
    pub fn id_parts_from(&mut self, inference: &Inference, tables: &[&TableName]) -> Vec<IdPart> {
        let mut parts = Vec::new();
        for (position, source) in inference.part_sources.iter().enumerate() {
            if let Some(source) = source
                && tables.contains(&&source.table)
                && let Some(mut values) =
                    self.inferred_side(self.read_table(&source.table), &source.values)
            {
                parts.push(IdPart {
                    position,
                    table: source.table.clone(),
                    value: values.remove(0),
                });
            }
        }
        parts
    }

    /// Plans some values that were inferred. Returns `None` if the database has refused one, and
    /// reports nothing, since the user has not written it so.
    pub fn inferred_side(&mut self, side: JoinedTable, values: &[String]) -> Option<Vec<Column>> {
        for value in values {
            let is_expression = joins::is_expression(side.table, value);
            if is_expression && !self.can_be_on_a_path(side.site(), value) {
                return None;
            }
        }
        self.plan_side(side, values, ExpressionKey::Follows)
    }

    /// Has the dialect adjust each pair of a join. Returns false if a pair cannot be compared.
    pub fn can_compare(&self, join: &mut Join, own_table: &Table, other_table: &Table) -> bool {
        let mut pairs = join.own.iter_mut().zip(&mut join.other);
        pairs.all(|(own, other)| {
            let agreed = self.dialect.agree((own_table, own), (other_table, other));
            agreed.is_ok()
        })
    }

    fn path_of(&mut self, route: &Route, end: PathEnd) -> Option<Path> {
        let mut from = self.read_table(&route.table);
        let mut path = Path {
            table: route.table.clone(),
            columns: self.inferred_side(from, &route.values)?,
            hops: Vec::new(),
            end,
            is_declared: false,
        };
        self.note_missing_index(from, &path.columns, IndexPurpose::Join);

        for hop in &route.hops {
            let next = self.read_table(&hop.table);
            let arriving = path.last_columns_mut();
            let mut join = Join {
                own: arriving.clone(),
                other: self.inferred_side(next, &hop.matched)?,
            };
            if !self.can_compare(&mut join, from.table, next.table) {
                return None;
            }
            *arriving = join.own;
            self.note_missing_index(next, &join.other, IndexPurpose::Join);

            let mut tree = None;
            if let Some((own, other)) = &hop.tree {
                let step = Join {
                    own: self.inferred_side(next, own)?,
                    other: self.inferred_side(next, other)?,
                };
                self.note_missing_index(next, &step.other, IndexPurpose::Join);
                tree = Some(step);
            }
            path.hops.push(Hop {
                table: hop.table.clone(),
                matched: join.other,
                tree,
                columns: self.inferred_side(next, &hop.values)?,
            });
            from = next;
        }
        Some(path)
    }
}

/// Returns how a route gives whole ids of `width` parts, or `None` if it cannot.
fn end_at_root(route: &Route, width: usize, id_parts: &[IdPart]) -> Option<PathEnd> {
    let positions = route.positions.clone();
    if positions.len() == width {
        return Some(PathEnd::Key(positions));
    }

    let mut other_parts = id_parts.to_vec();
    other_parts.retain(|part| !positions.contains(&part.position));
    if positions.len() + other_parts.len() < width {
        return None;
    }
    Some(PathEnd::PartOfId {
        positions,
        other_parts,
    })
}
