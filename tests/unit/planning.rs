//! From a spec and a catalog to a plan.

use indexpipe::{api::Reason, document::plan::Column};

use crate::catalog::{PRODUCT, draft, plan};

fn names(columns: &[Column]) -> Vec<&str> {
    columns.iter().map(|column| column.name.as_str()).collect()
}

#[test]
fn a_join_follows_the_one_foreign_key_in_either_direction() {
    let plan = plan(&[
        PRODUCT,
        "{name: brand, table: brands, value: name}",
        "{name: v, table: variants, shape: List, value: sku}",
    ]);
    let joins: Vec<_> = plan.nodes[1..]
        .iter()
        .map(|node| (names(&node.join.own), names(&node.join.other)))
        .collect();
    assert_eq!(
        joins,
        [
            (vec!["id"], vec!["brand_id"]),
            (vec!["product_id"], vec!["id"])
        ]
    );
    assert_eq!(names(&plan.id), ["id"]);
}

#[test]
fn events_must_carry_the_columns_that_lead_to_the_document_and_no_others() {
    let plan = plan(&[
        PRODUCT,
        "{name: v, table: variants, shape: List, columns: [sku]}",
    ]);
    let [products, variants] = &plan.tables[..] else {
        panic!("two tables")
    };
    assert!(products.identity.iter().eq(["id"]) && products.columns.keys().eq(["id", "name"]));
    assert!(
        variants.identity.iter().eq(["product_id"])
            && variants.columns.keys().eq(["id", "product_id", "sku"])
    );
}

#[test]
fn the_key_breaks_ties_in_any_order() {
    let plan = plan(&[
        PRODUCT,
        "{name: v, table: variants, shape: List, value: sku, orderBy: [sku desc]}",
    ]);
    let [first, last] = &plan.nodes[1].order[..] else {
        panic!("two terms")
    };
    assert!(
        first.contains("sku") && first.to_lowercase().ends_with("desc"),
        "{first}"
    );
    assert_eq!(last, r#""id""#);
}

#[test]
fn a_join_with_no_index_is_noted() {
    let missing = draft(&[
        PRODUCT,
        "{name: v, table: variants, shape: List, value: sku}",
    ])
    .missing_indexes;
    let missing: Vec<_> = missing
        .iter()
        .map(|index| format!("{} {}", index.table, index.definition.as_ref().unwrap()))
        .collect();
    assert_eq!(missing, [r#"public.variants ("product_id")"#]);
}

#[test]
fn a_list_with_no_key_is_ordered_by_what_it_shows() {
    let plan = plan(&[
        PRODUCT,
        "{name: n, table: notes, shape: List, columns: [body]}",
    ]);
    assert_eq!(
        plan.nodes[1].order,
        [
            r#"coalesce("body")"#,
            r#"coalesce("body")::text collate "C""#
        ]
    );
}

#[test]
fn each_mistake_is_refused_with_its_own_reason() {
    for (entry, reason, fix) in [
        (
            "{name: e, table: brands, columns: [nmae]}",
            Reason::UnknownColumn,
            "use one of: id, name",
        ),
        (
            "{name: e, table: variants, columns: [sku]}",
            Reason::JoinNotUnique,
            "add orderBy",
        ),
        (
            "{name: e, table: links, shape: List, columns: [id]}",
            Reason::InvalidJoin,
            "join",
        ),
        (
            "{name: e, table: notes, shape: List, changedAt: {at: {column: body}}}",
            Reason::NoKey,
            "add a primary key",
        ),
        (
            "{name: e, table: brands, as: name, value: name}",
            Reason::FieldCollision,
            "name",
        ),
        (
            "{name: e, table: brands}",
            Reason::InvalidSpec,
            "adds nothing",
        ),
        (
            "{name: e, table: variants, aggregates: {n: sku}}",
            Reason::InvalidExpression,
            "is no aggregate",
        ),
        (
            "{name: e, table: variants, shape: List, value: sku, where: sku}",
            Reason::InvalidExpression,
            "true or false",
        ),
    ] {
        let problems = draft(&[PRODUCT, entry]).problems;
        let [problem] = &problems[..] else {
            panic!("{entry}: {problems:?}")
        };
        assert!(
            problem.reason == reason && problem.message.contains(fix),
            "{entry}: {problem:?}"
        );
    }
}

#[test]
fn an_id_that_could_repeat_is_refused() {
    let problems = draft(&["{name: p, table: products, columns: [name], id: [name]}"]).problems;
    assert_eq!(
        problems
            .iter()
            .map(|problem| problem.reason)
            .collect::<Vec<_>>(),
        [Reason::NoKey]
    );
}
