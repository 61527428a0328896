//! Rule 5: a statement in the log that alters one of a plan's tables is a gap, unless it is known to be harmless.
//!
//! MySQL's catalog keeps no trace of a change that was undone, or of a table that was swapped for its like.

use crate::{
    document::{
        plan::{Plan, TableUse},
        types::Kind,
    },
    source::mysql::expressions::tokens::{self, is_among},
};

/// The first words of those of ALTER TABLE's clauses that touch no row.
const HARMLESS_CLAUSES: &str = "algorithm lock comment auto_increment force row_format key_block_size compression \
    stats_persistent stats_auto_recalc stats_sample_pages disable enable analyze optimize";

/// The cause of the gap that a statement opens.
pub fn harm(plan: &Plan, statement: &str) -> Option<String> {
    // MySQL runs what stands in such a comment.
    let words = tokens::words(&statement.replace("/*!", " "));
    if words.is_empty() {
        let mentioned = plan.tables.iter().find(|used| {
            statement
                .to_lowercase()
                .contains(&used.name.name.to_lowercase())
        });
        return mentioned.map(|used| format!("{} may have been altered", used.name));
    }
    let words: Vec<_> = words
        .iter()
        .map(String::as_str)
        .filter(|word| !is_among(word, "if not exists"))
        .skip_while(|word| word.parse::<u32>().is_ok())
        .collect();
    let named = |at: usize| plan.tables.iter().find(|used| names(&words, at, used));
    let mentioned = |from: usize| (from..words.len()).find_map(named);
    let (used, what) = match words[..] {
        ["alter", "table", ..] => {
            let end = if words.get(3) == Some(&".") { 5 } else { 3 };
            let mut clauses = clauses(words.get(end..)?).into_iter();
            match named(end - 1) {
                Some(used) => (
                    clauses
                        .any(|clause| !is_harmless(clause, used))
                        .then_some(used)?,
                    "altered",
                ),
                None => (
                    clauses.any(moves_rows).then(|| mentioned(end))??,
                    "replaced",
                ),
            }
        }
        ["create", "table", ..] => (
            named(if words.get(3) == Some(&".") { 4 } else { 2 })?,
            "replaced",
        ),
        ["drop", "database" | "schema", name, ..] => (
            plan.tables
                .iter()
                .find(|used| is_the_name(name, &used.name.schema))?,
            "dropped",
        ),
        ["drop", "table" | "tables", ..] => (mentioned(2)?, "dropped"),
        ["rename", "table" | "tables", ..] => (mentioned(2)?, "renamed or replaced"),
        ["truncate", ..] => (mentioned(1)?, "truncated"),
        [
            "create" | "alter" | "drop" | "analyze" | "optimize" | "flush" | "grant" | "revoke"
            | "use" | "set",
            ..,
        ] => {
            return None;
        }
        _ => (mentioned(1)?, "changed by a statement"),
    };
    Some(format!("{} was {what}", used.name))
}

/// Under ANSI_QUOTES a name stands in double quotes.
fn is_the_name(word: &str, name: &str) -> bool {
    tokens::name(&word.replace('"', "`")).is_some_and(|found| found == name.to_lowercase())
}

/// Whether the word at this position can name the table. The session's default database is not known.
fn names(words: &[&str], at: usize, used: &TableUse) -> bool {
    let is_elsewhere = at >= 2
        && words.get(at - 1) == Some(&".")
        && !is_the_name(words[at - 2], &used.name.schema);
    words
        .get(at)
        .is_some_and(|word| is_the_name(word, &used.name.name))
        && words.get(at + 1) != Some(&".")
        && !is_elsewhere
}

fn clauses<'a>(words: &'a [&'a str]) -> Vec<&'a [&'a str]> {
    let mut depth = 0;
    let ends_a_clause = |word: &&str| {
        depth += i32::from(*word == "(") - i32::from(*word == ")");
        depth == 0 && *word == ","
    };
    words.split(ends_a_clause).collect()
}

fn moves_rows(clause: &[&str]) -> bool {
    !matches!(clause, ["rename", "column" | "index" | "key", ..])
        && clause.iter().any(|word| is_among(word, "rename exchange"))
}

fn is_harmless(clause: &[&str], used: &TableUse) -> bool {
    let in_use = || {
        used.columns
            .values()
            .filter(|column| clause.iter().any(|word| is_the_name(word, &column.name)))
    };
    match clause {
        // The operator would not see such a foreign key if it were dropped again at once.
        ["add", ..] => {
            !clause.contains(&"cascade") && !clause.windows(2).any(|pair| pair == ["set", "null"])
        }
        ["drop", "partition", ..] => false,
        [
            "drop",
            "index" | "key" | "foreign" | "check" | "constraint",
            ..,
        ] => true,
        ["rename", "index" | "key", ..] | ["alter", "index" | "check" | "constraint", ..] => true,
        // Events show a zero date as its column's default.
        ["alter", ..] => in_use().all(|column| column.ty.kind != Kind::Date),
        ["drop" | "modify" | "change", ..] | ["rename", "column", ..] => in_use().next().is_none(),
        ["engine", .., "innodb"] | [] => true,
        [first, ..] => is_among(first, HARMLESS_CLAUSES),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_known_to_be_harmless_opens_no_gap() {
        let column = json!({"name": "Note", "declared": "", "ty": {"sql": "", "kind": "Text", "array": false}});
        let table = json!({"name": {"schema": "shop", "name": "Items"}, "entry": "e", "columns": {"Note": column}, "identity": [], "full_identity": true});
        let plan = Plan {
            tables: vec![serde_json::from_value(table).unwrap()],
            ..Plan::default()
        };
        for harmless in [
            "ALTER TABLE Items ADD extra int AFTER note, ADD INDEX (note, extra), ALGORITHM=INPLACE, LOCK=NONE",
            "alter table `shop`.`Items` drop extra, modify other text, alter note set default 'x', comment 'note'",
            "alter table Items add foreign key (a) references b (id), drop foreign key c, engine = InnoDB",
            "create unique index note on Items (note)",
            "create table _Items_gho like Items",
            "alter table _Items_gho modify note text, add foreign key (a) references Items (id) on delete cascade",
            "DROP TABLE `shop`.`_Items_del`",
            "drop table archive.Items",
            "drop database Items",
        ] {
            assert_eq!(harm(&plan, harmless), None, "{harmless}");
        }
        for harmful in [
            "rename /* gh-ost */ table `shop`.`Items` to `shop`.`_Items_del`",
            "RENAME TABLE _Items_new TO Items",
            "alter table other rename to Items",
            "alter table Items rename to other",
            "alter table other exchange partition p with table Items",
            "alter table Items add extra int, modify NOTE varchar(5)",
            "alter table \"Items\" drop \"note\"",
            "alter table Items rename column other to note",
            "alter table Items convert to character set utf8mb4",
            "alter table Items algorithm = inplace, truncate partition p",
            "alter table Items drop partition p",
            "/*!40000 alter table Items discard tablespace */",
            "alter table Items add foreign key (a) references b (id) on delete set null",
            "create table if not exists shop.Items (id int)",
            "drop table if exists a, Items",
            "truncate Items",
            "drop schema if exists shop",
            "update Items set note = 'x'",
        ] {
            assert!(
                harm(&plan, harmful).is_some_and(|cause| cause.starts_with("shop.Items was")),
                "{harmful}"
            );
        }
    }
}
