//! Joins in which one side is an array, which means "any of".

use crate::{
    document::{
        plan::{Column, Join},
        types::Type,
    },
    source::postgres::sql,
};

/// The condition that joins two rows, given the SQL for each side's values.
pub fn equal(join: &Join, own: Vec<String>, other: Vec<String>) -> String {
    if !join.has_array() {
        return format!(
            "({}) = ({})",
            sql::collated_as(own.into_iter(), &join.own),
            sql::list(other)
        );
    }
    let pair = |at: usize| {
        let (ours, theirs) = (join.own[at].collate(own[at].clone()), &other[at]);
        match &join.own[at].ty {
            // Unlike `= any`, this is served by a GIN index.
            ty if ty.array => format!(
                "({ours})::{} operator(pg_catalog.@>) array[{}]",
                ty.cast(),
                element(theirs, ty)
            ),
            _ if join.other[at].ty.array => format!("{ours} = any({theirs})"),
            _ => format!("{ours} = {theirs}"),
        }
    };
    (0..own.len()).map(pair).collect::<Vec<_>>().join(" and ")
}

/// One side's values for a select list, with a row for each element of its array.
pub fn elements(side: &[Column]) -> String {
    sql::list(side.iter().map(|column| {
        if column.ty.array {
            format!("unnest({})", column.sql())
        } else {
            column.sql()
        }
    }))
}

/// The condition that one side's values are among those that `links` selects. With an array it may hold for more rows.
pub fn among(side: &[Column], links: &str) -> String {
    if side.iter().all(|column| !column.ty.array) {
        return format!("({}) in ({links})", sql::collated(side));
    }
    let from = format!(
        "from ({links}) as \"ip:links\"({})",
        sql::aliases("l", side.len())
    );
    let each = side
        .iter()
        .zip(sql::each_alias("l", side.len()))
        .map(|(column, link)| {
            let (value, ty) = (column.collate(column.sql()), &column.ty);
            match ty.array {
                true => {
                    format!(
                        "({value})::{} operator(pg_catalog.&&) array(select {} {from})",
                        ty.cast(),
                        element(&link, ty)
                    )
                }
                false => format!("{value} in (select {link} {from})"),
            }
        });
    each.collect::<Vec<_>>().join(" and ")
}

/// A number that is too large for the array's elements is none of them.
fn element(value: &str, array: &Type) -> String {
    let widths = [("int2", i64::from(i16::MAX)), ("int4", i64::from(i32::MAX))];
    match widths
        .iter()
        .find(|(name, _)| Type::builtin(name).sql == array.sql)
    {
        Some((name, most)) => format!(
            "case when {value} between {} and {most} then {value}::{name} end",
            -most - 1
        ),
        None => format!("{value}::{}", array.sql),
    }
}
