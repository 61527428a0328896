//! Which statements read a batch. `tests/postgres` runs them.

use indexpipe::source::{dialect::Statements, postgres::PostgresDialect};

use crate::catalog::{PRODUCT, plan};

#[test]
fn there_is_one_query_for_each_entry_that_shows_and_one_for_its_aggregates() {
    let plan = plan(&[
        PRODUCT,
        "{name: listed, table: variants, shape: List, value: sku, aggregates: {n: 'count(*)'}}",
        "{name: counted, table: variants, aggregates: {m: 'count(*)'}}",
        "{name: needed, table: brands, required: true}",
    ]);
    let queries: Vec<_> = PostgresDialect
        .queries(&plan)
        .iter()
        .map(|query| (query.node, query.aggregates))
        .collect();
    assert_eq!(queries, [(0, false), (1, false), (1, true), (2, true)]);
}

#[test]
fn a_required_entry_filters_its_parent_even_when_only_ids_are_read() {
    let plan = plan(&[
        PRODUCT,
        "{name: v, table: variants, required: true, where: \"sku <> ''\"}",
    ]);
    let filter = plan.nodes[1].filter.as_ref().unwrap();
    let condition =
        format!(r#"where ("id") in (select "product_id" from "public"."variants" where {filter})"#);
    assert!(PostgresDialect.queries(&plan)[0].sql.ends_with(&condition));
    assert!(PostgresDialect.present(&plan).ends_with(&condition));
}

#[test]
fn a_limit_leaves_the_aggregates_whole() {
    let plan = plan(&[
        PRODUCT,
        "{name: v, table: variants, shape: List, value: sku, limit: 3, aggregates: {n: 'count(*)'}}",
    ]);
    let is_limited: Vec<_> = PostgresDialect
        .queries(&plan)
        .iter()
        .map(|query| query.sql.contains("<= 3"))
        .collect();
    assert_eq!(is_limited, [false, true, false]);
}

#[test]
fn a_name_stays_a_name() {
    let plan = plan(&[r#"{name: p, table: products, columns: ["it's \"odd\""]}"#]);
    assert!(
        PostgresDialect.queries(&plan)[0]
            .sql
            .contains(r#""it's ""odd"""::text"#)
    );
}

#[test]
fn a_lookup_ignores_filters_and_is_spared_where_the_event_holds_the_id() {
    let filtered = "{name: v, table: variants, shape: List, value: sku, where: \"sku <> ''\"}";
    let lookups = PostgresDialect.lookups(&plan(&[
        PRODUCT,
        filtered,
        "{name: brand, table: brands, value: name}",
    ]));
    let sql = |table: &str| {
        lookups
            .iter()
            .find(|lookup| lookup.table.name == table)
            .unwrap()
            .sql
            .clone()
    };
    assert_eq!(sql("products"), None);
    assert!(!sql("variants").unwrap_or_default().contains("sku"));
    assert!(sql("brands").unwrap().contains(r#""brand_id""#));
}
