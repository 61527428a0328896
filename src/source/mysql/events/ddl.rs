//! Rule 5 for migrations: a statement in the binlog that alters one of a plan's tables opens a gap,
//! unless the statement is known to be harmless.
//!
//! The statement's text must be read, because MySQL's catalog keeps no trace of a change that was
//! undone, or of a table that was swapped for one like it.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    document::{
        plan::{Column, Plan, TableUse},
        types::Kind,
    },
    source::mysql::expressions::tokens::{self, is_among},
};

/// The first words of those clauses of ALTER TABLE that touch no row.
const HARMLESS_CLAUSES: &str = "algorithm lock comment auto_increment force row_format \
    key_block_size compression stats_persistent stats_auto_recalc stats_sample_pages disable \
    enable analyze optimize";

/// The first words of statements that change no table's rows, apart from the forms that `find_harm`
/// looks at first.
const HARMLESS_STATEMENTS: &str = "create alter drop analyze optimize flush grant revoke use set";

/// The start of a comment such as `/*!40000 ... */`, whose content MySQL runs. No space need follow
/// the version.
static VERSIONED_COMMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"/\*![0-9]*").expect("the pattern is valid"));

/// The outcomes of the statements that leave a table's columns as they are.
const TRUNCATED: &str = "truncated";
const CHANGED_BY_A_STATEMENT: &str = "changed by a statement";

/// Returns what a statement does to one of the plan's tables, or `None` if it is harmless.
pub fn harm<'a>(plan: &'a Plan, statement: &str) -> Option<Harm<'a>> {
    let all_words = tokens::words(&VERSIONED_COMMENT.replace_all(statement, " "));
    if all_words.is_empty() {
        return harm_of_unreadable(plan, statement);
    }

    let words: Vec<_> = all_words
        .iter()
        .map(String::as_str)
        .filter(|word| !is_among(word, "if not exists"))
        .collect();
    find_harm(plan, &words)
}

/// What a statement does to one of the plan's tables.
pub struct Harm<'a> {
    pub table: &'a TableUse,
    /// Completes the sentence "The table was ...".
    outcome: &'static str,
}

impl Harm<'_> {
    /// Returns the cause of the gap that the statement opens.
    pub fn describe(&self) -> String {
        format!("{} was {}", self.table.name, self.outcome)
    }

    pub fn may_change_columns(&self) -> bool {
        ![TRUNCATED, CHANGED_BY_A_STATEMENT].contains(&self.outcome)
    }
}

/// Judges a statement that cannot be split into words. Any table whose name it holds may be harmed.
fn harm_of_unreadable<'a>(plan: &'a Plan, statement: &str) -> Option<Harm<'a>> {
    let statement = statement.to_lowercase();
    let mentioned = plan
        .tables
        .iter()
        .find(|used| statement.contains(&used.name.name.to_lowercase()))?;
    Some(Harm {
        table: mentioned,
        outcome: "perhaps altered",
    })
}

fn find_harm<'a>(plan: &'a Plan, words: &[&str]) -> Option<Harm<'a>> {
    let (table, outcome) = match words {
        ["alter", "table", ..] => return harm_of_alter_table(plan, words),
        ["create", "table", ..] => (table_at(plan, words, subject_position(words)), "replaced"),
        ["drop", "database" | "schema", name, ..] => (table_in_schema(plan, name), "dropped"),
        ["drop", "table" | "tables", ..] => (table_from(plan, words, 2), "dropped"),
        ["rename", "table" | "tables", ..] => (table_from(plan, words, 2), "renamed or replaced"),
        ["truncate", ..] => (table_from(plan, words, 1), TRUNCATED),
        [first, ..] if is_among(first, HARMLESS_STATEMENTS) => return None,
        _ => (table_from(plan, words, 1), CHANGED_BY_A_STATEMENT),
    };
    table.map(|table| Harm { table, outcome })
}

fn harm_of_alter_table<'a>(plan: &'a Plan, words: &[&str]) -> Option<Harm<'a>> {
    let subject = subject_position(words);
    let clauses = split_clauses(words.get(subject + 1..)?);

    if let Some(table) = table_at(plan, words, subject) {
        if clauses.iter().all(|clause| is_harmless(clause, table)) {
            return None;
        }
        let outcome = "altered";
        return Some(Harm { table, outcome });
    }

    // The statement alters another table, which may take the name or the rows of one of ours.
    if !clauses.iter().any(|clause| moves_rows(clause)) {
        return None;
    }
    Some(Harm {
        table: table_from(plan, words, subject + 1)?,
        outcome: "replaced",
    })
}

/// Returns the position of the table's own name in `alter table t` or `create table db.t`.
fn subject_position(words: &[&str]) -> usize {
    if words.get(3) == Some(&".") { 4 } else { 2 }
}

/// Returns the plan's table that the word at `position` can name.
fn table_at<'a>(plan: &'a Plan, words: &[&str], position: usize) -> Option<&'a TableUse> {
    plan.tables
        .iter()
        .find(|used| can_name_table(words, position, used))
}

/// Returns the first of the plan's tables that any word from `start` on can name.
fn table_from<'a>(plan: &'a Plan, words: &[&str], start: usize) -> Option<&'a TableUse> {
    (start..words.len()).find_map(|position| table_at(plan, words, position))
}

/// Returns one of the plan's tables in the schema that `word` names.
fn table_in_schema<'a>(plan: &'a Plan, word: &str) -> Option<&'a TableUse> {
    plan.tables
        .iter()
        .find(|used| is_name(word, &used.name.schema))
}

/// Returns true if the word at `position` can name a table. The session's default database is not
/// known, so a name without a database always can.
fn can_name_table(words: &[&str], position: usize, used: &TableUse) -> bool {
    let Some(word) = words.get(position) else {
        return false;
    };

    let is_a_qualifier = words.get(position + 1) == Some(&".");
    let is_in_another_schema = match words[..position] {
        [.., schema, "."] => !is_name(schema, &used.name.schema),
        _ => false,
    };
    is_name(word, &used.name.name) && !is_a_qualifier && !is_in_another_schema
}

/// Returns true if a word spells a name. Under ANSI_QUOTES, the word may be in double quotes.
fn is_name(word: &str, name: &str) -> bool {
    tokens::name(&word.replace('"', "`")).is_some_and(|found| found == name.to_lowercase())
}

/// Splits the clauses of an ALTER TABLE at the commas that stand outside parentheses.
fn split_clauses<'a>(words: &'a [&'a str]) -> Vec<&'a [&'a str]> {
    let mut clauses = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    for (position, word) in words.iter().enumerate() {
        match *word {
            "(" => depth += 1,
            ")" => depth -= 1,
            "," if depth == 0 => {
                clauses.push(&words[start..position]);
                start = position + 1;
            }
            _ => {}
        }
    }
    clauses.push(&words[start..]);
    clauses
}

/// Returns true if a clause renames its table, or exchanges a partition with another table.
fn moves_rows(clause: &[&str]) -> bool {
    let renames_a_part = matches!(clause, ["rename", "column" | "index" | "key", ..]);
    !renames_a_part && clause.iter().any(|word| is_among(word, "rename exchange"))
}

/// Returns true if a clause of ALTER TABLE on the table `used` can change no document.
fn is_harmless(clause: &[&str], used: &TableUse) -> bool {
    match clause {
        // The operator would not see a cascading key if that key were dropped again at once.
        ["add", ..] => !adds_a_cascade(clause),
        ["drop", "partition", ..] => false,
        ["drop", what, ..] if is_among(what, "index key foreign check constraint") => true,
        ["rename", "index" | "key", ..] | ["alter", "index" | "check" | "constraint", ..] => true,
        // Such a clause changes a column's default, and events show a zero date as that default.
        ["alter", ..] => {
            let columns = named_columns(clause, used);
            columns.iter().all(|column| column.ty.kind != Kind::Date)
        }
        ["drop" | "modify" | "change", ..] | ["rename", "column", ..] => {
            named_columns(clause, used).is_empty()
        }
        ["engine", .., "innodb"] | [] => true,
        [first, ..] => is_among(first, HARMLESS_CLAUSES),
    }
}

fn adds_a_cascade(clause: &[&str]) -> bool {
    clause.contains(&"cascade") || clause.windows(2).any(|pair| pair == ["set", "null"])
}

/// Returns those of the columns in use that a clause names.
fn named_columns<'a>(clause: &[&str], used: &'a TableUse) -> Vec<&'a Column> {
    used.columns
        .values()
        .filter(|column| clause.iter().any(|word| is_name(word, &column.name)))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn gap_cause(plan: &Plan, statement: &str) -> Option<String> {
        harm(plan, statement).map(|harm| harm.describe())
    }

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
            assert_eq!(gap_cause(&plan, harmless), None, "{harmless}");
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
            "/*!40000drop database shop*/",
            "/*!80023alter table Items discard tablespace*/",
            "drop schema if exists shop",
            "update Items set note = 'x'",
        ] {
            assert!(
                gap_cause(&plan, harmful).is_some_and(|cause| cause.starts_with("shop.Items was")),
                "{harmful}"
            );
        }
    }
}
