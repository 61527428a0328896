//! Finds how other tables are related to a root table, by their foreign keys.
//!
//! A *junction* is a table that links two others many to many, as `product_tags` links `products`
//! with `tags`. Its *near* key points at the root, and its *far* key at the other table.

use crate::{
    document::types::Kind,
    source::schema::{ForeignKey, Table},
};

/// A table that can be joined to the root.
pub struct Relation<'a> {
    /// A name for the relation's field in the document.
    pub name: String,
    pub table: &'a Table,
    /// The columns of `table` on which it is joined.
    pub own_columns: &'a [String],
    /// The matching columns of the root, or of the junction.
    pub parent_columns: &'a [String],
    pub link: Link<'a>,
}

pub enum Link<'a> {
    /// The root points at one row of the table.
    Referenced {
        /// The table's key to the row above, if its rows form a tree.
        key_to_parent: Option<&'a ForeignKey>,
    },
    /// At most one row of the table points at a row of the root.
    One,
    /// Many rows of the table may point at a row of the root.
    Many,
    Through {
        junction: &'a Table,
        near_key: &'a ForeignKey,
    },
}

impl Relation<'_> {
    pub fn is_a_list(&self) -> bool {
        matches!(self.link, Link::Many | Link::Through { .. })
    }

    /// Returns the table's columns that point at the root, and so only repeat what the root has.
    pub fn redundant_columns(&self) -> &[String] {
        match self.link {
            Link::One | Link::Many => self.own_columns,
            Link::Referenced { .. } | Link::Through { .. } => &[],
        }
    }
}

/// Returns the relations of `root` with `tables`: first those that the root points at, and then
/// those that point at the root.
pub fn of<'a>(root: &'a Table, tables: &'a [Table]) -> Vec<Relation<'a>> {
    let mut relations = Vec::new();
    for key in distinct_foreign_keys(root) {
        if let Some(table) = target_of(key, tables) {
            relations.push(referenced(key, table));
        }
    }

    for table in tables {
        if table.name == root.name {
            continue;
        }
        for key in distinct_foreign_keys(table) {
            if key.target == root.name {
                relations.extend(referencing(table, key, tables));
            }
        }
    }
    relations
}

/// Returns true if the table seems to link the root with many rows of another table.
pub fn may_be_a_junction(table: &Table, root: &Table) -> bool {
    table
        .foreign_keys
        .iter()
        .any(|key| key.target == root.name && !far_keys(table, key).is_empty())
}

/// Returns the relation with the table that one of the root's keys points at.
fn referenced<'a>(key: &'a ForeignKey, table: &'a Table) -> Relation<'a> {
    // The column `brand_id` or `brandId` gives the name `brand`.
    let column = &key.columns[0];
    let name = match column.strip_suffix("_id").or(column.strip_suffix("Id")) {
        Some(stem) if !stem.is_empty() => stem,
        _ => &table.name.name,
    };

    let key_to_parent = table
        .foreign_keys
        .iter()
        .find(|key| key.target == table.name);
    Relation {
        name: name.into(),
        table,
        own_columns: &key.target_columns,
        parent_columns: &key.columns,
        link: Link::Referenced { key_to_parent },
    }
}

/// Returns the relations that come of a table's key to the root: one with each table that it is a
/// junction to, and one with the table itself, unless it is nothing but a junction.
fn referencing<'a>(
    table: &'a Table,
    near_key: &'a ForeignKey,
    tables: &'a [Table],
) -> Vec<Relation<'a>> {
    let mut relations = Vec::new();
    let mut is_only_a_junction = false;
    for far_key in far_keys(table, near_key) {
        let Some(target) = target_of(far_key, tables) else {
            continue;
        };
        relations.push(Relation {
            name: target.name.name.clone(),
            table: target,
            own_columns: &far_key.target_columns,
            parent_columns: &far_key.columns,
            link: Link::Through {
                junction: table,
                near_key,
            },
        });
        if !has_payload(table, &columns_of_both(near_key, far_key)) {
            is_only_a_junction = true;
        }
    }

    if !is_only_a_junction {
        let link = if is_unique(table, &near_key.columns) {
            Link::One
        } else {
            Link::Many
        };
        relations.push(Relation {
            name: table.name.name.clone(),
            table,
            own_columns: &near_key.columns,
            parent_columns: &near_key.target_columns,
            link,
        });
    }
    relations
}

/// Returns the keys by which a table links the target of `near_key` with many rows of another
/// table.
fn far_keys<'a>(table: &'a Table, near_key: &ForeignKey) -> Vec<&'a ForeignKey> {
    // A table with one row for each row of the root cannot lead to many.
    if is_unique(table, &near_key.columns) {
        return Vec::new();
    }

    let mut far_keys = Vec::new();
    for key in distinct_foreign_keys(table) {
        if key.target == near_key.target {
            continue;
        }
        let link_columns = columns_of_both(near_key, key);
        let is_unique_pair = is_unique(table, &link_columns) && !is_unique(table, &key.columns);
        if is_unique_pair || !has_payload(table, &link_columns) {
            far_keys.push(key);
        }
    }
    far_keys
}

/// Returns true if a table holds anything besides its links, a key of its own, and times.
fn has_payload(table: &Table, link_columns: &[String]) -> bool {
    table.columns.iter().any(|column| {
        let is_link = link_columns.contains(&column.name);
        let is_own_key = table.primary_key() == std::slice::from_ref(&column.name);
        let is_time = column.ty.kind == Kind::Date;
        !is_link && !is_own_key && !is_time
    })
}

/// Returns a table's foreign keys, each once. Every partition can have its own copy of a key.
fn distinct_foreign_keys(table: &Table) -> Vec<&ForeignKey> {
    let mut keys: Vec<&ForeignKey> = Vec::new();
    for key in &table.foreign_keys {
        let is_copy = keys
            .iter()
            .any(|known| known.target == key.target && known.columns == key.columns);
        if !is_copy {
            keys.push(key);
        }
    }
    keys
}

fn target_of<'a>(key: &ForeignKey, tables: &'a [Table]) -> Option<&'a Table> {
    tables.iter().find(|table| table.name == key.target)
}

fn columns_of_both(one: &ForeignKey, other: &ForeignKey) -> Vec<String> {
    one.columns.iter().chain(&other.columns).cloned().collect()
}

fn is_unique(table: &Table, columns: &[String]) -> bool {
    table.unique_index_within(columns).is_some()
}
