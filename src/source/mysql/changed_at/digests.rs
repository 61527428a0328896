//! The digests by which the table behind `changedAt` knows a row and its value, whatever their types.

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

/// The same after a migration that gives a number or a time more digits.
fn spelling(column: &Column, value: &str) -> String {
    match column.ty.kind {
        Kind::Number => types::without_last_zeros(&format!("concat({value} + 0.0)")),
        Kind::Date => format!("date_format({value}, '%Y-%m-%d %H:%i:%s.%f')"),
        _ => format!("cast({} as char)", types::key_text(&column.ty, value)),
    }
}

fn digest(parts: impl Iterator<Item = String>) -> String {
    format!("unhex(sha2(json_array({}), 256))", list(parts))
}

pub fn row_digest(clock: &ChangedAtColumn, key: &[String]) -> String {
    let name =
        [&clock.table.schema, &clock.table.name, &clock.column.name].map(|part| literal(part));
    digest(
        name.into_iter().chain(
            clock
                .key
                .iter()
                .zip(key)
                .map(|(column, value)| spelling(column, value)),
        ),
    )
}

pub fn value_digest(clock: &ChangedAtColumn, value: &str) -> String {
    digest([spelling(&clock.column, value)].into_iter())
}
