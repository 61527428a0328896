//! What embeddings cost in texts, in lag and in memory.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::{
    catalog_rig,
    measures::{Catalog, row},
    peak,
};
use crate::{
    embeddings::cost,
    harness::{model::Model, *},
};

const DIMENSIONS: usize = 1536;

#[test]
#[ignore = "make bench"]
fn texts() {
    cost::pay_once(setting("PRODUCTS", 10_000), |step, texts| {
        row(step, format!("{texts} texts"))
    });
}

/// No model that fits this machine has so many dimensions. These vectors follow from their text, and are at hand at once.
fn stand_in(texts: &[String], dimensions: usize) -> Reply {
    let vector = |text: &String| {
        let seed = text.bytes().fold(0, |seed: u64, byte| {
            seed.wrapping_mul(31).wrapping_add(byte.into())
        });
        let mut random = fastrand::Rng::with_seed(seed);
        json!({"embedding": Value::from_iter((0..dimensions).map(|_| random.f64() - 0.5))})
    };
    Reply::Answer(json!({"data": texts.iter().map(vector).collect::<Value>()}))
}

#[test]
#[ignore = "make bench"]
fn wide_vectors() {
    let (products, model) = (setting("PRODUCTS", 10_000), Model::new());
    model.set(|call| stand_in(&call.texts, DIMENSIONS));
    let embedding = json!({"field": "vector", "input": ["name", "description"], "url": model.url(), "model": "wide",
        "dimensions": DIMENSIONS});
    let rig = catalog_rig(products, 1).with(json!({"embeddings": [embedding]}));
    let catalog = Catalog::new(&rig.db, &rig.alias, products);
    let start = Instant::now();
    rig.apply();
    rig.holds(&["Ready", "Verified"]);
    row(
        "Apply to Ready",
        format!("{:.0?}, for {} texts", start.elapsed(), model.paid().len()),
    );
    let lag = |measure: &str| {
        let start = Instant::now();
        catalog.lag(measure, 20, || start.elapsed() > Duration::from_secs(20));
    };
    lag("Lag at 20 price changes a second");

    for (measure, reply) in [
        ("refuses", (|| Reply::Refuse(503)) as fn() -> Reply),
        ("hangs", || Reply::Swallow),
    ] {
        model.set(move |_| reply());
        rig.db.run(&format!(
            "update products set description = description || ' {measure}' where id % 10 = 1"
        ));
        model.proxy.wait_for_faults(1);
        rig.until("the changes", |status| {
            status
                .live
                .as_ref()
                .is_some_and(|live| live.backlog == Some(0))
        });
        lag(&format!(
            "The same while a tenth wait for a model that {measure}"
        ));
    }
    model.set(|call| stand_in(&call.texts, DIMENSIONS));
    rig.cli(&["wait", "--timeout", "5m"]).ok();
    row("Once it is back", format!("{} texts", model.paid().len()));

    let start = Instant::now();
    rig.db.run("update product_variants set price = price + 1");
    rig.cli(&["wait", "--timeout", "10m"]).ok();
    row("A new price for each", format!("{:.0?}", start.elapsed()));
    let start = Instant::now();
    let found = rig.request("verify").verification.unwrap();
    row("Verification", format!("{:.0?}", start.elapsed()));
    assert_eq!(
        (
            found.checked as u64,
            found.missing,
            found.extra,
            found.mismatched
        ),
        (catalog.documents, 0, 0, 0)
    );
    assert_eq!(
        search::count(&rig.alias, json!({"exists": {"field": "vector"}})),
        Some(found.checked)
    );
    assert!(model.paid().is_empty());
    row("Indexer memory", peak(&rig.indexers()));

    // Each loop has work, in the live revision and in a shadow.
    rig.cli(&["rebuild"]).ok();
    rig.wait_for_indexers(2);
    rig.db
        .run("update products set description = repeat(description, 20) where id % 2 = 0");
    rig.db.run("update product_variants set price = price + 1");
    rig.cli(&["sweep"]).ok();
    rig.cli(&["wait", "--timeout", "20m"]).ok();
    rig.until("the cut-over", |status| status.previous.is_some());
    row(
        "A rebuild and a sweep, while half get a long text",
        format!("{} texts", model.paid().len()),
    );
    row("Indexer memory", peak(&rig.indexers()));
}

#[test]
#[ignore = "make bench"]
fn a_hundred_chunks_in_each_document() {
    const CHUNKS: usize = 100;
    let documents = setting("DOCUMENTS", 300);
    for dimensions in [384, DIMENSIONS] {
        let model = Model::new();
        model.set(move |call| stand_in(&call.texts, dimensions));
        let schema = format!(
            "create table books (id int primary key, body text, price int);
             insert into books select id, string_agg(repeat(md5(id || ' ' || n) || ' ', 20), E'\\n\\n'), 0
             from generate_series(1, {documents}) id, generate_series(1, {CHUNKS}) n group by id"
        );
        let embedding = json!({"field": "passages", "input": ["body"], "chunks": {}, "url": model.url(),
            "model": "wide", "dimensions": dimensions});
        let rig = Rig::new().schema(
            &schema,
            "[{name: book, table: books, columns: [body, price]}]",
            "",
        );
        let rig = rig.unprivileged().with(json!({"embeddings": [embedding]}));
        row("Dimensions", dimensions);

        let start = Instant::now();
        rig.apply();
        eventually("the indexer", || !rig.indexers().is_empty());
        rig.cli(&["wait", "--timeout", "20m"]).ok();
        rig.holds(&["Ready", "Verified"]);
        row("Apply to Ready", format!("{:.0?}", start.elapsed()));
        assert_eq!(model.paid().len(), CHUNKS * documents as usize);
        row("Indexer memory", peak(&rig.indexers()));

        // Each loop has work.
        rig.cli(&["sweep"]).ok();
        rig.db.run(
            "update books set price = 1, body = case id % 4 when 0 then upper(body) else body end",
        );
        rig.cli(&["wait", "--timeout", "20m"]).ok();
        let found = rig.request("verify").verification.unwrap();
        assert_eq!(
            [found.checked, found.missing, found.mismatched],
            [documents as i64, 0, 0]
        );
        row(
            "The same, after a sweep beside edits of all",
            peak(&rig.indexers()),
        );
    }
}
