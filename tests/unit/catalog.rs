//! A small shop's catalog, as the planner gets it from PostgreSQL.

use indexpipe::{
    api::Entry,
    document::{plan::Plan, types::Type},
    source::{
        catalog::Catalog,
        dialect::Language,
        planner::{self, Draft},
        postgres::{PostgresDialect, Table},
        schema::Analysis,
    },
};
use serde_json::json;

/// A column whose name ends in `id` is an integer, and the others are text. `references` gives each foreign key's
/// column and target. Only the primary key has an index.
fn table(oid: u32, name: &str, columns: &[&str], references: &[(&str, &str)]) -> Table {
    let stamp = json!({"definition": ""});
    let column = |(number, name): (usize, &&str)| {
        let ty = if name.ends_with("id") { "int4" } else { "text" };
        let base = json!({"schema": "pg_catalog", "name": ty, "class": "b", "array": false, "json_cast": false});
        json!({"name": name, "number": number, "declared": ty, "ty": base, "not_null": *name == "id", "generated": "",
            "deterministic_collation": true, "labels": {}, "type_oid": 0, "readable": true, "stamp": stamp})
    };
    let foreign_key = |(column, target): &(&str, &str)| json!({"columns": [column], "target": {"schema": "public", "name": target}, "target_columns": ["id"]});
    let primary_key = columns
        .contains(&"id")
        .then(|| json!({"columns": ["id"], "unique": true, "primary": true}));
    let table = json!({
        "oid": oid, "name": {"schema": "public", "name": name}, "kind": "r",
        "columns": columns.iter().enumerate().map(column).collect::<Vec<_>>(),
        "indexes": primary_key.as_slice(),
        "expression_indexes": [],
        "foreign_keys": references.iter().map(foreign_key).collect::<Vec<_>>(),
        "leaves": [], "partition_of": [], "has_inheritors": false, "has_row_security": false, "hides_rows": false,
        "is_schema_usable": true, "owned": true, "estimated_rows": 0, "is_itself_full": false, "checks_generated": true,
        "publishers": [], "branches": [], "stamp": stamp, "schema_stamp": stamp, "attachments": "",
    });
    serde_json::from_value(table).unwrap()
}

fn catalog() -> Catalog {
    let tables = [
        table(1, "brands", &["id", "name"], &[]),
        table(
            2,
            "products",
            &["id", "name", "brand_id", "it's \"odd\""],
            &[("brand_id", "brands")],
        ),
        table(
            3,
            "variants",
            &["id", "sku", "product_id"],
            &[("product_id", "products")],
        ),
        table(
            4,
            "notes",
            &["body", "product_id"],
            &[("product_id", "products")],
        ),
        table(
            5,
            "links",
            &["id", "from_id", "to_id"],
            &[("from_id", "products"), ("to_id", "products")],
        ),
    ];
    let mut catalog = Catalog::default();
    for (table, text, ty, columns) in [
        ("brands", "name", "text", &["name"][..]),
        ("variants", "sku", "text", &["sku"]),
        ("variants", "sku <> ''", "bool", &["sku"]),
        ("variants", "count(*)", "int8", &[]),
    ] {
        let columns = columns.iter().map(|column| column.to_string()).collect();
        let analysis = Analysis {
            ty: Type::builtin(ty),
            columns,
            is_aggregate: text == "count(*)",
            references: Vec::new(),
            can_fail: false,
            is_immutable: true,
            terms: Vec::new(),
            objects: Vec::new(),
            clock: Default::default(),
        };
        catalog.expressions.insert(
            (table.into(), PostgresDialect.parse(text).unwrap().sql),
            Ok(analysis),
        );
    }
    catalog.tables = tables
        .into_iter()
        .map(|table| (table.name.name.clone(), Ok(table.outline())))
        .collect();
    catalog
}

pub const PRODUCT: &str = "{name: product, table: products, columns: [id, name]}";

pub fn draft(entries: &[&str]) -> Draft {
    let entries: Vec<Entry> = entries
        .iter()
        .map(|entry| serde_yaml::from_str(entry).unwrap())
        .collect();
    planner::plan(&PostgresDialect, &entries, &catalog(), None)
}

#[track_caller]
pub fn plan(entries: &[&str]) -> Plan {
    let draft = draft(entries);
    assert_eq!(draft.problems, []);
    draft.plan
}
