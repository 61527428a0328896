//! The values of one or more columns, as text, and the document id that they make.

use serde::{Deserialize, Serialize};

use super::{plan::Column, types::Kind};

pub const MAX_ID_BYTES: usize = 512;

/// Parts are separated by NUL, which no dialect lets into one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(String);

impl Key {
    /// `None` if any part is null, since null equals nothing. Takes all the parts either way.
    pub fn new<S: AsRef<str>>(parts: impl IntoIterator<Item = Option<S>>) -> Option<Self> {
        let (mut text, mut has_null) = (String::new(), false);
        for (position, part) in parts.into_iter().enumerate() {
            if position > 0 {
                text.push('\0');
            }
            match part {
                Some(part) => text.push_str(part.as_ref()),
                None => has_null = true,
            }
        }
        (!has_null).then_some(Self(text))
    }

    /// For values of which a null counts too. `sql::nullable` makes the same parts.
    pub fn of_nullable(values: impl IntoIterator<Item = Option<String>>) -> Self {
        let parts: Vec<_> = values
            .into_iter()
            .map(|value| value.map_or(String::new(), |text| format!("={text}")))
            .collect();
        Self(parts.join("\0"))
    }

    pub fn nullable_parts(&self) -> impl Iterator<Item = Option<&str>> {
        self.parts().map(|part| part.strip_prefix('='))
    }

    pub fn parts(&self) -> impl Iterator<Item = &str> {
        self.0.split('\0')
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// The document's id where the spec gives no `idFormat`. See `Plan::id_of`.
    pub fn id(&self) -> String {
        if self.0.contains('\0') {
            serde_json::json!(self.parts().collect::<Vec<_>>()).to_string()
        } else {
            self.0.clone()
        }
    }

    /// `None` for an id that no row can have.
    pub fn from_id(id: &str, columns: &[Column]) -> Option<Self> {
        let parts: Vec<String> = if columns.len() == 1 {
            vec![id.into()]
        } else {
            serde_json::from_str(id).ok()?
        };
        let plausible = |(part, column): (&String, &Column)| match column.ty.kind {
            Kind::Integer => part.parse::<i64>().is_ok(),
            Kind::Unsigned => part.parse::<u64>().is_ok(),
            Kind::Uuid => part.len() == 36,
            _ => !part.contains('\0'),
        };
        let key = Self::new(parts.iter().map(Some))?;
        (parts.len() == columns.len() && parts.iter().zip(columns).all(plausible) && key.id() == id)
            .then_some(key)
    }

    /// One array for each column, as `sql::unnest` takes them.
    pub fn transpose<'a>(
        keys: impl IntoIterator<Item = &'a Key>,
        width: usize,
    ) -> Vec<Vec<&'a str>> {
        let mut arrays = vec![Vec::new(); width];
        for key in keys {
            arrays
                .iter_mut()
                .zip(key.parts())
                .for_each(|(array, part)| array.push(part));
        }
        arrays
    }
}

/// One such id would fail a whole bulk request.
pub fn id_problem(id: &str) -> Option<String> {
    match id.len() {
        0 => Some("its id is empty".into()),
        length if length > MAX_ID_BYTES => Some(format!(
            "its id has {length} bytes; the limit is {MAX_ID_BYTES}"
        )),
        _ => None,
    }
}

/// Keys above `after`, up to and including `until`. `None` leaves that side open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyRange {
    pub after: Option<Key>,
    pub until: Option<Key>,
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
