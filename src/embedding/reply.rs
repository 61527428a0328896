//! Reads the HTTP response of a model's server, and decides what the response means.

use serde::Deserialize;
use serde_json::Value;

/// How much of a server's own message is kept in a refusal.
const MAX_MESSAGE_CHARACTERS: usize = 300;

/// What a server that is up replies to a request.
#[derive(Debug, PartialEq)]
pub enum ModelReply {
    Vectors {
        /// One entry for each text, in the order of the texts. Some texts may have no vector, but
        /// at least one text has one.
        vectors: Vec<Option<Vec<f32>>>,
        /// The number of tokens that the server reports to have used.
        tokens: u64,
    },
    Refused(Refusal),
}

/// The refusal of a request. It may be due to one of the texts, or the server may refuse any
/// request.
#[derive(Debug, PartialEq)]
pub struct Refusal {
    /// The HTTP status. Some servers answer 500 to a text that is too long, and some answer 200 and
    /// leave the text out.
    pub status: u16,
    /// The server's own words, which may quote a text.
    pub message: String,
}

impl Refusal {
    /// Returns true if a server that is unwell could also have given this refusal.
    pub fn may_be_server_failure(&self) -> bool {
        self.status == 200 || self.status == 500
    }
}

/// Says that the server cannot serve at present, whatever the texts are.
#[derive(Debug, PartialEq)]
pub struct Unavailable {
    /// The cause in our own words, which quote nothing from the response.
    pub cause: String,
}

/// Reads the response to a request that had `text_count` texts.
pub fn parse(status: u16, body: &[u8], text_count: usize) -> Result<ModelReply, Unavailable> {
    match status {
        200 => parse_success(body, text_count).ok_or_else(|| Unavailable {
            cause: "its answer does not have one vector for each text".into(),
        }),
        429 => Err(Unavailable {
            cause: "it answers 429, for a rate limit or a quota".into(),
        }),
        408 | 501.. => Err(Unavailable {
            cause: format!("it answers {status}"),
        }),
        _ => Ok(ModelReply::Refused(Refusal {
            status,
            message: error_message(body),
        })),
    }
}

/// The body of a response with the status 200.
#[derive(Deserialize)]
struct SuccessBody {
    #[serde(rename = "data")]
    items: Vec<Item>,
    #[serde(default)]
    usage: Value,
}

/// The part of a [`SuccessBody`] that belongs to one text.
#[derive(Deserialize)]
struct Item {
    index: Option<usize>,
    /// The numbers are optional because some servers write NaN as null.
    embedding: Option<Vec<Option<f32>>>,
}

impl Item {
    fn index(&self) -> usize {
        self.index.unwrap_or(0)
    }

    fn into_vector(self) -> Option<Vec<f32>> {
        let numbers = self.embedding?;
        if numbers.is_empty() {
            return None;
        }
        let vector = numbers.into_iter().map(|number| number.unwrap_or(f32::NAN));
        Some(vector.collect())
    }
}

/// Reads the body of a response with the status 200. Returns `None` if the body makes no sense.
fn parse_success(body: &[u8], text_count: usize) -> Option<ModelReply> {
    let SuccessBody { mut items, usage } = serde_json::from_slice(body).ok()?;
    if items.len() > text_count {
        return None;
    }
    // The server may have numbered the remaining items anew. So an answer with too few items does
    // not tell which text it leaves out.
    if items.len() < text_count {
        return Some(refused_without_vector());
    }

    // Some servers do not number the items, or number them all 0. The items' order then tells.
    let is_numbered = items.iter().any(|item| item.index() != 0);
    if is_numbered {
        items.sort_by_key(Item::index);
        let has_each_index = items.iter().map(Item::index).eq(0..text_count);
        if !has_each_index {
            return None;
        }
    }

    let vectors: Vec<_> = items.into_iter().map(Item::into_vector).collect();
    if vectors.iter().all(Option::is_none) {
        return Some(refused_without_vector());
    }

    let total_tokens = usage["total_tokens"].as_u64();
    let prompt_tokens = usage["prompt_tokens"].as_u64();
    let tokens = total_tokens.or(prompt_tokens).unwrap_or(0);
    Some(ModelReply::Vectors { vectors, tokens })
}

fn refused_without_vector() -> ModelReply {
    ModelReply::Refused(Refusal {
        status: 200,
        message: "with no vector for it".into(),
    })
}

/// Returns the message in the body of an error response, as one short line.
fn error_message(body: &[u8]) -> String {
    // Servers agree on the form of vectors, but not on where an error's message goes.
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let usual_places = [
        &json["error"]["message"],
        &json["error"],
        &json["message"],
        &json["detail"],
    ];
    let whole_body = String::from_utf8_lossy(body);
    let message = usual_places
        .into_iter()
        .find_map(Value::as_str)
        .unwrap_or(&whole_body);

    let words: Vec<_> = message.split_whitespace().collect();
    let line = words.join(" ");
    line.chars().take(MAX_MESSAGE_CHARACTERS).collect()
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
                (false, true) => indices.truncate(texts - 1),
                (false, false) => indices[0] += 1,
            }
            let data: Value = indices
                .iter()
                .map(|index| json!({"index": index, "embedding": [index]}))
                .collect();
            let body = json!({"data": data, "usage": {"total_tokens": 9}}).to_string();
            let reply = parse(200, body.as_bytes(), texts);
            let vectors = (0..texts).map(|index| Some(vec![index as f32])).collect();
            assert_eq!(
                reply == Ok(ModelReply::Vectors { vectors, tokens: 9 }),
                is_whole,
                "{body}"
            );
            assert_eq!(
                matches!(reply, Ok(ModelReply::Vectors { .. })),
                is_whole,
                "{body}"
            );
        }
    }

    #[test]
    fn a_missing_vector_is_no_outage_and_order_stands_in_for_numbers() {
        let reply = |data: Value| parse(200, json!({"data": data}).to_string().as_bytes(), 2);
        let item = |embedding: Value| json!({"index": 0, "embedding": embedding});
        let given = |vectors| Ok(ModelReply::Vectors { vectors, tokens: 0 });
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
                Ok(ModelReply::Refused(_))
            ));
        }
        assert!(matches!(
            reply(json!([item(json!([1]))])),
            Ok(ModelReply::Refused(_))
        ));
    }

    #[test]
    fn an_outage_is_never_a_refusal_and_quotes_nothing() {
        for status in [200, 408, 429, 502, 503, 529] {
            let reply = parse(status, b"<html>the text</html>", 1);
            assert!(
                matches!(&reply, Err(Unavailable { cause }) if !cause.contains("html")),
                "{reply:?}"
            );
        }
        for body in [
            r#"{"error":{"message":"too\nlong"}}"#,
            r#"{"error":"too long"}"#,
            "too long",
        ] {
            assert_eq!(
                parse(400, body.as_bytes(), 1),
                Ok(ModelReply::Refused(Refusal {
                    status: 400,
                    message: "too long".into()
                }))
            );
        }
    }
}
