//! Asks the database for all that the planner needs to know about a spec, and keeps the answers in
//! a [`Catalog`].
//!
//! A mistake in the spec is no error here. It is either kept in the catalog or passed over, and the
//! planner reports it together with all the others.

mod expressions;
mod members;
mod scope;

use self::scope::Scope;
use super::{backend::Inspection, schema::Catalog};
use crate::{
    api::{Entry, MAX_ENTRIES},
    document::rules,
    fault::Result,
};

/// Fills in the tables and the expressions of a spec, in a catalog that has only its settings.
pub async fn catalog(
    database: &dyn Inspection,
    entries: &[Entry],
    catalog: Catalog,
) -> Result<Catalog> {
    let mut filler = CatalogFiller { database, catalog };

    for entry in entries.iter().take(MAX_ENTRIES) {
        if let Some(through) = &entry.through {
            filler.add_table(&through.table).await?;
        }
        filler.add_table(&entry.table).await?;
    }

    // Children come first, since an expression that reads a child needs the child's types.
    for family in families(entries).iter().rev() {
        filler.add_expressions(family).await?;
    }
    Ok(filler.catalog)
}

/// An entry with the other entries that its expressions can read.
struct Family<'a> {
    entry: &'a Entry,
    parent: Option<&'a Entry>,
    children: Vec<&'a Entry>,
}

/// Returns the family of each entry that leads to the root, with parents before their children.
fn families(entries: &[Entry]) -> Vec<Family<'_>> {
    let Ok(hierarchy) = rules::hierarchy(entries) else {
        return Vec::new();
    };

    let mut families = Vec::new();
    for &(position, parent) in &hierarchy.order {
        let mut children = Vec::new();
        for &(other, parent_of_other) in &hierarchy.order {
            if parent_of_other == Some(position) {
                children.push(&entries[other]);
            }
        }
        families.push(Family {
            entry: &entries[position],
            parent: parent.map(|parent| &entries[parent]),
            children,
        });
    }
    families
}

struct CatalogFiller<'a> {
    database: &'a dyn Inspection,
    catalog: Catalog,
}

impl CatalogFiller<'_> {
    async fn add_table(&mut self, written: &str) -> Result<()> {
        if !self.catalog.tables.contains_key(written) {
            let table = self.database.resolve(written).await?;
            self.catalog.tables.insert(written.into(), table);
        }
        Ok(())
    }

    /// Has the database analyse every expression of one entry.
    async fn add_expressions(&mut self, family: &Family<'_>) -> Result<()> {
        if let Some(parent) = family.parent {
            for expression in expressions::of_joins(&self.catalog, family.entry, parent) {
                self.add_table_expression(expression.table, expression.text)
                    .await?;
            }
        }
        for text in expressions::of_entry(family.entry) {
            self.add_entry_expression(family, text).await?;
        }
        Ok(())
    }

    /// Analyses an expression that reads only the table which the spec names as `written`.
    async fn add_table_expression(&mut self, written: &str, text: &str) -> Result<()> {
        let catalog = &self.catalog;
        let Ok(table) = &catalog.tables[written] else {
            return Ok(());
        };
        let Ok(expression) = self.database.dialect().parse(text) else {
            return Ok(());
        };
        if catalog.analysis(None, written, &expression.sql).is_some() {
            return Ok(());
        }

        let analysis = self
            .database
            .analyse(catalog, table, &expression, Vec::new())
            .await?;
        let key = (written.into(), expression.sql);
        self.catalog.expressions.insert(key, analysis);
        Ok(())
    }

    /// Analyses an expression that may read the entry's parent and children.
    async fn add_entry_expression(&mut self, family: &Family<'_>, text: &str) -> Result<()> {
        let entry = family.entry;
        let dialect = self.database.dialect();
        let Ok(table) = &self.catalog.tables[&entry.table] else {
            return Ok(());
        };
        let Ok(expression) = dialect.parse(text) else {
            return Ok(());
        };

        let references = Scope {
            dialect,
            catalog: &self.catalog,
            table,
            parent: family.parent,
            children: &family.children,
        }
        .resolve(&expression.sql);

        let analysis = match references {
            Ok(references) if references.is_empty() => {
                return self.add_table_expression(&entry.table, text).await;
            }
            Ok(references) => {
                self.database
                    .analyse(&self.catalog, table, &expression, references)
                    .await?
            }
            Err(problem) => Err(problem),
        };
        let key = (entry.name.clone(), expression.sql);
        self.catalog.linked_expressions.insert(key, analysis);
        Ok(())
    }
}
