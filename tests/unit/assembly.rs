//! From plain rows to JSON.

use indexpipe::{
    api::MAX_LIST_LENGTH,
    document::assemble::{Batch, Layout},
};
use serde_json::{Value, json};

use crate::catalog::{PRODUCT, plan};

/// Each root row is an id, a name, and the key of the one child. Gives the keys that the child is asked for.
fn push_roots(batch: &mut Batch, rows: &[[Option<&str>; 3]]) -> Vec<String> {
    for (&[id, name, key], position) in rows.iter().zip(1..) {
        batch.push_row(0, position, [id, id, name, key].into_iter());
    }
    batch.take_keys(1).iter().map(|key| key.id()).collect()
}

fn documents(batch: &Batch) -> Value {
    (0..batch.roots.len())
        .map(|root| serde_json::from_slice::<Value>(&batch.document(root).unwrap()).unwrap())
        .collect()
}

#[test]
fn a_shared_row_is_asked_for_once_and_a_null_key_not_at_all() {
    for (shape, found, absent) in [
        (
            "Object, as: brand",
            json!({"brand": {"label": "Acme"}}),
            json!({"brand": null}),
        ),
        ("Flat", json!({"label": "Acme"}), json!({"label": null})),
    ] {
        let layout = Layout::new(plan(&[
            PRODUCT,
            &format!("{{name: b, table: brands, fields: {{label: name}}, shape: {shape}}}"),
        ]));
        let mut batch = Batch::new(&layout);
        let roots = [
            ("1", Some("7")),
            ("2", Some("7")),
            ("3", None),
            ("4", Some("8")),
        ];
        assert_eq!(
            push_roots(
                &mut batch,
                &roots.map(|(id, brand)| [Some(id), None, brand])
            ),
            ["7", "8"]
        );
        batch.push_row(1, 1, [Some("Acme")].into_iter());
        let expected =
            [&found, &found, &absent, &absent]
                .into_iter()
                .zip(1..)
                .map(|(brand, id)| {
                    let mut document = brand.clone();
                    document["id"] = id.into();
                    document["name"] = Value::Null;
                    document
                });
        assert_eq!(documents(&batch), expected.collect::<Value>());
    }
}

#[test]
fn a_list_keeps_its_order_and_a_parent_with_no_rows_gets_the_empty_aggregates() {
    let layout = Layout::new(plan(&[
        PRODUCT,
        "{name: v, table: variants, shape: List, value: sku, aggregates: {n: 'count(*)'}}",
    ]));
    let mut batch = Batch::new(&layout);
    push_roots(
        &mut batch,
        &[
            [Some("1"), Some("a \"b\"\n"), Some("1")],
            [Some("2"), Some(""), Some("2")],
        ],
    );
    for sku in [Some("z"), None, Some("a")] {
        batch.push_row(1, 1, [sku].into_iter());
    }
    batch.push_aggregates(1, 1, [Some("3")].into_iter());
    batch.push_aggregates(1, 0, [Some("0")].into_iter());
    let expected = json!([{"id": 1, "name": "a \"b\"\n", "v": ["z", null, "a"], "n": 3}, {"id": 2, "name": "", "v": [], "n": 0}]);
    assert_eq!(documents(&batch), expected);
}

#[test]
fn a_list_past_its_limit_spoils_its_own_document_only() {
    let layout = Layout::new(plan(&[
        PRODUCT,
        "{name: v, table: variants, shape: List, value: sku}",
    ]));
    let mut batch = Batch::new(&layout);
    push_roots(
        &mut batch,
        &[[Some("1"), None, Some("1")], [Some("2"), None, Some("2")]],
    );
    for (position, length) in [(1, MAX_LIST_LENGTH + 1), (2, MAX_LIST_LENGTH)] {
        (0..length).for_each(|_| batch.push_row(1, position, [Some("x")].into_iter()));
    }
    assert!(batch.document(0).is_err());
    assert!(batch.document(1).is_ok());
}
