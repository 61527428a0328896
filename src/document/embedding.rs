//! The text that a document gives a model, and the vectors that go into it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    fields::{self, covers},
    json::{Json, MAX_NESTING},
    plan::Plan,
};
use crate::api::{Embedding, digest};

/// In characters. Any model takes this many, so a text that is refused at this length is refused for another reason.
const SHORTEST_CUT: usize = 100;

/// Stands for a text as it is first sent, with its model and dimensions. It is the cache's key, and so a stored format.
pub type TextId = String;

pub fn text_id(embedding: &Embedding, text: &str) -> TextId {
    digest(&(&embedding.model, embedding.dimensions, text), 32)
}

/// For each embedding, the id of a document's text, unless that is empty.
pub fn text_ids(embeddings: &[Embedding], document: &str) -> Vec<Option<TextId>> {
    embeddings
        .iter()
        .map(|embedding| Some(text_id(embedding, &text(embedding, document)?)))
        .collect()
}

/// As it is first sent. `None` if there is nothing but white space.
pub fn text(embedding: &Embedding, document: &str) -> Option<String> {
    let text: String = whole_text(embedding, document)
        .chars()
        .take(embedding.max_characters())
        .collect();
    (!text.trim().is_empty()).then_some(text)
}

fn whole_text(embedding: &Embedding, document: &str) -> String {
    let mut lines = Vec::new();
    for path in &embedding.input {
        collect(document, path, 0, &mut lines);
    }
    lines.join("\n")
}

/// What to send in turn after a model has refused a text: its start, each time a quarter shorter. Models count tokens,
/// which characters do not tell. The cuts rest on the text alone, so a lost cache is filled with the same vectors.
pub fn cuts(text: &str) -> impl Iterator<Item = &str> {
    let lengths = std::iter::successors(Some(text.chars().count()), |length| Some(length * 3 / 4));
    let lengths = lengths.skip(1).take_while(|length| *length >= SHORTEST_CUT);
    let starts = lengths.filter_map(|length| Some(&text[..text.char_indices().nth(length)?.0]));
    starts.take_while(|start| !start.trim().is_empty())
}

/// Whether `maxCharacters` cuts a document's text.
pub fn is_over_the_limit(embedding: &Embedding, document: &str) -> bool {
    whole_text(embedding, document).chars().count() > embedding.max_characters()
}

/// Adds a line for each value at a path. A name in the document can itself hold a dot.
fn collect(json: &str, path: &str, depth: usize, lines: &mut Vec<String>) {
    match Json::of(json) {
        _ if depth > MAX_NESTING => {}
        Json::Array(items) => items
            .iter()
            .for_each(|item| collect(item.get(), path, depth + 1, lines)),
        Json::Object(members) => {
            for (name, value) in members
                .iter()
                .filter(|(name, _)| path.is_empty() || covers(name, path))
            {
                collect(
                    value.get(),
                    path.get(name.len() + 1..).unwrap_or_default(),
                    depth + 1,
                    lines,
                );
            }
        }
        Json::Scalar("null" | "\"\"") => {}
        Json::Scalar(_) if !path.is_empty() => {}
        Json::Scalar(scalar) => {
            lines.push(serde_json::from_str(scalar).unwrap_or_else(|_| scalar.into()))
        }
    }
}

/// What is known of one document's vector for one embedding.
#[derive(Clone, Debug, PartialEq)]
pub enum Vector {
    NoText,
    /// It `is_cut` if the model took only the start of the text.
    Known {
        numbers: Arc<[f32]>,
        is_cut: bool,
    },
    /// The model has yet to be asked.
    Unknown,
    /// The reason may quote the text. It `is_due` once the model is to be asked again.
    Refused {
        reason: String,
        is_due: bool,
    },
}

impl Vector {
    pub fn is_cut(&self) -> bool {
        matches!(self, Self::Known { is_cut: true, .. })
    }

    pub fn needs_model(&self) -> bool {
        matches!(self, Self::Unknown | Self::Refused { is_due: true, .. })
    }
}

/// Adds those that are known to a document.
pub fn add_vectors(document: &mut Vec<u8>, embeddings: &[Embedding], vectors: &[Vector]) {
    for (embedding, vector) in embeddings.iter().zip(vectors) {
        let Vector::Known { numbers, .. } = vector else {
            continue;
        };
        // It has a text, and so a member to put the comma after.
        document.pop();
        document.extend(format!(",{}:", json!(embedding.field)).bytes());
        serde_json::to_writer(&mut *document, &numbers[..]).expect("memory takes any write");
        document.push(b'}');
    }
}

/// Why a document is rejected, if a model has refused its text.
pub fn refusal(embeddings: &[Embedding], vectors: &[Vector]) -> Option<String> {
    embeddings
        .iter()
        .zip(vectors)
        .find_map(|(Embedding { model, field, .. }, vector)| match vector {
            Vector::Refused { reason, .. } => Some(format!(
                "model {model} refuses its text ({reason}), so it has no {field}"
            )),
            _ => None,
        })
}

/// What keeps these embeddings from fitting a plan and its mappings.
pub fn problems(embeddings: &[Embedding], plan: &Plan, mappings: &Value) -> Vec<String> {
    let mut problems = Vec::new();
    let mut taken = fields::names(plan, 0);
    for embedding in embeddings {
        let of_inputs = embedding
            .input
            .iter()
            .filter_map(|path| input_problem(plan, path));
        let all = field_problem(&embedding.field, &taken)
            .into_iter()
            .chain(of_inputs);
        let all = all.chain(mapping_problem(embedding, mappings));
        problems.extend(all.map(|problem| format!("Embedding {}: {problem}.", embedding.field)));
        taken.push(&embedding.field);
    }
    problems
}

fn field_problem(field: &str, taken: &[&str]) -> Option<String> {
    let other = taken
        .iter()
        .find(|name| covers(name, field) || covers(field, name));
    let collision = other.map(|name| format!("collides with the field {name}"));
    let problem = collision.or(fields::name_problem(field, true).map(Into::into))?;
    Some(format!("its field {problem}; give it another name"))
}

fn input_problem(plan: &Plan, path: &str) -> Option<String> {
    let leaves: Vec<_> = fields::leaves(plan)
        .into_iter()
        .map(|(leaf, _)| leaf)
        .collect();
    if let Some(below) = leaves
        .iter()
        .find(|leaf| *leaf != path && covers(path, leaf))
    {
        return Some(format!(
            "the input {path} is an object; name its fields, such as {below}"
        ));
    }
    let some = leaves[..leaves.len().min(12)].join(", ");
    let is_missing = !fields::has_path(plan, path);
    is_missing.then(|| {
        format!(
            "the input {path} is no field of the document; add it to tables, or name one of {some}"
        )
    })
}

fn mapping_problem(embedding: &Embedding, mappings: &Value) -> Option<String> {
    let (_, mapping) = fields::mapped_fields(mappings)
        .into_iter()
        .find(|(path, _)| *path == embedding.field)?;
    let given = mapping.get("dimension").or(mapping.get("dims"))?;
    let wanted = embedding.dimensions;
    let agrees = *given == wanted || given.as_str() == Some(&wanted.to_string());
    (!agrees)
        .then(|| format!("index.mappings gives it {given} dimensions, and the embedding {wanted}; make them agree"))
}

#[cfg(test)]
mod tests {
    use super::*;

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
            assert!(
                name.starts_with(&sent) && sent.chars().count() == most.min(name.chars().count())
            );

            let numbers = [random.f32() - 0.5, random.f32() * 1e-9];
            let mut bytes = document.into_bytes();
            add_vectors(
                &mut bytes,
                &embeddings,
                &[Vector::Known {
                    numbers: numbers.into(),
                    is_cut: false,
                }],
            );
            document = String::from_utf8(bytes).unwrap();
            let whole: Value = serde_json::from_str(&document).unwrap();
            assert_eq!(
                serde_json::from_value::<[f32; 2]>(whole["v\""].clone()).unwrap(),
                numbers
            );
            assert_eq!(text(&embeddings[0], &document), Some(sent));
        }
    }
}
