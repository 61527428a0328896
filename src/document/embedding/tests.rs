use serde_json::{Value, json};

use super::{
    texts::{SHORTEST_CUT, cuts, text_id, texts},
    vectors::{Vector, add_vectors},
};
use crate::api::Embedding;

fn text(embedding: &Embedding, document: &str) -> Option<String> {
    Some(texts(embedding, document).texts.pop()?.input)
}

#[test]
fn cuts_are_ever_shorter_starts_of_the_text() {
    let mut random = fastrand::Rng::with_seed(27);
    for _ in 0..200 {
        let length = random.usize(..9000);
        let text: String = (0..length)
            .map(|_| random.choice(['a', 'é', '雨', '🌂']).unwrap())
            .collect();
        let mut longer = length;
        for cut in cuts(&text) {
            assert!(text.starts_with(cut));
            assert_eq!(cut.chars().count(), longer * 3 / 4);
            longer = cut.chars().count();
        }
        assert!(longer * 3 / 4 < SHORTEST_CUT && longer >= SHORTEST_CUT.min(length));
    }
}

fn embedding(input: &[&str], max_characters: i32) -> Embedding {
    let spec = json!({"field": "v\"", "input": input, "url": "http://a", "model": "m", "dimensions": 2,
        "maxCharacters": max_characters});
    serde_json::from_value(spec).unwrap()
}

#[test]
fn a_text_is_its_inputs_values_on_a_line_each() {
    let document = r#"{"name":"Caf\u00e9 \"A\"","none":null,"empty":"","blank":" \n","price":1.50,"new":true,
        "brand":{"name":"B"},"a.b":"dotted","tags":["x",null,["y"]],"items":[{"sku":"s1"},{"sku":"s2"}],
        "json":{"z":"last","a":{"b":"first"}}}"#;
    let cases: [(&[&str], Option<&str>); 7] = [
        (
            &["brand.name", "none", "empty", "name"],
            Some("B\nCafé \"A\""),
        ),
        (&["price", "new", "a.b"], Some("1.50\ntrue\ndotted")),
        (&["tags", "items.sku"], Some("x\ny\ns1\ns2")),
        (&["json", "json.a.b"], Some("first\nlast\nfirst")),
        (&["none", "empty", "absent", "name.below", "nam"], None),
        (&["blank", "blank"], None),
        (
            &["name", "name", "name", "name"],
            Some("Café \"A\"\nCafé \"A\"\nCafé \""),
        ),
    ];
    for (input, wanted) in cases {
        assert_eq!(
            text(&embedding(input, 24), document).as_deref(),
            wanted,
            "{input:?}"
        );
    }
}

#[test]
fn the_key_is_pinned_so_that_an_upgrade_pays_for_nothing() {
    assert_eq!(
        text_id(&embedding(&["a"], 9), "é\n"),
        "1cab23a5f10bf679fb1099ac91cef054"
    );
}

#[test]
fn any_text_is_cut_between_characters_and_any_vector_comes_back_exactly() {
    let mut random = fastrand::Rng::with_seed(17);
    for _ in 0..2000 {
        let name: String = (0..random.usize(..20)).map(|_| random.char(..)).collect();
        let name = format!("x{name}");
        let most = random.usize(1..25);
        let embeddings = [embedding(&["name"], most as i32)];
        let mut document = json!({"name": name}).to_string();
        let sent = text(&embeddings[0], &document).unwrap();
        assert!(name.starts_with(&sent) && sent.chars().count() == most.min(name.chars().count()));

        let numbers = [random.f32() - 0.5, random.f32() * 1e-9];
        let mut field = texts(&embeddings[0], &document).into_unknown_vectors(&embeddings[0]);
        field[0].vector = Vector::Known {
            numbers: numbers.into(),
            is_cut: false,
        };
        let mut bytes = document.into_bytes();
        add_vectors(&mut bytes, &embeddings, &[field]);
        document = String::from_utf8(bytes).unwrap();
        let whole: Value = serde_json::from_str(&document).unwrap();
        assert_eq!(
            serde_json::from_value::<[f32; 2]>(whole["v\""].clone()).unwrap(),
            numbers
        );
        assert_eq!(text(&embeddings[0], &document), Some(sent));
    }
}

#[test]
fn parameters_are_part_of_the_key_in_any_order() {
    let key_with = |parameters: &str| {
        let mut embedding = embedding(&["a"], 9);
        embedding.parameters = serde_json::from_str(parameters).unwrap();
        text_id(&embedding, "text")
    };
    assert_eq!(key_with("{}"), key_with("null"));
    assert_eq!(key_with(r#"{"a":1,"b":2}"#), key_with(r#"{"b":2,"a":1}"#));
    assert_ne!(key_with(r#"{"a":1}"#), key_with(r#"{"a":2}"#));
    assert_ne!(key_with(r#"{"a":1}"#), key_with("null"));
}

fn chunked(chunks: Value) -> Embedding {
    let mut embedding = embedding(&["body"], 8000);
    embedding.chunks = serde_json::from_value(chunks).unwrap();
    embedding
}

#[test]
fn a_passage_is_written_with_its_own_vector_or_with_none() {
    let embeddings = [chunked(json!({"size": 20, "prefix": ["title"]}))];
    let document = json!({"title": "T", "body": "The first paragraph.\n\nThe second one."});
    let found = texts(&embeddings[0], &document.to_string());
    let inputs = Vec::from_iter(found.texts.iter().map(|text| text.input.as_str()));
    assert_eq!(inputs, ["T\nThe first paragraph.", "T\nThe second one."]);

    let mut field = found.into_unknown_vectors(&embeddings[0]);
    field[1].vector = Vector::Known {
        numbers: vec![0.5, 1.0].into(),
        is_cut: false,
    };
    let mut bytes = document.to_string().into_bytes();
    add_vectors(&mut bytes, &embeddings, &[field]);
    assert_eq!(
        serde_json::from_slice::<Value>(&bytes).unwrap()["v\""],
        json!([{"text": "The first paragraph."}, {"text": "The second one.", "vector": [0.5, 1.0]}])
    );
}

#[test]
fn a_text_past_the_limit_on_chunks_counts_as_cut() {
    let embedding = chunked(json!({"size": 20}));
    for (paragraphs, is_cut) in [(1000, false), (1001, true)] {
        let body = "A whole paragraph.\n\n".repeat(paragraphs);
        let found = texts(&embedding, &json!({"body": body}).to_string());
        assert_eq!(found.texts.len(), 1000);
        assert_eq!(found.is_cut, is_cut);
    }
}
