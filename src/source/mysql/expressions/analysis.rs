//! Has MySQL parse one expression, and tell its type.

use super::{rules, tokens};
use crate::{
    document::{
        plan::{Reference, Target},
        types::Type,
    },
    fault::Result,
    source::{
        expression::Expression,
        mysql::{
            connection::{
                error::{CallError, MIXED_COLLATIONS},
                pool::{Answer, Connection, Pool},
            },
            sql::{self, MySqlSyntax},
            types,
        },
        schema::{Analysis, Table},
        sql::{objections, stored::BoundSql, syntax::Syntax},
    },
};

const MIXES_ROWS_AND_AGGREGATES: u16 = 1140;
const NO_SUCH_COLUMN: u16 = 1054;

pub async fn analyse(
    pool: &Pool,
    table: &Table,
    parsed: &Expression,
    references: Vec<Reference>,
) -> Result<Result<Analysis, String>> {
    let is_a_column = |name: &str| {
        table
            .columns
            .iter()
            .any(|column| column.name.to_lowercase() == name)
    };
    let false_friend = || rules::false_friend(&parsed.sql, is_a_column);
    if let Some(objection) = rules::objection(&parsed.sql).or_else(false_friend) {
        return Ok(Err(objection));
    }
    if references
        .iter()
        .any(|found| matches!(found.target, Target::Parent(_)) && found.ty.is_geometry())
    {
        return Ok(Err(
            "reads a geometry of its parent; compute that in the parent, which can read this entry"
                .into(),
        ));
    }
    let (value, name, others) = (
        BoundSql::new(&MySqlSyntax, &references, &parsed.sql).sql,
        sql::table(&table.name),
        sql::placeholders(&references),
    );
    let (result, collation) = match probe(pool.get().await?, &value, &name, &others).await {
        Ok(found) => found,
        Err(error) => {
            let fix = if error.is_among(&[MIXES_ROWS_AND_AGGREGATES]) {
                objections::AGGREGATE_EVERY_COLUMN.into()
            } else if error.is_among(&[NO_SUCH_COLUMN]) {
                objections::use_known_names(&table.name)
            } else if error.is_among(&MIXED_COLLATIONS) {
                "give its texts one collation, as with convert(column using utf8mb4)".into()
            } else {
                "write it in MySQL's dialect".into()
            };
            return Ok(Err(format!(
                "is refused by MySQL: {}; {fix}",
                shortened(&error.complaint()?)
            )));
        }
    };
    let names = rules::names(&value);
    let read = table
        .columns
        .iter()
        .filter(|column| names.contains(&column.name.to_lowercase()));
    Ok(Ok(Analysis {
        ty: type_of_a_name(&value, table, &references)
            .unwrap_or_else(|| types::of_result(&result.columns[0], &collation)),
        columns: read.map(|column| column.name.clone()).collect(),
        references,
        is_aggregate: !result.rows.is_empty(),
        can_fail: false,
        is_immutable: true,
        terms: Vec::new(),
        objects: Vec::new(),
    }))
}

/// The value for no rows, which only an aggregate has, and its collation.
async fn probe(
    mut connection: Connection,
    value: &str,
    table: &str,
    others: &str,
) -> Result<(Answer, String), CallError> {
    let no_rows = format!("{table}{others} where false");
    let result = connection
        .ask(&format!("select {value} from {no_rows}"))
        .await?;
    // `collation` does not compute its argument, so a row of nulls cannot fail it.
    let nulls = format!("(select 1) as `ip:one` left join {table} on false{others}");
    let one_row = if result.rows.is_empty() {
        nulls
    } else {
        no_rows
    };
    let collation = connection
        .ask(&format!("select collation({value}) from {one_row}"))
        .await?;
    Ok((result, collation.texts().map(|[name]| name).collect()))
}

/// A syntax error quotes the rest of the probe, which is not the user's.
fn shortened(said: &str) -> String {
    let Some((_, rest)) = said.split_once("right syntax to use near '") else {
        return said.into();
    };
    match rest.split(") from `").next().unwrap_or_default() {
        "" => "syntax error at its end".into(),
        near => format!(
            "syntax error near {}",
            String::from_iter(near.chars().take(60))
        ),
    }
}

/// Of an expression that only names a column or another entry's value. The catalog says more than a result does.
fn type_of_a_name(value: &str, table: &Table, references: &[Reference]) -> Option<Type> {
    let words = tokens::words(value);
    let inner = &words[1..words.len() - 1];
    let ([word] | [_, _, word]) = inner else {
        return None;
    };
    if inner.len() == 3 && inner[1] != "." {
        return None;
    }
    let referenced = (0..references.len())
        .find(|&at| MySqlSyntax.reference(at) == *word)
        .map(|at| &references[at].ty);
    let name = tokens::name(word)?;
    referenced
        .or_else(|| {
            Some(
                &table
                    .columns
                    .iter()
                    .find(|column| column.name.to_lowercase() == name)?
                    .ty,
            )
        })
        .cloned()
}
