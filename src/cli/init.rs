//! `indexpipe init`: a starter spec from a table's foreign keys.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{offline::DatabaseOptions, output::out};
use crate::{
    api::MAX_ENTRIES,
    source::postgres::{
        catalog::{ForeignKey, Table},
        inspect,
        sql::list,
    },
};

#[derive(clap::Args)]
pub struct Options {
    /// The root table, as table or schema.table: one row, one document
    #[arg(long)]
    table: String,
    #[command(flatten)]
    database: DatabaseOptions,
}

pub async fn run(options: Options) -> Result<()> {
    let database = options.database.open()?;
    let root = inspect::resolve(&database, &options.table).await??;
    let mut tables = inspect::neighbours(&database, &root).await?;
    for junction in tables.clone().iter().filter(|table| far_key(table, &root).is_some()) {
        tables.extend(inspect::neighbours(&database, junction).await?);
    }
    let mut seen = BTreeSet::new();
    tables.retain(|table| seen.insert(table.oid));
    out(spec(&root, &tables));
    Ok(())
}

/// If `table` is nothing but a link from the root to another table, its key to that other one.
fn far_key<'a>(table: &'a Table, root: &Table) -> Option<&'a ForeignKey> {
    let [a, b] = &table.foreign_keys[..] else { return None };
    let is_only_links =
        table.columns.iter().all(|column| a.columns.contains(&column.name) || b.columns.contains(&column.name));
    let far = [(a, b), (b, a)].into_iter().find(|(near, far)| near.target == root.oid && far.target != root.oid);
    far.filter(|_| is_only_links).map(|(_, far)| far)
}

/// Quoted unless YAML, in kubectl's older dialect too, reads it as the same text.
fn text(name: &str) -> String {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    let is_special = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"].contains(&&*name.to_lowercase());
    if is_word && !is_special { name.into() } else { serde_json::json!(name).to_string() }
}

fn table_name(table: &Table) -> String {
    text(&if table.name.schema == "public" { table.name.name.clone() } else { table.name.to_string() })
}

fn pairs(own: &[String], other: &[String]) -> String {
    format!("{{{}}}", list(own.iter().zip(other).map(|(own, other)| format!("{}: {}", text(own), text(other)))))
}

fn columns(table: &Table, without: &[String]) -> String {
    let looks_secret =
        |name: &str| ["password", "secret", "token"].iter().any(|word| name.to_lowercase().contains(word));
    let names = table.columns.iter().map(|column| &column.name).filter(|name| !without.contains(name));
    let (secret, plain): (Vec<_>, Vec<_>) = names.partition(|name| looks_secret(name));
    let spell = |names: Vec<&String>| list(names.into_iter().map(|name| text(name)));
    let note = if secret.is_empty() { String::new() } else { format!("   # left out: {}", spell(secret)) };
    format!("columns: [{}]{note}", if plain.is_empty() { spell(without.iter().collect()) } else { spell(plain) })
}

/// Each related table as a name for its field, a comment and its keys.
fn relations(root: &Table, tables: &[Table]) -> Vec<(String, &'static str, Vec<String>)> {
    let (find, mut found) = (|oid| tables.iter().find(|table| table.oid == oid), Vec::new());
    for key in &root.foreign_keys {
        let Some(target) = find(key.target) else { continue };
        let stem =
            key.columns[0].strip_suffix("_id").or(key.columns[0].strip_suffix("Id")).filter(|stem| !stem.is_empty());
        let mut keys = vec![
            format!("table: {}", table_name(target)),
            format!("join: {}", pairs(&key.target_columns, &key.columns)),
        ];
        let mut why = "one row, or null; shape: Flat would put its fields in the document itself";
        if let Some(up) = target.foreign_keys.iter().find(|up| up.target == target.oid) {
            keys.push(format!("# shape: List\n      # ancestors: {}", pairs(&up.target_columns, &up.columns)));
            why = "one row of a tree; the two commented lines would give it with all the rows above it";
        }
        keys.push(columns(target, &[]));
        found.push((stem.unwrap_or(&target.name.name).to_owned(), why, keys));
    }
    for table in tables.iter().filter(|table| table.oid != root.oid) {
        for key in table.foreign_keys.iter().filter(|key| key.target == root.oid) {
            let (own, join) = (table_name(table), pairs(&key.columns, &key.target_columns));
            if let Some((far, target)) = far_key(table, root).and_then(|far| Some((far, find(far.target)?))) {
                let through = format!("through: {{table: {own}, join: {join}}}");
                let join = format!("join: {}", pairs(&far.target_columns, &far.columns));
                let keys = vec![
                    format!("table: {}", table_name(target)),
                    through,
                    join,
                    "shape: List".into(),
                    columns(target, &[]),
                ];
                found.push((target.name.name.clone(), "many to many", keys));
            } else if table.unique_index_within(&key.columns).is_some() {
                found.push((
                    table.name.name.clone(),
                    "one row, or null",
                    vec![format!("table: {own}"), format!("join: {join}"), columns(table, &key.columns)],
                ));
            } else if table.key().is_some() {
                let keys = vec![
                    format!("table: {own}"),
                    format!("join: {join}"),
                    "shape: List".into(),
                    columns(table, &key.columns),
                ];
                found.push((table.name.name.clone(), "all its rows; see orderBy, limit, where and aggregates", keys));
            }
        }
    }
    found
}

fn spec(root: &Table, tables: &[Table]) -> String {
    let words = root
        .name
        .name
        .to_lowercase()
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    let plain = if words.is_empty() { "documents".into() } else { words };
    let (name, secret) = (text(&plain), text(&format!("{plain}-db")));
    let mut taken: BTreeSet<_> = root.columns.iter().map(|column| column.name.clone()).chain(["root".into()]).collect();
    let mut entries = format!(
        "    - name: root   # one row, one document\n      table: {}\n      {}\n",
        table_name(root),
        columns(root, &[])
    );
    for (wanted, why, keys) in relations(root, tables).into_iter().take(MAX_ENTRIES - 1) {
        let mut choices = [wanted.clone()].into_iter().chain((2..).map(|n| format!("{wanted}_{n}")));
        let field = choices.find(|choice| taken.insert(choice.clone())).unwrap_or_default();
        entries += &format!("\n    - name: {}   # {why}\n      {}\n", text(&field), keys.join("\n      "));
    }
    format!(
        "# A starting point: remove what search does not need, then run `indexpipe check -f` on this file.
apiVersion: indexpipe.dev/v1alpha1
kind: IndexPipeline
metadata:
  name: {name}
spec:
  source:
    postgres:
      uri: {{secret: {secret}, key: uri}}   # a Secret in this namespace that holds the libpq URI
  kafka: {{bootstrapServers: \"kafka:9092\"}}   # these three are yours to fill in
  connect: {{url: \"http://connect:8083\"}}
  search: {{url: \"http://search:9200\"}}
  consumers: 2

  tables:
{entries}
  index:
    alias: {name}   # what readers query; mappings follow from the column types
"
    )
}
