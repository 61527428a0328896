//! The tables that a root's foreign keys lead to, or come from.

use crate::{
    document::types::Kind,
    source::schema::{ForeignKey, Table},
};

pub struct Relation<'a> {
    /// For its field.
    pub name: String,
    pub table: &'a Table,
    /// Its own columns, and those of the root or the junction.
    pub join: (&'a [String], &'a [String]),
    pub link: Link<'a>,
}

pub enum Link<'a> {
    /// The root points at it. If it is a tree, with its key to the row above.
    Referenced(Option<&'a ForeignKey>),
    One,
    Many,
    /// With the junction's key to the root.
    Through(&'a Table, &'a ForeignKey),
}

impl Relation<'_> {
    pub fn is_a_list(&self) -> bool {
        matches!(self.link, Link::Many | Link::Through(..))
    }

    /// Columns that only repeat what the root has.
    pub fn link_columns(&self) -> &[String] {
        if matches!(self.link, Link::One | Link::Many) {
            self.join.0
        } else {
            &[]
        }
    }
}

/// Each partition can have its own copy of one.
fn foreign_keys(table: &Table) -> Vec<&ForeignKey> {
    let mut keys: Vec<&ForeignKey> = Vec::new();
    for key in &table.foreign_keys {
        if !keys
            .iter()
            .any(|known| known.target == key.target && known.columns == key.columns)
        {
            keys.push(key);
        }
    }
    keys
}

/// Whether a table holds more than two links, a key of its own and times.
fn has_payload(table: &Table, links: &[String]) -> bool {
    let mut others = table
        .columns
        .iter()
        .filter(|column| !links.contains(&column.name));
    others
        .any(|column| column.ty.kind != Kind::Date && table.primary_key() != [column.name.clone()])
}

fn links(near: &ForeignKey, far: &ForeignKey) -> Vec<String> {
    [&near.columns[..], &far.columns].concat()
}

/// The keys by which a table links the root, through `near`, with many rows of another.
fn far_keys<'a>(table: &'a Table, near: &ForeignKey) -> Vec<&'a ForeignKey> {
    let is_far = |far: &&ForeignKey| {
        let is_unique = |columns: &[String]| table.unique_index_within(columns).is_some();
        let is_a_pair = is_unique(&links(near, far)) && !is_unique(&far.columns);
        far.target != near.target
            && !is_unique(&near.columns)
            && (is_a_pair || !has_payload(table, &links(near, far)))
    };
    foreign_keys(table).into_iter().filter(is_far).collect()
}

pub fn may_be_a_junction(table: &Table, root: &Table) -> bool {
    table
        .foreign_keys
        .iter()
        .any(|near| near.target == root.name && !far_keys(table, near).is_empty())
}

pub fn of<'a>(root: &'a Table, tables: &'a [Table]) -> Vec<Relation<'a>> {
    let find = |name: &_| tables.iter().find(|table| table.name == *name);
    let mut found = Vec::new();
    for key in foreign_keys(root) {
        let Some(table) = find(&key.target) else {
            continue;
        };
        let stem = ["_id", "Id"]
            .iter()
            .find_map(|end| key.columns[0].strip_suffix(end))
            .filter(|stem| !stem.is_empty());
        let link = Link::Referenced(table.foreign_keys.iter().find(|up| up.target == table.name));
        found.push(Relation {
            name: stem.unwrap_or(&table.name.name).into(),
            table,
            join: (&key.target_columns, &key.columns),
            link,
        });
    }
    for table in tables.iter().filter(|table| table.name != root.name) {
        for near in foreign_keys(table)
            .into_iter()
            .filter(|key| key.target == root.name)
        {
            let mut shows_own_rows = true;
            for far in far_keys(table, near) {
                let Some(target) = find(&far.target) else {
                    continue;
                };
                let (name, link) = (target.name.name.clone(), Link::Through(table, near));
                found.push(Relation {
                    name,
                    table: target,
                    join: (&far.target_columns, &far.columns),
                    link,
                });
                shows_own_rows &= has_payload(table, &links(near, far));
            }
            if shows_own_rows {
                let link = if table.unique_index_within(&near.columns).is_some() {
                    Link::One
                } else {
                    Link::Many
                };
                found.push(Relation {
                    name: table.name.name.clone(),
                    table,
                    join: (&near.columns, &near.target_columns),
                    link,
                });
            }
        }
    }
    found
}
