//! Finds all the tables and views below a view, by the parse trees that PostgreSQL has stored.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use serde::Deserialize;

use super::parse_tree::ParseTree;
use crate::{
    document::plan::ViewKind,
    fault::Result,
    source::{
        postgres::{
            catalog::{
                table::{TABLES, Table, TableKind},
                views::VIEW_DEFINITION,
            },
            connection::client::Connection,
        },
        query_facts::{QueryText, ReadRelation, ViewFacts},
        schema::Object,
    },
};

static QUERY: LazyLock<String> = LazyLock::new(|| {
    include_str!("read_relations.sql").replace("{view_definition}", VIEW_DEFINITION)
});

/// A table or a view, with all that the catalog says of it.
pub struct Relation {
    pub table: Table,
    pub described: Described,
    /// For a view, the OID at each place where its own text reads a table or a view.
    pub reads: Vec<u32>,
    /// Whether a view reads any whole row, as `to_jsonb(products)` does.
    reads_whole_rows: bool,
}

#[derive(Deserialize)]
pub struct Described {
    oid: u32,
    is_visible: bool,
    /// Whether it is one of the system catalogs, or a view on those.
    pub is_system: bool,
    definition: String,
    pub view: Option<StoredView>,
}

#[derive(Deserialize)]
pub struct StoredView {
    /// The view's parse tree, as the text of a `pg_node_tree`.
    pub tree: String,
    /// The view's query, as PostgreSQL prints it.
    pub printed: String,
    /// What the view depends on, other than tables.
    pub objects: Vec<Object>,
    /// The columns that the view names, each by its table's OID and its own number.
    columns: Vec<(u32, i32)>,
    pub owner: String,
    /// The tables whose row security applies to the view's owner.
    pub tables_hidden_from_owner: Vec<String>,
}

/// Some tables and views, with all that those views read, by OID.
pub struct Relations(pub BTreeMap<u32, Relation>);

impl Relations {
    pub async fn read(connection: &Connection, oids: Vec<u32>) -> Result<Self> {
        let mut relations = BTreeMap::new();
        let mut pending = oids;
        while !pending.is_empty() {
            let mut tables: Vec<Table> = connection.json(&TABLES, &[&pending]).await?;
            let all_described: Vec<Described> = connection.json(&QUERY, &[&pending]).await?;

            let mut further = BTreeSet::new();
            for described in all_described {
                let Some(position) = tables.iter().position(|table| table.oid == described.oid)
                else {
                    continue;
                };
                let relation = Relation::new(tables.swap_remove(position), described);
                further.extend(&relation.reads);
                relations.insert(relation.table.oid, relation);
            }
            further.retain(|oid| !relations.contains_key(oid));
            pending = further.into_iter().collect();
        }
        Ok(Self(relations))
    }

    /// Returns the text of a view, with the tables that it reads. Anything else has no text.
    pub fn text_of(&self, relation: &Relation) -> Option<QueryText> {
        let mut text = QueryText {
            sql: relation.described.view.as_ref()?.printed.clone(),
            reads: BTreeMap::new(),
        };
        for read in relation.reads.iter().filter_map(|oid| self.0.get(oid)) {
            *text.reads.entry(read.table.name.clone()).or_default() += 1;
        }
        Some(text)
    }

    /// Returns what the planner needs to know of one relation.
    pub fn facts_of(&self, relation: &Relation) -> ReadRelation {
        let kind = match relation.table.kind {
            TableKind::Ordinary | TableKind::Partitioned => None,
            TableKind::View => Some(ViewKind::View),
            TableKind::Materialized => Some(ViewKind::Materialized),
            TableKind::Foreign | TableKind::Other => Some(ViewKind::Foreign),
        };
        let view = kind.map(|kind| ViewFacts {
            kind,
            definition: relation.described.definition.clone(),
            text: self.text_of(relation),
        });

        let columns = relation.table.columns.iter();
        let used: Vec<_> = columns
            .filter(|column| self.is_used(relation.table.oid, column.number))
            .collect();
        let mut table = relation.table.outline();
        table.is_readable &= used.iter().all(|column| column.readable);
        ReadRelation {
            table,
            is_visible: relation.described.is_visible,
            used_columns: used.iter().map(|column| column.name.clone()).collect(),
            view,
        }
    }

    fn is_used(&self, table: u32, column: i32) -> bool {
        self.0.values().any(|reader| {
            let view = reader.described.view.as_ref();
            let is_named = view.is_some_and(|view| view.columns.contains(&(table, column)));
            is_named || (reader.reads_whole_rows && reader.reads.contains(&table))
        })
    }
}

impl Relation {
    fn new(table: Table, described: Described) -> Self {
        let mut reads = Vec::new();
        let mut reads_whole_rows = false;
        if let Some(tree) = described
            .view
            .as_ref()
            .and_then(|view| ParseTree::of_query(&view.tree))
        {
            // Before version 16, the tree of a view names that view too.
            reads = tree.relation_oids();
            reads.retain(|&oid| oid != table.oid);
            reads_whole_rows = tree.column_numbers().any(|number| number == 0);
        }
        Self {
            table,
            described,
            reads,
            reads_whole_rows,
        }
    }
}
