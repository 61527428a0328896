//! Words that are text in today's YAML, and true or false in the older dialect that kubectl reads.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::yaml::pass_over;

const TRUE: [&str; 8] = ["y", "Y", "yes", "Yes", "YES", "on", "On", "ON"];
const FALSE: [&str; 8] = ["n", "N", "no", "No", "NO", "off", "Off", "OFF"];

/// For each document of a file, a warning about each such word that is not in quotes.
pub fn warnings(text: &str) -> Vec<Vec<String>> {
    let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let warning = |word: &str| {
        // The parser tells no scalar's style, but it lends the very text, whose place shows any quote before it.
        let before = &text[..word.as_ptr().addr() - text.as_ptr().addr()];
        let (line, value) = (
            line_ends.partition_point(|&end| end < before.len()) + 1,
            TRUE.contains(&word),
        );
        (!before.ends_with(['"', '\'']))
            .then(|| format!("Line {line}: kubectl reads {word} as {value}. Put it in quotes."))
    };
    let of_document = |document| {
        Words::deserialize(document)
            .unwrap_or_default()
            .0
            .into_iter()
            .filter_map(warning)
            .collect()
    };
    serde_yaml::Deserializer::from_str(text)
        .map(of_document)
        .collect()
}

#[derive(Default)]
struct Words<'a>(Vec<&'a str>);

impl<'de> Deserialize<'de> for Words<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Words<'de> {
    type Value = Self;

    pass_over!(
        visit_unit(),
        visit_bool(bool),
        visit_f64(f64),
        visit_i64(i64),
        visit_u64(u64),
        visit_str(&str)
    );

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_borrowed_str<E>(self, word: &'de str) -> Result<Self, E> {
        Ok(Self(Vec::from_iter(
            (TRUE.contains(&word) || FALSE.contains(&word)).then_some(word),
        )))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self(words)) = items.next_element()? {
            self.0.extend(words);
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some((Self(in_key), Self(in_value))) = members.next_entry()? {
            self.0.extend([in_key, in_value].concat());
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
