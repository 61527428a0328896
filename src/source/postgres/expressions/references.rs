//! The names in SQL of what an entry's expressions read of its parent and its children.

use std::collections::BTreeMap;

use super::tokens::LEXER;
use crate::{
    document::{plan::Reference, types::Type},
    source::{
        postgres::sql::{self, PostgresSyntax, identifier},
        schema::Table,
        sql::{
            qualified::{self, Qualified},
            stored::reference_position,
            syntax::Syntax,
        },
    },
};

/// PostgreSQL's arrays cannot hold arrays of several lengths.
pub fn list_of(ty: Type) -> Type {
    if ty.array {
        Type::builtin("jsonb")
    } else {
        Type { array: true, ..ty }
    }
}

/// A select list that gives a reference its type, and no value.
pub fn placeholder(position: usize, reference: &Reference) -> String {
    format!(
        "null::{} as {}",
        reference.ty.cast(),
        PostgresSyntax.reference(position)
    )
}

/// A statement that selects just the expression, for PostgreSQL to parse.
///
/// Each reference keeps its qualifier. So one that a subquery's alias hides is refused, and not silently misread.
pub fn probe(references: &[Reference], sql: &str, table: &Table) -> String {
    let relation = |name: &Qualified| match name.qualifier.folded() {
        own if own == table.name.name => "\"ip:entry\"".into(),
        other => identifier(&other),
    };
    let mut relations = BTreeMap::<_, BTreeMap<_, _>>::new();
    for name in qualified::qualified_names(&LEXER, sql) {
        if let Some(at) = reference_position(references, &name) {
            relations
                .entry(relation(&name))
                .or_default()
                .insert(at, placeholder(at, &references[at]));
        }
    }
    let value = qualified::substitute(&LEXER, sql, |name| {
        Some(format!(
            "{}.{}",
            relation(name),
            PostgresSyntax.reference(reference_position(references, name)?)
        ))
    });
    let others = relations
        .iter()
        .map(|(name, columns)| format!(", (select {}) as {name}", sql::list(columns.values())));
    format!(
        "select {value} as value from {}{}",
        table.name.sql(),
        others.collect::<String>()
    )
}

/// PostgreSQL's complaint about a probe, in the user's own names.
pub fn explain(references: &[Reference], mut said: String) -> String {
    for (at, reference) in references.iter().enumerate().rev() {
        let internal = format!("ip:r{at}");
        let tokens = LEXER.split_checked(&reference.written);
        let member = tokens.last().map_or("", |token| token.text);
        if said.contains(&internal) && said.ends_with("does not exist") {
            return format!(
                "an alias in its subquery hides {}, so give that alias another name",
                reference.written
            );
        }
        said = said.replace(&internal, member);
    }
    said
}
