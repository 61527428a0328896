//! Vectors from a model: their cost, their proof, and a model that fails.

pub mod chunks;
pub mod cost;
mod faults;
mod models;
mod proof;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::harness::{
    model::{self, Model},
    *,
};

pub const NOTHING: [String; 0] = [];

fn example(file: &str) -> String {
    std::fs::read_to_string(format!("examples/search-by-meaning/{file}")).unwrap()
}

/// The example, with further products up to this id.
pub fn shop(rig: Rig, model: &Model, products: u64) -> Rig {
    let more = format!(
        "insert into products select n, 1 + n % 2, 'Item ' || n, 'size ' || n % 7 from generate_series(7, {products}) n"
    );
    let mut spec = yaml(&example("pipeline.yaml"))["spec"].take();
    spec["embeddings"][0]["url"] = model.url().into();
    let schema = [example("schema.sql"), example("data.sql"), more].concat();
    let rig = rig
        .schema(&schema, &spec["tables"].to_string(), "")
        .unprivileged();
    rig.with(json!({"embeddings": spec["embeddings"]}))
}

/// Merges into the one embedding, and applies.
pub fn edit(rig: &mut Rig, keys: Value) {
    rig.spec["embeddings"][0]
        .as_object_mut()
        .unwrap()
        .extend(keys.as_object().cloned().unwrap());
    rig.apply();
}

const EXPECTED: &str = "select json_build_array(
        jsonb_build_object('id', p.id, 'name', p.name, 'description', description, 'price', price,
            'brand', (select jsonb_build_object('name', b.name) where b.id is not null)),
        concat_ws(E'\\n', nullif(p.name, ''), nullif(description, ''), b.name))
    from products p left join brands b on b.id = brand_id";

/// Waits until an index holds just the products, each with the vector that `vectors` gives for its text as SQL has it.
#[track_caller]
pub fn right_by(rig: &Rig, index: &str, vectors: impl Fn(&[&str]) -> Vec<Vec<f32>>) {
    let rows: Vec<(Value, String)> = rig
        .db
        .run(EXPECTED)
        .iter()
        .map(|row| serde_json::from_str(row).unwrap())
        .collect();
    let texts: Vec<_> = rows
        .iter()
        .map(|(_, text)| text.as_str())
        .filter(|text| !text.is_empty())
        .collect();
    let vectors: BTreeMap<_, _> = texts
        .iter()
        .copied()
        .zip(texts.chunks(500).flat_map(vectors))
        .collect();
    let wanted: BTreeMap<_, _> = rows
        .iter()
        .map(|(fields, text)| {
            (
                fields["id"].to_string(),
                (fields, vectors.get(text.as_str())),
            )
        })
        .collect();
    within(patience(), "every document and vector", || {
        let mut found = 0;
        search::each_page(index, |hits| {
            for hit in hits {
                let mut fields: Value = serde_json::from_str(hit.source.get()).unwrap();
                let vector = fields
                    .as_object_mut()
                    .unwrap()
                    .remove("vector")
                    .and_then(|list| model::numbers(&list));
                if wanted.get(&hit.id) != Some(&(&fields, vector.as_ref())) {
                    return Err(format!(
                        "{fields} differs, with {:?} numbers",
                        vector.map(|vector| vector.len())
                    ));
                }
                found += 1;
            }
            Ok(())
        })?;
        (found == wanted.len())
            .then_some(())
            .ok_or(format!("{found} documents"))
    });
}

#[track_caller]
pub fn right(rig: &Rig) {
    right_by(rig, &rig.alias, |texts| model::vectors(model::NAME, texts));
}

pub fn has_vector(index: &str, id: &str) -> bool {
    search::document(index, id)["vector"].is_array()
}

/// Waits until every revision has all earlier changes, with their vectors.
pub fn drained(rig: &Rig) {
    rig.cli(&["wait", "--timeout", "3m"]).ok();
    rig.until("empty queues", |status| {
        let mut indices = [&status.live, &status.shadow, &status.previous]
            .into_iter()
            .flatten();
        indices.all(|index| index.awaiting_vectors == Some(0) && index.backlog == Some(0))
    });
}

pub fn knn(words: &str) -> Value {
    let vector = model::vectors(model::NAME, &[words]).remove(0);
    match search::is_elasticsearch() {
        true => json!({"knn": {"field": "vector", "query_vector": vector, "k": 3}}),
        false => json!({"knn": {"vector": {"vector": vector, "k": 3}}}),
    }
}

/// It shares no word with any product.
pub const WORDS: &str = "something to cook eggs in";

/// For each engine. `nearest` gives the id that it finds for `WORDS`.
pub fn find_by_meaning(rig: Rig, nearest: impl Fn(&Rig) -> Value) -> Rig {
    let check = json!({"name": "meaning", "query": knn(WORDS), "minHits": 3});
    let rig = rig.with(json!({"verification": {"checks": [check]}}));
    rig.apply();
    rig.holds(&["Ready", "Verified"]);
    assert!(
        !rig.events().concat().contains("CheckFailed"),
        "{:?}",
        rig.events()
    );
    let data = example("data.sql").to_lowercase();
    assert!(
        !data
            .split(|c: char| !c.is_alphabetic())
            .any(|word| WORDS.split(' ').any(|asked| asked == word))
    );
    assert_eq!(nearest(&rig), 2);

    rig.db
        .run("update products set description = 'Leather football boots' where id = 2");
    rig.cli(&["wait", "--timeout", "3m"]).ok();
    assert!(has_vector(&rig.alias, "2"));
    assert_ne!(nearest(&rig), 2);
    right(&rig);
    rig
}

#[test]
fn the_example_finds_a_product_by_meaning() {
    let model = Model::new();
    let nearest = |rig: &Rig| {
        run(
            "examples/search-by-meaning/search.py",
            &[WORDS, &rig.alias],
            "",
        )
        .json(0)["id"]
            .take()
    };
    let tuned = json!({"index": {"mappings": {"properties": {"vector": {"method": {"parameters": {"m": 24}}}}}}});
    let rig = shop(Rig::new(), &model, 6).with(if search::is_elasticsearch() {
        json!({})
    } else {
        tuned
    });
    let mut rig = find_by_meaning(rig, nearest);

    let preview = rig.offline(&["preview", "--id", "6"]).json(0);
    assert_eq!(
        preview["embeddings"]["vector"]["text"],
        "Model 6\nWooden chess set\nNorth"
    );
    assert!(!rig.offline(&["check"]).ok().contains("no field"));
    edit(
        &mut rig,
        json!({"field": "price", "input": ["brand", "nmae"]}),
    );
    let problems = [
        "collides with the field price",
        "such as brand.name",
        "nmae is no field",
    ];
    mentions(&rig.reason("Stalled", "InvalidSpec"), &problems);
    mentions(&rig.offline(&["check"]).text, &problems);
}
