//! The cases of `cases.yaml`, and other things that a database does without telling its log.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::harness::*;

#[derive(Deserialize)]
struct Case {
    name: String,
    database: Option<String>,
    server: Option<Vec<String>>,
    #[serde(default)]
    settles: bool,
    seconds: Option<u64>,
    schema: String,
    tables: Value,
    expected: String,
    steps: Vec<String>,
}

fn all_cases() -> Vec<Case> {
    serde_yaml::from_str(include_str!("cases.yaml")).unwrap()
}

/// Plays a case. Only one that may take minutes has spot checks, since rule 8 must find the others.
fn play(name: &str) -> Rig {
    let case = all_cases()
        .into_iter()
        .find(|case| case.name.starts_with(name))
        .unwrap();
    let mut rig = start(&case);
    if case.seconds.is_some() {
        rig = rig.with_spot_checks();
    }
    let rig = rig.started();

    let limit = Duration::from_secs(case.seconds.unwrap_or(60)).max(patience());
    for step in &case.steps {
        rig.db.run(step);
        within(limit, step, || {
            search::compare(&rig.alias, &rig.db, &rig.expected)
        });
        if case.settles {
            rig.settled();
        }
    }
    rig
}

fn start(case: &Case) -> Rig {
    let tables = case.tables.to_string();
    if case.database.is_none() {
        let expected = format!(
            "select d ->> 'id' as id, d as document from ({}) t (d)",
            case.expected
        );
        return Rig::new()
            .schema(&case.schema, &tables, &expected)
            .unprivileged();
    }

    let server = match &case.server {
        Some(settings) => {
            Server::private_mysql(&Vec::from_iter(settings.iter().map(String::as_str)))
        }
        None => Server::shared_mysql(),
    };
    let expected = format!("select d ->> '$.id', d from ({}) t (d)", case.expected);
    let rig = Rig::on(server).schema(&case.schema, &tables, &expected);
    // The connector can mistake one table for another only if it may see both.
    rig.db
        .run(&format!("grant select on {0}.* to {0}", rig.database));
    rig
}

#[test]
fn a_column_is_added_after_one_that_is_renamed() {
    play("a column is added");
}

#[test]
fn a_table_that_exists_is_created_again() {
    play("a table that exists");
}

#[test]
fn columns_move_outside_the_binlog() {
    play("columns move");
}

#[test]
fn a_truncate_in_another_letter_case() {
    play("a truncate");
}

#[test]
fn migrations_in_another_letter_case() {
    play("migrations in");
}

#[test]
fn writes_that_give_no_row_event() {
    let rig = play("writes that give");
    mentions(
        &rig.events().concat(),
        &["DriftFound", "XA transactions", "items gave no row event"],
    );
}

#[test]
fn an_immutable_function_that_reads_a_table() {
    let rig = play("an IMMUTABLE");
    mentions(&rig.status().warnings.concat(), &["gross", "rates"]);
    mentions(&rig.event("DriftFound"), &["gross", "rates"]);
}

#[test]
fn a_binlog_that_is_reset_and_outgrows_its_former_ids_is_swept() {
    let rig = crate::mysql::items_on(Server::private_mysql(&[])).started();
    let inserts: String = (10..700)
        .map(|id| format!("insert into items (id) values ({id});"))
        .collect();
    mentions(
        &rig.swept(&format!("reset binary logs and gtids; {inserts}")),
        &["RESET"],
    );
    rig.step("update items set name = 'streamed' where id = 1");
}
