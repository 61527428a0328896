//! Random schemas, specs and edits, with an independent SQL statement of the document.

use fastrand::Rng;
use serde_json::{Value, json};

use super::scenario::{Scenario, Step};

/// Few, so that rows meet often.
const ROWS: u32 = 6;

/// A key's type, and how a small number becomes one.
const KEY_TYPES: [(&str, &str); 5] = [
    ("int", "#"),
    ("text", "'k' || #"),
    ("uuid", "md5(#::text)::uuid"),
    ("numeric", "# / 4.0"),
    ("date", "date '2026-01-01' + #"),
];

/// Every table has a key `k`, a value `v`, and two references `a` and `b` that may dangle or be null.
struct World {
    random: Rng,
    tables: usize,
    key: (&'static str, &'static str),
    entries: Vec<Value>,
}

/// One entry's part in the SQL of its parent: members of `jsonb_build_object`, objects to append, and a condition.
#[derive(Default)]
struct Part {
    members: Vec<String>,
    flats: Vec<String>,
    /// What a Flat entry above gives as null.
    names: Vec<String>,
    conditions: Vec<String>,
}

impl Part {
    fn member(&mut self, name: String, sql: String) {
        self.members.push(format!("'{name}', {sql}"));
        self.names.push(name);
    }

    fn object(&self) -> String {
        [vec![format!("jsonb_build_object({})", self.members.join(", "))], self.flats.clone()].concat().join(" || ")
    }
}

impl World {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn table(&mut self) -> String {
        format!("t{}", self.random.usize(..self.tables))
    }

    fn key(&mut self) -> String {
        self.key.1.replace('#', &self.random.u32(..ROWS).to_string())
    }

    fn reference(&mut self) -> String {
        if self.random.u8(..6) == 0 { "null".into() } else { self.key() }
    }

    fn insert(&mut self, table: &str) -> String {
        let (k, v, a, b) = (self.key(), self.random.u8(..5), self.reference(), self.reference());
        format!("insert into {table} values ({k}, nullif({v}, 0), {a}, {b}) on conflict do nothing;")
    }

    fn edit(&mut self) -> String {
        let (table, key, reference, other) = (self.table(), self.key(), self.reference(), self.key());
        match self.random.u8(..8) {
            0..3 => self.insert(&table),
            3 => format!("delete from {table} where k = {key};"),
            4 => format!("update {table} set v = {} where k = {key};", self.random.u8(..5)),
            5 => format!(
                "update {table} set k = {other} where k = {key} and not exists (select from {table} where k = {other});"
            ),
            _ => format!("update {table} set {} = {reference} where k = {key};", self.pick(&["a", "b"])),
        }
    }

    /// The fields of a row named `me`, with its children's.
    fn row(&mut self, me: &str, depth: u32, may_require: bool) -> Part {
        let mut part = Part::default();
        part.member(format!("{me}_k"), format!("{me}.k"));
        part.member(format!("{me}_v"), format!("{me}.v"));
        for _ in 0..[self.random.u8(3..6), self.random.u8(..3), self.random.u8(..2), 0][depth as usize] {
            self.child(me, depth + 1, may_require, &mut part);
        }
        part
    }

    fn child(&mut self, parent: &str, depth: u32, may_require: bool, into: &mut Part) {
        let (at, table) = (self.entries.len(), self.table());
        let (me, own, theirs) = (format!("e{at}"), self.pick(&["k", "a", "b"]), self.pick(&["k", "k", "a", "b"]));
        let mut entry = json!({"name": me, "parent": parent, "table": table, "join": {own: theirs}});
        self.entries.push(Value::Null);
        let (mut shape, link) = (self.pick(&["Object", "List", "Flat"]), self.random.u8(..6));
        let (mut from, mut order) = (format!("{table} {me} where {me}.{own} = {parent}.{theirs}"), format!("{me}.k"));
        if link == 0 {
            (shape, entry["join"], entry["ancestors"]) = ("List", json!({"k": theirs}), json!({"k": "a"}));
            from = format!(
                "(with recursive w as (select *, 0 as depth from {table} where k = {parent}.{theirs} union all \
                 select up.*, depth + 1 from {table} up join w on up.k = w.a) cycle k set again using trail select * from w) {me} where not again"
            );
            order = format!("{me}.depth desc");
        } else {
            if link == 1 {
                let junction = self.table();
                entry["through"] = json!({"table": junction, "join": {"a": theirs}, "where": "v is distinct from 2"});
                entry["join"] = json!({own: "b"});
                from = format!(
                    "{junction} j{me} join {table} {me} on {me}.{own} = j{me}.b where j{me}.a = {parent}.{theirs} and j{me}.v is distinct from 2"
                );
            }
            if self.random.u8(..3) == 0 {
                entry["where"] = "v <> 1".into();
                from += &format!(" and {me}.v <> 1");
            }
            if shape != "List" || self.random.bool() {
                let term = self.pick(&["v", "v desc", "v nulls first", "b desc nulls last"]);
                (entry["orderBy"], order) = (json!([term]), format!("{me}.{term}, {order}"));
            }
        }
        let row = if shape != "Flat" && self.random.u8(..4) == 0 {
            entry["value"] = "v * 2".into();
            None
        } else {
            entry["fields"] = json!({format!("{me}_k"): "k", format!("{me}_v"): "v"});
            Some(self.row(&me, depth, link != 0))
        };
        row.iter().flat_map(|row| &row.conditions).for_each(|condition| from += &format!(" and {condition}"));
        let item = row.as_ref().map_or(format!("to_jsonb({me}.v * 2)"), Part::object);
        let limit = (shape == "List" && self.random.u8(..3) == 0).then_some(2);
        let rows = format!("select {item} from {from} order by {order}");
        match (shape, row) {
            ("List", _) => into.member(me.clone(), format!("array({rows} limit {})", limit.unwrap_or(10_000))),
            ("Flat", Some(row)) => {
                let nulls: Value = row.names.iter().map(|name| (name.clone(), Value::Null)).collect();
                into.flats.push(format!("coalesce(({rows} limit 1), '{nulls}')"));
                into.names.extend(row.names);
            }
            _ => into.member(me.clone(), format!("({rows} limit 1)")),
        }
        if self.random.u8(..3) == 0 {
            entry["aggregates"] = json!({format!("{me}_n"): "count(*)", format!("{me}_sum"): "sum(v)"});
            into.member(format!("{me}_n"), format!("(select count(*) from {from})"));
            into.member(format!("{me}_sum"), format!("(select sum({me}.v) from {from})"));
        }
        if may_require && self.random.u8(..8) == 0 {
            entry["required"] = true.into();
            into.conditions.push(format!("exists (select from {from})"));
        }
        (entry["shape"], entry["limit"]) = (shape.into(), limit.into());
        self.entries[at] = entry;
    }
}

pub fn scenario(seed: u64) -> Scenario {
    let mut random = Rng::with_seed(seed);
    let root = json!({"name": "e0", "table": "t0", "fields": {"e0_k": "k", "e0_v": "v"}});
    let mut world = World {
        tables: random.usize(2..6),
        key: KEY_TYPES[seed as usize % KEY_TYPES.len()],
        random,
        entries: vec![root],
    };
    let (ty, mut schema) = (world.key.0, String::new());
    for table in (0..world.tables).map(|n| format!("t{n}")) {
        schema += &format!("create table {table} (k {ty} primary key, v int, a {ty}, b {ty});");
        schema.extend((0..2 * ROWS).map(|_| world.insert(&table)));
    }
    let row = world.row("e0", 0, true);
    let conditions = [vec!["true".into()], row.conditions.clone()].concat().join(" and ");
    let expected = format!("select e0.k::text as id, {} as document from t0 e0 where {conditions}", row.object());
    // One edit at a time, since a second could rebuild by luck the document that the first one missed.
    let mut steps: Vec<_> = (0..40).map(|_| Step::Edit(world.edit())).collect();
    steps.push(Step::Edit((0..50).map(|_| world.edit()).collect()));
    Scenario { name: format!("seed {seed}"), schema, tables: world.entries.into(), expected, steps }
}
