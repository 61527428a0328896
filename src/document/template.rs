//! Templates for ids and routes, such as `issue_{id}`: filling them in, and reading values back.
//!
//! A template is made of columns in braces, and of *literals*, which are the texts around them. An
//! id must lead back to its row, so the template of an id must never give two keys the same text.
//! `{a}_{b}` is safe for two integers. It is not safe for two texts, since `x_y_z` could then be
//! made from `x` and `y_z`, or from `x_y` and `z`.

use std::{collections::BTreeMap, mem};

use super::{
    key::UUID_LENGTH,
    plan::{Column, Template},
    types::Kind,
};

/// Splits a template, and returns its literals and then the names of the columns between them.
/// There is one more literal than there are names. `{{` and `}}` stand for braces in a literal.
pub fn parse(written: &str) -> Result<(Vec<String>, Vec<String>), &'static str> {
    const UNMATCHED_BRACE: &str =
        "has a brace with no partner; write {column}, or double a brace that is meant as text";

    let mut literals = Vec::new();
    let mut names = Vec::new();
    let mut literal = String::new();
    let mut rest = written;
    while let Some(brace) = rest.find(['{', '}']) {
        literal.push_str(&rest[..brace]);
        rest = &rest[brace..];

        if rest.starts_with("{{") || rest.starts_with("}}") {
            literal.push_str(&rest[..1]);
            rest = &rest[2..];
            continue;
        }

        let opened = rest.strip_prefix('{').ok_or(UNMATCHED_BRACE)?;
        let (name, after_name) = opened.split_once('}').ok_or(UNMATCHED_BRACE)?;
        literals.push(mem::take(&mut literal));
        names.push(name.to_owned());
        rest = after_name;
    }
    literal.push_str(rest);
    literals.push(literal);

    if names.is_empty() {
        return Err("names no column; put one in braces, such as {id}");
    }
    Ok((literals, names))
}

impl Template {
    /// Returns the template's text, with one of `values` in place of each column.
    pub fn fill<S: AsRef<str>>(&self, values: impl IntoIterator<Item = S>) -> String {
        let mut text = self.literals[0].clone();
        for (value, literal) in values.into_iter().zip(&self.literals[1..]) {
            text.push_str(value.as_ref());
            text.push_str(literal);
        }
        text
    }

    /// Returns the values from which [`Template::fill`] makes `text`, or `None` if there are none.
    pub fn read<'a>(&self, text: &'a str) -> Option<Vec<&'a str>> {
        let from_first_column = text.strip_prefix(&self.literals[0])?;
        self.read_from(0, from_first_column)
    }

    /// Returns two columns between whose values the border could lie in more than one place.
    /// Returns `None` if every text can be read in only one way.
    ///
    /// Values can be taken off the start of a text for as long as it is sure where each ends, and
    /// off the end for as long as it is sure where each starts. One value may be left in the
    /// middle, because it is simply the rest. The template is ambiguous if more are left.
    ///
    /// `known_values` has all the values of the columns that can have only a few.
    pub fn ambiguity(
        &self,
        known_values: &BTreeMap<String, Vec<String>>,
    ) -> Option<(&Column, &Column)> {
        let ends_before_literal = |index: usize| {
            let values = known_values.get(&self.columns[index].name);
            let next = self.literals[index + 1].chars().next();
            values
                .zip(next)
                .is_some_and(|(values, next)| values.iter().all(|value| !value.contains(next)))
        };

        let count = self.columns.len();
        let first =
            (0..count).find(|&index| !self.has_sure_end(index) && !ends_before_literal(index))?;
        let last = (first + 1..count).rfind(|&index| !self.has_sure_start(index))?;
        Some((&self.columns[first], &self.columns[last]))
    }

    /// Reads the values of the columns from `index` on. `text` begins with the first such value.
    fn read_from<'a>(&self, index: usize, text: &'a str) -> Option<Vec<&'a str>> {
        let Some(column) = self.columns.get(index) else {
            return if text.is_empty() {
                Some(Vec::new())
            } else {
                None
            };
        };
        let literal_after = &self.literals[index + 1];

        // Each length of the value is tried in turn, until the rest of the text can be read too.
        for length in 0..=text.len() {
            if let Some((value, rest)) = text.split_at_checked(length)
                && let Some(rest) = rest.strip_prefix(literal_after)
                && can_be_value(column.ty.kind, value)
                && let Some(mut values) = self.read_from(index + 1, rest)
            {
                values.insert(0, value);
                return Some(values);
            }
        }
        None
    }

    /// Returns true if a column's value, read from its start, can end in only one place.
    fn has_sure_end(&self, index: usize) -> bool {
        let kind = self.columns[index].ty.kind;
        if kind == Kind::Uuid {
            // Every UUID has the same length.
            return true;
        }

        let literal_after = &self.literals[index + 1];
        let Some(next) = literal_after.chars().next() else {
            return false;
        };
        if kind == Kind::Integer {
            // A dash after the digits cannot be a sign.
            return !next.is_ascii_digit();
        }
        !can_contain(kind, next)
    }

    /// Returns true if a column's value, read from its end, can start in only one place.
    fn has_sure_start(&self, index: usize) -> bool {
        let kind = self.columns[index].ty.kind;
        if kind == Kind::Uuid {
            return true;
        }

        let literal_before = &self.literals[index];
        let Some(previous) = literal_before.chars().next_back() else {
            return false;
        };
        if kind == Kind::Integer {
            // A dash before an integer could be its sign, so dashes alone mark no border.
            let is_only_dashes = literal_before.chars().all(|character| character == '-');
            return !previous.is_ascii_digit() && !is_only_dashes;
        }
        !can_contain(kind, previous)
    }
}

/// Returns true if a value of this kind can be spelt as `text`.
fn can_be_value(kind: Kind, text: &str) -> bool {
    match kind {
        // An integer has one spelling, so `007` and `+7` are not values.
        Kind::Integer => text
            .parse::<i64>()
            .is_ok_and(|number| number.to_string() == text),
        Kind::Unsigned => text
            .parse::<u64>()
            .is_ok_and(|number| number.to_string() == text),
        Kind::Uuid if text.len() != UUID_LENGTH => false,
        _ => match alphabet(kind) {
            Some(alphabet) => text.chars().all(|character| alphabet.contains(character)),
            None => !text.contains('\0'),
        },
    }
}

fn can_contain(kind: Kind, character: char) -> bool {
    alphabet(kind).is_none_or(|alphabet| alphabet.contains(character))
}

/// Returns every character that a value of this kind can hold, or `None` if it can hold any.
///
/// The letters spell words such as `NaN`, `Infinity`, `true` and `BC`.
fn alphabet(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Integer => Some("-0123456789"),
        Kind::Unsigned => Some("0123456789"),
        Kind::Number => Some("-+.0123456789eNaInfity"),
        Kind::Boolean => Some("truefals"),
        Kind::Uuid => Some("-0123456789abcdef"),
        Kind::Date | Kind::Time => Some("-+.: 0123456789BCinfty"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::types::Type;

    /// A column's kind is that of its name's first letter.
    fn template(written: &str) -> Template {
        let (literals, names) = parse(written).unwrap();
        let column = |name: &String| {
            let kind = match &name[..1] {
                "i" => Kind::Integer,
                "u" => Kind::Uuid,
                "d" => Kind::Date,
                _ => Kind::Text,
            };
            Column::new(
                name,
                Type {
                    sql: String::new(),
                    kind,
                    array: false,
                    extension: None,
                },
            )
        };
        Template {
            written: written.into(),
            literals,
            columns: names.iter().map(column).collect(),
        }
    }

    #[test]
    fn a_format_that_could_give_two_keys_one_id_is_known() {
        for written in [
            "{i}{i2}",
            "{t}_{t2}",
            "{t}-{i}",
            "{i}0{i2}",
            "{t}{i}",
            "{i}_{t}:{t2}",
            "{d}-{t}",
        ] {
            assert!(
                template(written).ambiguity(&BTreeMap::new()).is_some(),
                "{written}"
            );
        }
        for written in [
            "x{t}",
            "{i}-{i2}",
            "{i}-{t}",
            "{t}_{i}",
            "{u}{t}{u2}",
            "{d}/{t}",
            "{{{i}}}",
        ] {
            assert!(
                template(written).ambiguity(&BTreeMap::new()).is_none(),
                "{written}"
            );
        }
        assert!(
            ["id", "{id", "id}"]
                .iter()
                .all(|written| parse(written).is_err())
        );
    }

    #[test]
    fn every_key_comes_back_from_a_format_that_is_accepted() {
        let mut random = fastrand::Rng::with_seed(9);
        let mut accepted = 0;
        for _ in 0..30_000 {
            let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
            let (mut written, mut values) = (String::new(), Vec::new());
            for _ in 0..pick(&["1", "12", "123"]).len() {
                let name = pick(&["i", "i", "t", "u", "d"]);
                written += &format!(
                    "{}{{{name}}}",
                    pick(&["", "-", "_", "1", "a-", "--", "-1", "é"])
                );
                values.push(match name {
                    "i" => pick(&["1", "-1", "11", "0", "-11"]),
                    "u" => "11111111-1111-1111-1111-111111111111",
                    "d" => pick(&["2026-01-01", "infinity", "-infinity"]),
                    _ => pick(&["", "-", "1", "a-", "_1", "1-", "é-1", "a"]),
                });
            }
            let template = template(&written);
            if template.ambiguity(&BTreeMap::new()).is_none() {
                accepted += 1;
                assert_eq!(
                    template.read(&template.fill(&values)),
                    Some(values),
                    "{written}"
                );
            }
        }
        assert!(accepted > 10_000);
    }
}
