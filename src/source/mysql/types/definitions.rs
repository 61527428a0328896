//! Makes a `Type` from what MySQL says of a table's column or a query's result.

use mysql_async::{
    Column,
    consts::{ColumnFlags, ColumnType::*},
};

use crate::document::types::{Extension, Kind, Type};

/// The collation of our sessions, and so of a text that comes from no column.
pub const DEFAULT_COLLATION: &str = "utf8mb4_0900_ai_ci";
/// The type as which a YEAR is passed. No other column is given this type.
pub const YEAR: &str = "smallint";

/// The number of the character set that marks a result's column as bytes.
const BINARY_CHARSET: u16 = 63;
/// How the names of the geometry types begin, apart from `point`.
const SHAPE_PREFIXES: [&str; 4] = ["geom", "multi", "linestring", "polygon"];

/// Returns the type of a column in `information_schema.columns`.
///
/// `digits` is a decimal's scale, a time's digits after the second, or a BIT's number of bits.
pub fn of_column(data_type: &str, column_type: &str, digits: u32, collation: &str) -> Type {
    match data_type {
        "tinyint" if column_type == "tinyint(1)" => boolean(),
        "bigint" if column_type.contains("unsigned") => unsigned(),
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" => integer(),
        "year" => scalar(Kind::Integer, YEAR),
        "bit" => bits(digits),
        "decimal" => decimal(digits),
        "float" | "double" => scalar(Kind::Number, data_type),
        "date" => scalar(Kind::Date, "date"),
        "datetime" | "timestamp" => scalar(Kind::Date, format!("{data_type}({digits})")),
        "time" => scalar(Kind::Time, format!("time({digits})")),
        "json" => json(),
        "point" => geometry(Extension::Point),
        _ if is_shape(data_type) => geometry(Extension::Shape),
        _ if collation.is_empty() => bytes(),
        // Debezium keeps the escapes in such labels, so its events do not show the true value.
        "enum" if has_escaped_label(column_type) => text(Kind::Keyword, collation),
        "enum" => text(Kind::Enum, collation),
        "set" => text(Kind::Keyword, collation),
        _ => text(Kind::Text, collation),
    }
}

/// Returns the type of a result's column. The result does not tell a text's own collation, so the
/// caller passes one.
pub fn of_result(column: &Column, collation: &str) -> Type {
    let length = column.column_length();
    let is_unsigned = column.flags().contains(ColumnFlags::UNSIGNED_FLAG);
    let second_digits = column.decimals().min(6);

    match column.column_type() {
        // A number has room for its sign, so only a truth value is this narrow.
        MYSQL_TYPE_TINY | MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG if length == 1 && !is_unsigned => {
            boolean()
        }
        MYSQL_TYPE_LONGLONG if is_unsigned && length > 18 => unsigned(),
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG
        | MYSQL_TYPE_LONGLONG | MYSQL_TYPE_YEAR => integer(),
        MYSQL_TYPE_BIT => bits(length),
        MYSQL_TYPE_NEWDECIMAL => decimal(column.decimals().into()),
        MYSQL_TYPE_FLOAT => scalar(Kind::Number, "float"),
        MYSQL_TYPE_DOUBLE => scalar(Kind::Number, "double"),
        MYSQL_TYPE_DATE => scalar(Kind::Date, "date"),
        MYSQL_TYPE_DATETIME => scalar(Kind::Date, format!("datetime({second_digits})")),
        MYSQL_TYPE_TIMESTAMP => scalar(Kind::Date, format!("timestamp({second_digits})")),
        MYSQL_TYPE_TIME => scalar(Kind::Time, format!("time({second_digits})")),
        MYSQL_TYPE_JSON => json(),
        MYSQL_TYPE_GEOMETRY => geometry(Extension::Shape),
        MYSQL_TYPE_NULL => text(Kind::Text, DEFAULT_COLLATION),
        _ if column.character_set() == BINARY_CHARSET => bytes(),
        _ => text(Kind::Text, collation),
    }
}

/// Returns the type as which an array's elements are read. A type that is no array is unchanged.
pub fn of_element(ty: &Type) -> Type {
    match ty.kind {
        // An integer column would round an element of 1.5 to 2.
        Kind::Integer | Kind::Unsigned | Kind::Number if ty.array => Type {
            sql: "decimal(65,30)".into(),
            kind: Kind::Number,
            ..ty.element()
        },
        _ => ty.element(),
    }
}

pub fn text(kind: Kind, collation: &str) -> Type {
    scalar(kind, format!("longtext collate {collation}"))
}

pub fn json() -> Type {
    scalar(Kind::Json, "json")
}

pub fn integer() -> Type {
    scalar(Kind::Integer, "bigint")
}

pub fn timestamp() -> Type {
    scalar(Kind::Date, "timestamp(6)")
}

fn boolean() -> Type {
    scalar(Kind::Boolean, "tinyint(1)")
}

fn unsigned() -> Type {
    scalar(Kind::Unsigned, "bigint unsigned")
}

fn decimal(scale: u32) -> Type {
    scalar(Kind::Number, format!("decimal(65,{scale})"))
}

fn bytes() -> Type {
    scalar(Kind::Bytes, "longblob")
}

/// Returns the type of a BIT column. Events spell its values unlike other numbers, so it gets an
/// SQL type by which `can_be_key` can tell it from an integer.
fn bits(count: u32) -> Type {
    let kind = match count {
        1 => Kind::Boolean,
        64 => Kind::Unsigned,
        _ => Kind::Integer,
    };
    scalar(kind, "decimal(20,0)")
}

fn geometry(extension: Extension) -> Type {
    Type {
        extension: Some(extension),
        ..scalar(Kind::Other, "geometry")
    }
}

fn scalar(kind: Kind, sql: impl Into<String>) -> Type {
    Type {
        sql: sql.into(),
        kind,
        array: false,
        extension: None,
    }
}

fn is_shape(data_type: &str) -> bool {
    SHAPE_PREFIXES
        .iter()
        .any(|prefix| data_type.starts_with(prefix))
}

/// Returns true if a label of an enum has a backslash or a doubled quote, as in `enum('it''s')`.
fn has_escaped_label(column_type: &str) -> bool {
    let without_empty_labels = column_type.replace("('',", "(").replace(",''", ",");
    column_type.contains('\\') || without_empty_labels.contains("''")
}
