//! Makes paths of an entry's `follows`.

use std::collections::BTreeMap;

use super::{
    context::Planner, draft::IndexPurpose, expressions::ExpressionKey, following::Declaration,
    joins::JoinedTable,
};
use crate::{
    api::Reason,
    document::plan::{Column, Following, Hop, Join, Path, PathEnd},
    source::inference::{Inference, ValueSource},
};

/// The most items of `follows` on one path.
const MAX_VIA: usize = 8;

/// The entry that declared paths lead to.
#[derive(Clone, Copy)]
struct Destination<'d> {
    rows: JoinedTable<'d>,
    /// The id of the root, or the own side of any other entry's join.
    key: &'d [Column],
    /// Whether some parts of the key are enough.
    allows_part_of_key: bool,
    inference: Option<&'d Inference>,
    declarations: &'d [Declaration<'d>],
}

impl Planner<'_> {
    /// Adds the paths of each item of `follows` that has a `join` or `all: true`.
    pub fn follow_declared(
        &mut self,
        following: &mut Following,
        rows: JoinedTable,
        key: &[Column],
        inference: Option<&Inference>,
        declarations: &[Declaration],
    ) {
        let destination = Destination {
            rows,
            key,
            allows_part_of_key: !self.draft.plan.nodes.is_empty(),
            inference,
            declarations,
        };
        for &declaration in declarations {
            let table = declaration.table;
            if !self.gives_events(table) {
                continue;
            }

            // Nothing tells which columns a function reads, so an update of any column counts.
            self.use_table(&declaration.follow.table);
            let is_read_by_query = following.read_tables.contains(&table.name);
            if !is_read_by_query || !following.functions.is_empty() {
                for column in &table.columns {
                    self.use_column(table, &column.name);
                }
            }
            if !is_read_by_query {
                following.read_tables.push(table.name.clone());
            }

            for path in self.declared_paths(declaration, destination, 1) {
                self.add_path(following, table, path);
            }
        }
    }

    fn declared_paths(
        &mut self,
        declaration: Declaration,
        destination: Destination,
        depth: usize,
    ) -> Vec<Path> {
        let follow = declaration.follow;
        let own = JoinedTable {
            written: &follow.table,
            table: declaration.table,
        };
        let everything = path_from(own, Vec::new(), PathEnd::Everything);
        let Some(pairs) = &follow.join else {
            return vec![everything];
        };
        let Some(via) = &follow.via else {
            return self.paths_to_entry(own, pairs, destination);
        };
        if depth > MAX_VIA {
            let problem = format!(
                "under follows, the via of {} goes in a circle, or through over {MAX_VIA} tables; \
                 lead it to the entry",
                follow.table
            );
            self.refuse(Reason::InvalidSpec, problem);
            return Vec::new();
        }

        let mut paths = Vec::new();
        for &next in destination.declarations {
            if next.follow.table != *via || next.follow == follow || next.follow.poll.is_some() {
                continue;
            }
            let other = JoinedTable {
                written: via,
                table: next.table,
            };
            let Some(join) = self.declared_join(own, other, pairs) else {
                break;
            };
            self.note_missing_index(other, &join.other, IndexPurpose::Join);

            let onward_paths = self.declared_paths(next, destination, depth + 1);
            if onward_paths.is_empty() {
                return Vec::new();
            }
            for onward in onward_paths {
                if onward.end == PathEnd::Everything {
                    return vec![everything];
                }
                paths.push(through(own, &join, onward));
            }
        }
        paths
    }

    /// Returns the paths of a `join` against the entry's own columns.
    fn paths_to_entry(
        &mut self,
        own: JoinedTable,
        pairs: &BTreeMap<String, String>,
        destination: Destination,
    ) -> Vec<Path> {
        let Some(join) = self.declared_join(own, destination.rows, pairs) else {
            return Vec::new();
        };
        if let Some(path) = path_to_key(own, &join, destination) {
            return vec![path];
        }

        // A change can take a row out of a view, and that row could not be found there any more.
        // It can still be found in the table that its key comes from.
        let sources = destination.inference.and_then(|inference| {
            let values: Vec<String> = pairs.values().cloned().collect();
            inference.sources_beside_key.get(&values)?.as_ref()
        });
        if let Some(sources) = sources {
            let paths: Option<Vec<Path>> = sources
                .iter()
                .map(|source| self.path_through_source(own, &join, source, destination.key.len()))
                .collect();
            if let Some(paths) = paths {
                return paths;
            }
        }

        self.note_missing_index(destination.rows, &join.other, IndexPurpose::Join);
        vec![path_from(own, join.own, PathEnd::Rows(join.other))]
    }

    /// `source` has the values of the key, and then those that the join matches.
    fn path_through_source(
        &mut self,
        own: JoinedTable,
        declared: &Join,
        source: &ValueSource,
        key_width: usize,
    ) -> Option<Path> {
        let other = self.read_table(&source.table);
        let (key, matched) = source.values.split_at(key_width);
        let mut join = Join {
            own: declared.own.clone(),
            other: self.inferred_side(other, matched)?,
        };
        if !self.can_compare(&mut join, own.table, other.table) {
            return None;
        }
        self.note_missing_index(other, &join.other, IndexPurpose::Join);

        let whole_key = PathEnd::Key((0..key_width).collect());
        let onward = path_from(other, self.inferred_side(other, key)?, whole_key);
        Some(through(own, &join, onward))
    }

    fn declared_join(
        &mut self,
        own: JoinedTable,
        other: JoinedTable,
        pairs: &BTreeMap<String, String>,
    ) -> Option<Join> {
        let key = ExpressionKey::Follows;
        let own_names: Vec<String> = pairs.keys().cloned().collect();
        let other_names: Vec<String> = pairs.values().cloned().collect();

        let problems_before = self.draft.problems.len();
        let own_side = self.plan_side(own, &own_names, key);
        let other_side = self.plan_side(other, &other_names, key);
        let mut join = Join {
            own: own_side?,
            other: other_side?,
        };
        self.make_pairs_comparable(&mut join, own.table, other.table);
        self.check_join_form(&join, own.table, key);
        (self.draft.problems.len() == problems_before).then_some(join)
    }
}

/// Returns the path of a join whose other side is the entry's key, or enough of it.
fn path_to_key(own: JoinedTable, join: &Join, destination: Destination) -> Option<Path> {
    let mut pairs = Vec::new();
    for (column, other) in join.own.iter().zip(&join.other) {
        let position = destination
            .key
            .iter()
            .position(|part| part.name == other.name)?;
        pairs.push((position, column.clone()));
    }
    pairs.sort_by_key(|(position, _)| *position);
    pairs.dedup_by_key(|(position, _)| *position);
    if pairs.len() < destination.key.len() && !destination.allows_part_of_key {
        return None;
    }

    let (positions, columns) = pairs.into_iter().unzip();
    Some(path_from(own, columns, PathEnd::Key(positions)))
}

fn path_from(own: JoinedTable, columns: Vec<Column>, end: PathEnd) -> Path {
    Path {
        table: own.table.name.clone(),
        columns,
        hops: Vec::new(),
        end,
        is_declared: true,
    }
}

/// Returns the path that joins the table of `onward`, and then goes on as that path does.
fn through(own: JoinedTable, join: &Join, onward: Path) -> Path {
    let mut path = path_from(own, join.own.clone(), onward.end);
    path.hops.push(Hop {
        table: onward.table,
        matched: join.other.clone(),
        tree: None,
        columns: onward.columns,
    });
    path.hops.extend(onward.hops);
    path
}
