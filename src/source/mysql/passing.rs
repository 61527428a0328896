//! Passes keys to a statement.
//!
//! MySQL has no arrays to bind. So one statement puts all the keys into a session variable, as JSON
//! such as `[["1", "a"], ["2", "b"]]`, and the next statement reads them back with `json_table`.

use std::collections::BTreeSet;

use super::{
    sql::{POSITION, aliased, list, literal},
    types,
};
use crate::document::{
    key::Key,
    plan::Column,
    types::{Kind, Type},
};

/// Stands in place of a parameter's declared type, and says that the parameter's values are spelt
/// as by `Key::of_nullable`.
const NULLABLE: &str = "nullable";

/// The elements of a JSON array, as rows.
pub struct ElementRows {
    /// A table function with its alias, for a FROM clause.
    pub table: String,
    /// The SQL for a row's element.
    pub element: String,
}

/// Returns the statement that passes keys to `passed_rows`. A key that is `None` matches nothing.
pub fn pass_keys<'a>(columns: &[Column], keys: impl Iterator<Item = Option<&'a Key>>) -> String {
    let mut rows = Vec::with_capacity(keys.size_hint().0);
    for key in keys {
        match key {
            Some(key) => rows.push(key_inputs(columns, key)),
            None => rows.push(Vec::new()),
        }
    }
    pass_rows(&rows)
}

/// Returns what stands in a statement for the list of one part of every passed key.
///
/// MySQL passes only constants down into a view that groups or unites its rows. So such a view is
/// narrowed by a list of literals, which `fill_key_lists` puts in. No query can hold a NUL.
pub fn key_list(part: usize) -> String {
    format!("\0{part}\0")
}

/// Puts the literals of some keys in the place of each `key_list` of a statement.
pub fn fill_key_lists(statement: &str, columns: &[Column], keys: &[Option<&Key>]) -> String {
    let mut filled = String::new();
    for (position, piece) in statement.split('\0').enumerate() {
        let is_a_list = position % 2 == 1;
        match piece.parse::<usize>() {
            Ok(part) if is_a_list => filled += &literals_of_part(part, columns, keys),
            _ => filled += piece,
        }
    }
    filled
}

/// Returns a part of a key as a constant of the column's type.
pub fn typed_literal(column: &Column, part: &str) -> String {
    let text = literal(&types::input(&column.ty, part));
    match column.ty.kind {
        // MySQL would compare a number with a text as two doubles.
        Kind::Integer | Kind::Boolean => format!("cast({text} as signed)"),
        Kind::Unsigned => format!("cast({text} as unsigned)"),
        Kind::Number => format!("cast({text} as {})", column.ty.sql),
        Kind::Bytes => format!("unhex({text})"),
        _ => text,
    }
}

fn literals_of_part(part: usize, columns: &[Column], keys: &[Option<&Key>]) -> String {
    let values: BTreeSet<&str> = keys
        .iter()
        .flatten()
        .filter_map(|key| key.parts().nth(part))
        .collect();
    if values.is_empty() {
        return "null".into();
    }
    list(
        values
            .into_iter()
            .map(|value| typed_literal(&columns[part], value)),
    )
}

/// Returns the statement that passes rows of values to `passed_rows`.
pub fn pass_rows(rows: &[Vec<Option<String>>]) -> String {
    let json = serde_json::to_string(rows).expect("they are texts");
    format!("set @indexpipe_keys = {}", literal(&json))
}

/// Returns each part of a key as the text that MySQL reads as its value, or `None` for null.
pub fn key_inputs(columns: &[Column], key: &Key) -> Vec<Option<String>> {
    let parts = columns.iter().zip(key.parts());
    parts
        .map(|(column, part)| part_input(column, part))
        .collect()
}

/// Returns the parameter that takes a part of a key which `Syntax::nullable` has made.
pub fn nullable_parameter(column: &Column) -> Column {
    Column {
        declared: NULLABLE.into(),
        ..column.clone()
    }
}

/// Returns a subquery with a row for each key that was passed. A row has the key's parts under
/// `names`, and the key's position.
///
/// The parts have the types and collations of `columns`, so that the server does the matching.
pub fn passed_rows(columns: &[Column], names: &[String]) -> String {
    let mut definitions = Vec::new();
    let mut values = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        let received = receive(&column.ty, &format!("p{index}"));
        definitions.push(format!("p{index} {} path '$[{index}]'", received.sql_type));
        values.push(received.value);
    }

    let definitions = list(definitions);
    let parts = aliased(&values, names);
    format!(
        "(select {parts}, n as {POSITION} \
         from json_table(@indexpipe_keys, '$[*]' columns (n for ordinality, {definitions})) \
         as passed)"
    )
}

/// Returns a row for each element of a JSON array whose elements have the type `ty`. A lone value
/// counts as an array of one.
pub fn element_rows(array: &str, ty: &Type, alias: &str) -> ElementRows {
    let Received { sql_type, value } = receive(&types::of_element(ty), &format!("{alias}.`ip:e`"));
    let table = format!(
        "json_table(json_merge_preserve('[]', {array}), '$[*]' \
         columns (`ip:e` {sql_type} path '$')) as {alias}"
    );
    ElementRows {
        table,
        element: value,
    }
}

fn part_input(column: &Column, part: &str) -> Option<String> {
    let value = if column.declared == NULLABLE {
        part.strip_prefix('=')?
    } else {
        part
    };
    Some(types::input(&column.ty, value))
}

/// How a value that comes as JSON text gets its type.
struct Received {
    /// The type of the `json_table` column that takes the text.
    sql_type: String,
    /// The SQL that makes the value from that column.
    value: String,
}

/// Says how the `json_table` column `name` receives a value of the type `ty`.
fn receive(ty: &Type, name: &str) -> Received {
    if ty.array || ty.kind == Kind::Json {
        Received {
            sql_type: "longtext collate utf8mb4_bin".into(),
            value: format!("cast({name} as json)"),
        }
    } else if ty.kind == Kind::Bytes {
        Received {
            sql_type: "longtext collate ascii_bin".into(),
            value: format!("unhex({name})"),
        }
    } else {
        Received {
            sql_type: ty.sql.clone(),
            value: name.into(),
        }
    }
}
