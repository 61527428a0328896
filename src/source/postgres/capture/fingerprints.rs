//! Rule 5: any change in the catalog under a plan changes one of these values, unless it is known to be harmless.
//! They are stored, so their form must not change.

use serde::Serialize;

use super::definitions::Definition;
use crate::{
    api::digest,
    document::{
        plan::{Plan, TableUse},
        types::Kind,
    },
    protocol::fingerprint::{Stamp, Subject},
    source::postgres::{
        catalog::{
            publication::Publication,
            server::Server,
            table::{Leaf, Table},
        },
        checks::prerequisites::Prerequisites,
    },
};

pub type Fingerprints = Vec<(Subject, String)>;

fn digest_of<T: Serialize>(items: impl Iterator<Item = T>) -> String {
    digest(&items.collect::<Vec<_>>(), 12)
}

fn versioned(definition: String, version: String) -> String {
    Stamp {
        definition,
        version: Some(version),
        excuse: None,
    }
    .fingerprint()
}

pub fn of_tables(prerequisites: &Prerequisites, server: &Server, plan: &Plan) -> Fingerprints {
    let mut fingerprints = vec![(Subject::ServerStart, server.started.clone())];
    for (used, table) in prerequisites.tables_of(plan) {
        fingerprints.extend(of_table(table, prerequisites.publication.as_ref()));
        fingerprints.extend(of_columns(used, table));
    }
    fingerprints
}

fn of_table(table: &Table, publication: Option<&Publication>) -> Fingerprints {
    let name = || table.name.to_string();
    let each_leaf = |part: fn(&Leaf) -> String| digest_of(table.leaves.iter().map(part));
    let oids = format!("{}/{}", table.oid, each_leaf(|leaf| leaf.oid.to_string()));
    let identities = each_leaf(|leaf| format!("{}{}", leaf.full_identity, leaf.identity.join(",")));
    let published = publication
        .and_then(|publication| publication.stamp(&table.name))
        .unwrap_or_default();
    vec![
        (
            Subject::Table(name()),
            versioned(oids, table.attachments.clone()),
        ),
        (
            Subject::TableStorage(name()),
            each_leaf(|leaf| leaf.file.to_string()),
        ),
        (
            Subject::ReplicaIdentity(name()),
            versioned(identities, each_leaf(|leaf| leaf.identity_version.clone())),
        ),
        (Subject::Publication(name()), published.fingerprint()),
        (Subject::TableDefinition(name()), table.stamp.fingerprint()),
        (
            Subject::Schema(table.name.schema.clone()),
            table.schema_stamp.fingerprint(),
        ),
    ]
}

fn of_columns(used: &TableUse, table: &Table) -> Fingerprints {
    let name = || table.name.to_string();
    let columns = || {
        used.columns
            .keys()
            .filter_map(|column| table.column(column))
    };
    let stamp = Stamp {
        definition: digest_of(columns().map(|column| &column.stamp.definition)),
        version: Some(digest_of(columns().map(|column| &column.stamp.version))),
        excuse: Some(digest_of(columns().map(|column| &column.stamp.excuse))),
    };
    let mut fingerprints = vec![
        (
            Subject::Columns(name()),
            digest_of(columns().map(|column| column.number)),
        ),
        (
            Subject::Nullability(name()),
            digest_of(columns().map(|column| column.not_null)),
        ),
        (Subject::ColumnDefinitions(name()), stamp.fingerprint()),
    ];
    for column in columns().filter(|column| column.ty.kind == Kind::Structured) {
        let subject = Subject::CompositeType(format!("{}.{}", table.name, column.name));
        fingerprints.push((subject, digest(&column.labels, 12)));
    }
    fingerprints
}

/// Each label of an enum has one to itself, so that to add a label changes none.
pub fn of_definitions(definitions: &[Definition]) -> Fingerprints {
    let mut fingerprints = Fingerprints::new();
    for Definition {
        oid,
        label,
        name,
        version,
        grants,
    } in definitions
    {
        let (subject, definition) = match label {
            Some(label) => (Subject::Label(oid.to_string()), digest(label, 8)),
            None => (
                Subject::Definition(name.clone().unwrap_or_default()),
                oid.to_string(),
            ),
        };
        let stamp = Stamp {
            definition,
            version: Some(version.clone()),
            excuse: grants.clone(),
        };
        fingerprints.push((subject, stamp.fingerprint()));
    }
    fingerprints
}

pub fn of_dependencies(definitions: &[Definition]) -> (Subject, String) {
    (
        Subject::Dependencies,
        digest_of(
            definitions
                .iter()
                .filter_map(|definition| definition.name.as_ref()),
        ),
    )
}
