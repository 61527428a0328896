//! Sums up the catalog under a plan in fingerprints, which the operator compares from one
//! observation to the next.
//!
//! Any change in the catalog under a plan changes a fingerprint, unless the change is known to be
//! harmless (rule 5). Fingerprints are stored, so the way in which they are computed must not
//! change.

use serde::Serialize;

use super::definitions::CatalogDefinition;
use crate::{
    api::digest,
    document::{
        plan::{Plan, TableUse, ViewKind},
        types::Kind,
    },
    protocol::fingerprint::{Stamp, Subject},
    source::postgres::{
        catalog::{
            publication::Publication,
            server::Server,
            table::{Leaf, Table, TableColumn},
        },
        checks::prerequisites::Prerequisites,
    },
};

const DIGEST_LENGTH: usize = 12;
const LABEL_DIGEST_LENGTH: usize = 8;

pub type Fingerprints = Vec<(Subject, String)>;

/// Returns the fingerprints of the server's start, and of the plan's tables and columns.
pub fn of_server_and_tables(
    server: &Server,
    prerequisites: &Prerequisites,
    plan: &Plan,
) -> Fingerprints {
    let mut fingerprints = vec![(Subject::ServerStart, server.started.clone())];
    for (used, table) in prerequisites.tables_of(plan) {
        fingerprints.extend(of_table(table, prerequisites.publication.as_ref()));
        fingerprints.extend(of_columns(used, table));
    }
    for planned in plan
        .views
        .iter()
        .filter(|view| view.kind != ViewKind::PolledTable)
    {
        if let Some(view) = prerequisites.view(&planned.name) {
            let subject = Subject::View(view.name.to_string());
            fingerprints.push((subject, view.definition.clone()));
        }
    }
    fingerprints
}

/// Returns a text that changes whenever one of the plan's materialised views is refreshed.
pub fn of_refreshes(prerequisites: &Prerequisites, plan: &Plan) -> String {
    let materialized = plan
        .views
        .iter()
        .filter(|view| view.kind == ViewKind::Materialized);
    let views = materialized.filter_map(|planned| prerequisites.view(&planned.name));
    let signs: Vec<&str> = views.map(|view| view.refresh.as_str()).collect();
    signs.join(" ")
}

/// Returns a fingerprint for each definition. Each label of an enum has a fingerprint of its own,
/// so that adding a label changes none of the others.
pub fn of_definitions(definitions: &[CatalogDefinition]) -> Fingerprints {
    definitions.iter().map(of_definition).collect()
}

/// Returns the fingerprint of which objects the plan rests on, whatever their definitions are.
pub fn of_dependencies(definitions: &[CatalogDefinition]) -> (Subject, String) {
    let names = definitions
        .iter()
        .filter_map(|definition| definition.name.as_ref());
    (Subject::Dependencies, digest_all(names))
}

fn of_table(table: &Table, publication: Option<&Publication>) -> Fingerprints {
    let name = table.name.to_string();
    let schema = table.name.schema.clone();

    let files = digest_all(table.leaves.iter().map(|leaf| leaf.file.to_string()));
    let partitions = partitions_stamp(table).fingerprint();
    let identity = identity_stamp(table).fingerprint();
    let published = publication_stamp(table, publication).fingerprint();

    vec![
        (Subject::Table(name.clone()), partitions),
        (Subject::TableStorage(name.clone()), files),
        (Subject::ReplicaIdentity(name.clone()), identity),
        (Subject::Publication(name.clone()), published),
        (Subject::TableDefinition(name), table.stamp.fingerprint()),
        (Subject::Schema(schema), table.schema_stamp.fingerprint()),
    ]
}

/// Returns a stamp that changes when the table is replaced, or a partition is attached or detached.
fn partitions_stamp(table: &Table) -> Stamp {
    let leaf_oids = digest_all(table.leaves.iter().map(|leaf| leaf.oid.to_string()));
    Stamp {
        definition: format!("{}/{leaf_oids}", table.oid),
        version: Some(table.attachments.clone()),
        excuse: None,
    }
}

fn identity_stamp(table: &Table) -> Stamp {
    let identities = table.leaves.iter().map(identity_text);
    let versions = table.leaves.iter().map(|leaf| &leaf.identity_version);
    Stamp {
        definition: digest_all(identities),
        version: Some(digest_all(versions)),
        excuse: None,
    }
}

fn identity_text(leaf: &Leaf) -> String {
    format!("{}{}", leaf.full_identity, leaf.identity.join(","))
}

fn publication_stamp(table: &Table, publication: Option<&Publication>) -> Stamp {
    match publication.and_then(|publication| publication.table(&table.name)) {
        Some(published) => published.stamp(),
        None => Stamp::default(),
    }
}

/// Returns the fingerprints of those columns of a table that the plan uses.
fn of_columns(used: &TableUse, table: &Table) -> Fingerprints {
    let name = table.name.to_string();
    let columns: Vec<_> = table.used_columns(used).collect();

    let numbers = digest_all(columns.iter().map(|column| column.number));
    let nullability = digest_all(columns.iter().map(|column| column.not_null));
    let definitions = columns_stamp(&columns).fingerprint();
    let mut fingerprints = vec![
        (Subject::Columns(name.clone()), numbers),
        (Subject::Nullability(name.clone()), nullability),
        (Subject::ColumnDefinitions(name), definitions),
    ];

    for column in columns {
        if column.ty.kind == Kind::Structured {
            let subject = Subject::CompositeType(format!("{}.{}", table.name, column.name));
            fingerprints.push((subject, digest(&column.labels, DIGEST_LENGTH)));
        }
    }
    fingerprints
}

/// Combines the stamps of several columns into one.
fn columns_stamp(columns: &[&TableColumn]) -> Stamp {
    let definitions = columns.iter().map(|column| &column.stamp.definition);
    let versions = columns.iter().map(|column| &column.stamp.version);
    let excuses = columns.iter().map(|column| &column.stamp.excuse);
    Stamp {
        definition: digest_all(definitions),
        version: Some(digest_all(versions)),
        excuse: Some(digest_all(excuses)),
    }
}

fn of_definition(object: &CatalogDefinition) -> (Subject, String) {
    // A label is known by its OID, and what can change is its text. Any other object is known by
    // its name, and gets a new OID if it is dropped and created again.
    let oid = object.oid.to_string();
    let (subject, definition) = match &object.label {
        Some(label) => (Subject::Label(oid), digest(label, LABEL_DIGEST_LENGTH)),
        None => {
            let name = object.name.clone().unwrap_or_default();
            (Subject::Definition(name), oid)
        }
    };

    let stamp = Stamp {
        definition,
        version: Some(object.version.clone()),
        excuse: object.grants.clone(),
    };
    (subject, stamp.fingerprint())
}

fn digest_all<T: Serialize>(items: impl Iterator<Item = T>) -> String {
    let items: Vec<T> = items.collect();
    digest(&items, DIGEST_LENGTH)
}
