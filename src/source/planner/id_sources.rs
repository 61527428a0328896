//! Plans the tables from which the key of a view or a query comes.

use super::{
    context::{Planner, column_names},
    draft::IndexPurpose,
    joins::JoinedTable,
};
use crate::{
    api::Reason,
    document::{
        plan::{Column, Following, Hop, IdSource, Join, Node, Path, PathEnd},
        types::Kind,
    },
    source::{
        inference::{Inference, ValueSource},
        schema::{AnalysisDepth, Table},
    },
};

impl Planner<'_> {
    /// Completes what a node holds of its view or query.
    pub fn plan_id_sources(
        &mut self,
        node: &mut Node,
        rows: &Table,
        inference: &Inference,
        is_root: bool,
    ) {
        let mut id_sources = Vec::new();
        if is_root {
            id_sources = self.id_sources(rows, inference).unwrap_or_default();
            self.require_sources_of_routes(rows, &id_sources);
            self.order_range_key(&id_sources);
            for source in &mut id_sources {
                source.is_indexed = self.has_index_for_ids(source);
            }
            let kinds = inference
                .constants
                .iter()
                .filter(|(_, constants)| constants.len() > 1);
            self.draft.kind_columns = kinds.map(|(column, _)| column.clone()).collect();
        }
        for source in inference.key_sources.iter().flatten() {
            self.add_path_of_source(&mut node.following, source);
        }
        if is_root {
            for source in inference.key_sources.iter().flatten() {
                self.add_paths_to_other_spellings(&mut node.following, source);
            }
        }

        if let Some(derived) = &mut node.derived {
            derived.is_read_key_by_key = inference.is_read_key_by_key;
            derived.may_lack_id = is_root && inference.may_lack_key;
            derived.id_sources = id_sources;
        }
    }

    /// Makes sure that a row which gives a key always leads to that key. So when such a row is
    /// deleted its document goes, even if `follows` has declared a path that cannot tell that.
    fn add_path_of_source(&mut self, following: &mut Following, source: &ValueSource) {
        let side = self.read_table(&source.table);
        let Some(columns) = self.inferred_side(side, &source.values) else {
            return;
        };
        if self.is_side_in_events(side.table, &columns) {
            let path = Path {
                table: source.table.clone(),
                end: PathEnd::Key((0..columns.len()).collect()),
                columns,
                hops: Vec::new(),
                is_declared: false,
            };
            self.add_path(following, side.table, path);
        }
    }

    /// Extends each path to all the spellings that a table has of an id.
    ///
    /// Where case is ignored, the rows `a` and `A` form one group, and either can spell its id. A
    /// new row can thus change that id, and no event names the document that must go.
    fn add_paths_to_other_spellings(&mut self, following: &mut Following, source: &ValueSource) {
        let side = self.read_table(&source.table);
        let Some(id) = self.inferred_side(side, &source.values) else {
            return;
        };
        let comparison = self.dialect.grammar().comparison;
        let mut read_columns = id
            .iter()
            .flat_map(Column::reads)
            .filter_map(|read| side.table.column(&read.name));
        let is_loose = read_columns.any(|column| comparison(column).is_loose);
        if !is_loose || side.table.unique_index_within(&source.values).is_some() {
            return;
        }

        for mut path in following.paths.clone() {
            if !matches!(path.end, PathEnd::Key(_)) {
                continue;
            }
            let last_table = path.hops.last().map_or(&path.table, |hop| &hop.table);
            let mut known_tables = self.catalog.tables.values().flatten();
            let Some(from) = known_tables.find(|table| table.name == *last_table) else {
                continue;
            };
            let mut join = Join {
                own: path.last_columns().to_vec(),
                other: id.clone(),
            };
            if !self.can_compare(&mut join, from, side.table) {
                continue;
            }

            *path.last_columns_mut() = join.own;
            path.hops.push(Hop {
                table: source.table.clone(),
                matched: join.other,
                tree: None,
                columns: id.clone(),
            });
            following.paths.push(path);
        }
    }

    /// Returns the root's id sources, unless any of them cannot list its ids in the root's order.
    fn id_sources(&mut self, rows: &Table, inference: &Inference) -> Option<Vec<IdSource>> {
        let id = self.draft.plan.id.clone();
        let routing_columns = self.draft.plan.routing_columns();
        let sources = if routing_columns.is_empty() {
            &inference.key_sources
        } else {
            let names: Vec<String> = routing_columns
                .iter()
                .map(|column| column.name.clone())
                .collect();
            inference.sources_beside_key.get(&names)?
        };

        let mut id_sources = Vec::new();
        for source in sources.as_ref()? {
            let side = self.read_table(&source.table);
            let mut values = self.inferred_side(side, &source.values)?;
            let routing = values.split_off(id.len());
            let mut join = Join {
                own: values,
                other: id.clone(),
            };

            let is_comparable = self.can_compare(&mut join, side.table, rows);
            let mut pairs = join.own.iter().zip(&join.other);
            let sorts_alike = pairs.all(|(value, id)| sorts_as_id(side.table, value, rows, id));
            if !side.table.is_readable || !is_comparable || !sorts_alike {
                return None;
            }

            self.take_side_from_events(side.table, &routing);
            id_sources.push(IdSource {
                table: source.table.clone(),
                id: join.own,
                routing,
                is_indexed: false,
            });
        }
        Some(id_sources)
    }

    /// Only the event of a row can tell the route that its document had before a change.
    fn require_sources_of_routes(&mut self, rows: &Table, id_sources: &[IdSource]) {
        if self.draft.plan.routing.is_none() {
            return;
        }
        let gives_events =
            |source: &IdSource| self.gives_events(self.read_table(&source.table).table);
        let is_followed = self.catalog.analysis_depth == AnalysisDepth::Full;
        if is_followed && (id_sources.is_empty() || !id_sources.iter().all(gives_events)) {
            let problem = format!(
                "the columns of routing must come from the same row of one table as the id of {} \
                 does, since only that row's event tells a former route; route by such a column",
                rows.name
            );
            self.refuse(Reason::UnsupportedKey, problem);
        }
    }

    /// Sorts the range key so that an index serves it: the constants first, and then the columns in
    /// the order of an index of the first source.
    fn order_range_key(&mut self, id_sources: &[IdSource]) {
        let Some(first) = id_sources.first() else {
            return;
        };
        let table = self.read_table(&first.table).table;
        let is_in_id = |name: &String| first.id.iter().any(|value| value.name == *name);
        let leading_in_id =
            |columns: &[String]| columns.iter().take_while(|name| is_in_id(name)).count();
        let index = table
            .indexes
            .iter()
            .rev()
            .max_by_key(|index| leading_in_id(&index.columns));

        let id = &self.draft.plan.id;
        let mut positions: Vec<usize> = (0..id.len()).collect();
        positions.sort_by_key(|&position| {
            let is_constant = id_sources
                .iter()
                .any(|source| source.id[position].reads().is_empty());
            let name = &first.id[position].name;
            let place_in_index =
                index.and_then(|index| index.columns.iter().position(|column| column == name));
            (!is_constant, place_in_index.unwrap_or(usize::MAX))
        });
        self.draft.plan.range_key = positions
            .iter()
            .map(|&position| id[position].clone())
            .collect();
    }

    /// Returns true if an index begins with a source's first value of the range key that is no
    /// constant. Otherwise notes the index as missing.
    fn has_index_for_ids(&mut self, source: &IdSource) -> bool {
        let plan = &self.draft.plan;
        let mut values = Vec::new();
        for column in &plan.range_key {
            let position = plan.id.iter().position(|id| id == column);
            values.extend(position.map(|position| source.id[position].clone()));
        }
        values.retain(|value| !value.reads().is_empty());

        let side: JoinedTable = self.read_table(&source.table);
        let is_indexed = values
            .first()
            .is_some_and(|first| self.is_indexed(side, first));
        if !is_indexed {
            // The table's path may have asked for the same index, with a message about joins.
            let names = column_names(&values);
            let missing = &mut self.draft.missing_indexes;
            missing.retain(|index| index.table != source.table || index.joined_by != names);
            self.note_missing_index(side, &values, IndexPurpose::Id);
        }
        is_indexed
    }
}

/// Returns true if a table's values sort as the ids do that they give, and no row can make them
/// fail.
fn sorts_as_id(table: &Table, value: &Column, rows: &Table, id: &Column) -> bool {
    let is_whole_number = |kind| matches!(kind, Kind::Integer | Kind::Unsigned);
    let are_whole_numbers = is_whole_number(value.ty.kind) && is_whole_number(id.ty.kind);
    // A dialect may name a text's collation as a part of its type.
    let names_a_collation = value.ty.sql.contains(" collate ");
    let are_plain_texts =
        value.ty.kind == Kind::Text && id.ty.kind == Kind::Text && !names_a_collation;
    let has_same_type = are_whole_numbers || are_plain_texts || value.ty.sql == id.ty.sql;

    let collation = |table: &Table, column: &Column| table.column(&column.name)?.collation.clone();
    let own_collation = value.reads().iter().find_map(|read| collation(table, read));
    let has_same_collation = own_collation == collation(rows, id);

    let can_fail = value
        .computed
        .as_ref()
        .is_some_and(|expression| expression.can_fail);
    let is_enum = value.ty.kind == Kind::Enum && id.ty.kind != Kind::Enum;
    has_same_type && has_same_collation && !can_fail && !is_enum
}
