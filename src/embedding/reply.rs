//! What a model's server means by its answer.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

const MAX_REASON_CHARACTERS: usize = 300;

#[derive(Debug, PartialEq)]
pub enum Reply {
    /// In the order of the texts. Some texts may have none, but not all.
    Vectors {
        vectors: Vec<Option<Vec<f32>>>,
        tokens: u64,
    },
    /// It may be about one text, or about any request. Some servers answer 500 to a text that is too long, and some
    /// answer 200 and leave it out.
    /// `said` may quote a text.
    Refused { status: u16, said: String },
    /// With a cause that quotes nothing.
    Unavailable(String),
}

#[derive(Deserialize)]
struct Success {
    data: Vec<Item>,
    #[serde(default)]
    usage: Value,
}

#[derive(Deserialize)]
struct Item {
    index: Option<usize>,
    /// Some servers write NaN as null.
    embedding: Option<Vec<Option<f32>>>,
}

impl Item {
    fn vector(self) -> Option<Vec<f32>> {
        let numbers = self.embedding.filter(|numbers| !numbers.is_empty())?;
        Some(
            numbers
                .into_iter()
                .map(|number| number.unwrap_or(f32::NAN))
                .collect(),
        )
    }
}

pub fn read(status: u16, body: &[u8], texts: usize) -> Reply {
    match status {
        200 => vectors(body, texts).unwrap_or_else(|| {
            Reply::Unavailable("its answer does not have one vector for each text".into())
        }),
        429 => Reply::Unavailable("it answers 429, for a rate limit or a quota".into()),
        408 | 501.. => Reply::Unavailable(format!("it answers {status}")),
        _ => Reply::Refused {
            status,
            said: message(body),
        },
    }
}

fn vectors(body: &[u8], texts: usize) -> Option<Reply> {
    let Success { mut data, usage } = serde_json::from_slice(body).ok()?;
    let refused = Reply::Refused {
        status: 200,
        said: "with no vector for it".into(),
    };
    // The others may have been numbered anew, so a shorter answer does not tell which text it leaves out.
    if data.len() < texts {
        return Some(refused);
    }
    // Some servers do not number them, or number all 0. Their order then tells.
    let is_numbered = data.iter().any(|item| item.index.unwrap_or(0) != 0);
    data.sort_by_key(|item| item.index.unwrap_or(0));
    let has_each_number = data.iter().map(|item| item.index.unwrap_or(0)).eq(0..texts);
    if data.len() > texts || (is_numbered && !has_each_number) {
        return None;
    }
    let vectors: Vec<_> = data.into_iter().map(Item::vector).collect();
    let tokens = usage["total_tokens"]
        .as_u64()
        .or(usage["prompt_tokens"].as_u64())
        .unwrap_or(0);
    Some(if vectors.iter().any(Option::is_some) {
        Reply::Vectors { vectors, tokens }
    } else {
        refused
    })
}

/// Servers agree on the vectors, and not on where an error's words go.
fn message(body: &[u8]) -> String {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let places = [
        &json["error"]["message"],
        &json["error"],
        &json["message"],
        &json["detail"],
    ];
    let text = String::from_utf8_lossy(body);
    let said = places.into_iter().find_map(Value::as_str).unwrap_or(&text);
    said.split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .take(MAX_REASON_CHARACTERS)
        .collect()
}

/// The header holds seconds or a date.
pub fn retry_after(header: &str, now: Timestamp) -> Option<Duration> {
    if let Ok(seconds) = header.trim().parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = jiff::fmt::rfc2822::parse(header).ok()?;
    date.timestamp().duration_since(now).try_into().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_text_gets_its_own_vector_or_none_gets_any() {
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..1000 {
            let texts = random.usize(1..6);
            let mut indices: Vec<_> = (0..texts).collect();
            random.shuffle(&mut indices);
            let is_whole = random.bool();
            match (is_whole, random.bool()) {
                (true, _) => {}
                (false, true) => drop(indices.pop()),
                (false, false) => indices[0] += 1,
            }
            let data: Value = indices
                .iter()
                .map(|index| json!({"index": index, "embedding": [index]}))
                .collect();
            let body = json!({"data": data, "usage": {"total_tokens": 9}}).to_string();
            let reply = read(200, body.as_bytes(), texts);
            let vectors = (0..texts).map(|index| Some(vec![index as f32])).collect();
            assert_eq!(
                reply == Reply::Vectors { vectors, tokens: 9 },
                is_whole,
                "{body}"
            );
            assert_eq!(matches!(reply, Reply::Vectors { .. }), is_whole, "{body}");
        }
    }

    #[test]
    fn a_missing_vector_is_no_outage_and_order_stands_in_for_numbers() {
        let reply = |data: Value| read(200, json!({"data": data}).to_string().as_bytes(), 2);
        let item = |embedding: Value| json!({"index": 0, "embedding": embedding});
        let given = |vectors| Reply::Vectors { vectors, tokens: 0 };
        assert_eq!(
            reply(json!([item(json!([2])), item(json!([1]))])),
            given(vec![Some(vec![2.0]), Some(vec![1.0])])
        );
        for none in [json!(null), json!([])] {
            assert_eq!(
                reply(json!([item(none.clone()), item(json!([1]))])),
                given(vec![None, Some(vec![1.0])])
            );
            assert!(matches!(
                reply(json!([item(none.clone()), item(none)])),
                Reply::Refused { .. }
            ));
        }
        assert!(matches!(
            reply(json!([item(json!([1]))])),
            Reply::Refused { .. }
        ));
    }

    #[test]
    fn an_outage_is_never_a_refusal_and_quotes_nothing() {
        for status in [200, 408, 429, 502, 503, 529] {
            let reply = read(status, b"<html>the text</html>", 1);
            assert!(
                matches!(&reply, Reply::Unavailable(cause) if !cause.contains("html")),
                "{reply:?}"
            );
        }
        for body in [
            r#"{"error":{"message":"too\nlong"}}"#,
            r#"{"error":"too long"}"#,
            "too long",
        ] {
            assert_eq!(
                read(400, body.as_bytes(), 1),
                Reply::Refused {
                    status: 400,
                    said: "too long".into()
                }
            );
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2026-01-02T03:04:05Z".parse().unwrap();
        let headers = [
            "7",
            "0.5",
            "Fri, 02 Jan 2026 03:04:35 GMT",
            "Fri, 02 Jan 2026 03:00:00 GMT",
            "-1",
            "soon",
        ];
        let millis = headers.map(|header| retry_after(header, now).map(|pause| pause.as_millis()));
        assert_eq!(
            millis,
            [Some(7000), Some(500), Some(30_000), None, None, None]
        );
    }
}
