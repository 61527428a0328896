//! How an entry's rows are found from its parent's.

use std::collections::BTreeMap;

use super::{
    context::{MissingIndex, Planner, column_names},
    joins,
};
use crate::{
    api::{Entry, Reason},
    document::plan::{Column, Join, JoinExpression, Junction, Node},
    source::schema::{Analysis, AnalysisDepth, Table},
};

/// A table, with the name that the spec uses for it.
type Named<'a> = (&'a str, &'a Table);

impl<'a> Planner<'a> {
    /// Says whether a parent row is known to have at most one row of the node.
    pub(super) fn link(
        &mut self,
        node: &mut Node,
        entry: &Entry,
        table: &Table,
        parent: &Entry,
    ) -> Option<bool> {
        let own = (&*entry.table, table);
        let mut other = (
            &*parent.table,
            self.catalog.tables[&parent.table].as_ref().ok()?,
        );
        for (_, column) in node.parent_columns() {
            self.column(other.1, &column.name);
        }
        let mut unique = true;
        if let Some(through) = &entry.through {
            let junction = (&*through.table, self.table(&through.table)?);
            let filter = self.filter(None, &through.table, through.filter.as_ref());
            let join = self.join(junction, other, through.join.as_ref(), "through.join")?;
            unique = self.is_unique(junction, &join, self.terms(None, junction, filter.as_ref()));
            node.through = Some(Junction {
                table: junction.1.name.clone(),
                join,
                filter,
            });
            other = junction;
        }
        node.join = self.join(own, other, entry.join.as_ref(), "join")?;
        unique &= self.is_unique(
            own,
            &node.join,
            self.terms(Some(&entry.name), own, node.filter.as_ref()),
        );
        if let Some(pairs) = &entry.ancestors {
            let named: Vec<_> = pairs
                .iter()
                .flat_map(|(id, up)| [id.clone(), up.clone()])
                .collect();
            self.columns(table, &named)?;
            let step = self.join(own, own, Some(pairs), "ancestors")?;
            if !unique || !self.is_unique(own, &step, &[]) {
                let fix =
                    "join by a unique key, and write {key: column that points at the row above}";
                self.refuse(
                    Reason::InvalidJoin,
                    format!("ancestors needs one row at each step; {fix}"),
                );
            }
            node.ancestors = Some(step);
        }
        Some(unique)
    }

    fn join(
        &mut self,
        own: Named,
        other: Named,
        given: Option<&BTreeMap<String, String>>,
        key: &str,
    ) -> Option<Join> {
        let (own_names, other_names) = self.accept(joins::pairs(own.1, other.1, given, key))?;
        let (ours, theirs) = (
            self.side(own, &own_names, key),
            self.side(other, &other_names, key),
        );
        let mut join = Join {
            own: ours?,
            other: theirs?,
        };
        for (ours, theirs) in join.own.iter_mut().zip(&mut join.other) {
            if let Err(problem) = self.dialect.agree((own.1, ours), (other.1, theirs)) {
                let pair = format!(
                    "{}.{} cannot join {}.{}",
                    own.1.name, ours.name, other.1.name, theirs.name
                );
                self.refuse(Reason::InvalidJoin, format!("{pair}: {problem}"));
            }
        }
        if join
            .own
            .iter()
            .chain(&join.other)
            .filter(|column| column.ty.array)
            .count()
            > 1
        {
            self.refuse(
                Reason::InvalidJoin,
                format!("{key} has two arrays; keep one, and put the other in where"),
            );
        }
        if join.own.iter().all(|column| column.reads().is_empty()) {
            self.refuse(
                Reason::InvalidJoin,
                format!("{key} reads no column of {}; name one", own.1.name),
            );
        }
        for column in &join.own {
            let is_plain = column.computed.is_none() && !column.ty.array;
            match is_plain {
                true => self.follow(own.1, column.reads()),
                false => self.follow_if(own.1, column.reads(), |dialect, ty| {
                    dialect.can_be_input(ty)
                }),
            }
        }
        self.note_missing_index(own, &join.own);
        self.note_missing_index(other, &join.other);
        Some(join)
    }

    fn side(
        &mut self,
        (written, table): Named,
        names: &[String],
        key: &str,
    ) -> Option<Vec<Column>> {
        let each = |name: &String| {
            if !joins::is_expression(table, name) {
                return self.column(table, name);
            }
            let (sql, analysis) = self.expression(None, written, key, name)?;
            let reads = analysis
                .columns
                .iter()
                .filter_map(|name| table.column(name));
            let computed = JoinExpression {
                table: table.name.clone(),
                sql,
                reads: reads.map(|column| column.with_collation()).collect(),
                // An index has computed it for every row.
                can_fail: analysis.can_fail && table.indexes_on(&analysis.terms).next().is_none(),
            };
            Some(Column {
                computed: Some(Box::new(computed)),
                ..Column::new(name, analysis.ty.clone())
            })
        };
        names
            .iter()
            .map(each)
            .collect::<Vec<_>>()
            .into_iter()
            .collect()
    }

    fn analysis(
        &self,
        entry: Option<&str>,
        (written, _): Named,
        sql: &str,
    ) -> Option<&'a Analysis> {
        self.catalog.analysis(entry, written, sql)?.as_ref().ok()
    }

    fn terms(&self, entry: Option<&str>, table: Named, sql: Option<&String>) -> &'a [String] {
        sql.and_then(|sql| self.analysis(entry, table, sql))
            .map_or(&[], |analysis| &analysis.terms)
    }

    fn terms_of(&self, table: Named, column: &Column) -> &'a [String] {
        self.terms(
            None,
            table,
            column.computed.as_ref().map(|computed| &computed.sql),
        )
    }

    /// Whether the join finds at most one row of the table among those that meet a filter's terms.
    fn is_unique(&self, table: Named, join: &Join, terms: &[String]) -> bool {
        // Without an expression's terms, an index that may prove this is taken on trust. If a parent
        // does have several rows, it gets the first by their key.
        if self.catalog.analysis_depth == AnalysisDepth::TypeOnly
            && table.1.has_unique_index_with_terms()
        {
            return true;
        }
        let single = join
            .own
            .iter()
            .zip(&join.other)
            .filter(|(own, other)| !own.ty.array && !other.ty.array);
        let single: Vec<_> = single.map(|(own, _)| own.clone()).collect();
        let has_unique_index = |column| {
            table
                .1
                .indexes_on(self.terms_of(table, column))
                .any(|index| index.unique)
        };
        table.1.is_unique_where(&column_names(&single), terms)
            || single.iter().any(has_unique_index)
    }

    fn note_missing_index(&mut self, table: Named, side: &[Column]) {
        let mut side: Vec<_> = side
            .iter()
            .filter(|column| !column.reads().is_empty())
            .cloned()
            .collect();
        let is_indexed = |column: &Column| match &column.computed {
            Some(_) => table
                .1
                .indexes_on(self.terms_of(table, column))
                .next()
                .is_some(),
            None if column.ty.array => table.1.has_inverted_index(&column.name),
            None => table.1.is_indexed_by(std::slice::from_ref(&column.name)),
        };
        // A tenant's column is often indexed, and narrows little.
        if let Some(array) = side.iter().find(|column| column.ty.array) {
            side = vec![array.clone()];
        }
        if side.is_empty() || side.iter().any(is_indexed) {
            return;
        }
        let can_be_indexed = |column: &&Column| match &column.computed {
            Some(computed) => self
                .analysis(None, table, &computed.sql)
                .is_some_and(|analysis| analysis.is_immutable),
            None => true,
        };
        let parts: Vec<_> = side.iter().filter(can_be_indexed).collect();
        self.draft.missing_indexes.insert(MissingIndex {
            table: table.1.name.clone(),
            joined_by: column_names(&side),
            definition: self.dialect.index_definition(&parts),
            can_refuse_rows: side
                .iter()
                .flat_map(|column| &column.computed)
                .any(|computed| computed.can_fail),
        });
    }
}
