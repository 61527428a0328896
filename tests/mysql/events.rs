//! Stands in for Debezium: triggers record each changed row as an event. Like the binlog, they miss what a cascade does.

use indexpipe::document::{
    plan::{Column, Plan},
    types::Kind,
};
use serde_json::json;

use crate::play::Database;

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// As Debezium encodes it. A zero date gives null.
fn encoded(row: &str, column: &Column) -> String {
    let value = format!("{row}.{}", quoted(&column.name));
    let since = |unit| format!("timestampdiff({unit}, '1970-01-01', {value})");
    match (column.ty.kind, column.ty.sql.as_str()) {
        (Kind::Date, "date") => since("day"),
        (Kind::Date, "datetime(6)") => since("microsecond"),
        (Kind::Date, ty) if ty.starts_with("datetime") => {
            format!("{} div 1000", since("microsecond"))
        }
        (Kind::Date, _) => format!("date_format({value}, '%Y-%m-%dT%T.%fZ')"),
        (Kind::Bytes | Kind::Other, _) => format!("lower(hex({value}))"),
        (Kind::Number | Kind::Json | Kind::Time, _) => format!("concat({value})"),
        (Kind::Integer | Kind::Unsigned | Kind::Boolean, _) => format!("{value} + 0"),
        _ => value,
    }
}

pub async fn record(database: &mut Database, plan: &Plan) {
    let log = format!("{}.events_recorded", database.name);
    database
        .run(&format!(
            "set sql_mode = ''; create table {log} (position serial, event json)"
        ))
        .await;
    for (number, table) in plan.tables.iter().enumerate() {
        let row = |row| {
            let members = table
                .columns
                .values()
                .map(|column| format!("{}, {}", literal(&column.name), encoded(row, column)));
            format!("json_object({})", Vec::from_iter(members).join(", "))
        };
        let (schema, name) = (&table.name.schema, &table.name.name);
        let source = format!(
            "json_object('db', {}, 'table', {}, 'ts_us', 0)",
            literal(schema),
            literal(name)
        );
        for (verb, op, before, after) in [
            ("insert", 'c', "null".into(), row("new")),
            ("update", 'u', row("old"), row("new")),
            ("delete", 'd', row("old"), "null".into()),
        ] {
            let event = format!(
                "json_object('op', '{op}', 'before', {before}, 'after', {after}, 'source', {source})"
            );
            let (schema, name) = (quoted(schema), quoted(name));
            database.run(&format!("create trigger {schema}.{op}{number} after {verb} on {schema}.{name} for each row insert into {log} (event) values ({event})")).await;
        }
    }
}

/// The events since the last call, and those of the migrations among these statements.
pub async fn take(database: &mut Database, statements: &str) -> Vec<String> {
    let mut events = database
        .column("select event from events_recorded order by position; delete from events_recorded")
        .await;
    let migrations = statements.split(';').filter(|sql| {
        ["alter", "create", "rename", "truncate"]
            .iter()
            .any(|verb| sql.trim().starts_with(verb))
    });
    events.extend(
        migrations.map(|sql| {
            json!({"ddl": sql, "source": {"db": database.name, "ts_us": 0}}).to_string()
        }),
    );
    events
}
