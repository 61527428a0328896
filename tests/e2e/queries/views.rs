//! What the world does to a view: it is redefined, hides rows, or gives ids that will not do.

use super::granted;
use crate::harness::*;

const TABLES: &str = "[{name: item, table: listed, id: [id], columns: [id, name, label]}]";
const SCHEMA: &str = "
    create table items (id int primary key, name varchar(50), brand_id int, code int);
    create table brands (id int primary key, name varchar(50));
    create table makers (id int primary key, name varchar(50));
    insert into items values (1, 'a', 1, 1), (2, 'b', 2, 2), (3, 'c', null, 3);
    insert into brands values (1, 'one'), (2, 'two');
    insert into makers values (1, 'first'), (2, 'second');
    create view listed as select i.id, i.name, b.name as label from items i left join brands b on b.id = i.brand_id";
const OVER_MAKERS: &str = "create or replace view listed as
    select i.id, i.name, m.name as label from items i left join makers m on m.id = i.brand_id where i.id < 3";

fn listed(server: Server) -> Rig {
    let expected = if server.is_mysql() {
        "select id, json_object('id', id, 'name', name, 'label', label) from listed"
    } else {
        "select id::text, to_jsonb(listed) as document from listed"
    };
    granted(Rig::on(server), SCHEMA, TABLES, expected)
}

/// The role may read and publish the other table, so nobody has to help.
fn follow_a_redefinition(rig: Rig) {
    let rig = rig.started();
    let index = rig.live();
    mentions(&rig.swept(OVER_MAKERS), &["listed"]);

    let gaps = rig.settled().gap.unwrap().count;
    rig.step("update makers set name = 'renamed' where id = 1");
    rig.step("alter table brands drop column name; update items set brand_id = 1");
    rig.assert_gaps(gaps);
    assert_eq!(rig.live(), index);
}

#[test]
fn a_view_that_is_redefined_over_other_tables_is_followed() {
    let expected = "select id::text, to_jsonb(listed) as document from listed";
    let rig = Rig::new().schema(SCHEMA, TABLES, expected).unprivileged();
    rig.db
        .run(&format!("grant select on listed to {}", rig.database));
    follow_a_redefinition(rig);
}

#[test]
fn a_view_that_is_redefined_in_mysql_is_followed() {
    let rig = listed(Server::shared_mysql());
    rig.db
        .run(&format!("grant select on makers to {}", rig.database));
    follow_a_redefinition(rig);
}

/// Applies a change that hides rows from our role, touches every row, and checks that no document
/// goes. The pipeline must go on by itself once the change is undone.
fn keep_documents_through(rig: &Rig, change: &str, undo: &str, cause: &str) {
    rig.db.run(&format!(
        "{change}; update items set name = concat(name, '!')"
    ));
    let status = rig.until(change, |status| {
        !status.condition("SourceValid").unwrap().is_true()
    });
    mentions(&status.condition("SourceValid").unwrap().message, &[cause]);
    rig.look();
    assert_eq!(
        search::count(&rig.alias, json!({"match_all": {}})),
        Some(3),
        "{change}"
    );
    rig.db.run(undo);
    rig.settled();
}

#[test]
fn rows_that_a_view_hides_from_our_role_are_never_deleted() {
    let rig = listed(Server::shared()).started();
    let original = SCHEMA.rsplit_once("create view").unwrap().1;
    let restore = format!("create or replace view {original}");

    let by_role = format!("{restore} where current_user = 'postgres'");
    keep_documents_through(&rig, &by_role, &restore, "current_user");

    // Row security holds for the view's owner, although our role could read the table itself.
    let owner = format!("{}_owner", rig.database);
    rig.db.run(&format!(
        "create role {owner}; grant select on items, brands to {owner}; alter view listed owner to {owner};
         alter role {} bypassrls",
        rig.database
    ));
    let secure = "alter table items enable row level security";
    keep_documents_through(
        &rig,
        secure,
        "alter table items disable row level security",
        "row",
    );
    rig.db.run(&format!(
        "reassign owned by {owner} to postgres; drop owned by {owner}; drop role {owner}"
    ));
}

#[test]
fn rows_that_a_view_hides_from_our_user_in_mysql_are_never_deleted() {
    let rig = listed(Server::shared_mysql()).started();
    let original = SCHEMA.rsplit_once("create view").unwrap().1;
    let restore = format!("create or replace view {original}");
    keep_documents_through(
        &rig,
        &format!("{restore} where user() like 'root%'"),
        &restore,
        "user",
    );
}

#[test]
fn rows_that_share_an_id_or_have_none_are_rejected_until_they_are_corrected() {
    let tables =
        "[{name: item, query: 'select code, name from items', id: [code], columns: [name]}]";
    let expected =
        "select code::text as id, jsonb_build_object('name', name) as document from items";
    let rig = granted(Rig::new(), SCHEMA, tables, expected).started();

    rig.db
        .run("update items set code = 1 where id = 2; update items set code = null where id = 3");
    rig.until("two rejections", |status| {
        status.live.as_ref().unwrap().rejected == Some(2)
    });
    rig.reason("Verified", "DocumentsRejected");
    mentions(
        &rig.cli(&["rejected"]).text,
        &["several rows", "no id, since code is null"],
    );

    rig.step("update items set code = id");
    rig.request("sweep");
    assert_eq!(rig.recovered().gap, None);
}

#[test]
fn a_materialised_view_alone_is_polled() {
    let schema = format!("{SCHEMA}; create materialized view kept as select * from listed");
    let tables = "[{name: item, table: kept, id: [id], columns: [id, name, label], poll: 10s}]";
    let expected = "select id::text, to_jsonb(kept) as document from kept";
    let rig = granted(Rig::new(), &schema, tables, expected)
        .with_spot_checks()
        .started();

    rig.step("update brands set name = 'new'; delete from items where id = 3; refresh materialized view kept");
    let status = rig.settled();
    assert_eq!((status.gap, status.drift), (None, None));
}

#[test]
fn a_declared_path_that_is_wrong_fails_the_proof() {
    let tables =
        "[{name: item, id: [id], columns: [id, top], follows: [{table: brands, join: {id: id}}],
                    query: 'select id, (select max(name) from brands) as top from items'}]";
    let expected = "select id::text, jsonb_build_object('id', id, 'top', (select max(name) from brands)) as document from items";
    let rig = granted(Rig::new(), SCHEMA, tables, expected).started();

    rig.db.run("update brands set name = 'zzz' where id = 1");
    eventually("the declared path", || {
        search::document(&rig.alias, "1")["top"] == "zzz"
    });
    assert_eq!(rig.request("verify").verification.unwrap().mismatched, 2);
}

#[test]
fn a_pipeline_moves_from_tables_to_a_query_and_through_a_migration() {
    let rig = listed(Server::shared());
    let from_tables = yaml(
        "[{name: item, table: items, columns: [id, name]}, {name: label, table: brands, join: {id: brand_id}, value: name}]",
    );
    let rig = rig.with(json!({"tables": from_tables}));
    rig.grant();
    let rig = rig.started();

    let first = rig.live();
    let query =
        "select i.id, i.name, b.name as label from items i left join brands b on b.id = i.brand_id";
    rig.patch(json!({"tables": [{"name": "item", "query": query, "id": ["id"], "columns": ["id", "name", "label"]}]}));
    rig.until("the cut-over", |status| {
        status.live.as_ref().unwrap().index != first
    });

    let view = SCHEMA.rsplit_once(';').unwrap().1;
    rig.step(&format!(
        "drop view listed; alter table items alter id type bigint, alter brand_id type bigint; {view};
         insert into items values (5000000000, 'large', 1)"
    ));
    rig.settled();
    rig.step("update brands set name = 'after'");
}
