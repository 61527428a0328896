//! Reads the descriptions of tables from `information_schema`, which shows only those tables on
//! which the user has some privilege.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::table::{CascadeAction, CascadeRule, ColumnDetails, MySqlTable};
use crate::{
    document::{
        plan::{TableName, TableUse},
        types::Kind,
    },
    fault::Result,
    source::{
        mysql::{
            connection::{pool::Pool, result_set::ResultSet},
            sql::{list, literal},
            types,
        },
        schema::{ForeignKey, RowOrigin, Table, TableColumn, TableIndex},
    },
};

/// Picks some tables of one schema out of a view of `information_schema`.
pub struct SchemaFilter {
    /// The schema's name, as an SQL literal.
    pub schema: String,
    /// A condition on the column `table_name`.
    pub is_named: String,
}

/// Describes those of the named tables that exist.
pub async fn describe(pool: &Pool, names: &BTreeSet<TableName>) -> Result<Vec<MySqlTable>> {
    let mut described = Vec::new();
    for filter in schema_filters(names) {
        let results = pool.run(&description_queries(&filter)).await?;
        let Ok([tables, columns, indexes, keys, rules]) = <[ResultSet; 5]>::try_from(results)
        else {
            unreachable!("each statement has its result")
        };

        let mut tables = empty_tables(tables, &pool.uri.database);
        add_columns(&mut tables, columns);
        add_indexes(&mut tables, indexes);
        add_foreign_keys(&mut tables, keys, rules);
        described.extend(tables.into_values());
    }
    Ok(described)
}

/// Describes the named tables, and every table from which a cascade can reach one of them.
pub async fn describe_with_cascade_sources(
    pool: &Pool,
    names: BTreeSet<TableName>,
) -> Result<Vec<MySqlTable>> {
    let mut described = Vec::new();
    let mut visited = BTreeSet::new();
    let mut pending = names;
    while !pending.is_empty() {
        let found = describe(pool, &pending).await?;
        visited.append(&mut pending);

        for rule in found.iter().flat_map(|table| &table.rules) {
            if !visited.contains(&rule.key.target) {
                pending.insert(rule.key.target.clone());
            }
        }
        described.extend(found);
    }
    Ok(described)
}

/// Returns the names of the tables that one or more plans use.
pub fn names_of<'a>(used: impl IntoIterator<Item = &'a TableUse>) -> BTreeSet<TableName> {
    used.into_iter().map(|table| table.name.clone()).collect()
}

/// Returns a filter for each schema that has one of the named tables.
pub fn schema_filters(names: &BTreeSet<TableName>) -> Vec<SchemaFilter> {
    let mut names_by_schema = BTreeMap::<String, Vec<String>>::new();
    for name in names {
        if can_exist(name) {
            let in_schema = names_by_schema.entry(literal(&name.schema)).or_default();
            in_schema.push(literal(&name.name));
        }
    }

    let mut filters = Vec::new();
    for (schema, names) in names_by_schema {
        let is_named = format!("table_name in ({})", list(names));
        filters.push(SchemaFilter { schema, is_named });
    }
    filters
}

/// Returns false for a name with a character that MySQL's names cannot hold, such as an emoji.
/// MySQL would refuse even to compare such a name with its own.
fn can_exist(name: &TableName) -> bool {
    let written = name.to_string();
    written.chars().all(|character| character <= '\u{ffff}')
}

/// Returns five queries: for the tables, their columns, their indexes, their foreign keys, and the
/// rules of those keys.
fn description_queries(filter: &SchemaFilter) -> String {
    let SchemaFilter { schema, is_named } = filter;
    let is_wanted = format!("table_schema = {schema} and {is_named}");
    format!(
        "select table_schema, table_name, engine, table_rows, unix_timestamp(update_time)
         from information_schema.tables where {is_wanted} order by 2;

         select table_name, column_name, data_type, column_type, collation_name, is_nullable,
                column_default, extra, generation_expression,
                if(data_type = 'bit', numeric_precision,
                   coalesce(numeric_scale, datetime_precision)),
                privileges
         from information_schema.columns where {is_wanted} order by ordinal_position;

         select table_name, index_name, non_unique, column_name
         from information_schema.statistics
         where {is_wanted} and index_type = 'BTREE' order by seq_in_index;

         select table_name, constraint_name, column_name,
                referenced_table_schema, referenced_table_name, referenced_column_name
         from information_schema.key_column_usage
         where {is_wanted} and referenced_table_name is not null order by ordinal_position;

         select table_name, constraint_name, delete_rule, update_rule
         from information_schema.referential_constraints
         where constraint_schema = {schema} and {is_named}"
    )
}

/// The tables of one schema, by name.
type TablesByName = BTreeMap<String, MySqlTable>;

/// Makes a table with no columns, indexes or keys for each row of the query for tables.
fn empty_tables(result: ResultSet, default_schema: &str) -> TablesByName {
    let mut tables = TablesByName::new();
    for [schema, name, engine, estimated_rows, written_at] in result.texts() {
        let outline = Table {
            origin: if engine.is_empty() {
                RowOrigin::View
            } else {
                RowOrigin::Table
            },
            is_in_default_schema: schema == default_schema,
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
        let table = MySqlTable {
            outline,
            engine,
            estimated_rows: estimated_rows.parse().unwrap_or(0),
            written_at: written_at
                .parse()
                .ok()
                .and_then(|second| Timestamp::from_second(second).ok()),
            details: BTreeMap::new(),
            rules: Vec::new(),
        };
        tables.insert(name, table);
    }
    tables
}

fn add_columns(tables: &mut TablesByName, columns: ResultSet) {
    for row in columns.texts() {
        let [
            table_name,
            name,
            data_type,
            column_type,
            collation,
            is_nullable,
            default,
            extra,
            generation,
            digits,
            privileges,
        ] = row;
        let Some(table) = tables.get_mut(&table_name) else {
            continue;
        };

        let digits = digits.parse().unwrap_or(0);
        let ty = types::of_column(&data_type, &column_type, digits, &collation);
        let has_constant_default = !default.is_empty()
            && !default.starts_with("0000")
            && !extra.contains("DEFAULT_GENERATED");
        let details = ColumnDetails {
            column_type,
            generation,
            hides_zero_dates: ty.kind == Kind::Date && has_constant_default,
        };
        table.details.insert(name.clone(), details);

        if !privileges.contains("select") {
            table.outline.is_readable = false;
        }
        table.outline.columns.push(TableColumn {
            name,
            number: table.outline.columns.len() as i32 + 1,
            declared: types::family(&ty).into(),
            ty,
            collation: None,
            deterministic_collation: true,
            not_null: is_nullable == "NO",
            is_in_events: true,
        });
    }
}

/// Adds the indexes that have only plain columns. `parts` has a row for each part of each index.
fn add_indexes(tables: &mut TablesByName, parts: ResultSet) {
    let mut indexes = BTreeMap::new();
    for [table_name, index_name, non_unique, column] in parts.texts() {
        let empty = TableIndex {
            primary: index_name == "PRIMARY",
            unique: non_unique == "0",
            ..TableIndex::default()
        };
        let index = indexes.entry((table_name, index_name)).or_insert(empty);
        index.columns.push(column);
    }

    for ((table_name, _), index) in indexes {
        // A part that is an expression has no column's name.
        let has_an_expression = index.columns.iter().any(String::is_empty);
        if !has_an_expression && let Some(table) = tables.get_mut(&table_name) {
            table.outline.indexes.push(index);
        }
    }
}

/// Names a foreign key within one schema.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct KeyName {
    table: String,
    constraint: String,
}

/// Adds the foreign keys, and a rule for each key that changes rows.
fn add_foreign_keys(tables: &mut TablesByName, parts: ResultSet, rules: ResultSet) {
    let mut actions = BTreeMap::new();
    for [table, constraint, delete_rule, update_rule] in rules.texts() {
        let name = KeyName { table, constraint };
        actions.insert(name, (action_of(&delete_rule), action_of(&update_rule)));
    }

    for (name, key) in foreign_keys(parts) {
        let Some(table) = tables.get_mut(&name.table) else {
            continue;
        };

        // A key that was dropped between the two queries is taken at its worst.
        let worst = (Some(CascadeAction::Cascade), Some(CascadeAction::Cascade));
        let (on_delete, on_update) = actions.get(&name).copied().unwrap_or(worst);
        if on_delete.is_some() || on_update.is_some() {
            table.rules.push(CascadeRule {
                table: table.outline.name.clone(),
                key: key.clone(),
                on_delete,
                on_update,
            });
        }
        table.outline.foreign_keys.push(key);
    }
}

/// Puts the foreign keys together from a row for each of their columns.
fn foreign_keys(parts: ResultSet) -> BTreeMap<KeyName, ForeignKey> {
    let mut keys = BTreeMap::new();
    for [table, constraint, column, schema, name, target_column] in parts.texts() {
        let empty = ForeignKey {
            columns: Vec::new(),
            target: TableName { schema, name },
            target_columns: Vec::new(),
            is_on_a_partition: false,
        };
        let key = keys.entry(KeyName { table, constraint }).or_insert(empty);
        key.columns.push(column);
        key.target_columns.push(target_column);
    }
    keys
}

/// Returns what a foreign key's rule does to rows. InnoDB takes every other rule for RESTRICT.
fn action_of(rule: &str) -> Option<CascadeAction> {
    match rule {
        "CASCADE" => Some(CascadeAction::Cascade),
        "SET NULL" => Some(CascadeAction::SetNull),
        _ => None,
    }
}
