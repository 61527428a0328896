//! The value of the reindex annotation.

use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_BYTES: usize = 32 << 10;

/// The documents to build again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Selection {
    Ids(Vec<String>),
    /// An SQL condition on the root table's rows.
    Where(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    ids: Option<Vec<Value>>,
    #[serde(rename = "where")]
    filter: Option<String>,
    /// Any value. It tells a request from an earlier one for the same documents.
    #[serde(rename = "at")]
    _at: Option<Value>,
}

impl Selection {
    /// The error says what is wrong with the value, and how to fix it.
    pub fn parse(value: &str) -> Result<Self, String> {
        if value.len() > MAX_BYTES {
            return Err(format!(
                "it is over {} KiB; name fewer ids, or use where",
                MAX_BYTES >> 10
            ));
        }
        let fix = r#"write JSON such as {"ids": ["7", "8"]} or {"where": "shop_id = 3"}"#;
        let written: Written =
            serde_json::from_str(value).map_err(|error| format!("{error}; {fix}"))?;
        let text = |id: Value| id.as_str().map_or_else(|| id.to_string(), Into::into);
        match (written.ids, written.filter) {
            (Some(ids), None) => Ok(Self::Ids(ids.into_iter().map(text).collect())),
            (None, Some(filter)) => Ok(Self::Where(filter)),
            _ => Err(format!("it needs either ids or where; {fix}")),
        }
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
