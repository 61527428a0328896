//! MySQL's types, by how they are read, passed and seen in events. `Type::sql` can stand in a column's definition.

use mysql_async::{
    Column,
    consts::{ColumnFlags, ColumnType::*},
};

use crate::document::types::{Extension, Kind, Type};

/// Stands for NUL in a key, whose parts NUL separates. Unicode promises never to assign it.
pub const NUL_IN_A_KEY: char = '\u{10ffff}';
pub const DEFAULT_COLLATION: &str = "utf8mb4_0900_ai_ci";
/// Those for which Java and MySQL agree on every character.
const CHARSETS_IN_EVENTS: [&str; 4] = ["utf8mb4_", "utf8mb3_", "latin1_", "ascii_"];
const BINARY: u16 = 63;
/// What a YEAR is passed as. No other column has this type.
pub const YEAR: &str = "smallint";

fn of(kind: Kind, sql: impl Into<String>) -> Type {
    Type {
        sql: sql.into(),
        kind,
        array: false,
        extension: None,
    }
}

pub fn text(kind: Kind, collation: &str) -> Type {
    of(kind, format!("longtext collate {collation}"))
}

pub fn collation(ty: &Type) -> Option<&str> {
    ty.sql.strip_prefix("longtext collate ")
}

pub fn json() -> Type {
    of(Kind::Json, "json")
}

pub fn integer() -> Type {
    of(Kind::Integer, "bigint")
}

pub fn timestamp() -> Type {
    of(Kind::Date, "timestamp(6)")
}

/// Numbers that an event spells in a way of their own get a type of their own, by which `can_be_key` tells them.
fn bits(count: u32) -> Type {
    let kind = match count {
        1 => Kind::Boolean,
        64 => Kind::Unsigned,
        _ => Kind::Integer,
    };
    of(kind, "decimal(20,0)")
}

fn geometry(extension: Extension) -> Type {
    Type {
        extension: Some(extension),
        ..of(Kind::Other, "geometry")
    }
}

/// From `information_schema.columns`. `digits` is the scale, the fraction of a second, or the number of bits.
pub fn of_column(data_type: &str, column_type: &str, digits: u32, collation: &str) -> Type {
    match data_type {
        "tinyint" if column_type == "tinyint(1)" => of(Kind::Boolean, "tinyint(1)"),
        "bigint" if column_type.contains("unsigned") => of(Kind::Unsigned, "bigint unsigned"),
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" => integer(),
        "year" => of(Kind::Integer, YEAR),
        "bit" => bits(digits),
        "decimal" => of(Kind::Number, format!("decimal(65,{digits})")),
        "float" | "double" => of(Kind::Number, data_type),
        "date" => of(Kind::Date, "date"),
        "datetime" | "timestamp" => of(Kind::Date, format!("{data_type}({digits})")),
        "time" => of(Kind::Time, format!("time({digits})")),
        "json" => json(),
        "point" => geometry(Extension::Point),
        _ if ["geom", "multi", "linestring", "polygon"]
            .iter()
            .any(|start| data_type.starts_with(start)) =>
        {
            geometry(Extension::Shape)
        }
        _ if collation.is_empty() => of(Kind::Bytes, "longblob"),
        // Debezium keeps the escapes of such labels.
        "enum"
            if column_type.contains('\\')
                || column_type
                    .replace("('',", "(")
                    .replace(",''", ",")
                    .contains("''") =>
        {
            text(Kind::Keyword, collation)
        }
        "enum" => text(Kind::Enum, collation),
        "set" => text(Kind::Keyword, collation),
        _ => text(Kind::Text, collation),
    }
}

/// From a result's description, which does not tell a text's own collation.
pub fn of_result(column: &Column, collation: &str) -> Type {
    let (flags, length, digits) = (column.flags(), column.column_length(), column.decimals());
    let is_unsigned = flags.contains(ColumnFlags::UNSIGNED_FLAG);
    match column.column_type() {
        // A number has room for its sign, so only a truth value is this narrow.
        MYSQL_TYPE_TINY | MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG if length == 1 && !is_unsigned => {
            of(Kind::Boolean, "tinyint(1)")
        }
        MYSQL_TYPE_LONGLONG if is_unsigned && length > 18 => of(Kind::Unsigned, "bigint unsigned"),
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG
        | MYSQL_TYPE_LONGLONG | MYSQL_TYPE_YEAR => integer(),
        MYSQL_TYPE_BIT => bits(length),
        MYSQL_TYPE_NEWDECIMAL => of(Kind::Number, format!("decimal(65,{digits})")),
        MYSQL_TYPE_FLOAT => of(Kind::Number, "float"),
        MYSQL_TYPE_DOUBLE => of(Kind::Number, "double"),
        MYSQL_TYPE_DATE => of(Kind::Date, "date"),
        MYSQL_TYPE_DATETIME => of(Kind::Date, format!("datetime({})", digits.min(6))),
        MYSQL_TYPE_TIMESTAMP => of(Kind::Date, format!("timestamp({})", digits.min(6))),
        MYSQL_TYPE_TIME => of(Kind::Time, format!("time({})", digits.min(6))),
        MYSQL_TYPE_JSON => json(),
        MYSQL_TYPE_GEOMETRY => geometry(Extension::Shape),
        MYSQL_TYPE_NULL => text(Kind::Text, DEFAULT_COLLATION),
        _ if column.character_set() == BINARY => of(Kind::Bytes, "longblob"),
        _ => text(Kind::Text, collation),
    }
}

/// What counts as its declared type. Widening a column, or giving it another collation, keeps its family.
pub fn family(ty: &Type) -> &str {
    match ty.kind {
        Kind::Integer => "integer",
        Kind::Unsigned => "bigint unsigned",
        Kind::Boolean => "boolean",
        Kind::Number => "decimal or floating-point",
        Kind::Text => "text",
        Kind::Enum | Kind::Keyword => "enum or set",
        Kind::Bytes => "binary",
        _ if ty.extension == Some(Extension::Point) => "point",
        _ => ty.sql.split('(').next().unwrap_or_default(),
    }
}

/// For a message about what a type cannot do, where its family would mislead.
pub fn name(ty: &Type) -> String {
    match (ty.kind, collation(ty)) {
        (Kind::Integer | Kind::Unsigned | Kind::Boolean, _) if is_decimal(ty) => "bit".into(),
        (Kind::Number, _) if is_decimal(ty) => "decimal".into(),
        (Kind::Number, _) => ty.sql.clone(),
        (Kind::Text | Kind::Enum, Some(collation)) if !ty.array && !can_be_key(ty) => {
            format!("{} in {collation}", family(ty))
        }
        _ => family(ty).into(),
    }
}

/// Whether the SQL that was made for the planned type still gives JSON for a result of this one.
pub fn can_be_read_as(found: &Type, planned: &Type) -> bool {
    let class = |ty: &Type| match ty.kind {
        Kind::Unsigned | Kind::Boolean => Kind::Integer,
        Kind::Enum | Kind::Keyword => Kind::Text,
        kind => kind,
    };
    class(found) == class(planned)
}

/// SQL for the text from which the indexer makes a value's JSON.
pub fn cell(ty: &Type, value: &str) -> String {
    match ty.kind {
        _ if ty.array => value.into(),
        Kind::Boolean => format!("elt(1 + ({value} <> 0), 'false', 'true')"),
        Kind::Number if !is_decimal(ty) => value.into(),
        // That takes off the padding of ZEROFILL, and makes a number of bits.
        Kind::Integer | Kind::Unsigned | Kind::Number => format!("({value} + 0)"),
        Kind::Date if ty.sql == "date" => {
            if_a_date(value, &format!("date_format({value}, '\"%Y-%m-%d\"')"))
        }
        Kind::Date => {
            let trimmed =
                without_last_zeros(&format!("date_format({value}, '\"%Y-%m-%dT%H:%i:%s.%f')"));
            let zone = if ty.sql.starts_with("timestamp") {
                "+00:00"
            } else {
                ""
            };
            if_a_date(value, &format!("concat({trimmed}, '{zone}\"')"))
        }
        Kind::Enum | Kind::Keyword | Kind::Time => format!("json_quote(cast({value} as char))"),
        Kind::Bytes => format!("json_quote(lower(hex({value})))"),
        // The engines take longitude and latitude.
        Kind::Other => format!(
            "if(st_isempty({value}), null, st_asgeojson(if(st_srid({value}) = 0, {value}, st_transform({value}, 4326))))"
        ),
        _ => value.into(),
    }
}

/// Null if the date has a zero for its year, month or day.
pub fn if_a_date(date: &str, then: &str) -> String {
    format!("if(to_days({date}) > 365, {then}, null)")
}

/// For a text with a decimal point.
pub fn without_last_zeros(text: &str) -> String {
    format!("trim(trailing '.' from trim(trailing '0' from {text}))")
}

/// The value as an element of a JSON array, in the form that it has in a document.
pub fn element(ty: &Type, value: &str) -> String {
    match ty.kind {
        // Through text, a decimal would become a double.
        Kind::Text | Kind::Json | Kind::Integer | Kind::Unsigned => cell(ty, value),
        _ if ty.array || is_decimal(ty) && ty.kind == Kind::Number => cell(ty, value),
        _ => format!("cast(concat({}) as json)", cell(ty, value)),
    }
}

/// SQL for the value as a part of a key.
pub fn key_text(ty: &Type, value: &str) -> String {
    match ty.kind {
        _ if ty.array || ty.kind == Kind::Json => format!("cast({value} as char)"),
        Kind::Boolean => format!(
            "(case {value} + 0 when 0 then 'false' when 1 then 'true' else {value} + 0 end)"
        ),
        Kind::Integer | Kind::Unsigned | Kind::Number => format!("({value} + 0)"),
        Kind::Text | Kind::Enum | Kind::Keyword => {
            format!("replace(convert({value} using utf8mb4), '\\0', '{NUL_IN_A_KEY}')")
        }
        Kind::Bytes => format!("lower(hex({value}))"),
        _ => value.into(),
    }
}

/// A part of a key, as the text that MySQL reads as that value.
pub fn input(ty: &Type, part: &str) -> String {
    match (ty.kind, part) {
        (Kind::Boolean, "true") => "1".into(),
        (Kind::Boolean, "false") => "0".into(),
        _ => part.replace(NUL_IN_A_KEY, "\0"),
    }
}

/// What an array's elements are read as, or else the type itself. An integer column would round 1.5 to 2.
pub fn of_element(ty: &Type) -> Type {
    match ty.kind {
        Kind::Integer | Kind::Unsigned | Kind::Number if ty.array => Type {
            sql: "decimal(65,30)".into(),
            kind: Kind::Number,
            ..ty.element()
        },
        _ => ty.element(),
    }
}

pub fn is_decimal(ty: &Type) -> bool {
    ty.sql.starts_with("decimal")
}

/// Whether the value can be recovered from an event.
pub fn can_be_key(ty: &Type) -> bool {
    !ty.array
        && match ty.kind {
            Kind::Integer | Kind::Unsigned | Kind::Boolean => !is_decimal(ty),
            Kind::Number => is_decimal(ty),
            Kind::Text | Kind::Enum => collation(ty).is_some_and(|name| {
                CHARSETS_IN_EVENTS
                    .iter()
                    .any(|charset| name.starts_with(charset))
            }),
            Kind::Date | Kind::Bytes => true,
            _ => false,
        }
}

/// Whether equal values in two events can prove equal values in the table.
pub fn is_comparable(ty: &Type) -> bool {
    ty.kind != Kind::Other
}

/// Whether equal values are spelt alike. Most collations ignore case, accents or trailing spaces.
pub fn has_one_spelling(ty: &Type) -> bool {
    collation(ty).is_none_or(|name| name == "utf8mb4_0900_bin")
}

/// Whether an event spells the value just as `key_text` does.
pub fn is_spelt_in_events(ty: &Type) -> bool {
    !matches!(ty.kind, Kind::Date | Kind::Number)
}
