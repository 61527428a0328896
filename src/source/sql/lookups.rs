//! The statements that lead from changed rows, up through their parents, to document ids. They
//! ignore `where` (rule 1).
//!
//! A row's *links* are its values on one side of a join. A lookup starts from the links in an
//! event, finds the rows above that have them, takes those rows' own links, and so on up to the
//! root. For example, a changed brand gives its id, which finds the products with that `brand_id`.

use super::syntax::Syntax;
use crate::{
    document::{
        plan::{Column, IdSource, Join, Node, Plan, TableName},
        types::Type,
    },
    source::{statements::Lookup, text::list},
};

/// A subquery that gives links. Only the dialect that made it knows its form.
pub struct Links(pub String);

/// How one dialect words the parts of those statements.
pub trait LookupSyntax: Syntax {
    /// Returns the type of a link that comes from a value of this type. An array gives its
    /// elements.
    fn link_type(&self, ty: &Type) -> Type;

    /// Returns what a column's value is passed as, where it may be null.
    fn nullable_parameter(&self, column: &Column) -> Column;

    /// Returns a subquery with its alias, which gives the values that are passed as rows of their
    /// table, so that an expression over that table can be computed.
    fn passed_rows(&self, table: &TableName, columns: &[Column]) -> String;

    /// Returns a query for the links of `side` in the rows of `from`, as parts of keys.
    fn evaluate_links(&self, side: &[Column], from: &str) -> String;

    /// Returns a query that spells the passed ids as a read does, or `None` if events spell them
    /// so.
    fn respell_ids(&self, plan: &Plan) -> Option<String>;

    /// Returns true if an event spells this side of a join just as a read spells the equal id.
    fn is_spelt_as_id(&self, side: &Column, id: &Column) -> bool;

    /// Returns the links that are passed with the statement.
    fn passed_links(&self, links: &[Column]) -> Links;

    /// Returns what follows FROM for those of some `rows` whose `side` is among the links. `rows`
    /// is a table, or a subquery with its alias.
    fn rows_among(&self, rows: &str, side: &[Column], links: &Links) -> String;

    /// Returns the links of `side` in the rows of `from`.
    fn links_of(&self, side: &[Column], from: &str) -> Links;

    /// Returns the links of `side` in a table's rows in `from`, and in all rows that have one of
    /// those as an ancestor. `step` is the table's join to the row above.
    fn links_with_descendants(
        &self,
        table: &TableName,
        side: &[Column],
        step: &Join,
        from: &str,
    ) -> Links;

    /// Returns a query for links that are ids, as parts of keys. `side` has given the links.
    fn select_links(&self, side: &[Column], links: &Links) -> String;
}

/// Returns every way in which a table's rows reach the plan's documents.
pub fn all(syntax: &dyn LookupSyntax, plan: &Plan) -> Vec<Lookup> {
    let writer = LookupWriter { syntax, plan };

    let root = &plan.nodes[0];
    let mut lookups = Vec::new();
    match &root.derived {
        None => {
            lookups.push(writer.of_root());
            lookups.extend(writer.for_routes(&root.table, &plan.id, plan.routing_columns()));
        }
        Some(derived) => {
            for IdSource {
                table, id, routing, ..
            } in &derived.id_sources
            {
                lookups.extend(writer.for_routes(table, id, routing));
            }
        }
    }
    for (index, node) in plan.nodes.iter().enumerate().skip(1) {
        let has_events = node.derived.is_none();
        if has_events || node.through.is_some() {
            lookups.push(writer.to_parent(index));
        }
        if has_events && node.through.is_some() {
            lookups.push(writer.to_junction(index));
        }
        if let Some(step) = &node.ancestors {
            lookups.push(writer.to_descendants(index, step));
        }
    }
    for (index, node) in plan.nodes.iter().enumerate() {
        for path in &node.following.paths {
            lookups.push(writer.of_path(index, path));
        }
    }
    lookups
}

/// Returns a query for what an event would give a lookup, in the rows that have the passed values
/// of `key`.
pub fn values_by(syntax: &dyn LookupSyntax, lookup: &Lookup, key: &[Column]) -> String {
    let values = if lookup.evaluation.is_some() {
        list(lookup.columns.iter().map(|column| syntax.nullable(column)))
    } else {
        list(syntax.key_texts(&lookup.columns))
    };
    let from = syntax.rows_among(&syntax.table(&lookup.table), key, &syntax.passed_links(key));
    format!("select {values} from {from}")
}

/// Writes the lookups of one plan. `paths` and `crossings` add to its methods.
pub(super) struct LookupWriter<'a> {
    pub syntax: &'a dyn LookupSyntax,
    pub plan: &'a Plan,
}

impl LookupWriter<'_> {
    fn of_root(&self) -> Lookup {
        let mut lookup = self.up_to_links(0, &self.plan.nodes[0].table, &self.plan.id);
        lookup.sql = self.syntax.respell_ids(self.plan);
        lookup
    }

    /// Returns the lookup that gives a root row's id with its routing columns. The database spells
    /// the values, so that a route from an event is the very text that a read gave.
    fn for_routes(&self, table: &TableName, id: &[Column], routing: &[Column]) -> Option<Lookup> {
        self.plan.routing.as_ref()?;
        let values = [id, routing].concat();
        let columns = distinct_reads(&values);

        let cells = list(values.iter().map(|value| self.syntax.nullable(value)));
        let from = self.syntax.passed_rows(table, &columns);
        Some(Lookup {
            inputs: self.nullable_parameters(&columns),
            columns,
            evaluation: Some(format!("select {cells} from {from}")),
            is_for_routes: true,
            ..self.up_to_links(0, table, id)
        })
    }

    /// Returns the lookup from the table that joins the parent: the node's junction, or else its
    /// own.
    fn to_parent(&self, index: usize) -> Lookup {
        let node = &self.plan.nodes[index];
        let table = match &node.through {
            Some(junction) => &junction.table,
            None => &node.table,
        };

        let mut lookup = self.up_to_links(index, table, &node.parent_join().own);
        if !self.links_are_ids(node) {
            let links = self.syntax.passed_links(&lookup.links);
            lookup.sql = Some(self.ids_by_parent_links(index, &links));
        }
        lookup
    }

    /// Returns the lookup from the own table of a node that has a junction.
    fn to_junction(&self, index: usize) -> Lookup {
        let node = &self.plan.nodes[index];

        let mut lookup = self.up_to_links(index, &node.table, &node.join.own);
        let links = self.syntax.passed_links(&lookup.links);
        lookup.sql = Some(self.ids_by_own_links(index, &links));
        lookup
    }

    /// Returns the lookup from a row to the documents that show it as an ancestor.
    fn to_descendants(&self, index: usize, step: &Join) -> Lookup {
        let node = &self.plan.nodes[index];

        let mut lookup = self.up_to_links(index, &node.table, &step.own);
        let passed = self.syntax.passed_links(&lookup.links);
        let table = self.syntax.table(&node.table);
        let rows_below = self.syntax.rows_among(&table, &step.other, &passed);
        lookup.sql = Some(self.ids_of_rows(index, &rows_below));
        lookup
    }

    /// Returns true if a node's links to its parent are the documents' ids, and need no query.
    fn links_are_ids(&self, node: &Node) -> bool {
        let join = node.parent_join();
        let mut pairs = join.own.iter().zip(&self.plan.id);

        node.parent == Some(0)
            && join.other == self.plan.id
            && pairs.all(|(side, id)| self.syntax.is_spelt_as_id(side, id))
    }

    /// Returns a lookup that goes as far as the links, which are the values of `side`.
    pub fn up_to_links(&self, node: usize, table: &TableName, side: &[Column]) -> Lookup {
        let links = side
            .iter()
            .map(|column| Column::new(&column.name, self.syntax.link_type(&column.ty)))
            .collect();
        let mut lookup = Lookup {
            node,
            table: table.clone(),
            columns: side.into(),
            evaluation: None,
            inputs: Vec::new(),
            links,
            sql: None,
            is_for_routes: false,
            gap: None,
        };

        let needs_evaluation = side
            .iter()
            .any(|column| column.computed.is_some() || column.ty.array);
        if needs_evaluation {
            lookup.columns = distinct_reads(side);
            lookup.inputs = self.nullable_parameters(&lookup.columns);
            let from = self.syntax.passed_rows(table, &lookup.columns);
            lookup.evaluation = Some(self.syntax.evaluate_links(side, &from));
        }
        lookup
    }

    fn nullable_parameters(&self, columns: &[Column]) -> Vec<Column> {
        columns
            .iter()
            .map(|column| self.syntax.nullable_parameter(column))
            .collect()
    }

    /// Returns a query for the ids of the documents that have the node's rows in `from`.
    pub fn ids_of_rows(&self, index: usize, from: &str) -> String {
        if index == 0 {
            let ids = list(self.syntax.key_texts(&self.plan.id));
            return format!("select {ids} from {from}");
        }

        let node = &self.plan.nodes[index];
        let links = match &node.ancestors {
            Some(step) => {
                self.syntax
                    .links_with_descendants(&node.table, &node.join.own, step, from)
            }
            None => self.syntax.links_of(&node.join.own, from),
        };
        self.ids_by_own_links(index, &links)
    }

    /// Returns a query for ids, from values of the node's own join columns.
    fn ids_by_own_links(&self, index: usize, links: &Links) -> String {
        self.ids_by_matching(index, &self.plan.nodes[index].join.other, links)
    }

    /// Returns a query for ids, from values to match with some or all of the other side of the
    /// node's own join.
    pub fn ids_by_matching(&self, index: usize, other_side: &[Column], links: &Links) -> String {
        let Some(junction) = &self.plan.nodes[index].through else {
            return self.ids_by_parent_columns(index, other_side, links);
        };
        let table = self.syntax.table(&junction.table);
        let rows = self.syntax.rows_among(&table, other_side, links);
        let junction_links = self.syntax.links_of(&junction.join.own, &rows);
        self.ids_by_parent_links(index, &junction_links)
    }

    /// Returns a query for ids, from values to match with the parent's columns.
    pub fn ids_by_parent_links(&self, index: usize, links: &Links) -> String {
        let columns = &self.plan.nodes[index].parent_join().other;
        self.ids_by_parent_columns(index, columns, links)
    }

    fn ids_by_parent_columns(&self, index: usize, columns: &[Column], links: &Links) -> String {
        let parent = self.plan.nodes[index].parent.unwrap_or(0);
        let all_rows = self.syntax.rows_of(&self.plan.nodes[parent]);
        let rows = self.syntax.rows_among(&all_rows, columns, links);
        self.ids_of_rows(parent, &rows)
    }
}

/// Returns the columns that these values are made from, each once.
fn distinct_reads(values: &[Column]) -> Vec<Column> {
    let mut reads: Vec<_> = values.iter().flat_map(Column::reads).cloned().collect();
    reads.sort_by(|a, b| a.name.cmp(&b.name));
    reads.dedup_by(|a, b| a.name == b.name);
    reads
}
