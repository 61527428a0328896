//! The digests by which the changed-at table knows a row and its value, whatever their types.

use crate::{
    document::{
        plan::{ChangedAtColumn, Column},
        types::Kind,
    },
    source::mysql::{
        sql::{list, literal},
        types,
    },
};

/// Returns SQL for the digest that names one row's watched column. `key` has the SQL for each part
/// of the row's key.
pub fn row_digest(watched: &ChangedAtColumn, key: &[String]) -> String {
    let mut parts = vec![
        literal(&watched.table.schema),
        literal(&watched.table.name),
        literal(&watched.column.name),
    ];
    for (column, value) in watched.key.iter().zip(key) {
        parts.push(stable_text(column, value));
    }
    digest(&parts)
}

/// Returns SQL for the digest of a value of the watched column.
pub fn value_digest(watched: &ChangedAtColumn, value: &str) -> String {
    digest(&[stable_text(&watched.column, value)])
}

/// Returns SQL for a value as a text that stays the same when a migration gives a number or a time
/// more digits.
fn stable_text(column: &Column, value: &str) -> String {
    match column.ty.kind {
        Kind::Number => types::without_trailing_zeros(&format!("concat({value} + 0.0)")),
        Kind::Date => format!("date_format({value}, '%Y-%m-%d %H:%i:%s.%f')"),
        _ => format!("cast({} as char)", types::key_text(&column.ty, value)),
    }
}

fn digest(parts: &[String]) -> String {
    format!("unhex(sha2(json_array({}), 256))", list(parts))
}
