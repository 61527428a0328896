//! The rows that a statement gives. Every value comes as text.

use mysql_async::{Column, Row, Value};

/// The values of one row, with `None` for null.
pub type Cells = Vec<Option<String>>;

/// What one statement gave.
#[derive(Default)]
pub struct ResultSet {
    pub columns: Vec<Column>,
    pub rows: Vec<Cells>,
}

impl ResultSet {
    pub fn has_rows(&self) -> bool {
        !self.rows.is_empty()
    }

    /// Returns the first `WIDTH` values of each row, with an empty text for null.
    pub fn texts<const WIDTH: usize>(self) -> impl Iterator<Item = [String; WIDTH]> {
        self.rows.into_iter().map(|row| {
            let mut cells = row.into_iter();
            std::array::from_fn(|_| cells.next().flatten().unwrap_or_default())
        })
    }

    /// Returns the text that a query for one value gave, or an empty text for null.
    pub fn text(self) -> String {
        let [text] = self.texts().next().unwrap_or_default();
        text
    }

    /// Returns the number that a query for one number gave, or 0 for null.
    pub fn number(self) -> i64 {
        self.text().parse().unwrap_or(0)
    }

    /// Returns a column's values without the nulls, or nothing if there is no such column. This is
    /// for SHOW statements, whose columns differ between MySQL's versions.
    pub fn column<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let position = self
            .columns
            .iter()
            .position(|column| column.name_str() == name);
        self.rows
            .iter()
            .filter_map(move |row| row[position?].as_deref())
    }
}

/// Takes the values out of a row of the driver's.
pub fn into_cells(row: Row) -> Cells {
    // `Row::unwrap` gives the row's values. It is not the `unwrap` of an option.
    row.unwrap().into_iter().map(into_text).collect()
}

fn into_text(value: Value) -> Option<String> {
    match value {
        Value::Bytes(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
        _ => None,
    }
}
