//! The limits on a YAML file's shape. They are checked before anything is built from it.

use std::{cell::Cell, fmt};

use anyhow::{Result, bail, ensure};
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

const MAX_DEPTH: usize = 100;
/// The parser takes quadratic time over open brackets, so they are counted first, quoted or not.
const MAX_OPEN_BRACKETS: usize = 1000;
const MAX_VALUES: usize = 1_000_000;
const MAX_TEXT_BYTES: usize = 32 << 20;

/// Syntax is left to whoever reads the file.
pub fn check_limits(text: &str) -> Result<()> {
    let too_deep = format!("it nests more than {MAX_DEPTH} levels deep; flatten it");
    ensure!(most_open_brackets(text) <= MAX_OPEN_BRACKETS, too_deep);
    let size = Size::default();
    let mut documents = serde_yaml::Deserializer::from_str(text);
    let Err(error) = documents.try_for_each(|document| {
        Measure {
            size: &size,
            depth: 0,
        }
        .deserialize(document)
    }) else {
        return Ok(());
    };
    ensure!(!size.is_too_deep.get(), too_deep);
    // The parser has a limit of its own on aliases of aliases.
    if size.is_too_large() || error.to_string().starts_with("repetition limit") {
        let most = format!(
            "{MAX_VALUES} values or {} MiB of text",
            MAX_TEXT_BYTES >> 20
        );
        bail!(
            "with any aliases spelt out it holds too much, past {most}; use fewer aliases, or split the file"
        );
    }
    Ok(())
}

fn most_open_brackets(text: &str) -> usize {
    let (mut open, mut most) = (0_usize, 0);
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

#[derive(Default)]
struct Size {
    values: Cell<usize>,
    bytes: Cell<usize>,
    is_too_deep: Cell<bool>,
}

impl Size {
    fn is_too_large(&self) -> bool {
        self.values.get() > MAX_VALUES || self.bytes.get() > MAX_TEXT_BYTES
    }
}

/// Goes through a value with its aliases spelt out, and keeps nothing of it.
#[derive(Clone, Copy)]
struct Measure<'a> {
    size: &'a Size,
    depth: usize,
}

impl Measure<'_> {
    fn inner(self) -> Self {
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

/// A visitor's methods for the values that it has no use for.
macro_rules! pass_over {
    ($($method:ident($($ty:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $ty)?) -> Result<Self::Value, E> { Ok(Default::default()) })*
    };
}

pub(super) use pass_over;

impl<'de> Visitor<'de> for Measure<'_> {
    type Value = ();

    pass_over!(visit_unit(), visit_none(), visit_bool(bool), visit_f64(f64));
    pass_over!(
        visit_i64(i64),
        visit_u64(u64),
        visit_i128(i128),
        visit_u128(u128)
    );

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.size.bytes.update(|bytes| bytes + text.len());
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self.inner())?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while members
            .next_entry_seed(self.inner(), self.inner())?
            .is_some()
        {}
        Ok(())
    }

    /// A value with a tag.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        tagged.variant_seed(self)?.1.newtype_variant_seed(self)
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
