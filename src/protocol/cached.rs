//! The records of the vector cache.
//!
//! A record about a text is found by a digest of that text. No record stores the text itself.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::is_default;

/// The bounds of the wait before a refused text is sent again.
const SHORTEST_RETRY_DELAY: Duration = Duration::from_secs(60);
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(3600);

/// One record of the cache. Its body is one of the other types in this file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cached<T> {
    /// When a use of the record was last noted, in seconds since 1970. This is the only field that
    /// can be searched, and old records are dropped by it.
    pub used_at: i64,
    pub body: T,
    /// Set on a vector that stands for only the start of its text, because the model refused the
    /// whole text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_cut: bool,
}

/// A vector, as little-endian 32-bit floats in base64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PackedVector(String);

impl PackedVector {
    pub fn new(vector: &[f32]) -> Self {
        let bytes: Vec<u8> = vector
            .iter()
            .flat_map(|number| number.to_le_bytes())
            .collect();
        Self(BASE64_STANDARD.encode(bytes))
    }

    /// Returns the vector's numbers, or `None` if the stored text is not base64.
    pub fn unpack(&self) -> Option<Vec<f32>> {
        let bytes = BASE64_STANDARD.decode(&self.0).ok()?;
        let (floats, _remainder) = bytes.as_chunks();
        Some(floats.iter().copied().map(f32::from_le_bytes).collect())
    }
}

/// Records that the model has refused a text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextRefusal {
    /// The model's reason, which may quote the text.
    pub reason: String,
    /// When the model first refused the text.
    pub first_at: Timestamp,
    /// When the model last refused the text.
    pub last_at: Timestamp,
}

impl TextRefusal {
    /// Returns true if it is time to send the text again.
    ///
    /// The wait is as long as the text has been refused so far, within bounds. It therefore
    /// doubles with each refusal.
    pub fn is_due(&self, now: Timestamp) -> bool {
        let refused_for = self.last_at.duration_since(self.first_at).unsigned_abs();
        let delay = refused_for.clamp(SHORTEST_RETRY_DELAY, LONGEST_RETRY_DELAY);
        now >= self.last_at + delay
    }
}

/// Records that an indexer is sending a text to the model, so that no other indexer sends it too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextClaim {
    /// When the claim lapses, unless it is renewed.
    pub until: Timestamp,
}

/// Records the time from which `used_at` can be trusted.
///
/// Only a comparison that began after this time shows which vectors are in use. In a cache without
/// this record, a use may have been noted up to a week late.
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
            body: PackedVector::new(&[1.0, -0.1]),
            is_cut: false,
        };
        let stored = r#"{"used_at":7,"body":"AACAP83MzL0="}"#;
        assert_eq!(serde_json::to_string(&record).unwrap(), stored);
        assert_eq!(
            serde_json::from_str::<Cached<PackedVector>>(stored)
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
