//! The commands, given a view or a query.

use serde_json::Value;

use super::{clock, granted};
use crate::harness::*;

const SCHEMA: &str = "
    create table people (id int primary key, name varchar(50), password varchar(50));
    create table deals (id int primary key, owner_id int, title varchar(50));
    create table settings (rate int primary key);
    insert into people values (1, 'a', 'x'), (2, 'b', 'y'); insert into deals values (1, 2, 'x'); insert into settings values (2);
    create view owners as select p.id, p.name, p.password, (select count(*) from deals where owner_id = p.id) as deals from people p";

fn with_query(rig: Rig, query: &str) -> Rig {
    rig.with(json!({"tables": [{"name": "hit", "query": query, "id": ["id"], "columns": ["id"]}]}))
}

fn init(rig: &Rig, arguments: &[&str], input: &str) -> Value {
    let arguments = [&["init", "--db", &rig.db.uri], arguments].concat();
    yaml(&run("indexpipe", &arguments, input).ok())["spec"]["tables"].take()
}

fn start_from_init(server: Server) {
    let mut rig = Rig::on(server);
    rig.db.run(SCHEMA);
    let of_view = init(&rig, &["--table", "owners"], "");
    assert_eq!(
        (&of_view[0]["id"], &of_view[0]["columns"]),
        (&json!(["id"]), &json!(["id", "name", "deals"]))
    );
    rig.spec["tables"] = of_view;
    rig.offline(&["sql"]).ok();

    rig.db.run("insert into deals values (2, 2, 'y')");
    for (query, key, id) in [
        (
            "select p.id as owner_id, d.id as deal_id from deals d join people p on p.id = owner_id",
            "id",
            json!(["deal_id"]),
        ),
        (
            "select p.name, d.title from people p cross join deals d",
            "id",
            json!(["name", "title"]),
        ),
        (
            "select 'a' as kind, name as id from people union all select 'b', concat(id) from deals",
            "idFormat",
            json!("{kind}_{id}"),
        ),
        (
            "select 'a_b' as kind, name as id from people union all select 'a', title from deals",
            "id",
            json!(["kind", "id"]),
        ),
    ] {
        rig.spec["tables"] = init(&rig, &["--query", "-"], query);
        assert_eq!(rig.spec["tables"][0][key], id, "{query}");
        rig.offline(&["sql"]).ok();
    }
    rig.db.run("delete from deals where id = 2");

    // As an editor on Windows saves it.
    let file = "\u{feff}-- All that is searched.\r\nselect 'person' as kind, id, name as title from people\r\n\r\n\
                union all\r\n\tselect 'deal', id, concat(title, rate) from deals, settings; -- the end\r\n";
    let tables = init(&rig, &["--query", "-"], file);
    assert_eq!(tables[0]["idFormat"], "{kind}_{id}");
    assert_eq!(
        tables[0]["follows"],
        json!([{"table": "settings", "all": true}])
    );

    let object = if rig.db.is_mysql() {
        "json_object"
    } else {
        "jsonb_build_object"
    };
    let expected = format!(
        "select concat(kind, '_', id) as id, {object}('kind', kind, 'id', id, 'title', title) as document from
         (select 'person' as kind, id, name as title from people union all select 'deal', id, concat(title, rate) from deals, settings) q"
    );
    let rig = granted(rig, "select 1", &tables.to_string(), &expected).started();
    rig.step("update settings set rate = 3; update people set name = 'c'");
    rig.assert_gaps(0);

    mentions(&rig.offline(&["preview", "--id", "deal_1"]).ok(), &["x3"]);
    mentions(&rig.cli(&["explain", "deal_2"]).ok(), &["NoSuchRow"]);
    mentions(&rig.cli(&["diff", "person_2"]).ok(), &["agree"]);
    rig.cli(&["reindex", "--where", "kind = 'deal'"]).ok();
    rig.offline(&["audit", "--search-url", &env("SEARCH_URL")])
        .ok();
}

#[test]
fn init_gives_a_spec_that_runs() {
    start_from_init(Server::shared());
}

#[test]
fn init_gives_a_spec_that_runs_in_mysql() {
    start_from_init(Server::shared_mysql());
}

fn check_paths_and_scans(server: Server) {
    let rig = Rig::on(server);
    rig.db.run(SCHEMA);
    let joined = "select d.id, p.name from deals d join people p on p.id = d.owner_id";
    let rig = with_query(rig, joined);
    let printed = rig.offline(&["check", "--schema-only"]).text;
    mentions(
        &printed,
        &["people.id = deals.owner_id, then deals.id = id of entry hit"],
    );
    mentions(
        &rig.offline(&["sql"]).ok().to_lowercase(),
        &["index", "owner_id", "people"],
    );

    let rig = with_query(rig, &format!("{joined} order by p.name limit 10"));
    let refused = rig.offline(&["check", "--schema-only"]);
    assert_eq!(refused.code, 1);
    mentions(
        &refused.text,
        &["follows: [{table: people, all: true}]", "LIMIT"],
    );
    mentions(&rig.offline(&["preview", "--id", "1"]).ok(), &["\"id\""]);

    let digits = "(select 0 as d union select 1 union select 2 union select 3 union select 4 union select 5 union select 6)";
    let analyze = if rig.db.is_mysql() {
        "analyze table deals"
    } else {
        "analyze deals"
    };
    rig.db.run(&format!(
        "insert into deals select 1 + row_number() over (), 1, 'many' from {digits} a, {digits} b, {digits} c, {digits} d, {digits} e; {analyze}"
    ));
    let mut rig = with_query(rig, "select id, deals from owners");
    // PostgreSQL would leave out the subquery of a column that nothing reads.
    rig.spec["tables"][0]["columns"] = json!(["id", "deals"]);
    let scans = "the database would scan all of";
    mentions(
        &rig.offline(&["check", "--schema-only"]).text,
        &[scans, "deals"],
    );
    rig.db.run(&format!(
        "update deals set owner_id = id; create index by_owner on deals (owner_id); {analyze}"
    ));
    assert!(
        !rig.offline(&["check", "--schema-only"])
            .text
            .contains(scans)
    );
}

#[test]
fn check_prints_paths_and_warns_of_scans() {
    check_paths_and_scans(Server::shared());
}

#[test]
fn check_prints_paths_and_warns_of_scans_in_mysql() {
    check_paths_and_scans(Server::shared_mysql());
}

fn explain_the_next_change(server: Server) {
    let rig = clock::posts(server, 3);
    rig.db
        .run("update posts set publish_at = '2035-06-07 08:09:10' where id = 2");
    let rig = rig.started();
    let explained = rig.cli(&["explain", "2", "-o", "json"]).json(0);
    assert_eq!(explained["nextClockChange"], "2035-06-07T08:09:10Z");
    mentions(
        explained["message"].as_str().unwrap(),
        &["publish_at", "2035-06-07T08:09:10Z"],
    );
    mentions(
        &rig.cli(&["explain", "1"]).ok(),
        &["The clock will not change it"],
    );
}

#[test]
fn explain_says_when_the_clock_changes_a_document() {
    explain_the_next_change(Server::shared());
}

#[test]
fn explain_says_when_the_clock_changes_a_document_in_mysql() {
    explain_the_next_change(Server::shared_mysql());
}
