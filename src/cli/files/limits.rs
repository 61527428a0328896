//! The limits on a YAML file's shape, which are checked before anything is built from the file.
//!
//! A small file can stand for a huge value, because an alias repeats all that its anchor holds. So
//! the file is first walked with its aliases spelt out, and only counts are kept.

use std::{cell::Cell, fmt};

use anyhow::{Result, anyhow, bail};
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::visitors::ignore_values;

const MAX_DEPTH: usize = 100;
/// The parser takes quadratic time over open brackets. They are therefore counted before it runs,
/// whether or not they are in quotes.
const MAX_OPEN_BRACKETS: usize = 1000;
const MAX_VALUES: usize = 1_000_000;
const MAX_TEXT_BYTES: usize = 32 << 20;

/// Fails if the YAML nests too deep, or holds too much. Errors of syntax are left to whoever reads
/// the file afterwards.
pub fn check_limits(text: &str) -> Result<()> {
    if most_open_brackets(text) > MAX_OPEN_BRACKETS {
        return Err(too_deep());
    }

    let size = Size::default();
    let Err(error) = measure(text, &size) else {
        return Ok(());
    };
    if size.is_too_deep.get() {
        return Err(too_deep());
    }

    // The parser has a limit of its own on aliases of aliases.
    let is_past_parsers_limit = error.to_string().starts_with("repetition limit");
    if size.is_too_large() || is_past_parsers_limit {
        bail!(
            "with any aliases spelt out it holds too much, past {MAX_VALUES} values or {} MiB of \
             text; use fewer aliases, or split the file",
            MAX_TEXT_BYTES >> 20
        );
    }
    Ok(())
}

fn too_deep() -> anyhow::Error {
    anyhow!("it nests more than {MAX_DEPTH} levels deep; flatten it")
}

/// Returns the most brackets and braces that are open at any one point of the text.
fn most_open_brackets(text: &str) -> usize {
    let mut open: usize = 0;
    let mut most = 0;
    for byte in text.bytes() {
        match byte {
            b'[' | b'{' => open += 1,
            b']' | b'}' => open = open.saturating_sub(1),
            _ => {}
        }
        most = most.max(open);
    }
    most
}

/// Adds every document of the text to `size`. Stops at a limit, or at an error of syntax.
fn measure(text: &str, size: &Size) -> serde_yaml::Result<()> {
    for document in serde_yaml::Deserializer::from_str(text) {
        Measure { size, depth: 0 }.deserialize(document)?;
    }
    Ok(())
}

/// What has been counted so far.
#[derive(Default)]
struct Size {
    values: Cell<usize>,
    text_bytes: Cell<usize>,
    is_too_deep: Cell<bool>,
}

impl Size {
    fn is_too_large(&self) -> bool {
        self.values.get() > MAX_VALUES || self.text_bytes.get() > MAX_TEXT_BYTES
    }
}

/// A visitor that adds one value to `size`, with its aliases spelt out, and keeps nothing of it.
#[derive(Clone, Copy)]
struct Measure<'a> {
    size: &'a Size,
    depth: usize,
}

impl Measure<'_> {
    /// Returns the visitor for the values inside this one.
    fn deeper(self) -> Self {
        Self {
            depth: self.depth + 1,
            ..self
        }
    }
}

impl<'de> DeserializeSeed<'de> for Measure<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.size.values.update(|values| values + 1);
        self.size.is_too_deep.set(self.depth > MAX_DEPTH);
        if self.size.is_too_deep.get() || self.size.is_too_large() {
            return Err(D::Error::custom("past a limit"));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Measure<'_> {
    type Value = ();

    ignore_values!(visit_unit(), visit_none(), visit_bool(bool), visit_f64(f64));
    ignore_values!(
        visit_i64(i64),
        visit_u64(u64),
        visit_i128(i128),
        visit_u128(u128)
    );

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.size.text_bytes.update(|bytes| bytes + text.len());
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let inner = self.deeper();
        while items.next_element_seed(inner)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let inner = self.deeper();
        while members.next_entry_seed(inner, inner)?.is_some() {}
        Ok(())
    }

    /// Measures a value with a tag, such as `!tag [1]`, which the parser presents as an enum.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        let (_tag, value) = tagged.variant_seed(self)?;
        value.newtype_variant_seed(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        check_limits(text).unwrap_err().to_string()
    }

    #[test]
    fn nesting_is_refused_past_its_limit_in_any_style() {
        let flow = |depth| format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
        check_limits(&flow(MAX_DEPTH)).unwrap();
        for text in [
            flow(MAX_DEPTH + 1),
            flow(200_000),
            "{a: ".repeat(100_000),
            "- ".repeat(100_000),
            "&a [*a]".into(),
        ] {
            assert!(refusal(&text).contains("100 levels"));
        }
    }

    #[test]
    fn aliases_are_refused_by_what_they_stand_for() {
        check_limits("a: &a {x: 1.5, y: !tag [null, true]}\nb: *a\nc: {<<: *a}\n---\n").unwrap();
        let wide = |anchor: String| format!("a: &a {anchor}\nb: !tag [{}]", "*a,".repeat(40_000));
        let doubling: String = (1..40)
            .map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}]\n", n - 1))
            .collect();
        for text in [
            wide("x".repeat(100_000)),
            wide(format!("[{}]", "1,".repeat(50_000))),
            format!("k: &a0 x\n{doubling}"),
        ] {
            assert!(refusal(&text).contains("holds too much"));
        }
    }
}
