//! What can be told from the names of tables, columns and fields.

use std::collections::BTreeSet;

use crate::source::schema::Table;

const SECRET_WORDS: [&str; 6] = [
    "password",
    "passwd",
    "secret",
    "token",
    "apikey",
    "privatekey",
];

/// Returns true if a column or a field of this name is likely to hold what no search should find.
pub fn looks_secret(name: &str) -> bool {
    let name = name.to_lowercase().replace(['_', '-'], "");
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// Returns a name's letters and digits in lower case, which are the same for `brandName` and
/// `brand_name`.
pub fn normalised(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// Normalises a name, and takes off the ending of an English plural.
pub fn singular(name: &str) -> String {
    let name = normalised(name);
    if let Some(stem) = name.strip_suffix("ies") {
        return format!("{stem}y");
    }
    name.strip_suffix('s').unwrap_or(&name).into()
}

/// Returns the column that has the field's very name, or else one that differs only in its style.
/// Columns that look secret are never returned.
pub fn column_for<'a>(table: &'a Table, field: &str) -> Option<&'a String> {
    let columns: Vec<&String> = table
        .columns
        .iter()
        .map(|column| &column.name)
        .filter(|name| !looks_secret(name))
        .collect();

    let exact = columns.iter().find(|name| name.as_str() == field);
    let alike = columns
        .iter()
        .find(|name| normalised(name) == normalised(field));
    exact.or(alike).copied()
}

/// Returns `wanted`, or `wanted` with a number if that name is taken. Adds the result to `taken`.
pub fn take_free_name(wanted: &str, taken: &mut BTreeSet<String>) -> String {
    let mut name = wanted.to_owned();
    let mut number = 1;
    while taken.contains(&name) {
        number += 1;
        name = format!("{wanted}_{number}");
    }
    taken.insert(name.clone());
    name
}
