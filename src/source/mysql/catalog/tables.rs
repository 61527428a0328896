//! Tables, as `information_schema` describes them. It shows only those on which the user has some privilege.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{
    document::{plan::TableName, types::Kind},
    fault::Result,
    source::{
        mysql::{
            connection::pool::{Answer, Pool},
            sql::{list, literal},
            types,
        },
        schema::{self, ForeignKey, TableColumn, TableIndex},
    },
};

pub struct Table {
    pub outline: schema::Table,
    /// Empty for a view.
    pub engine: String,
    pub estimated_rows: i64,
    /// By the column's name.
    pub details: BTreeMap<String, Details>,
    /// Those of its foreign keys that change its rows.
    pub rules: Vec<Rule>,
}

#[derive(Serialize)]
pub struct Details {
    pub column_type: String,
    /// Empty unless the column is generated.
    pub generation: String,
    /// Debezium shows a zero date as the column's default.
    pub hides_zero_dates: bool,
}

/// A foreign key that acts on its own table's rows.
#[derive(Clone, Debug, Serialize)]
pub struct Rule {
    pub table: TableName,
    pub key: ForeignKey,
    pub on_delete: Option<Action>,
    pub on_update: Option<Action>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Action {
    Cascade,
    SetNull,
}

/// InnoDB takes every other rule for RESTRICT.
fn action(rule: &str) -> Option<Action> {
    match rule {
        "CASCADE" => Some(Action::Cascade),
        "SET NULL" => Some(Action::SetNull),
        _ => None,
    }
}

pub fn find<'a>(tables: &'a [Table], name: &TableName) -> Option<&'a Table> {
    tables.iter().find(|table| table.outline.name == *name)
}

/// For each schema: its name as a literal, and a condition on `table_name`.
pub fn by_schema(names: &BTreeSet<TableName>) -> Vec<(String, String)> {
    let mut by_schema = BTreeMap::<_, Vec<_>>::new();
    // MySQL refuses to compare its names with other characters, which they cannot hold.
    for name in names
        .iter()
        .filter(|name| name.to_string().chars().all(|c| c <= '\u{ffff}'))
    {
        by_schema
            .entry(literal(&name.schema))
            .or_default()
            .push(literal(&name.name));
    }
    by_schema
        .into_iter()
        .map(|(schema, names)| (schema, format!("table_name in ({})", list(names))))
        .collect()
}

/// The tables that exist, of those named.
pub async fn describe(pool: &Pool, names: &BTreeSet<TableName>) -> Result<Vec<Table>> {
    let mut tables = Vec::new();
    for (schema, named) in by_schema(names) {
        let wanted = format!("table_schema = {schema} and {named}");
        let statements = format!(
            "select table_schema, table_name, engine, table_rows from information_schema.tables where {wanted} order by 2;
             select table_name, column_name, data_type, column_type, collation_name, is_nullable, column_default, extra, generation_expression,
                    if(data_type = 'bit', numeric_precision, coalesce(numeric_scale, datetime_precision)), privileges
             from information_schema.columns where {wanted} order by ordinal_position;
             select table_name, index_name, non_unique, column_name from information_schema.statistics
             where {wanted} and index_type = 'BTREE' order by seq_in_index;
             select table_name, constraint_name, column_name, referenced_table_schema, referenced_table_name, referenced_column_name
             from information_schema.key_column_usage where {wanted} and referenced_table_name is not null order by ordinal_position;
             select table_name, constraint_name, delete_rule, update_rule from information_schema.referential_constraints
             where constraint_schema = {schema} and {named}"
        );
        let Ok([found, columns, indexes, keys, rules]) =
            <[Answer; 5]>::try_from(pool.run(&statements).await?)
        else {
            unreachable!("each statement has its answer")
        };
        let mut found: BTreeMap<_, _> = found
            .texts()
            .map(|row| table(row, &pool.uri.database))
            .collect();
        add_columns(&mut found, columns);
        add_indexes(&mut found, indexes);
        add_foreign_keys(&mut found, keys, rules);
        tables.extend(found.into_values());
    }
    Ok(tables)
}

/// With every table from which a cascade can reach one of them.
pub async fn with_cascade_sources(
    pool: &Pool,
    mut names: BTreeSet<TableName>,
) -> Result<Vec<Table>> {
    let (mut all, mut asked) = (Vec::new(), BTreeSet::new());
    while !names.is_empty() {
        let found = describe(pool, &names).await?;
        asked.append(&mut names);
        let parents = found
            .iter()
            .flat_map(|table| &table.rules)
            .map(|rule| &rule.key.target);
        names.extend(parents.filter(|name| !asked.contains(*name)).cloned());
        all.extend(found);
    }
    Ok(all)
}

/// The tables of one schema, by name.
type Found = BTreeMap<String, Table>;

fn table([schema, name, engine, rows]: [String; 4], database: &str) -> (String, Table) {
    let outline = schema::Table {
        is_in_default_schema: schema == database,
        name: TableName {
            schema,
            name: name.clone(),
        },
        is_readable: true,
        has_full_identity: true,
        columns: Vec::new(),
        indexes: Vec::new(),
        expression_indexes: Vec::new(),
        foreign_keys: Vec::new(),
    };
    (
        name,
        Table {
            outline,
            engine,
            estimated_rows: rows.parse().unwrap_or(0),
            details: BTreeMap::new(),
            rules: Vec::new(),
        },
    )
}

fn add_columns(found: &mut Found, columns: Answer) {
    for [
        table,
        name,
        data_type,
        column_type,
        collation,
        nullable,
        default,
        extra,
        generation,
        digits,
        privileges,
    ] in columns.texts()
    {
        let Some(table) = found.get_mut(&table) else {
            continue;
        };
        let ty = types::of_column(
            &data_type,
            &column_type,
            digits.parse().unwrap_or(0),
            &collation,
        );
        let has_a_constant = !default.is_empty()
            && !default.starts_with("0000")
            && !extra.contains("DEFAULT_GENERATED");
        table.details.insert(
            name.clone(),
            Details {
                column_type,
                generation,
                hides_zero_dates: ty.kind == Kind::Date && has_a_constant,
            },
        );
        table.outline.is_readable &= privileges.contains("select");
        table.outline.columns.push(TableColumn {
            name,
            number: table.outline.columns.len() as i32 + 1,
            declared: types::family(&ty).into(),
            ty,
            collation: None,
            deterministic_collation: true,
            not_null: nullable == "NO",
            is_in_events: true,
        });
    }
}

fn add_indexes(found: &mut Found, parts: Answer) {
    let mut indexes = BTreeMap::<_, TableIndex>::new();
    for [table, name, non_unique, column] in parts.texts() {
        let (primary, unique) = (name == "PRIMARY", non_unique == "0");
        indexes
            .entry((table, name))
            .or_insert(TableIndex {
                primary,
                unique,
                ..TableIndex::default()
            })
            .columns
            .push(column);
    }
    // A part that is an expression has no column.
    for ((table, _), index) in indexes
        .into_iter()
        .filter(|(_, index)| !index.columns.contains(&String::new()))
    {
        if let Some(table) = found.get_mut(&table) {
            table.outline.indexes.push(index);
        }
    }
}

fn add_foreign_keys(found: &mut Found, parts: Answer, rules: Answer) {
    let mut keys = BTreeMap::new();
    for [table, name, column, schema, target, target_column] in parts.texts() {
        let target = TableName {
            schema,
            name: target,
        };
        let empty = ForeignKey {
            columns: Vec::new(),
            target,
            target_columns: Vec::new(),
            is_on_a_partition: false,
        };
        let key = keys.entry((table, name)).or_insert(empty);
        key.columns.push(column);
        key.target_columns.push(target_column);
    }
    let rules: BTreeMap<_, _> = rules
        .texts()
        .map(|[table, name, delete, update]| ((table, name), (action(&delete), action(&update))))
        .collect();
    for (name, key) in keys {
        let Some(table) = found.get_mut(&name.0) else {
            continue;
        };
        // One that was dropped between the two queries is taken at its worst.
        let (on_delete, on_update) = rules
            .get(&name)
            .copied()
            .unwrap_or((Some(Action::Cascade), Some(Action::Cascade)));
        if on_delete.is_some() || on_update.is_some() {
            table.rules.push(Rule {
                table: table.outline.name.clone(),
                key: key.clone(),
                on_delete,
                on_update,
            });
        }
        table.outline.foreign_keys.push(key);
    }
}
