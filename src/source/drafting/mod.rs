//! Asks the database for all that the planner needs to know of a spec.

mod scope;

use self::scope::Scope;
use super::{backend::Inspection, planner::joins, schema::Catalog, sql::order::OrderTerm};
use crate::{
    api::{Entry, MAX_ENTRIES},
    document::rules,
    fault::Result,
};

/// Fills in the tables and the expressions of a spec.
pub async fn catalog(
    database: &dyn Inspection,
    entries: &[Entry],
    mut catalog: Catalog,
) -> Result<Catalog> {
    for entry in entries.iter().take(MAX_ENTRIES) {
        for written in entry
            .through
            .iter()
            .map(|through| &through.table)
            .chain([&entry.table])
            .collect::<Vec<_>>()
        {
            if !catalog.tables.contains_key(written) {
                let table = database.resolve(written).await?;
                catalog.tables.insert(written.clone(), table);
            }
        }
    }
    let order = rules::hierarchy(entries)
        .map(|hierarchy| hierarchy.order)
        .unwrap_or_default();
    // Children come first, since an expression that reads one needs its types.
    for &(at, parent) in order.iter().rev() {
        let (entry, parent) = (&entries[at], parent.map(|parent| &entries[parent]));
        for (written, text) in over_one_table(&catalog, entry, parent) {
            analyse_alone(database, &mut catalog, written, text).await?;
        }
        let children: Vec<_> = order
            .iter()
            .filter(|(_, above)| *above == Some(at))
            .map(|&(child, _)| &entries[child])
            .collect();
        for text in over_entries(entry) {
            let (Ok(table), Ok(parsed)) = (
                &catalog.tables[&entry.table],
                database.dialect().parse(text),
            ) else {
                continue;
            };
            let analysis = match (Scope {
                dialect: database.dialect(),
                catalog: &catalog,
                table,
                parent,
                children: &children,
            })
            .resolve(&parsed.sql)
            {
                Ok(references) if references.is_empty() => {
                    analyse_alone(database, &mut catalog, &entry.table, text).await?;
                    continue;
                }
                Ok(references) => {
                    database
                        .analyse(&catalog, table, &parsed, references)
                        .await?
                }
                Err(problem) => Err(problem),
            };
            catalog
                .linked_expressions
                .insert((entry.name.clone(), parsed.sql), analysis);
        }
    }
    Ok(catalog)
}

async fn analyse_alone(
    database: &dyn Inspection,
    catalog: &mut Catalog,
    written: &str,
    text: &str,
) -> Result<()> {
    let (Ok(table), Ok(parsed)) = (&catalog.tables[written], database.dialect().parse(text)) else {
        return Ok(());
    };
    if catalog.analysis(None, written, &parsed.sql).is_none() {
        let analysis = database
            .analyse(catalog, table, &parsed, Vec::new())
            .await?;
        catalog
            .expressions
            .insert((written.into(), parsed.sql), analysis);
    }
    Ok(())
}

/// The expressions of an entry that may read its parent and its children.
fn over_entries(entry: &Entry) -> Vec<&str> {
    let outputs = entry
        .fields
        .iter()
        .chain(&entry.aggregates)
        .flat_map(|named| named.values())
        .chain(&entry.value);
    let order = entry
        .order_by
        .iter()
        .flatten()
        .map(|term| OrderTerm::of_spec(term).expression);
    outputs
        .chain(&entry.filter)
        .map(String::as_str)
        .chain(order)
        .collect()
}

/// Those of its joins and its junction, each with the one table that it reads.
fn over_one_table<'a>(
    catalog: &Catalog,
    entry: &'a Entry,
    parent: Option<&'a Entry>,
) -> Vec<(&'a str, &'a str)> {
    let Some(parent) = parent else {
        return Vec::new();
    };
    let (links, filter) = match &entry.through {
        Some(through) => (
            vec![
                (&through.join, &through.table, &parent.table),
                (&entry.join, &entry.table, &through.table),
            ],
            through
                .filter
                .as_deref()
                .map(|filter| (through.table.as_str(), filter)),
        ),
        None => (vec![(&entry.join, &entry.table, &parent.table)], None),
    };
    let mut found = Vec::new();
    for (pairs, own, other) in links {
        found.extend(
            pairs
                .iter()
                .flatten()
                .flat_map(|(ours, theirs)| [(&**own, &**ours), (&**other, &**theirs)]),
        );
    }
    found.retain(|(written, side)| {
        catalog.tables[*written]
            .as_ref()
            .is_ok_and(|table| joins::is_expression(table, side))
    });
    found.extend(filter);
    found
}
