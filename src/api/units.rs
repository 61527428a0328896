//! Durations and sizes as people write them, such as `1h30m` and `10Gi`.

use std::{borrow::Cow, fmt, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// Each unit of time with its length in milliseconds, from the longest down.
const TIME_UNITS: [(&str, u64); 5] = [
    ("d", 86_400_000),
    ("h", 3_600_000),
    ("m", 60_000),
    ("s", 1000),
    ("ms", 1),
];

/// Each unit of size with its number of bytes, from the largest down.
const SIZE_UNITS: [(&str, u64); 4] = [
    ("Ti", 1 << 40),
    ("Gi", 1 << 30),
    ("Mi", 1 << 20),
    ("Ki", 1 << 10),
];

/// A duration that is written as text, such as `500ms` or `1h30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(pub Duration);

impl Span {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    /// Rounds a measured duration up to a few digits, which is all that a live figure deserves.
    pub fn rounded(duration: Duration) -> Self {
        let millis = duration.as_millis() as u64;
        let step = match millis {
            0..100 => 1,
            100..10_000 => 100,
            10_000..3_600_000 => 1000,
            _ => 60_000,
        };
        Self(Duration::from_millis(millis.div_ceil(step) * step))
    }

    /// Returns the duration as a setting of the search engines, which take only one unit. `1m30s`
    /// gives `90s`.
    pub fn as_setting(self) -> String {
        if self.0.subsec_millis() == 0 {
            format!("{}s", self.0.as_secs())
        } else {
            format!("{}ms", self.0.as_millis())
        }
    }
}

/// This lets a duration be an option of a command.
impl std::str::FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::try_from(text.to_owned())
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // Zero is the only number that needs no unit.
        if text == "0" {
            return Ok(Self(Duration::ZERO));
        }
        match sum_of_units(&text, &TIME_UNITS) {
            Some(millis) => Ok(Self(Duration::from_millis(millis))),
            None => Err(format!(
                "{text:?} is not a duration; write one such as 500ms, 60s, 1h30m or 7d"
            )),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut millis_left = self.0.as_millis() as u64;
        if millis_left == 0 {
            return formatter.write_str("0s");
        }

        for (unit, millis) in TIME_UNITS {
            if millis_left >= millis {
                write!(formatter, "{}{unit}", millis_left / millis)?;
                millis_left %= millis;
            }
        }
        Ok(())
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": 40,
            "pattern": "^(0|([0-9]{1,6}(ms|s|m|h|d))+)$",
        })
    }
}

/// A number of bytes that is written as text, such as `512Mi`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ByteSize(pub u64);

impl ByteSize {
    /// Rounds a measured size down to whole mebibytes.
    pub fn whole_mebibytes(bytes: u64) -> Self {
        let mebibytes = bytes >> 20;
        Self(mebibytes << 20)
    }
}

impl TryFrom<String> for ByteSize {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match sum_of_units(&text, &SIZE_UNITS) {
            Some(bytes) => Ok(Self(bytes)),
            None => Err(format!(
                "{text:?} is not a size; write one such as 512Mi or 10Gi"
            )),
        }
    }
}

impl fmt::Display for ByteSize {
    /// Writes the size in the largest unit that gives it exactly, or else in whole mebibytes.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (unit, bytes) in SIZE_UNITS {
            if self.0 >= bytes && self.0.is_multiple_of(bytes) {
                return write!(formatter, "{}{unit}", self.0 / bytes);
            }
        }
        write!(formatter, "{}Mi", self.0 >> 20)
    }
}

impl From<ByteSize> for String {
    fn from(size: ByteSize) -> Self {
        size.to_string()
    }
}

impl JsonSchema for ByteSize {
    fn schema_name() -> Cow<'static, str> {
        "ByteSize".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "maxLength": 12, "pattern": "^[0-9]{1,7}(Ki|Mi|Gi|Ti)$"})
    }
}

/// Adds up text such as `1h30m`, in which each number is followed by one of `units`. Returns `None`
/// for any other text, and for a sum that overflows.
fn sum_of_units(text: &str, units: &[(&str, u64)]) -> Option<u64> {
    if text.is_empty() {
        return None;
    }

    let mut total: u64 = 0;
    let mut rest = text;
    while !rest.is_empty() {
        let number_end = rest.find(|character: char| !character.is_ascii_digit())?;
        let (number, after_number) = rest.split_at(number_end);
        let unit_end = after_number
            .find(|character: char| character.is_ascii_digit())
            .unwrap_or(after_number.len());
        let (unit, after_unit) = after_number.split_at(unit_end);

        let count: u64 = number.parse().ok()?;
        let (_, unit_size) = units.iter().find(|(name, _)| *name == unit)?;
        total = total.checked_add(count.checked_mul(*unit_size)?)?;
        rest = after_unit;
    }
    Some(total)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_survive_their_text() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let span = Span(Duration::from_millis(random.u64(..10_000_000_000)));
            assert_eq!(Span::try_from(span.to_string()), Ok(span));
        }
        assert_eq!(
            Span::try_from("168h".to_owned()),
            Ok(Span::seconds(7 * 86_400))
        );
    }

    #[test]
    fn a_number_needs_its_unit() {
        for text in ["", "60", "1.5s", "s", "5 m", "1w", "99999999999999999999s"] {
            assert!(Span::try_from(text.to_owned()).is_err(), "{text}");
        }
        assert_eq!(
            ByteSize::try_from("10Gi".to_owned()),
            Ok(ByteSize(10 << 30))
        );
        assert!(ByteSize::try_from("10GB".to_owned()).is_err());
    }
}
