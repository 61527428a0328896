//! The lookups that follow a path: from a table that a view or a query reads, to document ids.

use std::slice;

use super::{
    ids,
    lookups::{Links, LookupWriter},
};
use crate::{
    document::plan::{Column, IdPart, Path, PathEnd},
    source::{statements::Lookup, text::list},
};

impl LookupWriter<'_> {
    /// Returns the lookup for one path of the node at `index`.
    pub fn of_path(&self, index: usize, path: &Path) -> Lookup {
        if path.end == PathEnd::Everything {
            let mut lookup = Lookup::of_query(index, &path.table, ids::all(self.syntax, self.plan));
            lookup.gap = self.gap_of_listing_all(index, &format!("a change in {}", path.table));
            return lookup;
        }

        let mut lookup = self.up_to_links(index, &path.table, &path.columns);
        if !path.hops.is_empty() || !self.are_ids(index, path) {
            let links = self.syntax.passed_links(&lookup.links);
            lookup.sql = Some(self.ids_by_path(index, path, links));
        } else if index == 0 {
            lookup.sql = self.syntax.respell_ids(self.plan);
            if lookup.sql.is_some() {
                lookup.links.clone_from(&self.plan.id);
            }
        }
        lookup
    }

    /// Returns a query for ids, from the values with which a path begins.
    pub fn ids_by_path(&self, index: usize, path: &Path, mut links: Links) -> String {
        let syntax = self.syntax;
        for hop in &path.hops {
            let rows = syntax.rows_among(&syntax.table(&hop.table), &hop.matched, &links);
            links = match &hop.tree {
                Some(step) => syntax.links_with_descendants(&hop.table, &hop.columns, step, &rows),
                None => syntax.links_of(&hop.columns, &rows),
            };
        }

        let node = &self.plan.nodes[index];
        match &path.end {
            PathEnd::Key(_) if self.are_ids(index, path) => {
                syntax.select_links(path.last_columns(), &links)
            }
            PathEnd::Key(positions) => {
                self.ids_by_matching(index, &pick(&node.join.other, positions), &links)
            }
            PathEnd::PartOfId {
                positions,
                other_parts,
            } => {
                let known_parts = syntax.select_links(path.last_columns(), &links);
                self.with_other_parts(&known_parts, positions, other_parts)
            }
            PathEnd::Rows(matched) => {
                let rows = syntax.rows_among(&syntax.rows_of(node), matched, &links);
                self.ids_of_rows(index, &rows)
            }
            PathEnd::Everything => ids::all(syntax, self.plan),
        }
    }

    /// Returns the cause of a gap if listing all ids would miss those that have just left the
    /// root. That happens if they can be listed only from the root's own query.
    pub fn gap_of_listing_all(&self, index: usize, change: &str) -> Option<String> {
        let root = self.plan.derived_root()?;
        if index != 0 || !root.id_sources.is_empty() {
            return None;
        }
        Some(format!(
            "{change} may have removed documents, whose ids no single table gives"
        ))
    }

    /// Returns a query for whole ids, from a query for the parts at some positions.
    fn with_other_parts(
        &self,
        known_parts: &str,
        positions: &[usize],
        other_parts: &[IdPart],
    ) -> String {
        let syntax = self.syntax;
        let name_of = |position: usize| syntax.alias(&format!("part{position}"));

        let names = list(positions.iter().copied().map(name_of));
        let mut from = format!("({known_parts}) as {} ({names})", syntax.alias("known"));
        for IdPart {
            position,
            table,
            value,
        } in other_parts
        {
            let text = list(syntax.key_texts(slice::from_ref(value)));
            from += &format!(
                " cross join (select distinct {text} as {} from {}) as {}",
                name_of(*position),
                syntax.table(table),
                syntax.alias(&format!("values{position}"))
            );
        }
        format!(
            "select {} from {from}",
            list((0..self.plan.id.len()).map(name_of))
        )
    }

    /// Returns true if the last values of a path are the ids of documents.
    fn are_ids(&self, index: usize, path: &Path) -> bool {
        let PathEnd::Key(positions) = &path.end else {
            return false;
        };
        if index == 0 {
            return true;
        }

        let node = &self.plan.nodes[index];
        let id = &self.plan.id;
        let mut pairs = path.last_columns().iter().zip(id);
        node.parent == Some(0)
            && node.through.is_none()
            && pick(&node.join.other, positions) == *id
            && pairs.all(|(side, id)| self.syntax.is_spelt_as_id(side, id))
    }
}

/// Returns the columns at these positions.
pub(super) fn pick(columns: &[Column], positions: &[usize]) -> Vec<Column> {
    positions
        .iter()
        .map(|&position| columns[position].clone())
        .collect()
}
