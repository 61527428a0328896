//! The value of the reindex annotation, which selects the documents to build again.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The longest value that the annotation can have.
const MAX_BYTES: usize = 32 << 10;

/// The documents to build again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Selection {
    /// The documents that have these ids.
    Ids(Vec<String>),
    /// The documents whose root rows meet this SQL condition.
    Where(String),
}

impl Selection {
    /// Reads the annotation's value. An error says what is wrong with it, and how to fix that.
    pub fn parse(value: &str) -> Result<Self, String> {
        const FIX: &str = r#"write JSON such as {"ids": ["7", "8"]} or {"where": "shop_id = 3"}"#;

        if value.len() > MAX_BYTES {
            let kibibytes = MAX_BYTES >> 10;
            return Err(format!(
                "it is over {kibibytes} KiB; name fewer ids, or use where"
            ));
        }

        let written: Written =
            serde_json::from_str(value).map_err(|error| format!("{error}; {FIX}"))?;
        match (written.ids, written.filter) {
            (Some(ids), None) => Ok(Self::Ids(ids.into_iter().map(id_as_text).collect())),
            (None, Some(filter)) => Ok(Self::Where(filter)),
            _ => Err(format!("it needs either ids or where; {FIX}")),
        }
    }
}

/// The annotation's value as a user writes it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    ids: Option<Vec<Value>>,
    #[serde(rename = "where")]
    filter: Option<String>,
    /// Any value. It only makes a request differ from an earlier one for the same documents.
    #[serde(rename = "at")]
    _at: Option<Value>,
}

/// Returns an id as the index spells it. People also write an id as a number, or as the array of a
/// key that has several columns.
fn id_as_text(id: Value) -> String {
    match id {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_taken_as_people_write_them() {
        let ids = ["7", "a b", r#"["x","y"]"#].map(String::from).to_vec();
        assert_eq!(
            Selection::parse(r#"{"ids": [7, "a b", ["x", "y"]], "at": 2}"#),
            Ok(Selection::Ids(ids))
        );
        for value in [
            "7",
            "{}",
            r#"{"id": [7]}"#,
            r#"{"ids": [], "where": "true"}"#,
        ] {
            assert!(
                Selection::parse(value)
                    .unwrap_err()
                    .contains("write JSON such as"),
                "{value}"
            );
        }
    }
}
