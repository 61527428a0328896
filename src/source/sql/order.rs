//! One term of an entry's `orderBy`, such as `paid_at desc nulls last`.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OrderTerm<'a> {
    pub expression: &'a str,
    pub sorting: Sorting,
}

/// The words after a term's expression. `None` leaves the choice to the database.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sorting {
    pub direction: Option<Direction>,
    pub nulls: Option<Nulls>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Ascending,
    Descending,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Nulls {
    First,
    Last,
}

impl<'a> OrderTerm<'a> {
    /// Splits a term as the spec has it. Its expression has not been checked yet and may not even
    /// split into tokens, so this goes by the last words between spaces.
    pub fn of_spec(term: &'a str) -> Self {
        let mut words: Vec<_> = term.split_whitespace().collect();
        let word_count = words.len();
        let sorting = Sorting::take_from(&mut words);

        let mut expression = term;
        for _ in words.len()..word_count {
            if let Some((rest, _)) = expression.trim_end().rsplit_once(char::is_whitespace) {
                expression = rest;
            }
        }
        Self {
            expression,
            sorting,
        }
    }
}

impl Sorting {
    /// Takes the words that say how to sort off the end of a term's words.
    pub(super) fn take_from(words: &mut Vec<&str>) -> Self {
        let mut sorting = Self::default();

        if take_ending(words, &["nulls", "first"]) {
            sorting.nulls = Some(Nulls::First);
        } else if take_ending(words, &["nulls", "last"]) {
            sorting.nulls = Some(Nulls::Last);
        }

        if take_ending(words, &["asc"]) {
            sorting.direction = Some(Direction::Ascending);
        } else if take_ending(words, &["desc"]) {
            sorting.direction = Some(Direction::Descending);
        }
        sorting
    }
}

/// Writes each word with a space before it, to follow an expression. Plans store this spelling.
impl fmt::Display for Sorting {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = match self.direction {
            Some(Direction::Ascending) => " asc",
            Some(Direction::Descending) => " desc",
            None => "",
        };
        let nulls = match self.nulls {
            Some(Nulls::First) => " nulls first",
            Some(Nulls::Last) => " nulls last",
            None => "",
        };
        write!(formatter, "{direction}{nulls}")
    }
}

/// Removes `ending` from the end of `words`, and returns true if it was there. The first word is
/// always the expression's.
fn take_ending(words: &mut Vec<&str>, ending: &[&str]) -> bool {
    if words.len() <= ending.len() {
        return false;
    }

    let start = words.len() - ending.len();
    let mut pairs = words[start..].iter().zip(ending);
    let is_there = pairs.all(|(word, wanted)| word.eq_ignore_ascii_case(wanted));
    if is_there {
        words.truncate(start);
    }
    is_there
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_direction_is_split_off() {
        for (term, expression, sorting) in [
            ("a + b DESC Nulls last", "a + b", " desc nulls last"),
            ("a\nnulls\tfirst ", "a", " nulls first"),
            ("a || last", "a || last", ""),
            ("desc", "desc", ""),
            ("desc asc", "desc", " asc"),
        ] {
            let split = OrderTerm::of_spec(term);
            assert_eq!(split.expression, expression);
            assert_eq!(split.sorting.to_string(), sorting);
        }
    }
}
