//! Keys, which hold the values of one or more columns as text, and the ids that are made from them.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{plan::Column, types::Kind};

/// The longest id that the search engines take.
pub const MAX_ID_BYTES: usize = 512;

/// The length of a UUID's text, with its dashes.
pub(super) const UUID_LENGTH: usize = 36;

/// Stands between the parts of a key. No dialect lets a NUL into a part.
const SEPARATOR: char = '\0';

/// See [`Key::of_rows_without_id`].
const WITHOUT_ID: &str = "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0no id";

/// Begins each part that is not null in a key made by [`Key::of_nullable`].
const NOT_NULL: char = '=';

/// The values of one or more columns, as text. Each value is a *part* of the key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(String);

impl Key {
    /// Makes a key from its parts. Returns `None` if any part is null, since null equals nothing.
    ///
    /// All the parts are taken either way, so that a caller can read on from the same row.
    pub fn new<S: AsRef<str>>(parts: impl IntoIterator<Item = Option<S>>) -> Option<Self> {
        let mut text = String::new();
        let mut has_null = false;
        for (position, part) in parts.into_iter().enumerate() {
            if position > 0 {
                text.push(SEPARATOR);
            }
            match part {
                Some(part) => text.push_str(part.as_ref()),
                None => has_null = true,
            }
        }

        if has_null { None } else { Some(Self(text)) }
    }

    /// Makes a key in which a null counts as a value. A null becomes an empty part, and any other
    /// value gets a `=` before it. Each dialect's `sql::nullable` makes the same parts.
    pub fn of_nullable(values: impl IntoIterator<Item = Option<String>>) -> Self {
        let mut text = String::new();
        for (position, value) in values.into_iter().enumerate() {
            if position > 0 {
                text.push(SEPARATOR);
            }
            if let Some(value) = value {
                text.push(NOT_NULL);
                text.push_str(&value);
            }
        }
        Self(text)
    }

    /// Returns the key that stands for all the rows whose id has a null. Those rows count as one
    /// rejected document. The key has more parts than any id can have, and its id is empty.
    pub fn of_rows_without_id() -> Self {
        Self(WITHOUT_ID.into())
    }

    pub fn is_of_rows_without_id(&self) -> bool {
        self.0 == WITHOUT_ID
    }

    /// Reads back the key of an id that [`Key::id`] made from these columns. Returns `None` if no
    /// row can have the id.
    pub fn from_id(id: &str, columns: &[Column]) -> Option<Self> {
        let parts: Vec<String> = if columns.len() == 1 {
            vec![id.into()]
        } else {
            serde_json::from_str(id).ok()?
        };
        if parts.len() != columns.len() {
            return None;
        }
        for (part, column) in parts.iter().zip(columns) {
            if !is_plausible(part, column.ty.kind) {
                return None;
            }
        }

        // JSON has other spellings of the same array, such as with spaces, which we never write.
        let key = Self::new(parts.iter().map(Some))?;
        if key.id() == id { Some(key) } else { None }
    }

    /// Returns the values, in the order of their columns.
    pub fn parts(&self) -> impl Iterator<Item = &str> {
        self.0.split(SEPARATOR)
    }

    /// Returns the values of a key that was made by [`Key::of_nullable`].
    pub fn nullable_parts(&self) -> impl Iterator<Item = Option<&str>> {
        self.parts().map(|part| part.strip_prefix(NOT_NULL))
    }

    /// Returns the length of the key's text, in bytes.
    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// Returns the document's id where the spec gives no `idFormat`. See `Plan::id_of`.
    ///
    /// A key of one part is its own id. A key of several gives a JSON array, such as `["7","en"]`.
    pub fn id(&self) -> String {
        if !self.0.contains(SEPARATOR) {
            return self.0.clone();
        }
        let parts: Vec<&str> = self.parts().collect();
        json!(parts).to_string()
    }

    /// Turns keys of `width` parts into one array for each column, as `sql::unnest` takes them.
    pub fn transpose<'a>(
        keys: impl IntoIterator<Item = &'a Key>,
        width: usize,
    ) -> Vec<Vec<&'a str>> {
        let mut arrays = vec![Vec::new(); width];
        for key in keys {
            for (array, part) in arrays.iter_mut().zip(key.parts()) {
                array.push(part);
            }
        }
        arrays
    }
}

/// The keys above `after`, up to and including `until`. `None` leaves that side open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyRange {
    pub after: Option<Key>,
    pub until: Option<Key>,
}

/// Returns the reason why the search engines would refuse an id, if they would.
///
/// Such an id must be caught before it is sent, because it would fail a whole bulk request.
pub fn id_problem(id: &str) -> Option<String> {
    if id.is_empty() {
        return Some("its id is empty".into());
    }
    if id.len() > MAX_ID_BYTES {
        let length = id.len();
        return Some(format!(
            "its id has {length} bytes; the limit is {MAX_ID_BYTES}"
        ));
    }
    None
}

/// Returns false if `part` is plainly not a value of this kind.
fn is_plausible(part: &str, kind: Kind) -> bool {
    match kind {
        Kind::Integer => part.parse::<i64>().is_ok(),
        Kind::Unsigned => part.parse::<u64>().is_ok(),
        Kind::Uuid => part.len() == UUID_LENGTH,
        _ => !part.contains(SEPARATOR),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::types::Type;

    fn columns(kind: Kind, count: usize) -> Vec<Column> {
        vec![
            Column::new(
                "c",
                Type {
                    sql: String::new(),
                    kind,
                    array: false,
                    extension: None
                }
            );
            count
        ]
    }

    #[test]
    fn every_key_comes_back_from_its_id() {
        let mut random = fastrand::Rng::with_seed(2);
        let pieces = [",", "\"", "\\", "[", "]", "a", "é", "\n", " ", "\",\""];
        for _ in 0..2000 {
            let width = random.usize(1..4);
            let part = |_| {
                Some(
                    (0..random.usize(..4))
                        .map(|_| pieces[random.usize(..pieces.len())])
                        .collect::<String>(),
                )
            };
            let key = Key::new((0..width).map(part)).unwrap();
            assert_eq!(
                Key::from_id(&key.id(), &columns(Kind::Text, width)),
                Some(key)
            );
        }
    }

    #[test]
    fn an_id_that_we_would_not_write_is_no_key() {
        assert_eq!(Key::from_id("abc", &columns(Kind::Integer, 1)), None);
        assert_eq!(Key::from_id(r#"["a", "b"]"#, &columns(Kind::Text, 2)), None);
        assert_eq!(Key::from_id(r#"["a"]"#, &columns(Kind::Text, 2)), None);
        assert_eq!(Key::new([Some("a"), None]), None);
    }
}
