//! Finds the *base columns*, from which a generated column is made.
//!
//! A generated column changes with its base columns. So a plan that uses it uses them too.

use super::table::MySqlTable;
use crate::{document::plan::TableUse, source::mysql::expressions::tokens};

/// Adds the base columns of each generated column in use to the columns in use.
pub fn add_base_columns(used: &mut TableUse, table: &MySqlTable) {
    // A base column may be generated itself, but then it stands earlier in the table. So one pass
    // from the last column to the first finds them all.
    for column in table.outline.columns.iter().rev() {
        if !used.columns.contains_key(&column.name) {
            continue;
        }

        let shown = &table.details[&column.name].generation;
        let expression = unescape(&repair_encoding(shown));
        let names = tokens::possible_columns(&expression);
        for base in &table.outline.columns {
            if names.contains(&base.name.to_lowercase()) {
                used.columns.insert(base.name.clone(), base.into());
            }
        }
    }
}

/// Turns an expression as the catalog shows it back into SQL.
///
/// The catalog escapes the whole expression as if it stood in quotes. So the literal `'it\'s'` is
/// shown as `\'it\\\'s\'`. The names of columns are escaped too.
fn unescape(shown: &str) -> String {
    let mut sql = String::new();
    let mut characters = shown.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            sql.push(character);
            continue;
        }
        match characters.next() {
            Some('n') => sql.push('\n'),
            Some('r') => sql.push('\r'),
            Some('0') => sql.push('\0'),
            Some('Z') => sql.push('\x1a'),
            Some(escaped) => sql.push(escaped),
            None => {}
        }
    }
    sql
}

/// Undoes the catalog's second encoding of an expression.
///
/// The catalog shows each byte of UTF-8 as a character of its own, so that `größe` begins with
/// `grÃ¶`. Whatever cannot have come about in that way is left as it is.
fn repair_encoding(shown: &str) -> String {
    let bytes: Result<Vec<u8>, _> = shown.chars().map(u8::try_from).collect();
    let Ok(bytes) = bytes else {
        return shown.into();
    };

    let mut repaired = String::new();
    for chunk in bytes.utf8_chunks() {
        repaired.push_str(chunk.valid());
        repaired.extend(chunk.invalid().iter().copied().map(char::from));
    }
    repaired
}
