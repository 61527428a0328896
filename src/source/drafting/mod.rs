//! Asks the database for all that the planner needs to know about a spec, and keeps the answers in
//! a [`Catalog`].
//!
//! A mistake in the spec is no error here. It is either kept in the catalog or passed over, and the
//! planner reports it together with all the others.

mod expressions;
mod filler;
mod members;
mod queries;
mod scope;

use self::filler::{CatalogFiller, Family};
use super::{backend::Inspection, catalog::Catalog, schema::Table};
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
        for follow in entry.followed() {
            filler.add_table(&follow.table).await?;
        }
        filler.add_rows_of(entry).await?;
    }

    // Children come first, since an expression that reads a child needs the child's types.
    for family in families(entries).iter().rev() {
        filler.add_expressions(family).await?;
        let is_root = family.parent.is_none();
        filler.add_paths(family.entry, is_root).await?;
    }
    Ok(filler.catalog)
}

/// Returns the columns of an entry's rows. The inner error is a mistake in the spec.
pub async fn outline(
    database: &dyn Inspection,
    entry: &Entry,
    catalog: Catalog,
) -> Result<Result<Table>> {
    let mut filler = CatalogFiller { database, catalog };
    filler.add_rows_of(entry).await?;
    Ok(filler.catalog.tables[entry.relation()].clone())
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
