//! *References*: the values that an entry's expression reads of the entry's parent and children.
//!
//! A user writes a reference as a qualified name, such as `variants.price`. In SQL, a reference is
//! a column that is named after its position among the references, such as `"ip:r0"`.

use std::collections::BTreeMap;

use super::tokens::LEXER;
use crate::{
    document::{plan::Reference, types::Type},
    source::{
        postgres::sql::{self, PostgresSyntax, identifier},
        schema::{RowOrigin, Table},
        sql::{
            qualified::{self, Qualified},
            stored::reference_position,
            syntax::Syntax,
        },
    },
};

/// Returns the type in which a parent reads a field of a List child.
pub fn list_of(item: Type) -> Type {
    if item.array {
        // An array in PostgreSQL cannot hold arrays of several lengths.
        Type::builtin("jsonb")
    } else {
        Type {
            array: true,
            ..item
        }
    }
}

/// Returns an item of a select list that gives a reference its name and type, and null as a value.
pub fn placeholder(position: usize, reference: &Reference) -> String {
    let name = PostgresSyntax.reference(position);
    format!("null::{} as {name}", reference.ty.cast())
}

/// Returns a *probe*: a statement that selects just the expression, for PostgreSQL to parse.
///
/// Each reference keeps its qualifier. So if an alias in a subquery hides the qualifier, PostgreSQL
/// refuses the probe, and the reference is not silently misread.
pub fn probe(references: &[Reference], expression: &str, table: &Table) -> String {
    let value = qualified::substitute(&LEXER, expression, |name| {
        let position = reference_position(references, name)?;
        let column = PostgresSyntax.reference(position);
        Some(format!("{}.{column}", relation_alias(name, table)))
    });

    let mut statement = format!("select {value} as value from {}", rows_for_probe(table));
    for (alias, placeholders) in placeholders_by_relation(references, expression, table) {
        let columns = sql::list(placeholders.values());
        statement += &format!(", (select {columns}) as {alias}");
    }
    statement
}

/// Returns what a probe selects from. A query's place is taken by a row of nulls with its columns,
/// so that nothing in the query is taken for a part of the expression.
fn rows_for_probe(table: &Table) -> String {
    if !matches!(table.origin, RowOrigin::Query(_)) {
        return table.name.sql();
    }
    let nulls = table.columns.iter().map(|column| {
        let null = column
            .with_collation()
            .collate(format!("null::{}", column.ty.cast()));
        format!("{null} as {}", identifier(&column.name))
    });
    format!(
        "(select {}) as {}",
        sql::list(nulls),
        identifier(&table.name.name)
    )
}

/// Rewrites PostgreSQL's message about a probe, so that it has the names that the user wrote.
pub fn explain(references: &[Reference], mut message: String) -> String {
    // The last reference comes first, so that `ip:r1` is not found inside `ip:r10`.
    for (position, reference) in references.iter().enumerate().rev() {
        let name_in_probe = format!("ip:r{position}");
        let written = &reference.written;
        if message.contains(&name_in_probe) && message.ends_with("does not exist") {
            return format!(
                "an alias in its subquery hides {written}, so give that alias another name"
            );
        }

        let tokens = LEXER.split_checked(written);
        let name_after_qualifier = tokens.last().map_or("", |token| token.text);
        message = message.replace(&name_in_probe, name_after_qualifier);
    }
    message
}

/// Returns a placeholder for each reference in the expression: by the alias of its relation in the
/// probe, and then by its position.
fn placeholders_by_relation(
    references: &[Reference],
    expression: &str,
    table: &Table,
) -> BTreeMap<String, BTreeMap<usize, String>> {
    let mut relations: BTreeMap<String, BTreeMap<usize, String>> = BTreeMap::new();
    for name in qualified::qualified_names(&LEXER, expression) {
        let Some(position) = reference_position(references, &name) else {
            continue;
        };
        let placeholders = relations.entry(relation_alias(&name, table)).or_default();
        placeholders.insert(position, placeholder(position, &references[position]));
    }
    relations
}

/// Returns the alias of the relation that has a reference in the probe. The alias is the
/// reference's qualifier, unless the entry's own table has that name.
fn relation_alias(reference: &Qualified, table: &Table) -> String {
    let qualifier = reference.qualifier.folded();
    if qualifier == table.name.name {
        "\"ip:entry\"".into()
    } else {
        identifier(&qualifier)
    }
}
