//! The JSON of a request to a transform, and of its answer. Documents stay text throughout, so
//! their numbers keep every digit.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer};
use serde_json::{json, value::RawValue};

use crate::{
    api::MAX_DOCUMENT_BYTES,
    document::{assemble, json},
};

/// How much of the service's reason for rejecting a document is kept.
const MAX_REASON_CHARACTERS: usize = 300;
/// What Go, PHP and others write under `error` when there is none.
const NO_ERROR: [&str; 4] = ["\"\"", "false", "[]", "{}"];

/// A document as it has been built from its rows.
#[derive(Clone, Debug)]
pub struct Input {
    pub id: String,
    pub json: Vec<u8>,
}

/// What becomes of one document.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// This JSON is indexed. It is an object on one line.
    Document(Vec<u8>),
    NoDocument,
    /// The document is rejected for this reason, which may quote the document.
    Rejected(String),
}

pub fn request_body(version: &str, inputs: &[Input]) -> Vec<u8> {
    let mut body = format!(r#"{{"version":{},"documents":["#, json!(version)).into_bytes();
    for (position, input) in inputs.iter().enumerate() {
        if position > 0 {
            body.push(b',');
        }
        body.extend(br#"{"id":"#);
        serde_json::to_writer(&mut body, &input.id).expect("memory takes any write");
        body.extend(br#","document":"#);
        body.extend(&input.json);
        body.push(b'}');
    }
    body.extend(b"]}");
    body
}

/// Returns the answer for each input, in the order of the inputs.
///
/// The error completes a sentence about the answer. It goes to status, so it quotes nothing.
pub fn read_answers(body: &[u8], inputs: &[Input]) -> Result<Vec<Answer>, String> {
    // PHP prints the byte order mark of any source file that was saved with one.
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let parsed: Body = serde_json::from_slice(body).map_err(|error| describe_syntax(&error))?;

    let ids = inputs.iter().map(|input| input.id.as_str());
    let positions: HashMap<&str, usize> = ids.zip(0..).collect();
    let mut answers = vec![None; inputs.len()];
    for item in parsed.documents {
        // PHP and others turn an id such as "12" into a number unasked.
        let id = json::unquoted(item.id.get());
        let Some(&position) = positions.get(id.as_str()) else {
            return Err("has an id that was not sent. Give each id back as it came".into());
        };
        if answers[position].replace(item.answer()?).is_some() {
            return Err("repeats an id. Answer for each id once".into());
        }
    }

    let lacking = answers.iter().filter(|answer| answer.is_none()).count();
    if lacking > 0 {
        return Err(format!(
            "lacks {lacking} of the {} ids that were sent. Answer with a document of null for an \
             id that has none",
            inputs.len()
        ));
    }
    Ok(answers.into_iter().flatten().collect())
}

#[derive(Deserialize)]
struct Body<'a> {
    #[serde(borrow)]
    documents: Vec<Item<'a>>,
}

#[derive(Deserialize)]
struct Item<'a> {
    #[serde(borrow)]
    id: &'a RawValue,
    /// A null removes the document, so an absent member must not be read as one.
    #[serde(borrow, default, deserialize_with = "even_if_null")]
    document: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

impl Item<'_> {
    fn answer(&self) -> Result<Answer, &'static str> {
        if let Some(error) = self.error.map(RawValue::get)
            && !NO_ERROR.contains(&error)
        {
            let error = json::unquoted(error);
            let reason: String = error.chars().take(MAX_REASON_CHARACTERS).collect();
            return Ok(Answer::Rejected(format!("the transform says: {reason}")));
        }

        let Some(document) = self.document.map(RawValue::get) else {
            return Err("has an item with neither document nor error. Give one of them");
        };
        if document == "null" {
            return Ok(Answer::NoDocument);
        }
        if !document.starts_with('{') {
            return Err("has a document that is no JSON object. Give an object, or null");
        }
        if document.len() > MAX_DOCUMENT_BYTES {
            return Ok(Answer::Rejected(assemble::too_large()));
        }
        Ok(Answer::Document(on_one_line(document)))
    }
}

fn even_if_null<'a, D: Deserializer<'a>>(value: D) -> Result<Option<&'a RawValue>, D::Error> {
    <&RawValue>::deserialize(value).map(Some)
}

/// A bulk request cannot hold a line break. In JSON, one can only be white space.
fn on_one_line(document: &str) -> Vec<u8> {
    let mut bytes = document.as_bytes().to_vec();
    if document.contains('\n') || document.contains('\r') {
        bytes.retain(|byte| !matches!(byte, b'\n' | b'\r'));
    }
    bytes
}

fn describe_syntax(error: &serde_json::Error) -> String {
    if error.is_data() {
        return r#"is not in the form {"documents": [{"id": ..., "document": ...}]}. Correct the service"#
            .into();
    }
    format!(
        "is no JSON, from line {}, column {} on. Look for an error page, a printed warning, a NaN, \
         or text that is not UTF-8",
        error.line(),
        error.column()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inputs(ids: &[&str]) -> Vec<Input> {
        let inputs = ids.iter().map(|id| Input {
            id: (*id).into(),
            json: br#"{"n":1.10}"#.into(),
        });
        inputs.collect()
    }

    #[test]
    fn a_request_keeps_ids_and_numbers_as_they_are() {
        assert_eq!(
            String::from_utf8(request_body("v\"7", &inputs(&["a\"", "2"]))).unwrap(),
            r#"{"version":"v\"7","documents":[{"id":"a\"","document":{"n":1.10}},{"id":"2","document":{"n":1.10}}]}"#
        );
    }

    #[test]
    fn answers_are_matched_by_id_in_any_order_and_spelling() {
        let body = "{\"took\":1,\"documents\":[
            {\"id\":\"c\",\"document\":null,\"error\":\"why\"},
            {\"id\":12,\"error\":null,\"document\": {\r\n\"n\":12345678901234567890.10,\"t\":\"a\\nb\"\n}},
            {\"id\":\"\\u00e9\",\"document\":null,\"error\":\"\"}]}";
        assert_eq!(
            read_answers(body.as_bytes(), &inputs(&["12", "é", "c"])).unwrap(),
            [
                Answer::Document(br#"{"n":12345678901234567890.10,"t":"a\nb"}"#.into()),
                Answer::NoDocument,
                Answer::Rejected("the transform says: why".into()),
            ]
        );
    }

    #[test]
    fn a_byte_order_mark_and_an_empty_error_change_nothing() {
        for error in ["null", "\"\"", "false", "[]", "{}"] {
            let item = format!(r#"{{"id":"1","document":{{}},"error":{error}}}"#);
            let body = format!("\u{feff}{{\"documents\":[{item}]}}");
            assert_eq!(
                read_answers(body.as_bytes(), &inputs(&["1"])),
                Ok(vec![Answer::Document(b"{}".into())])
            );
        }
    }

    #[test]
    fn any_other_answer_names_its_flaw_and_quotes_nothing() {
        for (body, flaw) in [
            (r#"{"documents":[]}"#, "lacks 1 of the 1 ids"),
            (
                r#"{"documents":[{"id":"secret","document":null},{"id":"secret","document":{}}]}"#,
                "repeats an id",
            ),
            (
                r#"{"documents":[{"id":"secret2","document":null}]}"#,
                "was not sent",
            ),
            (
                r#"{"documents":[{"id":"secret"}]}"#,
                "neither document nor error",
            ),
            (
                r#"{"documents":[{"id":"secret","error":null}]}"#,
                "neither document nor error",
            ),
            (
                r#"{"documents":[{"id":"secret","document":[]}]}"#,
                "no JSON object",
            ),
            (
                r#"{"documents":[{"id":"secret","document":{"n":NaN}}]}"#,
                "is no JSON",
            ),
            (r#"{"documents":"secret"}"#, "not in the form"),
            (r#"{"documents":[{"id":"secret","docu"#, "is no JSON"),
            ("<html>secret", "is no JSON"),
            ("", "is no JSON"),
        ] {
            let message = read_answers(body.as_bytes(), &inputs(&["secret"])).unwrap_err();
            assert!(
                message.contains(flaw) && !message.contains("secret"),
                "{body}: {message}"
            );
        }
    }
}
