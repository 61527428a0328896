//! The cases of `defaults.yaml`, on the whole stack.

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
    schema: String,
    tables: Value,
    expected: String,
    #[serde(default)]
    searches: Vec<Search>,
    steps: Vec<String>,
}

#[derive(Deserialize)]
struct Search {
    query: Value,
    sql: String,
}

fn cases() -> Vec<Case> {
    serde_yaml::from_str(include_str!("defaults.yaml")).unwrap()
}

fn rig_for(case: &Case) -> Rig {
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
    Rig::on(server).schema(&case.schema, &tables, &expected)
}

fn play(name: &str) -> Rig {
    let case = cases()
        .into_iter()
        .find(|case| case.name.starts_with(name))
        .unwrap();
    let rig = rig_for(&case).started();
    for step in &case.steps {
        rig.step(step);
        if case.settles {
            rig.settled();
        }
        for Search { query, sql } in &case.searches {
            assert_eq!(
                search::count(&rig.alias, query.clone()),
                Some(rig.db.number(sql)),
                "{query}"
            );
        }
    }
    rig
}

fn revisions_built(rig: &Rig) -> usize {
    rig.events()
        .iter()
        .filter(|event| event.contains("RevisionPlanned"))
        .count()
}

#[test]
fn every_case_is_a_test() {
    assert_eq!(cases().len(), 4);
}

#[test]
fn widened_columns_are_followed_in_place() {
    let rig = play("columns are widened");
    assert_eq!(revisions_built(&rig), 1);
}

#[test]
fn a_widened_unsigned_id_gets_its_new_mapping_by_a_rebuild() {
    let rig = play("an unsigned id");
    assert_eq!(revisions_built(&rig), 2);
}

#[test]
fn a_statement_that_debezium_cannot_parse_stops_nothing() {
    let rig = play("a table outside the spec");
    rig.db.run(
        "create database elsewhere;
         create table elsewhere.t (doc json, n int as (json_value(doc, '$.n' returning signed default 0 on empty)))",
    );
    rig.step("insert into elsewhere.t (doc) values ('{}'); update items set name = 'c'");
    assert_eq!(rig.recovered().gap, None);

    // Debezium skips this statement too, and would go on with the columns in their former order.
    rig.step(r#"set sql_mode = 'ANSI_QUOTES'; alter table "items" modify "name" text first; set sql_mode = default"#);
    rig.until("a gap", |status| status.gap.is_some());
    rig.recovered();
    rig.step("update items set name = 'd'; insert into items (id, name) values (2, 'e')");

    let column = "n int as (json_value(doc, '$.n' returning signed default 0 on empty))";
    rig.db
        .run(&format!("alter table items add doc json, add {column}"));
    mentions(
        &rig.reason("SourceValid", "UnsupportedTable"),
        &["items.n", "COALESCE"],
    );
    mentions(&rig.offline(&["check"]).text, &["error:", "items.n"]);
    rig.db.run(
        "alter table items modify n int as (coalesce(json_value(doc, '$.n' returning signed), 0))",
    );
    rig.step("update items set name = 'f'");
    rig.recovered();
}

#[test]
fn spread_members_are_not_mapped_by_their_first_value() {
    let rig = play("spread members");
    assert_eq!(rig.recovered().warnings, [""; 0]);

    // As in an index that an earlier release made.
    let guessed = json!({"dynamic_templates": [], "date_detection": true, "properties": {"litres": {"type": "long"}}});
    search::call("PUT", &format!("{}/_mapping", rig.live()), guessed);
    let warnings = rig
        .until("a warning", |status| !status.warnings.is_empty())
        .warnings;
    mentions(&warnings.concat(), &["litres", "indexpipe rebuild"]);
    rig.look();
    rig.step(r#"insert into items values (4, '{"metres": 2}'), (5, '{"metres": 2.5}')"#);
    assert_eq!(
        search::count(&rig.alias, json!({"range": {"metres": {"gt": 2.2}}})),
        Some(1)
    );
    rig.cli(&["rebuild"]).ok();
    rig.until("no warning", |status| {
        status.warnings.is_empty() && status.previous.is_some()
    });
}

#[test]
fn a_year_can_be_a_key_in_mysql() {
    let rig = Rig::mysql().schema(
        "create table seasons (id year primary key, name text); insert into seasons values (1999, 'a'), (0, 'zero');
         create table games (id int primary key, season year, key (season)); insert into games values (1, 1999)",
        "[{name: season, table: seasons, columns: [id, name]},
          {name: games, table: games, join: {season: id}, aggregates: {games: 'count(*)'}}]",
        "select id + 0, json_object('id', id + 0, 'name', name,
            'games', (select count(*) from games where season = seasons.id)) from seasons",
    );
    // Each row then ends a range.
    let rig = rig
        .with(json!({"backfill": {"rowsPerSecond": 1}}))
        .started();
    rig.step("insert into seasons values (2000, 'b'), (2155, 'c'), (1901, 'd'); update games set season = 2000");
    rig.step("update seasons set name = 'changed' where id = 0");
    rig.step("insert into games values (2, 0)");
    rig.step("delete from seasons where id in (0, 1999)");
    assert_eq!(rig.gaps(), 0);
    rig.assert_sweep_finds_nothing();
}
