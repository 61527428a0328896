//! Random schemas, specs and edits, with an independent SQL statement of the document.

use fastrand::Rng;
use serde_json::{Map, Value, json};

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

/// Every table has a key `k`, a value `v`, two references `a` and `b` that may dangle or be null, and an array `ks` of more.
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
    /// The parent's own `fields`.
    fields: Map<String, Value>,
    /// Numbers that the parent can read of its children, as the spec and as the statement write them.
    numbers: Vec<(String, String)>,
}

impl Part {
    fn member(&mut self, name: String, sql: String) {
        self.members.push(format!("'{name}', {sql}"));
        self.names.push(name);
    }

    fn field(&mut self, name: String, written: &str, sql: String) {
        self.fields.insert(name.clone(), written.into());
        self.member(name, sql);
    }

    fn object(&self) -> String {
        [
            vec![format!("jsonb_build_object({})", self.members.join(", "))],
            self.flats.clone(),
        ]
        .concat()
        .join(" || ")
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
        self.key
            .1
            .replace('#', &self.random.u32(..ROWS).to_string())
    }

    fn reference(&mut self) -> String {
        if self.random.u8(..6) == 0 {
            "null".into()
        } else {
            self.key()
        }
    }

    fn array(&mut self) -> String {
        let elements: Vec<_> = (0..self.random.u8(..4))
            .map(|at| {
                if at == 0 {
                    self.key()
                } else {
                    self.reference()
                }
            })
            .collect();
        if self.random.u8(..8) == 0 {
            "null".into()
        } else {
            format!("array[{}]::{}[]", elements.join(", "), self.key.0)
        }
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.random.u8(..chances) == 0
    }

    fn insert(&mut self, table: &str) -> String {
        let (k, v, a, b) = (
            self.key(),
            self.random.u8(..5),
            self.reference(),
            self.reference(),
        );
        let ks = self.array();
        format!(
            "insert into {table} values ({k}, nullif({v}, 0), {a}, {b}, {ks}) on conflict do nothing;"
        )
    }

    fn edit(&mut self) -> String {
        let (table, key, reference, other) =
            (self.table(), self.key(), self.reference(), self.key());
        match self.random.u8(..9) {
            0..3 => self.insert(&table),
            3 => format!("delete from {table} where k = {key};"),
            4 => format!(
                "update {table} set v = {} where k = {key};",
                self.random.u8(..5)
            ),
            5 => format!(
                "update {table} set k = {other} where k = {key} and not exists (select from {table} where k = {other});"
            ),
            6 => format!("update {table} set ks = {} where k = {key};", self.array()),
            _ => format!(
                "update {table} set {} = {reference} where k = {key};",
                self.pick(&["a", "b"])
            ),
        }
    }

    /// The fields of a row named `me`, with its children's.
    fn row(&mut self, me: &str, depth: u32, may_require: bool) -> Part {
        let mut part = Part::default();
        part.field(format!("{me}_k"), "k", format!("{me}.k"));
        part.field(format!("{me}_v"), "v", format!("{me}.v"));
        for _ in 0..[
            self.random.u8(3..6),
            self.random.u8(..3),
            self.random.u8(..2),
            0,
        ][depth as usize]
        {
            self.child(me, depth + 1, may_require, &mut part);
        }
        part
    }

    /// Sets the entry's join, and gives its condition.
    fn join(&mut self, entry: &mut Value, me: &str, parent: &str) -> String {
        let (own, theirs) = (
            self.pick(&["k", "a", "b"]),
            self.pick(&["k", "k", "a", "b"]),
        );
        let (pair, condition) = match self.random.u8(..10) {
            0 => (
                json!({own: "ks"}),
                format!("{me}.{own} = any ({parent}.ks)"),
            ),
            1 => (
                json!({"ks": theirs}),
                format!("{parent}.{theirs} = any ({me}.ks)"),
            ),
            2 => (
                json!({"coalesce(a, b)": theirs}),
                format!("coalesce({me}.a, {me}.b) = {parent}.{theirs}"),
            ),
            3 => (
                json!({"v + 1": "10 / (v + 1)"}),
                format!("{me}.v + 1 = 10 / ({parent}.v + 1)"),
            ),
            _ => (
                json!({own: theirs}),
                format!("{me}.{own} = {parent}.{theirs}"),
            ),
        };
        entry["join"] = pair;
        condition
    }

    fn child(&mut self, parent: &str, depth: u32, may_require: bool, into: &mut Part) {
        let (at, table) = (self.entries.len(), self.table());
        let (me, own, theirs) = (
            format!("e{at}"),
            self.pick(&["k", "a", "b"]),
            self.pick(&["k", "k", "a", "b"]),
        );
        let mut entry = json!({"name": me, "parent": parent, "table": table});
        self.entries.push(Value::Null);
        let (mut shape, link) = (self.pick(&["Object", "List", "Flat"]), self.random.u8(..6));
        let (mut from, mut order) = (
            format!("{table} {me} where {}", self.join(&mut entry, &me, parent)),
            format!("{me}.k"),
        );
        if link == 0 {
            (shape, entry["join"], entry["ancestors"]) =
                ("List", json!({"k": theirs}), json!({"k": "a"}));
            from = format!(
                "(with recursive w as (select *, 0 as depth from {table} where k = {parent}.{theirs} union all \
                 select up.*, depth + 1 from {table} up join w on up.k = w.a) cycle k set again using trail select * from w) {me} where not again"
            );
            order = format!("{me}.depth desc");
        } else if link == 1 {
            let junction = self.table();
            entry["through"] =
                json!({"table": junction, "join": {"a": theirs}, "where": "v is distinct from 2"});
            entry["join"] = json!({own: "b"});
            from = format!(
                "{junction} j{me} join {table} {me} on {me}.{own} = j{me}.b where j{me}.a = {parent}.{theirs} and j{me}.v is distinct from 2"
            );
        }
        let mut row = (shape == "Flat" || !self.one_in(4)).then(|| self.row(&me, depth, link != 0));
        let of_a_child = row.as_ref().and_then(|row| row.numbers.last().cloned());
        if link != 0 {
            let filter = match (self.random.u8(..6), &of_a_child) {
                (0, _) => Some(("v <> 1".into(), format!("{me}.v <> 1"))),
                (1, _) => Some((
                    format!("a is distinct from {parent}.b"),
                    format!("{me}.a is distinct from {parent}.b"),
                )),
                (2, Some((written, sql))) => Some((
                    format!("{written} is distinct from 2"),
                    format!("{sql} is distinct from 2"),
                )),
                _ => None,
            };
            if let Some((written, sql)) = filter {
                entry["where"] = written.into();
                from += &format!(" and {sql}");
            }
            if let Some((written, sql)) = of_a_child.as_ref().filter(|_| self.one_in(3)) {
                (entry["orderBy"], order) = (
                    json!([format!("{written} desc")]),
                    format!("{sql} desc, {order}"),
                );
            } else if shape != "List" || self.random.bool() {
                let term = self.pick(&["v", "v desc", "v nulls first", "b desc nulls last"]);
                (entry["orderBy"], order) = (json!([term]), format!("{me}.{term}, {order}"));
            }
        }
        let (read, number) = match &mut row {
            Some(row) => {
                if self.one_in(6) {
                    row.field(
                        format!("{me}_up"),
                        &format!("v - {parent}.v"),
                        format!("{me}.v - {parent}.v"),
                    );
                }
                if self.one_in(6) {
                    row.fields.insert(
                        format!("{me}_j"),
                        format!("jsonb_build_object('{me}_s', coalesce(v, 0))").into(),
                    );
                    row.flats
                        .push(format!("jsonb_build_object('{me}_s', coalesce({me}.v, 0))"));
                    entry["spread"] = json!([format!("{me}_j")]);
                }
                entry["fields"] = row.fields.clone().into();
                row.conditions
                    .iter()
                    .for_each(|condition| from += &format!(" and {condition}"));
                (format!("{me}.{me}_v"), format!("{me}.v"))
            }
            None => {
                entry["value"] = "v * 2".into();
                (format!("{me}.value"), format!("{me}.v * 2"))
            }
        };
        let item = row
            .as_ref()
            .map_or(format!("to_jsonb({number})"), Part::object);
        let limit = (shape == "List" && self.one_in(3)).then_some(2);
        let rows = |item: &str| match shape {
            "List" => format!(
                "array(select {item} from {from} order by {order} limit {})",
                limit.unwrap_or(10_000)
            ),
            _ => format!("(select {item} from {from} order by {order} limit 1)"),
        };
        let is_hidden = self.one_in(5);
        match (shape, row) {
            _ if is_hidden => entry["hidden"] = true.into(),
            ("Flat", Some(row)) => {
                let nulls: Value = row
                    .names
                    .iter()
                    .map(|name| (name.clone(), Value::Null))
                    .collect();
                into.flats
                    .push(format!("coalesce({}, '{nulls}')", rows(&item)));
                into.names.extend(row.names);
            }
            _ => into.member(me.clone(), rows(&item)),
        }
        if is_hidden || self.one_in(6) {
            into.field(format!("{me}_read"), &read, rows(&number));
            into.numbers
                .extend((shape != "List").then(|| (read, rows(&number))));
        }
        if self.one_in(3) {
            let (written, summed) = of_a_child.unwrap_or(("v".into(), format!("{me}.v")));
            entry["aggregates"] = json!({format!("{me}_n"): "count(*)", format!("{me}_sum"): format!("sum({written})")});
            let sum = format!("(select sum({summed}) from {from})");
            if is_hidden {
                into.field(
                    format!("{me}_total"),
                    &format!("{me}.{me}_sum + {me}.{me}_n"),
                    format!("{sum} + (select count(*) from {from})"),
                );
            } else {
                into.member(format!("{me}_n"), format!("(select count(*) from {from})"));
                into.member(format!("{me}_sum"), sum.clone());
            }
            into.numbers.push((format!("{me}.{me}_sum"), sum));
        }
        if may_require && self.one_in(8) {
            entry["required"] = true.into();
            into.conditions.push(format!("exists (select from {from})"));
        }
        (entry["shape"], entry["limit"]) = (shape.into(), limit.into());
        self.entries[at] = entry;
    }

    /// Completes the first entry, and gives the whole statement.
    fn root(&mut self) -> String {
        let mut row = self.row("e0", 0, true);
        let mut root = json!({"name": "e0", "table": "t0", "fields": row.fields});
        let (mut id, mut routing, mut document) = ("e0.k::text", "null::text", row.object());
        if let Some((written, sql)) = row.numbers.first().filter(|_| self.one_in(4)) {
            root["where"] = format!("{written} is distinct from 3").into();
            row.conditions.push(format!("{sql} is distinct from 3"));
        }
        if self.one_in(3) {
            (root["idFormat"], id) = ("doc-{k}!".into(), "'doc-' || e0.k || '!'");
        }
        if self.one_in(3) {
            (root["routing"], routing) = ("{a}/{v}".into(), "e0.a || '/' || e0.v");
        }
        let omit: Vec<_> = ["Nulls", "EmptyLists"]
            .into_iter()
            .filter(|_| self.one_in(4))
            .collect();
        if omit.contains(&"Nulls") {
            document = format!("jsonb_strip_nulls({document})");
        }
        if omit.contains(&"EmptyLists") {
            document = format!(
                r#"replace(regexp_replace(({document})::text, '"\w+": \[\](, )?', '', 'g'), ', }}', '}}')::jsonb"#
            );
        }
        root["omit"] = omit.into();
        self.entries[0] = root;
        let conditions = [vec!["true".into()], row.conditions].concat().join(" and ");
        format!(
            "select {id} as id, {routing} as routing, {document} as document from t0 e0 where {conditions}"
        )
    }
}

pub fn scenario(seed: u64) -> Scenario {
    let mut random = Rng::with_seed(seed);
    let mut world = World {
        tables: random.usize(2..6),
        key: KEY_TYPES[seed as usize % KEY_TYPES.len()],
        random,
        entries: vec![Value::Null],
    };
    let (ty, mut schema) = (world.key.0, String::new());
    for table in (0..world.tables).map(|n| format!("t{n}")) {
        schema += &format!(
            "create table {table} (k {ty} primary key, v int, a {ty}, b {ty}, ks {ty}[]);"
        );
        schema.extend((0..2 * ROWS).map(|_| world.insert(&table)));
    }
    let expected = world.root();
    // One edit at a time, since a second could rebuild by luck the document that the first one missed.
    let mut steps: Vec<_> = (0..40).map(|_| Step::Edit(world.edit())).collect();
    steps.push(Step::Edit((0..50).map(|_| world.edit()).collect()));
    Scenario {
        name: format!("seed {seed}"),
        schema,
        tables: world.entries.into(),
        index: Map::new(),
        expected,
        steps,
    }
}
