//! Plans how an entry's rows are found from its parent's rows: by its join, through a junction, and
//! up a chain of ancestors.

use std::collections::BTreeMap;

use super::{
    context::{Planner, RowsPerParent},
    draft::IndexPurpose,
    expressions::{CheckedExpression, ExpressionKey, ExpressionSite},
    joins::{self, JoinedTable},
};
use crate::{
    api::{Entry, Reason},
    document::plan::{Column, Join, JoinExpression, Junction, Node},
    source::schema::Table,
};

impl Planner<'_> {
    /// Fills in a node's joins, and returns how many rows they can find for one row of the parent.
    pub fn link_to_parent(
        &mut self,
        node: &mut Node,
        entry: &Entry,
        table: &Table,
        parent: &Entry,
    ) -> Option<RowsPerParent> {
        let own = JoinedTable {
            written: entry.relation(),
            table,
        };
        let parent = JoinedTable {
            written: parent.relation(),
            table: self.catalog.tables[parent.relation()].as_ref().ok()?,
        };
        for (_, column) in node.parent_columns() {
            self.use_column(parent.table, &column.name);
        }

        // The entry joins its junction if it has one, and otherwise its parent.
        let mut other = parent;
        let mut is_unique = true;
        if let Some(through) = &entry.through {
            let junction = JoinedTable {
                written: &through.table,
                table: self.use_table(&through.table)?,
            };
            if junction.table.is_derived() {
                let problem = "through takes only a table; give the entry a query that joins the \
                               view, and remove through";
                self.refuse(Reason::UnsupportedTable, problem);
            }
            let filter = self.plan_filter(junction.site(), through.filter.as_deref());
            let given = through.join.as_ref();
            let join = self.plan_join(junction, parent, given, ExpressionKey::ThroughJoin)?;

            let filter_terms = self.terms(junction.site(), filter.as_deref());
            is_unique = self.finds_at_most_one_row(junction, &join, filter_terms);
            node.through = Some(Junction {
                table: junction.table.name.clone(),
                join,
                filter,
            });
            other = junction;
        }

        node.join = self.plan_join(own, other, entry.join.as_ref(), ExpressionKey::Join)?;
        let filter_terms = self.terms(ExpressionSite::of_entry(entry), node.filter.as_deref());
        is_unique &= self.finds_at_most_one_row(own, &node.join, filter_terms);
        let rows_per_parent = if is_unique {
            RowsPerParent::AtMostOne
        } else {
            RowsPerParent::Many
        };

        if let Some(pairs) = &entry.ancestors {
            node.ancestors = Some(self.plan_ancestors(own, pairs, rows_per_parent)?);
        }
        Some(rows_per_parent)
    }

    /// Plans the step from a row to the row above it. `first_rows` is how many rows the entry's own
    /// join can find, from which the chain starts.
    fn plan_ancestors(
        &mut self,
        own: JoinedTable,
        pairs: &BTreeMap<String, String>,
        first_rows: RowsPerParent,
    ) -> Option<Join> {
        if own.table.is_derived() {
            let problem = "ancestors takes only a table; write a recursive query in its place";
            self.refuse(Reason::UnsupportedTable, problem);
            return None;
        }

        // Both sides must be plain columns here, although other joins may have expressions.
        let mut names = Vec::new();
        for (key, pointer) in pairs {
            names.push(key.clone());
            names.push(pointer.clone());
        }
        self.use_columns(own.table, &names)?;

        let step = self.plan_join(own, own, Some(pairs), ExpressionKey::Ancestors)?;
        if first_rows == RowsPerParent::Many || !self.finds_at_most_one_row(own, &step, &[]) {
            let problem = "ancestors needs one row at each step; join by a unique key, and write \
                           {key: column that points at the row above}";
            self.refuse(Reason::InvalidJoin, problem);
        }
        Some(step)
    }

    /// Plans one join, by the pairs that are `given` under `key` or else by a foreign key.
    fn plan_join(
        &mut self,
        own: JoinedTable,
        other: JoinedTable,
        given: Option<&BTreeMap<String, String>>,
        key: ExpressionKey,
    ) -> Option<Join> {
        let names = match joins::names(own.table, other.table, given, key) {
            Ok(names) => names,
            Err(problem) => {
                self.refuse(Reason::InvalidJoin, problem);
                return None;
            }
        };

        // Both sides are planned before either can end this function, so that both report problems.
        let own_side = self.plan_side(own, &names.own, key);
        let other_side = self.plan_side(other, &names.other, key);
        let mut join = Join {
            own: own_side?,
            other: other_side?,
        };

        self.make_pairs_comparable(&mut join, own.table, other.table);
        self.check_join_form(&join, own.table, key);

        self.take_side_from_events(own.table, &join.own);
        self.note_missing_index(own, &join.own, IndexPurpose::Join);
        self.note_missing_index(other, &join.other, IndexPurpose::Join);
        Some(join)
    }

    /// Plans the columns and expressions on one side of a join, and reports the problems of each.
    pub fn plan_side(
        &mut self,
        side: JoinedTable,
        names: &[String],
        key: ExpressionKey,
    ) -> Option<Vec<Column>> {
        let mut columns = Vec::new();
        for name in names {
            let column = if joins::is_expression(side.table, name) {
                self.plan_join_expression(side, name, key)
            } else {
                self.use_column(side.table, name)
            };
            columns.push(column);
        }
        columns.into_iter().collect()
    }

    fn plan_join_expression(
        &mut self,
        side: JoinedTable,
        text: &str,
        key: ExpressionKey,
    ) -> Option<Column> {
        let CheckedExpression { sql, analysis } = self.use_expression(side.site(), key, text)?;

        let reads = analysis
            .columns
            .iter()
            .filter_map(|name| side.table.column(name))
            .map(|column| column.with_collation())
            .collect();
        // An index on the expression has computed it for every row, so no row can make it fail.
        // Rows on which it fails can be looked for only in a table.
        let can_fail = analysis.can_fail
            && !side.table.has_index_on(&analysis.terms)
            && !side.table.is_derived();
        let expression = JoinExpression {
            table: side.table.name.clone(),
            sql,
            reads,
            can_fail,
        };

        Some(Column {
            computed: Some(Box::new(expression)),
            ..Column::new(text, analysis.ty.clone())
        })
    }

    /// Has the dialect adjust each pair of a join, and reports the pairs that cannot be compared.
    pub fn make_pairs_comparable(
        &mut self,
        join: &mut Join,
        own_table: &Table,
        other_table: &Table,
    ) {
        for (own, other) in join.own.iter_mut().zip(&mut join.other) {
            if let Err(problem) = self.dialect.agree((own_table, own), (other_table, other)) {
                let problem = format!(
                    "{}.{} cannot join {}.{}: {problem}",
                    own_table.name, own.name, other_table.name, other.name
                );
                self.refuse(Reason::InvalidJoin, problem);
            }
        }
    }

    /// Makes sure that a join has at most one array, and reads some column of its own table.
    pub fn check_join_form(&mut self, join: &Join, own_table: &Table, key: ExpressionKey) {
        let columns = join.own.iter().chain(&join.other);
        let array_count = columns.filter(|column| column.ty.array).count();
        if array_count > 1 {
            let problem = format!("{key} has two arrays; keep one, and put the other in where");
            self.refuse(Reason::InvalidJoin, problem);
        }

        if join.own.iter().all(|column| column.reads().is_empty()) {
            let problem = format!("{key} reads no column of {}; name one", own_table.name);
            self.refuse(Reason::InvalidJoin, problem);
        }
    }
}
