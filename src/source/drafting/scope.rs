//! Finds what an entry's expression reads of its parent and its children.
//!
//! In `stock.total > 0`, the name `stock.total` is a *reference* if `stock` is the entry's parent
//! or one of its children. Any other qualified name is left for the database to resolve.

use super::members::{Child, Member};
use crate::{
    api::Entry,
    document::plan::{Reference, Target},
    source::{
        catalog::Catalog,
        dialect::Dialect,
        schema::Table,
        sql::qualified::{self, Qualified},
        text::list,
    },
};

/// The most members of a child to suggest in a message.
const MOST_SUGGESTIONS: usize = 40;

/// What one entry's expressions can see. Its children's expressions are in the catalog already.
pub struct Scope<'a> {
    pub dialect: &'a dyn Dialect,
    pub catalog: &'a Catalog,
    /// The entry's own table.
    pub table: &'a Table,
    pub parent: Option<&'a Entry>,
    pub children: &'a [&'a Entry],
}

/// Why a name cannot be read. Each text follows the words "reads child.name,".
enum Problem {
    NoSuchMember(String),
    Other(String),
}

impl Scope<'_> {
    /// Returns the references in a checked expression, each once. The error completes a sentence
    /// about the expression.
    pub fn resolve(&self, sql: &str) -> Result<Vec<Reference>, String> {
        let has_subquery = sql.to_lowercase().contains("select");

        let mut references = Vec::new();
        for name in qualified::qualified_names(self.dialect.lexer(), sql) {
            let reference = match self.reference(&name) {
                Ok(Some(reference)) => reference,
                Ok(None) => continue,
                // The qualifier may be an alias within the subquery, and the database will tell.
                Err(Problem::NoSuchMember(_)) if has_subquery => continue,
                Err(Problem::NoSuchMember(problem) | Problem::Other(problem)) => {
                    return Err(format!("reads {}, {problem}", name.written()));
                }
            };
            if !references.contains(&reference) {
                references.push(reference);
            }
        }
        Ok(references)
    }

    /// Returns what a name reads of another entry, or `None` if the name is no reference.
    fn reference(&self, name: &Qualified) -> Result<Option<Reference>, Problem> {
        if self.is_own_column(name) {
            return Ok(None);
        }
        let Some(entry) = name.qualifier.pick(|spelling| self.relative(spelling)) else {
            return Ok(None);
        };
        let Ok(table) = &self.catalog.tables[entry.relation()] else {
            return Err(has_its_own_problem(entry));
        };

        let is_parent = self.parent.is_some_and(|parent| parent.name == entry.name);
        let reference = if is_parent {
            parent_reference(name, table)?
        } else {
            self.child_reference(name, entry, table)?
        };
        Ok(Some(reference))
    }

    /// Returns true for a column of the entry's own table that is written with the table's name.
    fn is_own_column(&self, name: &Qualified) -> bool {
        name.qualifier.folded() == self.table.name.name
            && self.table.column(&name.member.folded()).is_some()
    }

    /// Returns the parent or the child that has this name.
    fn relative(&self, name: &str) -> Option<&Entry> {
        let mut relatives = self.parent.iter().chain(self.children).copied();
        relatives.find(|entry| entry.name == name)
    }

    fn child_reference(
        &self,
        name: &Qualified,
        entry: &Entry,
        table: &Table,
    ) -> Result<Reference, Problem> {
        let child = Child {
            dialect: self.dialect,
            catalog: self.catalog,
            entry,
            table,
        };
        let members = child.members();

        let found = name
            .member
            .pick(|spelling| members.iter().find(|member| member.name == spelling));
        let Some(member) = found else {
            return Err(no_such_member(entry, &members));
        };

        let namesakes = members.iter().filter(|other| other.name == member.name);
        if namesakes.count() > 1 {
            return Err(Problem::Other(format!(
                "and entry {} has two of that name; rename one",
                entry.name
            )));
        }
        let Some(ty) = &member.ty else {
            return Err(has_its_own_problem(entry));
        };

        Ok(Reference {
            written: name.written(),
            target: member.target.clone(),
            ty: ty.clone(),
        })
    }
}

fn parent_reference(name: &Qualified, parent_table: &Table) -> Result<Reference, Problem> {
    let Some(column) = name.member.pick(|spelling| parent_table.column(spelling)) else {
        return Err(Problem::NoSuchMember(format!(
            "and {} has no such column; of a parent, only its table's columns can be read",
            parent_table.name
        )));
    };
    Ok(Reference {
        written: name.written(),
        target: Target::Parent(column.with_collation()),
        ty: column.ty.clone(),
    })
}

fn no_such_member(child: &Entry, members: &[Member]) -> Problem {
    let mut message = format!(
        "which entry {} does not name; add it to that entry's columns, fields or aggregates",
        child.name
    );

    let suggested = members.iter().take(MOST_SUGGESTIONS);
    let names = list(suggested.map(|member| member.name));
    if !names.is_empty() {
        message += &format!(", or use one of: {names}");
    }
    Problem::NoSuchMember(message)
}

fn has_its_own_problem(entry: &Entry) -> Problem {
    Problem::Other(format!(
        "which has a problem of its own; correct entry {} first",
        entry.name
    ))
}
