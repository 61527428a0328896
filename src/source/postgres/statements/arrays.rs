//! The conditions of joins, in which one side may be an array.
//!
//! An array in a join means "any of". For example, a product whose `tag_ids` is `{1, 2}` is joined
//! to the tags 1 and 2.

use crate::{
    document::{
        plan::{Column, Join},
        types::Type,
    },
    source::postgres::sql,
};

/// Returns the condition that joins two rows, given the SQL for the values of each side.
pub fn join_condition(join: &Join, own_values: &[String], other_values: &[String]) -> String {
    if !join.has_array() {
        let own = sql::collated_as(own_values.iter().cloned(), &join.own);
        let other = sql::list(other_values);
        return format!("({own}) = ({other})");
    }

    let mut conditions = Vec::new();
    for (position, own_value) in own_values.iter().enumerate() {
        let own_column = &join.own[position];
        let own = own_column.collate(own_value.clone());
        let other = &other_values[position];

        let condition = if own_column.ty.array {
            contains(&own, &own_column.ty, other)
        } else if join.other[position].ty.array {
            format!("{own} = any({other})")
        } else {
            format!("{own} = {other}")
        };
        conditions.push(condition);
    }
    conditions.join(" and ")
}

/// Returns a select list of one side's values. An array gives a row for each of its elements.
pub fn select_elements(side: &[Column]) -> String {
    let mut values = Vec::new();
    for column in side {
        if column.ty.array {
            values.push(format!("unnest({})", column.sql()));
        } else {
            values.push(column.sql());
        }
    }
    sql::list(values)
}

/// Returns the condition that one side's values are among those which the query `links` selects.
///
/// If the side has an array, each column is tested by itself. The condition may then also hold for
/// a row whose columns match different links.
pub fn is_among(side: &[Column], links: &str) -> String {
    let has_array = side.iter().any(|column| column.ty.array);
    if !has_array {
        return format!("({}) in ({links})", sql::collated(side));
    }

    let link_aliases = sql::each_alias("l", side.len());
    let from = format!(
        "from ({links}) as \"ip:links\"({})",
        sql::list(&link_aliases)
    );

    let mut conditions = Vec::new();
    for (column, link) in side.iter().zip(&link_aliases) {
        let value = column.collate(column.sql());
        let condition = if column.ty.array {
            let array_type = column.ty.cast();
            let element = cast_to_element(link, &column.ty);
            format!(
                "({value})::{array_type} operator(pg_catalog.&&) array(select {element} {from})"
            )
        } else {
            format!("{value} in (select {link} {from})")
        };
        conditions.push(condition);
    }
    conditions.join(" and ")
}

/// Returns the condition that an array contains a value. Unlike `= any`, this form can be served by
/// a GIN index on the array.
fn contains(array: &str, array_type: &Type, value: &str) -> String {
    let cast = array_type.cast();
    let element = cast_to_element(value, array_type);
    format!("({array})::{cast} operator(pg_catalog.@>) array[{element}]")
}

/// Casts a value to the type of an array's elements.
fn cast_to_element(value: &str, array_type: &Type) -> String {
    if array_type.sql == Type::builtin("int2").sql {
        narrow_integer(value, "int2", i16::MIN.into(), i16::MAX.into())
    } else if array_type.sql == Type::builtin("int4").sql {
        narrow_integer(value, "int4", i32::MIN, i32::MAX)
    } else {
        format!("{value}::{}", array_type.sql)
    }
}

/// Casts a number to a narrow integer type. A number that does not fit would make a plain cast
/// fail. Here it becomes null, and so equals none of an array's elements.
fn narrow_integer(value: &str, type_name: &str, min: i32, max: i32) -> String {
    format!("case when {value} between {min} and {max} then {value}::{type_name} end")
}
