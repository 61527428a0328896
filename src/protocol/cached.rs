//! The records of the vector cache. None holds its text.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::is_default;

/// A refused text is tried again after as long as it has been refused, within these bounds.
const SHORTEST_REFUSAL: Duration = Duration::from_secs(60);
const LONGEST_REFUSAL: Duration = Duration::from_secs(3600);

/// `used_at` is in seconds since 1970. It is the one field that can be searched, and records are dropped by it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cached<T> {
    pub used_at: i64,
    pub body: T,
    /// Set on a vector that stands for only the start of its text, since the model refused the whole.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_cut: bool,
}

/// A vector, as little-endian 32-bit floats in base64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Packed(String);

impl Packed {
    pub fn new(vector: &[f32]) -> Self {
        let bytes: Vec<_> = vector
            .iter()
            .flat_map(|number| number.to_le_bytes())
            .collect();
        Self(BASE64_STANDARD.encode(bytes))
    }

    pub fn unpack(&self) -> Option<Vec<f32>> {
        let bytes = BASE64_STANDARD.decode(&self.0).ok()?;
        Some(
            bytes
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(f32::from_le_bytes)
                .collect(),
        )
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextRefusal {
    /// May quote the text.
    pub reason: String,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
}

impl TextRefusal {
    pub fn is_due(&self, now: Timestamp) -> bool {
        let lasted = self.last_at.duration_since(self.first_at).unsigned_abs();
        now >= self.last_at + lasted.clamp(SHORTEST_REFUSAL, LONGEST_REFUSAL)
    }
}

/// An indexer is sending this text to the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextClaim {
    pub until: Timestamp,
}

/// Only a comparison that began after this time shows which vectors are in use. In a cache without this record, a use
/// may have been noted up to a week late.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TidySince {
    pub time: Timestamp,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_vector_keeps_its_form() {
        let record = Cached {
            used_at: 7,
            body: Packed::new(&[1.0, -0.1]),
            is_cut: false,
        };
        let stored = r#"{"used_at":7,"body":"AACAP83MzL0="}"#;
        assert_eq!(serde_json::to_string(&record).unwrap(), stored);
        assert_eq!(
            serde_json::from_str::<Cached<Packed>>(stored)
                .unwrap()
                .body
                .unpack(),
            Some(vec![1.0, -0.1])
        );
    }

    #[test]
    fn a_refusal_is_tried_again_ever_more_seldom() {
        let at = |seconds| Timestamp::from_second(seconds).unwrap();
        for (last, due) in [(0, 60), (600, 1200), (90_000, 93_600)] {
            let refusal = TextRefusal {
                reason: String::new(),
                first_at: at(0),
                last_at: at(last),
            };
            assert_eq!(
                (refusal.is_due(at(due - 1)), refusal.is_due(at(due))),
                (false, true)
            );
        }
    }
}
