//! Decodes the JSON that Debezium's connector for MySQL sends.

use serde::Deserialize;

use super::ddl;
use crate::{
    document::plan::{Plan, TableName},
    source::{
        debezium::{self, Envelope, Origin, TableChange},
        event::{Event, Migration, columns_digest},
        ticket::Transaction,
    },
};

/// Decodes one message of the changes topic.
pub fn decode<'a>(plan: &Plan, payload: &'a [u8]) -> Event<'a> {
    debezium::decode(payload, |envelope| to_event(plan, envelope))
}

/// The `source` field of a message, which says where the message comes from.
#[derive(Deserialize)]
struct Source {
    db: String,
    table: Option<String>,
    /// Is set, and not `false`, while the connector reads the tables' definitions from the catalog.
    snapshot: Option<String>,
    gtid: Option<String>,
    /// The commit time, in microseconds since 1970.
    ts_us: i64,
}

impl From<Source> for Origin {
    fn from(source: Source) -> Self {
        Self {
            table: TableName {
                schema: source.db,
                name: source.table.unwrap_or_default(),
            },
            transaction: source.gtid.map(Transaction::Gtid),
            committed_micros: source.ts_us,
            lsn: 0,
        }
    }
}

fn to_event<'a>(plan: &Plan, envelope: Envelope<'a, Source>) -> Event<'a> {
    if let Some(statement) = &envelope.ddl {
        let snapshot = envelope.source.snapshot.as_deref();
        let is_from_the_binlog = matches!(snapshot, None | Some("false"));
        if !is_from_the_binlog {
            return Event::Nothing;
        }
        return Event::Migration(to_migration(plan, statement, &envelope.table_changes));
    }

    // The binlog has the whole old row of every update, so an update without one is broken.
    if envelope.op == Some('u') && envelope.before.is_none() {
        return Event::Unreadable;
    }
    match envelope.into_event() {
        Event::Truncate(table) => Event::Truncate(as_planned(plan, table)),
        event => event,
    }
}

/// Returns the plan's spelling of a name that Debezium has taken from a statement. With
/// `lower_case_table_names`, a statement can spell a table's name in any letter case.
fn as_planned(plan: &Plan, name: TableName) -> TableName {
    if plan.table(&name).is_some() {
        return name;
    }
    let lower_case = name.to_string().to_lowercase();
    let mut planned = plan.tables.iter().map(|used| &used.name);
    match planned.find(|planned| planned.to_string().to_lowercase() == lower_case) {
        Some(planned) => planned.clone(),
        None => name,
    }
}

fn to_migration(plan: &Plan, statement: &str, changes: &[TableChange]) -> Migration {
    let mut migration = Migration::default();
    if let Some(harm) = ddl::harm(plan, statement) {
        migration.gap = Some(harm.describe());
        if harm.may_change_columns() {
            migration
                .columns
                .insert(harm.table.name.clone(), String::new());
        }
    }

    for used in &plan.tables {
        let quoted = format!(r#""{}"."{}""#, used.name.schema, used.name.name);
        let is_named =
            |change: &&TableChange| change.id.to_lowercase().starts_with(&quoted.to_lowercase());
        let change = changes.iter().find(is_named);
        if let Some(table) = change.and_then(|change| change.table.as_ref()) {
            let names = table.columns.iter().map(|column| column.name.as_str());
            migration
                .columns
                .insert(used.name.clone(), columns_digest(names));
        }
    }
    migration
}
