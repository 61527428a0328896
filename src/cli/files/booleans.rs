//! Warns of words that are text in today's YAML, but true or false in the older dialect that
//! kubectl reads.
//!
//! In `columns: [x, y]`, for example, we read two names, and kubectl reads `x` and `true`.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::visitors::ignore_values;

const TRUE_WORDS: [&str; 8] = ["y", "Y", "yes", "Yes", "YES", "on", "On", "ON"];
const FALSE_WORDS: [&str; 8] = ["n", "N", "no", "No", "NO", "off", "Off", "OFF"];

/// Returns a list for each document of the file, with a warning about each such word that is not in
/// quotes. The file must have no error of syntax.
pub fn warnings(text: &str) -> Vec<Vec<String>> {
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();

    let mut warnings_by_document = Vec::new();
    for document in serde_yaml::Deserializer::from_str(text) {
        let BooleanWords(words) = BooleanWords::deserialize(document).unwrap_or_default();
        let warnings = words
            .into_iter()
            .filter_map(|word| warning_unless_quoted(word, text, &line_ends))
            .collect();
        warnings_by_document.push(warnings);
    }
    warnings_by_document
}

/// Returns the warning about `word`, which must be a slice of `text`.
fn warning_unless_quoted(word: &str, text: &str, line_ends: &[usize]) -> Option<String> {
    // The parser does not tell whether a word was in quotes. But it lends a slice of the very text,
    // so the slice's address shows what stands before the word.
    let offset = word.as_ptr().addr() - text.as_ptr().addr();
    if text[..offset].ends_with(['"', '\'']) {
        return None;
    }

    let line = line_ends.partition_point(|&end| end < offset) + 1;
    let value = TRUE_WORDS.contains(&word);
    Some(format!(
        "Line {line}: kubectl reads {word} as {value}. Put it in quotes."
    ))
}

/// The keys and values in a piece of YAML that are spelt like one of the old booleans, in quotes or
/// not. The type is its own visitor.
#[derive(Default)]
struct BooleanWords<'a>(Vec<&'a str>);

impl<'de> Deserialize<'de> for BooleanWords<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for BooleanWords<'de> {
    type Value = Self;

    ignore_values!(visit_unit(), visit_bool(bool), visit_f64(f64));
    ignore_values!(visit_i64(i64), visit_u64(u64), visit_str(&str));

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_borrowed_str<E>(mut self, word: &'de str) -> Result<Self, E> {
        if TRUE_WORDS.contains(&word) || FALSE_WORDS.contains(&word) {
            self.0.push(word);
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self(in_item)) = items.next_element()? {
            self.0.extend(in_item);
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some((Self(in_key), Self(in_value))) = members.next_entry()? {
            self.0.extend(in_key);
            self.0.extend(in_value);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_bare_word_is_warned_of() {
        let found =
            super::warnings("a: {'y': \"on\", x: yes or no, z: 1}\n---\nb:\n  - {y: [é, No]}\n");
        let second = [
            "Line 4: kubectl reads y as true. Put it in quotes.",
            "Line 4: kubectl reads No as false. Put it in quotes.",
        ];
        assert_eq!(found, [&[][..], &second]);
    }
}
