//! Lists what a parent's expressions can read of a child: its fields, its value and its aggregates.

use crate::{
    api::{Entry, Shape},
    document::{plan::Target, types::Type},
    source::{catalog::Catalog, dialect::Dialect, schema::Table},
};

/// Something of a child's that can be read as `child.name`.
pub struct Member<'a> {
    pub name: &'a str,
    pub target: Target,
    /// The type that the parent sees. It is unknown if the member has a problem of its own.
    pub ty: Option<Type>,
}

/// A child whose expressions are in the catalog already.
pub struct Child<'a> {
    pub dialect: &'a dyn Dialect,
    pub catalog: &'a Catalog,
    pub entry: &'a Entry,
    pub table: &'a Table,
}

impl<'a> Child<'a> {
    pub fn members(&self) -> Vec<Member<'a>> {
        let entry = self.entry;

        let mut members = Vec::new();
        for name in entry.columns.iter().flatten() {
            let ty = self.table.column(name).map(|column| column.ty.clone());
            members.push(self.field(name, ty));
        }
        for (name, text) in entry.fields.iter().flatten() {
            members.push(self.field(name, self.type_of(text)));
        }
        for (name, _) in entry.changed_at.iter().flatten() {
            members.push(self.field(name, Some(self.dialect.time_type())));
        }
        if let Some(text) = &entry.value {
            members.push(self.value(text));
        }
        for (name, text) in entry.aggregates.iter().flatten() {
            members.push(self.aggregate(name, text));
        }
        members
    }

    /// Returns the member for a field whose type in each row is `row_type`.
    fn field(&self, name: &'a str, row_type: Option<Type>) -> Member<'a> {
        let target = Target::Field {
            child: self.entry.name.clone(),
            name: name.into(),
        };
        let ty = if self.entry.shape == Some(Shape::List) {
            row_type.map(|ty| self.dialect.list_of(ty))
        } else {
            row_type
        };
        Member { name, target, ty }
    }

    /// Returns the member `child.value`, which a plan stores as a field with an empty name.
    fn value(&self, text: &str) -> Member<'a> {
        Member {
            name: "value",
            ..self.field("", self.type_of(text))
        }
    }

    fn aggregate(&self, name: &'a str, text: &str) -> Member<'a> {
        let target = Target::Aggregate {
            child: self.entry.name.clone(),
            name: name.into(),
        };
        let ty = self.type_of(text);
        Member { name, target, ty }
    }

    /// Returns the type of one of the child's expressions, or `None` if that has a problem.
    fn type_of(&self, text: &str) -> Option<Type> {
        let sql = self.dialect.parse(text).ok()?.sql;
        let entry = self.entry;
        match self
            .catalog
            .analysis(Some(&entry.name), entry.relation(), &sql)
        {
            Some(Ok(analysis)) => Some(analysis.ty.clone()),
            _ => None,
        }
    }
}
