//! Quoting, so that users' text stays text, and the passing of keys.

use super::{expressions::tokens, types};
pub use crate::source::text::{list, where_clause};
use crate::{
    document::{
        key::Key,
        plan::{Column, Reference, TableName},
        types::{Kind, Type},
    },
    source::sql::{syntax::Syntax, tokens::Lexer},
};

/// Of the key that a row matched, counted from 1.
pub const POSITION: &str = "`ip:n`";
/// Without a limit, MySQL drops the order of a derived table.
pub const NO_LIMIT: u64 = u64::MAX;
/// In place of a parameter's declared type: its parts are those of `Key::of_nullable`.
const NULLABLE: &str = "nullable";

/// MySQL's wording for the outlines in `source::sql`.
pub struct MySqlSyntax;

impl Syntax for MySqlSyntax {
    fn lexer(&self) -> &'static Lexer {
        &tokens::LEXER
    }

    fn identifier(&self, name: &str) -> String {
        identifier(name)
    }

    fn table(&self, name: &TableName) -> String {
        table(name)
    }

    fn column(&self, of: &Column) -> String {
        column(of)
    }

    fn key_text(&self, of: &Column) -> String {
        types::key_text(&of.ty, &column(of))
    }

    fn nullable(&self, of: &Column) -> String {
        format!("coalesce(concat('=', {}), '')", self.key_text(of))
    }
}

pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// For a session without NO_BACKSLASH_ESCAPES, as ours are.
pub fn literal(text: &str) -> String {
    format!(
        "'{}'",
        text.replace('\\', "\\\\")
            .replace('\'', "''")
            .replace('\0', "\\0")
    )
}

pub fn table(name: &TableName) -> String {
    format!("{}.{}", identifier(&name.schema), identifier(&name.name))
}

/// One of the pipeline's own.
pub fn own_table(schema: &str, name: &str) -> String {
    format!("{}.{name}", identifier(schema))
}

pub fn column(column: &Column) -> String {
    column
        .computed
        .as_ref()
        .map_or_else(|| identifier(&column.name), |computed| computed.sql.clone())
}

pub fn columns(columns: &[Column]) -> Vec<String> {
    columns.iter().map(column).collect()
}

/// Returns the parameter that takes a part of a key which `Syntax::nullable` has made.
pub fn as_nullable(column: &Column) -> Column {
    Column {
        declared: NULLABLE.into(),
        ..column.clone()
    }
}

/// Such as `` `ip:k1` ``, which no column that a person named will shadow.
pub fn aliases(stem: &str, count: usize) -> Vec<String> {
    (1..=count).map(|n| format!("`ip:{stem}{n}`")).collect()
}

pub fn aliased(values: &[String], names: &[String]) -> String {
    list(
        values
            .iter()
            .zip(names)
            .map(|(value, name)| format!("{value} as {name}")),
    )
}

pub fn equal(left: &[String], right: &[String]) -> String {
    left.iter()
        .zip(right)
        .map(|(left, right)| format!("{left} = {right}"))
        .collect::<Vec<_>>()
        .join(" and ")
}

/// To follow a table in FROM: no rows, which give each reference its type.
pub fn placeholders(references: &[Reference]) -> String {
    let definition = |(at, found): (usize, &Reference)| {
        format!(
            "{} {} path '$'",
            MySqlSyntax.reference(at),
            if found.ty.array {
                "json"
            } else {
                &found.ty.sql
            }
        )
    };
    match list(references.iter().enumerate().map(definition)) {
        none if none.is_empty() => none,
        columns => {
            format!(" left join json_table('[]', '$[*]' columns ({columns})) as `ip:none` on true")
        }
    }
}

/// How a value that comes as JSON text gets its type: the column's definition, and what is then done to it.
fn received(ty: &Type, name: &str) -> (String, String) {
    match ty.kind {
        _ if ty.array || ty.kind == Kind::Json => (
            "longtext collate utf8mb4_bin".into(),
            format!("cast({name} as json)"),
        ),
        Kind::Bytes => (
            "longtext collate ascii_bin".into(),
            format!("unhex({name})"),
        ),
        _ => (ty.sql.clone(), name.into()),
    }
}

/// A subquery with a row for each key that was passed: its parts under these names, and its position. They have their
/// columns' types and collations, so that the server does the matching.
pub fn given(columns: &[Column], names: &[String]) -> String {
    let (mut definitions, mut values) = (Vec::new(), Vec::new());
    for (at, column) in columns.iter().enumerate() {
        let (definition, value) = received(&column.ty, &format!("p{at}"));
        definitions.push(format!("p{at} {definition} path '$[{at}]'"));
        values.push(value);
    }
    let rows = format!(
        "json_table(@indexpipe_keys, '$[*]' columns (n for ordinality, {}))",
        list(definitions)
    );
    format!(
        "(select {}, n as {POSITION} from {rows} as passed)",
        aliased(&values, names)
    )
}

/// The statement that passes rows of values to `given`.
pub fn pass_rows(rows: impl Iterator<Item = Vec<Option<String>>>) -> String {
    let json = serde_json::to_string(&Vec::from_iter(rows)).expect("they are texts");
    format!("set @indexpipe_keys = {}", literal(&json))
}

/// The same for keys. One that is `None` matches nothing.
pub fn pass<'a>(columns: &[Column], keys: impl Iterator<Item = Option<&'a Key>>) -> String {
    pass_rows(keys.map(|key| key.map(|key| inputs(columns, key)).unwrap_or_default()))
}

pub fn inputs(columns: &[Column], key: &Key) -> Vec<Option<String>> {
    let input = |(column, part): (&Column, &str)| {
        let part = if column.declared == NULLABLE {
            part.strip_prefix('=')?
        } else {
            part
        };
        Some(types::input(&column.ty, part))
    };
    columns.iter().zip(key.parts()).map(input).collect()
}

/// A table function with a row for each element of a JSON array, and the SQL for that element. A lone value counts as
/// an array of one. `ty` is the elements'.
pub fn elements(array: &str, ty: &Type, alias: &str) -> (String, String) {
    let (definition, value) = received(&types::of_element(ty), &format!("{alias}.`ip:e`"));
    let columns = format!("`ip:e` {definition} path '$'");
    (
        format!(
            "json_table(json_merge_preserve('[]', {array}), '$[*]' columns ({columns})) as {alias}"
        ),
        value,
    )
}
