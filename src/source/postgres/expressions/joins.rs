//! Whether PostgreSQL can compare the two sides of a join, and which index serves a join.
//!
//! A join is followed in both directions: from parent to child to build a document, and from child
//! to parent to find the documents that a change affects. Both directions must match the same rows.

use crate::{
    document::{
        plan::Column,
        types::{Kind, Type},
    },
    source::{postgres::sql, schema::Table},
};

#[derive(PartialEq)]
struct Collation {
    name: String,
    /// False if texts with different bytes can be equal, as when case is ignored.
    is_deterministic: bool,
}

/// Refuses a join in which one side is an array whose items cannot be compared with the other side.
pub fn check_array_types(own: &Type, other: &Type) -> Result<(), &'static str> {
    let has_array = own.array || other.array;
    let differs_only_in_width =
        own.kind == other.kind && matches!(own.kind, Kind::Integer | Kind::Text);

    if has_array && own.sql != other.sql && !differs_only_in_width {
        return Err("an array must be of the other side's type; cast one of them");
    }
    Ok(())
}

/// Notes each side's collation in its column if the two differ, since PostgreSQL will not choose
/// between two collations. Refuses the join if the two may disagree on which texts are equal.
pub fn settle_collations(
    own_table: &Table,
    own_column: &mut Column,
    other_table: &Table,
    other_column: &mut Column,
) -> Result<(), &'static str> {
    let own = collation_of(own_table, own_column);
    let other = collation_of(other_table, other_column);
    if own == other {
        return Ok(());
    }

    let mut collations = own.iter().chain(&other);
    if collations.any(|collation| !collation.is_deterministic) {
        return Err(
            "a join needs two values that agree on what is equal; give them one type and collation",
        );
    }

    if let (Some(own), Some(other)) = (own, other) {
        own_column.collation = Some(own.name);
        other_column.collation = Some(other.name);
    }
    Ok(())
}

/// Returns what follows the table's name in CREATE INDEX, for an index that serves a join by
/// `columns`. Returns `None` if there are no columns.
pub fn index_definition(columns: &[&Column]) -> Option<String> {
    let leads_with_array = columns.first()?.ty.array;
    let method = if leads_with_array { "USING gin " } else { "" };

    let values = sql::list(columns.iter().map(|column| match &column.computed {
        Some(expression) => expression.sql.clone(),
        None => column.sql(),
    }));
    Some(format!("{method}({values})"))
}

/// Returns the collation of one side of a join. An expression that gives text has the collation of
/// a column that the expression reads.
fn collation_of(table: &Table, column: &Column) -> Option<Collation> {
    let is_text = matches!(column.ty.kind, Kind::Text | Kind::LooseText);
    if column.computed.is_some() && !is_text {
        return None;
    }

    for read in column.reads() {
        let Some(table_column) = table.column(&read.name) else {
            continue;
        };
        if let Some(name) = &table_column.collation {
            return Some(Collation {
                name: name.clone(),
                is_deterministic: table_column.deterministic_collation,
            });
        }
    }
    None
}
