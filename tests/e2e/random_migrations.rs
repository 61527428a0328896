//! Random DDL mixed with writes, some of it undone at once. After each step the index comes to equal independent SQL,
//! or status says why it does not.

use fastrand::Rng;

use crate::harness::*;

const SCHEMA: &str = "
    create type state as enum ('open', 'shut', 'gone');
    create collation natural_order (provider = icu, locale = 'und-u-kn-true');
    create function core(text) returns text immutable language sql as 'select $1';
    create function shown(text) returns text immutable language sql as 'select core($1)';
    create table teams (id int primary key, name text);
    create table items (id int primary key, tenant int not null default 1, team_id int references teams, note text,
        other text, hidden bool, state state default 'open');
    create table parts (id int primary key, item_id int, label varchar(20)) partition by range (id);
    create table parts_a partition of parts for values from (0) to (10);
    create table parts_b partition of parts for values from (10) to (20);
    insert into teams select n, 't' || n from generate_series(1, 3) n;
    insert into items select n, 1, 1 + n % 3, 'n', 'o', false from generate_series(1, 6) n;
    insert into parts select n, 1 + n % 6, 'r' || n from generate_series(0, 19) n";

const TABLES: &str = r#"
    - {name: item, table: items, where: "hidden is not true and state <> 'gone'", columns: [id, note, hidden, state]}
    - {name: team, table: teams, value: shown(name)}
    - {name: parts, table: parts, join: {item_id: id}, shape: List, orderBy: [label], value: label}"#;

const EXPECTED: &str = "
    select id::text, jsonb_build_object('id', id, 'note', note, 'hidden', hidden, 'state', state,
        'team', (select shown(name) from teams where teams.id = team_id),
        'parts', array(select label from parts where item_id = items.id order by label, parts.id)) as document
    from items where hidden is not true and state::text <> 'gone'";

/// `{row}`, `{part}` and `{n}` are drawn, and so is one of each `<a|b>`.
const WRITES: [&str; 10] = [
    "update items set note = <null|''|'d'|'n{n}'> where id = {row}",
    "update items set hidden = <null|false|true> where id = {row}",
    "update items set team_id = <null|1|2|3>, state = <'open'|'shut'|'gone'> where id = {row}",
    "update items set other = 'o{n}'",
    "insert into items (id, note, hidden, team_id) values ({row}, 'new', false, 1) on conflict do nothing",
    "delete from items where id = {row}",
    "update teams set name = 't{n}' where id = <1|2|3>",
    "update parts set <item_id = {row}|label = 'r{n}'> where id = {part}",
    "delete from parts where id = {part}",
    "insert into parts values ({part}, {row}, 'r{n}') on conflict do nothing",
];

const HARMLESS: [&str; 8] = [
    "alter table <items|parts|teams> add if not exists extra <int|text default 'x'>",
    "alter table <items|parts|teams> drop if exists extra",
    "create index if not exists extra on <items (note)|parts (item_id)>",
    "drop index if exists extra",
    "comment on <table items|column items.note|function shown> is '{n}'",
    "<grant select on items to|revoke select on items from> pg_monitor",
    "vacuum <items|parts>",
    "analyze <items|parts>",
];

/// Each changes documents with no event, or with one that misleads. `{write}` is one of `WRITES`.
const HARMFUL: [&str; 17] = [
    "update items set note = <''|'d'> where note is null; alter table items alter note set not null",
    "update items set hidden = false where hidden is null; alter table items alter hidden set not null",
    "alter table items alter note drop not null, alter hidden drop not null; {write}",
    "alter table items alter note <set default 'd'|drop default>; {write}",
    "alter table items add constraint given not null note not valid",
    "alter table parts alter label type varchar(20) collate <natural_order|\"default\">",
    "alter table items alter note type text using note || '!'",
    "create or replace function <core|shown>(text) returns text immutable language sql as 'select $1 || {n}'",
    "create or replace function shown(text) returns text immutable language sql as 'select core($1)'",
    "alter table parts detach partition parts_b; <update parts_b set label = 'd{n}'|delete from parts_b where id = {part}>;
     alter table parts attach partition parts_b for values from (10) to (20)",
    "truncate parts_<a|b>; insert into parts select n, 1 + n % 6, 'r' || n from generate_series(0, 19) n on conflict do nothing",
    "alter table teams rename to away; update away set name = 'a{n}'; alter table away rename to teams",
    "alter schema public rename to away; update away.teams set name = 's{n}'; alter schema away rename to public",
    "alter table items rename note to x; alter table items rename other to note; update items set x = 'x{n}';
     alter table items rename note to other; alter table items rename x to note",
    "alter table parts_<a|b> replica identity default; <update parts set item_id = {row}|delete from parts> where id = {part};
     alter table parts_a replica identity full; alter table parts_b replica identity full",
    "alter type state rename value 'open' to 'x'; alter type state rename value 'gone' to 'open';
     alter type state rename value 'x' to 'gone'",
    "alter publication {publication} drop table teams; update teams set name = 'p{n}';
     alter publication {publication} add table teams",
];

/// What the pipeline cannot follow, and what fixes it.
const STALLING: [(&str, &str); 5] = [
    (
        "alter table items rename note to x",
        "alter table items rename x to note",
    ),
    (
        "alter type state rename value 'gone' to 'x'",
        "alter type state rename value 'x' to 'gone'",
    ),
    (
        "alter table items drop constraint items_pkey, add primary key (tenant, id)",
        "alter table items drop constraint items_pkey, add primary key (id)",
    ),
    (
        "alter table items drop constraint items_team_id_fkey",
        "alter table items add foreign key (team_id) references teams",
    ),
    (
        "alter function shown stable",
        "alter function shown immutable",
    ),
];

/// One database's schema and statements.
pub struct Script {
    pub rig: fn() -> Rig,
    pub writes: &'static [&'static str],
    pub harmless: &'static [&'static str],
    pub harmful: &'static [&'static str],
    pub stalling: &'static [(&'static str, &'static str)],
}

const POSTGRES: Script = Script {
    rig: || Rig::new().schema(SCHEMA, TABLES, EXPECTED).unprivileged(),
    writes: &WRITES,
    harmless: &HARMLESS,
    harmful: &HARMFUL,
    stalling: &STALLING,
};

fn draw(script: &Script, random: &mut Rng, template: &str) -> String {
    let mut sql = template.replace("{write}", random.choice(script.writes).unwrap());
    while let Some((before, rest)) = sql.split_once('<') {
        let (choices, after) = rest.split_once('>').unwrap();
        let chosen = random
            .choice(choices.split('|').collect::<Vec<_>>())
            .unwrap();
        sql = format!("{before}{chosen}{after}");
    }
    for (name, most) in [("{row}", 8), ("{part}", 20), ("{n}", 1000)] {
        sql = sql.replace(name, &random.u32(..most).to_string());
    }
    sql
}

/// The database refuses some draws, such as a null for a column that is NOT NULL by now. Says whether it took this one.
fn attempt(script: &Script, rig: &Rig, random: &mut Rng, templates: &[&str]) -> bool {
    let template = random.choice(templates).unwrap();
    let sql =
        draw(script, random, template).replace("{publication}", &rig.names().database_object());
    let is_taken = rig.db.try_rows(&sql).is_ok();
    println!("{} {is_taken}: {sql}", rig.namespace);
    is_taken
}

fn step(script: &Script, rig: &Rig, random: &mut Rng) {
    let kind = random.u32(..100);
    if kind < 4 {
        let (change, repair) = random.choice(script.stalling).unwrap();
        println!("{}: {change}", rig.namespace);
        rig.db.run(change);
        let status = rig.look();
        let says = |kind| status.condition(kind).unwrap().status.as_str();
        assert!(
            says("SourceValid") == "False" && says("Verified") != "True",
            "after `{change}`: {status:?}"
        );
        attempt(script, rig, random, script.writes);
        rig.db.run(repair);
    } else {
        let templates = if kind < 30 {
            script.harmful
        } else if kind < 55 {
            script.harmless
        } else {
            script.writes
        };
        while !attempt(script, rig, random, templates) {}
    }
    for _ in 0..random.usize(..3) {
        attempt(script, rig, random, script.writes);
    }
    // Without a look, this step and the next may fall between the same two of the operator's.
    if kind < 30 && random.u32(..4) > 0 {
        rig.settled();
    }
    rig.equal();
}

fn play(script: &Script, seed: u64, steps: u64) {
    let rig = (script.rig)()
        .with(json!({"consumers": 1, "index": {"refreshOnWrite": true}}))
        .started();
    println!("{}: seed {seed}", rig.namespace);
    let mut random = Rng::with_seed(seed);
    for _ in 0..steps {
        step(script, &rig, &mut random);
    }
    rig.settled();
    let events = rig.events();
    assert!(
        !events.iter().any(|event| event.contains("DriftRepaired")),
        "{events:?}"
    );
}

#[test]
fn the_index_comes_to_equal_sql_or_status_says_why_not() {
    play_all(&POSTGRES, 40);
}

pub fn play_all(script: &Script, steps: u64) {
    let (first, pipelines) = (setting("SEED", 1), setting("PIPELINES", 1));
    std::thread::scope(|scope| {
        for seed in first..first + pipelines {
            let thread = std::thread::Builder::new().name("ddl".into());
            thread
                .spawn_scoped(scope, move || {
                    play(script, seed, setting("STEPS", steps) / pipelines)
                })
                .unwrap();
        }
    });
}
