//! The builder's state, and the building of a whole text: a query, or a view's definition.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    ops::ControlFlow,
    ptr,
};

use sqlparser::ast::{Expr, Query, TableFactor, Visit, Visitor};

use super::scope::{Columns, NamedTable, Names, Scope};
use crate::{
    document::plan::TableName,
    source::{
        inference::{
            model::{Item, ItemColumn, ItemKind, Model, Relation},
            syntax,
            value::ItemId,
        },
        query_facts::{QueryFacts, QueryText, ReadRelation},
        schema::Table,
        sql::grammar::Grammar,
    },
};

/// The most tables and subqueries in a query, counted at each place and with those of its views.
pub const MAX_ITEMS: usize = 500;

/// How deep subqueries, CTEs and views may lie within each other.
pub const MAX_NESTING: usize = 32;

/// Why a query cannot be used. The text completes a sentence about the query.
pub type Refusal = String;

/// The parsed definition of each view that the parser understands.
pub type ParsedViews = BTreeMap<TableName, Box<Query>>;

pub struct Builder<'a> {
    pub model: Model,
    pub(super) grammar: &'a Grammar,
    pub(super) facts: &'a QueryFacts,
    views: &'a ParsedViews,
    /// How many queries lie around the one that is being built.
    pub(super) nesting: usize,
    /// What has been understood so far of the text that is being built.
    pub(super) understood: Understood,
    /// The item of each subquery that gives one value.
    pub(super) scalar_subqueries: BTreeMap<*const Query, ItemId>,
}

/// The parts of one text that are in the model. A part is known by its address in the parsed tree,
/// since a CTE is built once for each place that names it.
#[derive(Default)]
pub(super) struct Understood {
    /// Each name in a FROM clause, with the table or the view that it stands for. A CTE has none.
    pub names: BTreeMap<*const TableFactor, Option<TableName>>,
    pub clock_readings: BTreeSet<*const Expr>,
}

/// A relation, with the columns that it gives.
pub(super) struct Built {
    pub relation: Relation,
    pub columns: Vec<ItemColumn>,
    /// Whether there may be further columns, so that the positions of the known ones are in doubt.
    pub has_unknown_columns: bool,
}

impl Built {
    pub fn unknown() -> Self {
        Self {
            relation: Relation::Unknown,
            columns: Vec::new(),
            has_unknown_columns: true,
        }
    }
}

impl<'a> Builder<'a> {
    pub fn new(grammar: &'a Grammar, facts: &'a QueryFacts, views: &'a ParsedViews) -> Self {
        Self {
            model: Model::default(),
            grammar,
            facts,
            views,
            nesting: 0,
            understood: Understood::default(),
            scalar_subqueries: BTreeMap::new(),
        }
    }

    /// Adds the item of the whole query. `parsed` is `None` if the parser does not understand it.
    pub fn add_query(&mut self, parsed: Option<&Query>) -> Result<ItemId, Refusal> {
        self.add_text(&self.facts.text, parsed, &self.facts.outline)
    }

    /// Adds an item that reads a table, or whose rows are taken as a table's.
    pub fn add_table(&mut self, table: &Table) -> Result<ItemId, Refusal> {
        let columns = table.columns.iter().map(|column| ItemColumn {
            name: column.name.clone(),
            comparison: (self.grammar.comparison)(column),
            is_not_null: column.not_null,
            ..ItemColumn::default()
        });
        self.add_item(ItemKind::Table(table.name.clone()), columns.collect())
    }

    /// Returns the names by which an entry's expressions read the item that has the entry's rows.
    pub fn names_of(&self, item: ItemId, table: &TableName) -> Names {
        Names::of_table(NamedTable {
            alias: table.name.clone(),
            schema: None,
            columns: self.columns_of(item),
        })
    }

    /// Adds the comparisons with the clock in one of an entry's own expressions.
    pub fn add_expression(&mut self, sql: &str, scope: &Scope) -> Result<(), Refusal> {
        let parsed = syntax::expression(self.grammar, sql);
        if let Some(expression) = &parsed {
            self.scan(expression, scope, &BTreeSet::new())?;
        }
        self.note_other_clock_readings(sql);
        Ok(())
    }

    pub(super) fn add_relation(&mut self, relation: &ReadRelation) -> Result<ItemId, Refusal> {
        let Some(text) = relation.text() else {
            return self.add_table(&relation.table);
        };
        let parsed = self.views.get(&relation.table.name);
        self.add_text(text, parsed.map(Box::as_ref), &relation.table)
    }

    pub(super) fn add_item(
        &mut self,
        kind: ItemKind,
        columns: Vec<ItemColumn>,
    ) -> Result<ItemId, Refusal> {
        if self.model.items.len() >= MAX_ITEMS {
            return Err(format!(
                "reads over {MAX_ITEMS} tables and subqueries, counting a view or a CTE anew at \
                 each place; move some of them to entries of their own"
            ));
        }
        self.model.items.push(Item {
            kind,
            columns,
            is_nullable: false,
        });
        Ok(self.model.items.len() - 1)
    }

    pub(super) fn columns_of(&self, item: ItemId) -> Columns {
        let columns = &self.model.items[item].columns;
        Columns::of_item(item, columns.iter().map(|column| column.name.clone()))
    }

    /// Returns the table or the view that a name in a FROM clause stands for.
    pub(super) fn find_relation(&self, parts: &[String]) -> Option<&'a ReadRelation> {
        let (name, schemas) = parts.split_last()?;
        let in_schema = self.facts.relations.iter().filter(|relation| {
            let schema = &relation.table.name.schema;
            match schemas.last() {
                Some(wanted) if self.grammar.ignores_case => wanted.eq_ignore_ascii_case(schema),
                Some(wanted) => wanted == schema,
                None => relation.is_visible,
            }
        });
        match syntax::named(
            self.grammar,
            in_schema,
            |found| &found.table.name.name,
            name,
        )[..]
        {
            [relation] => Some(relation),
            _ => None,
        }
    }

    /// Adds the item of a query or a view, whose columns the server has described as `outline`.
    fn add_text(
        &mut self,
        text: &QueryText,
        parsed: Option<&Query>,
        outline: &Table,
    ) -> Result<ItemId, Refusal> {
        let of_outer_text = mem::take(&mut self.understood);
        let mut built = match parsed {
            Some(query) => self.query(query, &Scope::EMPTY)?,
            None => Built::unknown(),
        };
        self.add_overlooked_places(text, parsed)?;
        self.note_other_clock_readings(&text.sql);
        self.understood = of_outer_text;

        if built.has_unknown_columns || built.columns.len() != outline.columns.len() {
            built.relation.forget_outputs();
            built.columns = vec![ItemColumn::default(); outline.columns.len()];
        }
        for (column, described) in built.columns.iter_mut().zip(&outline.columns) {
            column.name.clone_from(&described.name);
            column.comparison = (self.grammar.comparison)(described);
        }
        self.add_item(ItemKind::Subquery(built.relation), built.columns)
    }

    /// Adds an item for each place at which a text reads a table, and that is not in the model yet.
    /// No condition reaches such an item, so its table has no path.
    fn add_overlooked_places(
        &mut self,
        text: &QueryText,
        parsed: Option<&Query>,
    ) -> Result<(), Refusal> {
        let mut finder = OverlookedNames {
            builder: self,
            found: Vec::new(),
        };
        if let Some(query) = parsed {
            let _ = query.visit(&mut finder);
        }
        let mut overlooked = finder.found;

        // The server has the last word on which tables are read.
        for (name, &places) in &text.reads {
            let understood = self.understood.names.values().flatten();
            if understood.filter(|table| *table == name).count() < places {
                overlooked.extend(self.facts.relation(name));
            }
        }

        self.go_deeper()?;
        for relation in overlooked {
            self.add_relation(relation)?;
        }
        self.nesting -= 1;
        Ok(())
    }

    /// Notes that what follows lies within one more query. The caller lowers `nesting` again.
    pub(super) fn go_deeper(&mut self) -> Result<(), Refusal> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(format!(
                "has subqueries, CTEs and views over {MAX_NESTING} levels deep; flatten it, or \
                 move a part to an entry of its own"
            ));
        }
        Ok(())
    }

    fn note_other_clock_readings(&mut self, sql: &str) {
        let understood = mem::take(&mut self.understood.clock_readings);
        if understood.len() < syntax::count_clock_readings(self.grammar, sql) {
            self.model.has_other_clock_use = true;
        }
    }
}

/// Finds the tables and views that a text names at places that the builder has not come to.
struct OverlookedNames<'b, 'a> {
    builder: &'b Builder<'a>,
    found: Vec<&'a ReadRelation>,
}

impl Visitor for OverlookedNames<'_, '_> {
    type Break = ();

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        let builder = self.builder;
        if let TableFactor::Table {
            name, args: None, ..
        } = factor
            && !builder
                .understood
                .names
                .contains_key(&ptr::from_ref(factor))
        {
            let parts = syntax::name_parts(builder.grammar, name);
            self.found.extend(builder.find_relation(&parts));
        }
        ControlFlow::Continue(())
    }
}
