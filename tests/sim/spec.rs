//! The few specs that a history chooses among, and their plans.

use indexpipe::{
    api::{DatabaseKind, IndexPipeline, Shape},
    document::plan::{Node, Plan, TableName, TableUse},
};

use serde_json::json;

/// All of a spec that decides what its index holds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Document {
    pub has_tags: bool,
    pub mapping: u64,
    pub names_an_unknown_table: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Table {
    Items,
    Tags,
}

impl Table {
    pub const BOTH: [Self; 2] = [Self::Items, Self::Tags];

    pub fn name(self) -> TableName {
        TableName {
            schema: "public".into(),
            name: if self == Self::Items { "items" } else { "tags" }.into(),
        }
    }

    pub fn of(name: &TableName) -> Self {
        if name.name == "items" {
            Self::Items
        } else {
            Self::Tags
        }
    }
}

/// The last is the operator's own worker.
pub const CONNECT_URLS: [Option<&str>; 3] =
    [Some("http://connect-0"), Some("http://connect-1"), None];
pub const OWN_WORKER: usize = 2;

pub fn pipeline(kind: DatabaseKind) -> IndexPipeline {
    let source = match kind {
        DatabaseKind::Postgres => "postgres",
        DatabaseKind::MySql => "mysql",
    };
    let object = json!({
        "apiVersion": "indexpipe.dev/v1alpha1",
        "kind": "IndexPipeline",
        "metadata": {"namespace": "shop", "name": "p", "uid": "ours", "generation": 1},
        "spec": {
            "source": {source: {"uri": {"secret": "db", "key": "uri"}}},
            "kafka": {"bootstrapServers": "kafka", "partitions": 1},
            "connect": {"url": CONNECT_URLS[0]},
            "search": {"url": "http://search"},
            "tables": [],
            "index": {"alias": "items"},
            // The periodic sweep would repair what a missed gap has left.
            "sweep": {"every": "0s"},
        },
    });
    let mut pipeline = serde_json::from_value(object).unwrap();
    Document::default().write_to(&mut pipeline);
    pipeline
}

impl Document {
    pub fn write_to(self, pipeline: &mut IndexPipeline) {
        let mut tables = vec![json!({"name": "item", "table": "items"})];
        tables.extend(
            self.has_tags
                .then(|| json!({"name": "tag", "table": "tags"})),
        );
        tables.extend(
            self.names_an_unknown_table
                .then(|| json!({"name": "typo", "table": "typo"})),
        );
        pipeline.spec.tables = serde_json::from_value(tables.into()).unwrap();
        pipeline.spec.index.mappings = json!({"_meta": {"variant": self.mapping}})
            .as_object()
            .cloned();
    }

    pub fn plan(self) -> Plan {
        let tables = Table::BOTH
            .into_iter()
            .filter(|table| self.has_tags || *table == Table::Items);
        let used = |table: Table| TableUse {
            other_entries: Default::default(),
            name: table.name(),
            entry: String::new(),
            columns: Default::default(),
            identity: Default::default(),
            ambiguous: Default::default(),
            full_identity: true,
        };
        Plan {
            nodes: vec![root()],
            tables: tables.map(used).collect(),
            ..Plan::default()
        }
    }
}

fn root() -> Node {
    Node {
        name: "item".into(),
        field: "item".into(),
        table: Table::Items.name(),
        parent: None,
        join: Default::default(),
        through: None,
        ancestors: None,
        shape: Shape::Object,
        fields: Vec::new(),
        value: None,
        aggregates: Vec::new(),
        filter: None,
        order: Vec::new(),
        limit: None,
        required: false,
        hidden: false,
        spread: Vec::new(),
        plain_text: Vec::new(),
        references: Vec::new(),
        derived: None,
        following: Default::default(),
        rejects_second_row: false,
    }
}
