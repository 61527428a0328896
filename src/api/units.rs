//! Durations and sizes as people write them.

use std::{borrow::Cow, fmt, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const TIME_UNITS: [(&str, u64); 5] = [
    ("d", 86_400_000),
    ("h", 3_600_000),
    ("m", 60_000),
    ("s", 1000),
    ("ms", 1),
];
const SIZE_UNITS: [(&str, u64); 4] = [
    ("Ti", 1 << 40),
    ("Gi", 1 << 30),
    ("Mi", 1 << 20),
    ("Ki", 1 << 10),
];

/// Adds up text such as `1h30m`.
fn sum_of_units(mut text: &str, units: &[(&str, u64)]) -> Option<u64> {
    let mut total = None;
    while !text.is_empty() {
        let (number, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
        let (unit, rest) = rest.split_at(
            rest.find(|c: char| c.is_ascii_digit())
                .unwrap_or(rest.len()),
        );
        let (_, size) = units.iter().find(|(name, _)| *name == unit)?;
        total = Some(
            number
                .parse::<u64>()
                .ok()?
                .checked_mul(*size)?
                .checked_add(total.unwrap_or(0))?,
        );
        text = rest;
    }
    total
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(pub Duration);

impl Span {
    /// The search engines take one unit only.
    pub fn as_setting(self) -> String {
        match self.0.subsec_millis() {
            0 => format!("{}s", self.0.as_secs()),
            _ => format!("{}ms", self.0.as_millis()),
        }
    }

    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    /// Keeps two or three digits, which is all that a live figure deserves.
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
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let millis = if text == "0" {
            Some(0)
        } else {
            sum_of_units(&text, &TIME_UNITS)
        };
        let span = millis.map(|millis| Self(Duration::from_millis(millis)));
        span.ok_or_else(|| {
            format!("{text:?} is not a duration; write one such as 500ms, 60s, 1h30m or 7d")
        })
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0.as_millis() as u64;
        if rest == 0 {
            return f.write_str("0s");
        }
        for (name, size) in TIME_UNITS {
            if rest >= size {
                write!(f, "{}{name}", rest / size)?;
                rest %= size;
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
        json_schema!({"type": "string", "maxLength": 40, "pattern": "^(0|([0-9]{1,6}(ms|s|m|h|d))+)$"})
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ByteSize(pub u64);

impl TryFrom<String> for ByteSize {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let size = sum_of_units(&text, &SIZE_UNITS).map(Self);
        size.ok_or_else(|| format!("{text:?} is not a size; write one such as 512Mi or 10Gi"))
    }
}

impl ByteSize {
    pub fn whole_mebibytes(bytes: u64) -> Self {
        Self(bytes >> 20 << 20)
    }
}

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match SIZE_UNITS
            .iter()
            .find(|(_, size)| self.0 >= *size && self.0.is_multiple_of(*size))
        {
            Some((name, size)) => write!(f, "{}{name}", self.0 / size),
            None => write!(f, "{}Mi", self.0 >> 20),
        }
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
