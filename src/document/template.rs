//! Templates for ids and routes: filling them in, and reading the values back.

use super::{
    plan::{Column, Template},
    types::Kind,
};

const UUID_LENGTH: usize = 36;

/// Gives the literals, and the names between them. `{{` and `}}` stand for braces.
pub fn parse(written: &str) -> Result<(Vec<String>, Vec<String>), &'static str> {
    const UNMATCHED: &str =
        "has a brace with no partner; write {column}, or double a brace that is meant as text";
    let (mut literals, mut names) = (Vec::new(), Vec::new());
    let (mut literal, mut rest) = (String::new(), written);
    while let Some(at) = rest.find(['{', '}']) {
        literal.push_str(&rest[..at]);
        rest = &rest[at..];
        if rest.starts_with("{{") || rest.starts_with("}}") {
            literal.push_str(&rest[..1]);
            rest = &rest[2..];
        } else {
            let (name, after) = rest
                .strip_prefix('{')
                .and_then(|rest| rest.split_once('}'))
                .ok_or(UNMATCHED)?;
            literals.push(std::mem::take(&mut literal));
            names.push(name.to_owned());
            rest = after;
        }
    }
    literals.push(literal + rest);
    if names.is_empty() {
        Err("names no column; put one in braces, such as {id}")
    } else {
        Ok((literals, names))
    }
}

/// Every character that a value's text can hold. `None` for a kind whose text can be anything.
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

fn can_be(column: &Column, text: &str) -> bool {
    match (column.ty.kind, alphabet(column.ty.kind)) {
        (Kind::Integer, _) => text
            .parse::<i64>()
            .is_ok_and(|number| number.to_string() == text),
        (Kind::Unsigned, _) => text
            .parse::<u64>()
            .is_ok_and(|number| number.to_string() == text),
        (Kind::Uuid, _) if text.len() != UUID_LENGTH => false,
        (_, Some(alphabet)) => text.chars().all(|c| alphabet.contains(c)),
        (_, None) => !text.contains('\0'),
    }
}

/// Whether a value, read from its start, is known to end where this literal begins.
fn ends_before(kind: Kind, literal: &str) -> bool {
    match (kind, alphabet(kind), literal.chars().next()) {
        (Kind::Uuid, ..) => true,
        (Kind::Integer, _, Some(next)) => !next.is_ascii_digit(),
        (_, Some(alphabet), Some(next)) => !alphabet.contains(next),
        _ => false,
    }
}

/// The same for one that is read from its end. A dash before an integer could be its sign.
fn starts_after(kind: Kind, literal: &str) -> bool {
    match (kind, alphabet(kind), literal.chars().next_back()) {
        (Kind::Uuid, ..) => true,
        (Kind::Integer, _, Some(last)) => {
            !last.is_ascii_digit() && literal.chars().any(|c| c != '-')
        }
        (_, Some(alphabet), Some(last)) => !alphabet.contains(last),
        _ => false,
    }
}

impl Template {
    pub fn fill<S: AsRef<str>>(&self, values: impl IntoIterator<Item = S>) -> String {
        let mut text = self.literals[0].clone();
        for (value, literal) in values.into_iter().zip(&self.literals[1..]) {
            text.push_str(value.as_ref());
            text.push_str(literal);
        }
        text
    }

    /// Two columns between whose values the border could lie in more than one place.
    ///
    /// Values are taken off the start and off the end while their borders are sure. One may be left in the middle.
    pub fn ambiguity(&self) -> Option<(&Column, &Column)> {
        let kind = |at: usize| self.columns[at].ty.kind;
        let first =
            (0..self.columns.len()).find(|&at| !ends_before(kind(at), &self.literals[at + 1]))?;
        let last = (first + 1..self.columns.len())
            .rfind(|&at| !starts_after(kind(at), &self.literals[at]))?;
        Some((&self.columns[first], &self.columns[last]))
    }

    /// The values that give this text.
    pub fn read<'a>(&self, text: &'a str) -> Option<Vec<&'a str>> {
        self.read_from(0, text.strip_prefix(&self.literals[0])?)
    }

    fn read_from<'a>(&self, at: usize, text: &'a str) -> Option<Vec<&'a str>> {
        let Some(column) = self.columns.get(at) else {
            return text.is_empty().then(Vec::new);
        };
        (0..=text.len()).find_map(|end| {
            let (value, rest) = text.split_at_checked(end)?;
            let rest = rest
                .strip_prefix(&self.literals[at + 1])
                .filter(|_| can_be(column, value))?;
            let mut values = self.read_from(at + 1, rest)?;
            values.insert(0, value);
            Some(values)
        })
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
            assert!(template(written).ambiguity().is_some(), "{written}");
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
            assert!(template(written).ambiguity().is_none(), "{written}");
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
            if template.ambiguity().is_none() {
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
