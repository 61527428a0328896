//! The random specs of `common::random_schemas`, over MySQL's tables with random foreign keys that cascade.
//!
//! The expected documents come from that module's SQL, which PostgreSQL runs over a copy of the rows. So they owe
//! nothing to MySQL's optimizer either.

use std::collections::BTreeSet;

use fastrand::Rng;
use regex::Regex;
use serde_json::Value;

use crate::common::{
    random_schemas,
    scenario::{Scenario, Step},
};

const ROWS: u32 = 6;
/// No spec names the last.
const TABLES: usize = 6;

struct KeyType {
    column: &'static str,
    /// How a small number becomes one.
    made: &'static str,
    /// How one is written in JSON.
    shown: &'static str,
    in_postgres: &'static str,
}

const KEY_TYPES: [KeyType; 5] = [
    KeyType {
        column: "bigint unsigned",
        made: "#",
        shown: "#",
        in_postgres: "int",
    },
    KeyType {
        column: "varchar(9)",
        made: "'k#'",
        shown: "#",
        in_postgres: "text",
    },
    KeyType {
        column: "binary(2)",
        made: "x'f#00'",
        shown: "lower(hex(#))",
        in_postgres: "text",
    },
    KeyType {
        column: "decimal(5, 2)",
        made: "#.25",
        shown: "#",
        in_postgres: "numeric(5, 2)",
    },
    KeyType {
        column: "date",
        made: "date '2026-01-1#'",
        shown: "#",
        in_postgres: "date",
    },
];

/// IGNORE does not cover a cascade that would make a duplicate key. That step has no effect.
pub const REFUSED_CASCADE: &str = "ERROR 1761";

pub struct RandomScenario {
    /// Its `expected` is for PostgreSQL, and any of its steps may open a gap.
    pub scenario: Scenario,
    /// For PostgreSQL.
    pub copy_schema: String,
    /// MySQL answers it with the statements that make PostgreSQL's rows equal to its own.
    pub copy_rows: String,
}

struct Edits {
    random: Rng,
    key: &'static KeyType,
}

impl Edits {
    fn key(&mut self) -> String {
        self.key
            .made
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
            .map(|_| self.key.shown.replace('#', &self.reference()))
            .collect();
        if self.random.u8(..8) == 0 {
            "null".into()
        } else {
            format!("json_array({})", elements.join(", "))
        }
    }

    fn row(&mut self) -> String {
        format!(
            "({}, nullif({}, 0), {}, {}, {})",
            self.key(),
            self.random.u8(..5),
            self.reference(),
            self.reference(),
            self.array()
        )
    }

    /// IGNORE skips what a key or a foreign key refuses.
    fn edit(&mut self, tables: &[String]) -> String {
        let (table, key) = (self.random.choice(tables).unwrap(), self.key());
        let change = match self.random.u8(..10) {
            0..3 => return format!("insert ignore into {table} values {};", self.row()),
            3..5 => return format!("delete ignore from {table} where k = {key};"),
            5 => format!("v = {}", self.random.u8(..5)),
            6 => format!("k = {}", self.key()),
            7 => format!("ks = {}", self.array()),
            _ => format!(
                "{} = {}",
                self.random.choice(["a", "b"]).unwrap(),
                self.reference()
            ),
        };
        format!("update ignore {table} set {change} where k = {key};")
    }
}

/// PostgreSQL puts nulls after the values, and MySQL before them.
fn in_mysql(mut tables: Value) -> Value {
    for term in tables
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .filter_map(|entry| entry["orderBy"].get_mut(0))
    {
        let text = term.as_str().unwrap();
        if !text.contains("nulls") {
            *term = format!(
                "{text} nulls {}",
                if text.ends_with("desc") {
                    "first"
                } else {
                    "last"
                }
            )
            .into();
        }
    }
    let text = tables
        .to_string()
        .replace("jsonb_build_object", "json_object")
        .replace("10 / (", "10 div (");
    let distinct = Regex::new(r"([\w.]+) is distinct from ([\w.]+)").unwrap();
    serde_json::from_str(&distinct.replace_all(&text, "not $1 <=> $2")).unwrap()
}

/// Most follow one of the spec's joins, as they would in a real schema.
fn foreign_keys(random: &mut Rng, entries: &[Value], tables: &[String]) -> String {
    let table_of = |name: &Value| {
        entries.iter().find(|entry| entry["name"] == *name).unwrap()["table"]
            .as_str()
            .unwrap()
    };
    let mut wanted = Vec::new();
    for entry in entries[1..]
        .iter()
        .filter(|entry| entry["through"].is_null())
    {
        let (own, other) = entry["join"].as_object().unwrap().iter().next().unwrap();
        if ["k", "a", "b"].contains(&own.as_str()) && other == "k" {
            wanted.push((
                entry["table"].as_str().unwrap(),
                own.as_str(),
                table_of(&entry["parent"]),
            ));
        }
    }
    for _ in 0..random.u8(..3) {
        wanted.push((
            random.choice(tables).unwrap(),
            random.choice(["k", "a", "b"]).unwrap(),
            random.choice(tables).unwrap(),
        ));
    }
    let (mut taken, mut statements) = (BTreeSet::new(), String::new());
    for (table, column, target) in wanted {
        if (table, column) != (target, "k") && taken.insert((table, column)) {
            let actions = if column == "k" {
                &["cascade"][..]
            } else {
                &["cascade", "set null"]
            };
            let [delete, update] = [(); 2].map(|()| random.choice(actions).unwrap());
            statements += &format!(
                "alter table {table} add foreign key ({column}) references {target} (k) on delete {delete} on update {update};"
            );
        }
    }
    statements
}

pub fn scenario(seed: u64) -> RandomScenario {
    let original = random_schemas::scenario(seed);
    let key = &KEY_TYPES[seed as usize % KEY_TYPES.len()];
    let (mut edits, tables) = (
        Edits {
            random: Rng::with_seed(seed),
            key,
        },
        in_mysql(original.tables.clone()),
    );
    let is_used = |name: &String| {
        *name == format!("t{}", TABLES - 1) || original.schema.contains(&format!("table {name} "))
    };
    let names: Vec<_> = (0..TABLES)
        .map(|n| format!("t{n}"))
        .filter(is_used)
        .collect();
    let (
        KeyType {
            column: ty,
            in_postgres,
            ..
        },
        shown,
    ) = (key, |column| key.shown.replace('#', column));
    let (mut schema, mut copy_schema, mut copy_rows) = (
        "set foreign_key_checks = 0;".to_owned(),
        String::new(),
        Vec::new(),
    );
    for name in &names {
        let rows: Vec<_> = (0..2 * ROWS).map(|_| edits.row()).collect();
        schema += &format!(
            "create table {name} (k {ty} primary key, v int, a {ty}, b {ty}, ks json); insert ignore into {name} values {};",
            rows.join(", ")
        );
        copy_schema += &format!(
            "create table {name} (k {in_postgres}, v int, a {in_postgres}, b {in_postgres}, ks {in_postgres}[]);"
        );
        let row = format!(
            "json_object('k', {}, 'v', v, 'a', {}, 'b', {}, 'ks', ks)",
            shown("k"),
            shown("a"),
            shown("b")
        );
        copy_rows.push(format!(
            "select concat('delete from {name}; insert into {name} select * from jsonb_populate_recordset(null::{name}, $$', \
             coalesce(json_arrayagg({row}), '[]'), '$$);') from {name}"
        ));
    }
    schema += &foreign_keys(&mut edits.random, tables.as_array().unwrap(), &names);
    schema += "set foreign_key_checks = 1";
    let mut steps: Vec<_> = (0..40).map(|_| Step::Edit(edits.edit(&names))).collect();
    steps.push(Step::Edit((0..30).map(|_| edits.edit(&names)).collect()));
    RandomScenario {
        scenario: Scenario {
            schema,
            tables,
            steps,
            ..original
        },
        copy_schema,
        copy_rows: copy_rows.join("; "),
    }
}
