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
            catalog::views::{self, StoredFunction},
            connection::{
                calls::Connection,
                error::{CallError, MIXED_COLLATIONS},
                pool::Pool,
            },
            sql::{self, MySqlSyntax},
            types,
        },
        schema::{Analysis, ClockUse, RowOrigin, Table, TableColumn},
        sql::{objections, stored::BoundSql, syntax::Syntax},
    },
};

const MIXES_ROWS_AND_AGGREGATES: u16 = 1140;
const NO_SUCH_COLUMN: u16 = 1054;

/// How many characters of an expression a syntax error quotes at most.
const LONGEST_QUOTE: usize = 60;

/// Returns an expression's type and what it reads. The inner error completes a sentence about the
/// expression.
pub async fn analyse(
    pool: &Pool,
    table: &Table,
    parsed: &Expression,
    references: Vec<Reference>,
    admitted: &[String],
) -> Result<Result<Analysis, String>> {
    let admitted = views::stored_functions(pool, admitted).await?;
    if let Some(objection) = objection(table, parsed, &references, &admitted) {
        return Ok(Err(objection));
    }

    let value = BoundSql::new(&MySqlSyntax, &references, &parsed.sql).sql;
    let connection = pool.get().await?;
    let probed = match probe(connection, &value, table, &references).await {
        Ok(probed) => probed,
        Err(error) => return Ok(Err(explain_refusal(error, table)?)),
    };

    // The catalog says more of a type than a result does.
    let named_type = type_of_bare_name(&value, table, &references);
    Ok(Ok(Analysis {
        ty: named_type.cloned().unwrap_or(probed.ty),
        columns: read_columns(&value, table),
        references,
        is_aggregate: probed.is_aggregate,
        can_fail: false,
        is_immutable: true,
        terms: Vec::new(),
        objects: Vec::new(),
        clock: ClockUse {
            comparisons: Vec::new(),
            has_other_use: rules::has_other_clock_use(&parsed.sql),
        },
    }))
}

/// Returns what can be said against an expression without asking the server.
fn objection(
    table: &Table,
    parsed: &Expression,
    references: &[Reference],
    admitted: &[StoredFunction],
) -> Option<String> {
    if let Some(objection) = rules::objection(&parsed.sql, admitted) {
        return Some(objection);
    }

    let is_a_column = |name: &str| find_column(table, name).is_some();
    if let Some(objection) = rules::postgres_spelling(&parsed.sql, is_a_column) {
        return Some(objection);
    }

    if references.iter().any(is_geometry_of_parent) {
        let objection =
            "reads a geometry of its parent; compute that in the parent, which can read this entry";
        return Some(objection.into());
    }
    None
}

fn is_geometry_of_parent(reference: &Reference) -> bool {
    matches!(reference.target, Target::Parent(_)) && reference.ty.is_geometry()
}

/// What the server tells of an expression.
struct Probed {
    ty: Type,
    is_aggregate: bool,
}

/// Has the server compute an expression over no rows, and then tell its collation.
async fn probe(
    mut connection: Connection,
    value: &str,
    table: &Table,
    references: &[Reference],
) -> Result<Probed, CallError> {
    let table = match &table.origin {
        RowOrigin::Query(query) => format!("{query} as {}", sql::identifier(&table.name.name)),
        RowOrigin::Table | RowOrigin::View => sql::table(&table.name),
    };
    let placeholders = sql::placeholders(references);
    connection.begin_read_only().await?;

    // Only an aggregate has a value for no rows.
    let no_rows = format!("{table}{placeholders} where false");
    let query = format!("select {value} from {no_rows}");
    let result = connection.query(&query).await?;
    let is_aggregate = result.has_rows();

    // Any other expression is given a row of nulls. That row cannot make it fail, since `collation`
    // does not compute its argument.
    let from = if is_aggregate {
        no_rows
    } else {
        format!("(select 1) as `ip:one` left join {table} on false{placeholders}")
    };
    let query = format!("select collation({value}) from {from}");
    let collation = connection.query(&query).await?.text();
    connection.roll_back().await?;

    Ok(Probed {
        ty: types::of_result(&result.columns[0], &collation),
        is_aggregate,
    })
}

/// Turns the error of a probe into an objection with a fix. Fails if the server is at fault.
fn explain_refusal(error: CallError, table: &Table) -> Result<String> {
    let fix = if error.has_code_in(&[MIXES_ROWS_AND_AGGREGATES]) {
        objections::AGGREGATE_EVERY_COLUMN.into()
    } else if error.has_code_in(&[NO_SUCH_COLUMN]) {
        objections::use_known_names(&table.name)
    } else if error.has_code_in(&MIXED_COLLATIONS) {
        "give its texts one collation, as with convert(column using utf8mb4)".into()
    } else {
        "write it in MySQL's dialect".into()
    };

    let complaint = shorten_syntax_error(&error.into_complaint()?);
    Ok(format!("is refused by MySQL: {complaint}; {fix}"))
}

/// Cuts a syntax error down to the user's own text, since MySQL also quotes the rest of the probe.
/// Returns any other message unchanged.
pub(super) fn shorten_syntax_error(message: &str) -> String {
    let Some((_, quoted)) = message.split_once("right syntax to use near '") else {
        return message.into();
    };

    let users_text = quoted.split(") from `").next().unwrap_or_default();
    if users_text.is_empty() {
        return "syntax error at its end".into();
    }
    let start: String = users_text.chars().take(LONGEST_QUOTE).collect();
    format!("syntax error near {start}")
}

/// Returns the names of the table's columns that an expression may read.
fn read_columns(value: &str, table: &Table) -> Vec<String> {
    let names = tokens::possible_columns(value);
    table
        .columns
        .iter()
        .filter(|column| names.contains(&column.name.to_lowercase()))
        .map(|column| column.name.clone())
        .collect()
}

/// Returns the type of an expression that only names a column or another entry's value.
fn type_of_bare_name<'a>(
    value: &str,
    table: &'a Table,
    references: &'a [Reference],
) -> Option<&'a Type> {
    let words = tokens::words(value);
    let inside_parentheses = &words[1..words.len() - 1];
    let word = match inside_parentheses {
        [word] => word,
        [_, dot, word] if dot == "." => word,
        _ => return None,
    };

    for (position, reference) in references.iter().enumerate() {
        if MySqlSyntax.reference(position) == *word {
            return Some(&reference.ty);
        }
    }
    let column = find_column(table, &tokens::name(word)?)?;
    Some(&column.ty)
}

/// Finds a column by its name in lower case.
fn find_column<'a>(table: &'a Table, name: &str) -> Option<&'a TableColumn> {
    table
        .columns
        .iter()
        .find(|column| column.name.to_lowercase() == name)
}
