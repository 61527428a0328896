//! What an entry's expressions can read of its parent and its children.

use std::collections::BTreeMap;

use crate::{
    api::{Entry, Shape},
    document::{
        plan::{Reference, Target},
        types::Type,
    },
    source::{
        dialect::Dialect,
        schema::{Catalog, Table},
        sql::qualified::{self, Qualified},
        text::list,
    },
};

/// An entry among the others. Its children's expressions are in the catalog already.
pub struct Scope<'a> {
    pub dialect: &'a dyn Dialect,
    pub catalog: &'a Catalog,
    pub table: &'a Table,
    pub parent: Option<&'a Entry>,
    pub children: &'a [&'a Entry],
}

/// Something of a child's that can be read. Its type is unknown if it has a problem of its own.
struct Member<'a> {
    name: &'a str,
    target: Target,
    ty: Option<Type>,
}

impl Scope<'_> {
    pub fn resolve(&self, sql: &str) -> Result<Vec<Reference>, String> {
        let has_subquery = sql.to_lowercase().contains("select");
        let mut references = Vec::new();
        for name in qualified::qualified_names(self.dialect.lexer(), sql) {
            match self.reference(&name) {
                Ok(Some(reference)) if !references.contains(&reference) => {
                    references.push(reference)
                }
                // The qualifier may be an alias of the subquery's, and the database will tell.
                Err(Problem::NoSuchMember(_)) if has_subquery => {}
                Err(Problem::NoSuchMember(problem) | Problem::Other(problem)) => {
                    return Err(format!("reads {}, {problem}", name.written()));
                }
                Ok(_) => {}
            }
        }
        Ok(references)
    }

    fn reference(&self, name: &Qualified) -> Result<Option<Reference>, Problem> {
        let Qualified {
            qualifier, member, ..
        } = name;
        if qualifier.folded() == self.table.name.name
            && self.table.column(&member.folded()).is_some()
        {
            return Ok(None);
        }
        let related = |name: &str| {
            self.parent
                .iter()
                .chain(self.children)
                .find(|entry| entry.name == name)
        };
        let Some(&entry) = qualifier.pick(related) else {
            return Ok(None);
        };
        let Ok(table) = &self.catalog.tables[&entry.table] else {
            return Err(Problem::of(entry));
        };
        if self.parent.is_some_and(|parent| parent.name == entry.name) {
            let Some(column) = member.pick(|name| table.column(name)) else {
                let fix = "of a parent, only its table's columns can be read";
                return Err(Problem::NoSuchMember(format!(
                    "and {} has no such column; {fix}",
                    table.name
                )));
            };
            let target = Target::Parent(column.with_collation());
            return Ok(Some(Reference {
                written: name.written(),
                target,
                ty: column.ty.clone(),
            }));
        }
        let members = self.members(entry, table);
        let named = |name: &str| {
            Some(
                members
                    .iter()
                    .filter(|member| member.name == name)
                    .collect::<Vec<_>>(),
            )
        };
        match member
            .pick(|name| named(name).filter(|found| !found.is_empty()))
            .as_deref()
        {
            Some(
                [
                    Member {
                        target,
                        ty: Some(ty),
                        ..
                    },
                ],
            ) => Ok(Some(Reference {
                written: name.written(),
                target: target.clone(),
                ty: ty.clone(),
            })),
            Some([_]) => Err(Problem::of(entry)),
            Some(_) => Err(Problem::Other(format!(
                "and entry {} has two of that name; rename one",
                entry.name
            ))),
            None => {
                let known = list(members.iter().take(40).map(|member| member.name));
                let choice = if known.is_empty() {
                    String::new()
                } else {
                    format!(", or use one of: {known}")
                };
                let fix = format!("add it to that entry's columns, fields or aggregates{choice}");
                Err(Problem::NoSuchMember(format!(
                    "which entry {} does not name; {fix}",
                    entry.name
                )))
            }
        }
    }

    fn members<'e>(&self, child: &'e Entry, table: &Table) -> Vec<Member<'e>> {
        let type_of = |text: &str| {
            let analysis = self.catalog.analysis(
                Some(&child.name),
                &child.table,
                &self.dialect.parse(text).ok()?.sql,
            )?;
            Some(analysis.as_ref().ok()?.ty.clone())
        };
        let field = |name: &'e str, stored: &str, ty: Option<Type>| Member {
            name,
            target: Target::Field {
                child: child.name.clone(),
                name: stored.into(),
            },
            ty: if child.shape == Some(Shape::List) {
                ty.map(|ty| self.dialect.list_of(ty))
            } else {
                ty
            },
        };
        let mut members = Vec::new();
        for name in child.columns.iter().flatten() {
            members.push(field(
                name,
                name,
                table.column(name).map(|column| column.ty.clone()),
            ));
        }
        for (name, text) in child.fields.iter().flatten() {
            members.push(field(name, name, type_of(text)));
        }
        for name in child.changed_at.iter().flat_map(BTreeMap::keys) {
            members.push(field(name, name, Some(self.dialect.time_type())));
        }
        members.extend(
            child
                .value
                .iter()
                .map(|text| field("value", "", type_of(text))),
        );
        for (name, text) in child.aggregates.iter().flatten() {
            let target = Target::Aggregate {
                child: child.name.clone(),
                name: name.clone(),
            };
            members.push(Member {
                name,
                target,
                ty: type_of(text),
            });
        }
        members
    }
}

enum Problem {
    NoSuchMember(String),
    Other(String),
}

impl Problem {
    fn of(entry: &Entry) -> Self {
        Self::Other(format!(
            "which has a problem of its own; correct entry {} first",
            entry.name
        ))
    }
}
