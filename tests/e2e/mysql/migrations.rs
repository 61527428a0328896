//! Changes of the schema.

use super::*;
use crate::random_migrations::{self, Script};

/// The statements of gh-ost, whose copy differs from the table as a migration's may.
const SWAP: &str = "
    create /* gh-ost */ table `_items_gho` like `items`;
    alter /* gh-ost */ table `_items_gho` add added int first;
    insert /* gh-ost */ ignore into `_items_gho` (id, name, price) select id, name, price + 1 from items lock in share mode;
    rename /* gh-ost */ table `items` to `_items_del`, `_items_gho` to `items`;
    drop table `_items_del`";

#[test]
fn a_table_swap_and_a_truncate_are_swept_and_a_new_column_is_not() {
    let rig = items().started();
    let live = rig.live();
    rig.step(
        "alter table items add extra int first, add index (name); update items set name = 'wider'",
    );
    assert_eq!(rig.settled().gap, None);
    mentions(&rig.swept(SWAP), &["items"]);
    rig.step("update items set name = 'swapped' where id = 1");
    mentions(
        &rig.swept("truncate items; insert into items (id) values (9)"),
        &["items", "truncated"],
    );
    assert_eq!((rig.equal(), rig.live()), (1, live));
}

#[test]
fn a_dump_that_is_loaded_outside_the_binlog_is_swept_and_a_harmless_migration_is_not() {
    let rig = items_on(Server::private_mysql(&[])).started();
    // MySQL keeps a table's time of creation in whole seconds.
    let wait_for_the_next_second = || {
        let is_later = "select now() > max(create_time) from information_schema.tables where table_name = 'items'";
        eventually("the next second", || rig.db.number(is_later) == 1);
    };
    for migration in [
        "add extra int",
        "alter extra set default 1",
        "add check (extra > 0)",
        "comment 'for sale'",
        "add fulltext words (name)",
        "alter index words invisible",
        "row_format = compact",
    ] {
        wait_for_the_next_second();
        rig.db.run(&format!("alter table items {migration}"));
        assert_eq!(rig.settled().gap, None, "{migration}");
    }

    let dump = rig.db.mysqldump("items");
    mentions(&dump, &["SQL_LOG_BIN= 0"]);
    rig.step("update items set name = 'to be undone'; delete from items where id = 1");
    wait_for_the_next_second();
    mentions(&rig.swept(&dump), &["items", "restored"]);
    rig.step("update items set name = 'streamed' where id = 1");
}

#[test]
fn a_migration_that_debezium_cannot_parse_is_swept() {
    let rig = items_on(Server::private_mysql(&[])).started();
    let cause = rig.swept("set sql_mode = 'ANSI_QUOTES'; alter table \"items\" add \"extra\" int first; update items set name = 'x'",
    );
    mentions(&cause, &["could not read a migration"]);
    rig.step("update items set name = 'streamed'");
}

#[test]
#[ignore = "make test-mysql"]
fn a_cascade_that_is_added_later_is_followed_once_its_table_is_granted() {
    let rig = items().started();
    rig.db.run(
        "create table owners (id int primary key); insert into owners values (1), (2), (3);
         alter table items add foreign key (price) references owners (id) on delete cascade;
         delete from owners where id = 1",
    );
    mentions(
        &rig.reason("SourceValid", "PermissionDenied"),
        &["owners", "indexpipe sql"],
    );
    rig.grant();
    rig.settled();
    mentions(&rig.swept("delete from owners where id = 2"), &["owners"]);
    assert_eq!(rig.equal(), 1);
}

#[test]
#[ignore = "make test-mysql"]
fn an_edit_that_adds_a_table_builds_a_new_index() {
    let mut rig = items();
    rig.db.run(
        "create table notes (id int primary key, text text); insert into notes values (1, 'x')",
    );
    rig = rig.started();
    rig.spec["tables"] = yaml(
        "[{name: item, table: items, columns: [id]}, {name: note, table: notes, join: {id: id}, value: text}]",
    );
    rig.expected =
        "select id, json_object('id', id, 'note', text) from items left join notes using (id)"
            .into();
    rig.apply();
    mentions(
        &rig.until("a refusal", |status| status.condition("Stalled").is_some())
            .condition("Stalled")
            .unwrap()
            .message,
        &["notes"],
    );
    rig.grant();
    rig.recovered();
    rig.step("insert into notes values (2, 'y')");
}

const SCHEMA: &str = "
    create table teams (id int primary key, name varchar(20));
    create table items (id int primary key, team_id int, note varchar(20), other varchar(20), hidden bool,
        state enum('open', 'shut', 'gone') default 'open', constraint team foreign key (team_id) references teams (id));
    create table parts (id int primary key, item_id int, label varchar(20))
        partition by range (id) (partition a values less than (10), partition b values less than (20));
    insert into teams values (1, 't1'), (2, 't2'), (3, 't3');
    create table numbers with recursive s (n) as (select 0 union all select n + 1 from s where n < 19) select n from s;
    insert into items select n, 1 + n % 3, 'n', 'o', false, 'open' from numbers where n between 1 and 6;
    insert into parts select n, 1 + n % 6, concat(if(n % 2, 'r', 'S'), n) from numbers";

const TABLES: &str = r#"
    - {name: item, table: items, where: "hidden is not true and state <> 'gone'", columns: [id, note, state]}
    - {name: team, table: teams, value: name}
    - {name: parts, table: parts, join: {item_id: id}, shape: List, orderBy: [label], value: label}"#;

const EXPECTED: &str = "
    select id, json_object('id', id, 'note', note, 'state', concat(state), 'team', (select name from teams where teams.id = team_id),
        'parts', cast(concat('[', coalesce((select group_concat(json_quote(label) order by label, parts.id)
                                            from parts where item_id = items.id), ''), ']') as json))
    from items where hidden is not true and state <> 'gone'";

const MYSQL: Script = Script {
    rig: || Rig::mysql().schema(SCHEMA, TABLES, EXPECTED),
    writes: &[
        "update items set note = <null|''|'d'|'n{n}'> where id = {row}",
        "update items set hidden = <null|false|true> where id = {row}",
        "update items set team_id = <null|1|2|3>, state = <'open'|'shut'|'gone'> where id = {row}",
        "replace into items (id, note, hidden, team_id) values ({row}, 'new', false, 1)",
        "delete from items where id = {row}",
        "update teams set name = 't{n}' where id = <1|2|3>",
        "<delete from teams where id = 3|insert ignore into teams values (3, 'back')>",
        "update parts set <item_id = {row}|label = 'r{n}'|id = {row}> where id = {part}",
        "delete from parts where id = {part}",
        "insert ignore into parts values ({part}, {row}, 'r{n}')",
    ],
    harmless: &[
        "alter table <items|parts|teams> add extra <int first|varchar(9) default 'x' after id>",
        "alter table <items|parts|teams> drop extra",
        "<create index extra on items (note)|drop index extra on items>",
        "alter table items <comment '{n}'|modify other varchar(30)|alter note set default 'd'|engine = InnoDB>",
        "<analyze|optimize> table <items|parts>",
    ],
    harmful: &[
        "update items set note = <''|'d'> where note is null; alter table items modify note varchar(20) not null",
        "alter table items modify note <varchar(20)|varchar(40)|text>; {write}",
        "alter table items modify state <enum('gone', 'shut', 'open')|enum('open', 'shut', 'gone')> default 'open'; {write}",
        "alter table parts modify label varchar(20) collate <utf8mb4_bin|utf8mb4_0900_ai_ci>",
        "alter table parts truncate partition <a|b>; insert ignore into parts select n, 1 + n % 6, 'again' from numbers",
        "rename table teams to away; update away set name = 'a{n}'; rename table away to teams",
        "create table copy like parts; insert into copy (id, item_id, label) select id, 1 + id % 5, 'c{n}' from parts;
         rename table parts to former, copy to parts; drop table former",
        "alter table items rename column note to x; update items set x = 'x{n}'; alter table items rename column x to note",
        "alter table items drop foreign key team;
         alter table items add constraint team foreign key (team_id) references teams (id) on delete <cascade|set null|restrict>; {write}",
    ],
    stalling: &[
        ("alter table items rename column note to x", "alter table items rename column x to note"),
        ("rename table parts to away", "rename table away to parts"),
        ("alter table items drop foreign key team", "update items set team_id = null where team_id not in (select id from teams);
          alter table items add constraint team foreign key (team_id) references teams (id)"),
    ],
};

#[test]
fn after_random_ddl_the_index_comes_to_equal_sql_or_status_says_why_not() {
    random_migrations::play_all(&MYSQL, 15);
}
