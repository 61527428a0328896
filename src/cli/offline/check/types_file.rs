//! The file of `check --types`, and what a migration since it was written does to a running
//! pipeline.
//!
//! A team keeps the file beside its migrations. When a migration changes a column's type or a
//! table's key, `check` compares the database with the file, and so warns in CI of a rebuild that
//! the migration would cause.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result};

use crate::{
    api::Spec,
    cli::files,
    document::plan::Plan,
    source::{
        planner::Draft,
        retyping::{self, Footprint},
        schema::Table,
    },
};

const IF_MEANT: &str = "If that is meant, run check with --write-types.";

/// What running pipelines rest on: columns' types, tables' keys, and each index's [`Footprint`].
/// A key of the map names the thing, such as `key of public.products`.
pub type Types = BTreeMap<String, String>;

pub fn read(path: &Path) -> Result<Types> {
    let name = path.display();
    let bytes =
        fs::read(path).with_context(|| format!("cannot read {name}; --write-types makes it"))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    files::check_limits(&text).with_context(|| format!("{name} is refused"))?;
    serde_yaml::from_str(&text)
        .with_context(|| format!("{name} is no file of types; --write-types makes it"))
}

pub fn write(path: &Path, types: &Types) -> Result<()> {
    let text = serde_yaml::to_string(types)?;
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

/// How one pipeline's tables differ from the file.
#[derive(Default)]
pub struct Migration {
    /// The changes that hold up indexing.
    pub problems: Vec<String>,
    /// The changes that the pipeline follows in place.
    pub note: Option<String>,
    /// The pipeline's part of the file, as it would be written now.
    pub present_types: Types,
}

impl Migration {
    /// Compares a pipeline's tables with what the file has recorded. `advice_on_keys` ends the
    /// message about a key that has changed.
    pub fn since(
        recorded: &Types,
        spec: &Spec,
        draft: &Draft,
        tables: &[Table],
        advice_on_keys: &str,
    ) -> Self {
        let mut migration = Self::default();
        migration.compare_keys(recorded, spec, draft, tables, advice_on_keys);
        let column_changes = migration.compare_columns(recorded, &draft.plan);

        // The plan of a spec that is refused is not whole, so its footprint would mislead.
        if draft.problems.is_empty() {
            migration.compare_footprint(recorded, spec, &draft.plan, &column_changes);
        }
        migration
    }

    /// Adds a problem for each key that has changed, where the key gives ids, an order or a
    /// `changedAt`.
    fn compare_keys(
        &mut self,
        recorded: &Types,
        spec: &Spec,
        draft: &Draft,
        tables: &[Table],
        advice: &str,
    ) {
        let plan = &draft.plan;
        for used in &plan.tables {
            let Some(table) = tables.iter().find(|table| table.name == used.name) else {
                continue;
            };
            let has_changed_at = plan
                .changed_at
                .iter()
                .any(|column| column.table == used.name);
            let entry = match entry_that_needs_key(spec, draft, table) {
                Some(entry) => entry,
                None if has_changed_at => &used.entry,
                None => continue,
            };

            let subject = format!("key of {}", used.name);
            let key = format!("({})", table.key().unwrap_or_default().join(", "));
            if let Some(former_key) = self.note_value(recorded, &subject, &key) {
                self.problems.push(format!(
                    "Entry {entry}: {subject} changed from {former_key} to {key}, so the pipeline \
                     stops until `indexpipe rebuild`. {IF_MEANT}{advice}"
                ));
            }
        }
    }

    /// Returns a sentence for each column in use whose type has changed.
    fn compare_columns(&mut self, recorded: &Types, plan: &Plan) -> Vec<String> {
        let mut changes = Vec::new();
        for used in &plan.tables {
            for column in used.columns.values() {
                let subject = format!("{}.{}", used.name, column.name);
                if let Some(former_type) = self.note_value(recorded, &subject, &column.declared) {
                    let entry = used.entry_of(&column.name);
                    changes.push(retyping::column_change(
                        entry,
                        &subject,
                        former_type,
                        &column.declared,
                    ));
                }
            }
        }
        changes
    }

    /// Notes the index's footprint, and tells by it whether the columns' changes take a rebuild.
    fn compare_footprint(
        &mut self,
        recorded: &Types,
        spec: &Spec,
        plan: &Plan,
        column_changes: &[String],
    ) {
        let prefix = format!("index {}, ", spec.index.alias);
        let footprint = retyping::footprint(plan);
        for (subject, value) in &footprint {
            self.present_types
                .insert(format!("{prefix}{subject}"), value.clone());
        }
        if column_changes.is_empty() {
            return;
        }

        let changes = column_changes.join(". ");
        let former_footprint = recorded_footprint(recorded, &prefix);
        if former_footprint.is_empty() {
            self.problems.push(format!(
                "{changes}. The file does not have this index's mappings, so it cannot tell \
                 whether that takes a rebuild. To learn that, write it anew before the migration. \
                 {IF_MEANT}"
            ));
        } else if let Some(cause) = retyping::rebuild_cause(&former_footprint, &footprint) {
            let consequence = retyping::consequence(Some(&cause));
            self.problems
                .push(format!("{changes}. {consequence} {IF_MEANT}"));
        } else {
            let consequence = retyping::consequence(None);
            self.note = Some(format!("{changes}. {consequence}"));
        }
    }

    /// Notes the present value of a subject. Returns the recorded value if that is another.
    fn note_value<'a>(
        &mut self,
        recorded: &'a Types,
        subject: &str,
        value: &str,
    ) -> Option<&'a String> {
        self.present_types.insert(subject.into(), value.into());
        recorded.get(subject).filter(|former| *former != value)
    }
}

/// Returns the name of the first entry that takes its ids or its order from this table's key.
fn entry_that_needs_key<'a>(spec: &Spec, draft: &'a Draft, table: &Table) -> Option<&'a String> {
    for (position, node) in draft.plan.nodes.iter().enumerate() {
        let needs_key = if position == 0 {
            spec.tables[0].id.is_none()
        } else {
            !draft.single_nodes.contains(&position)
        };
        if needs_key && node.table == table.name {
            return Some(&node.name);
        }
    }
    None
}

/// Returns the footprint whose subjects the file has under this prefix.
fn recorded_footprint(recorded: &Types, prefix: &str) -> Footprint {
    let mut footprint = Footprint::new();
    for (key, value) in recorded {
        if let Some(subject) = key.strip_prefix(prefix) {
            footprint.insert(subject.into(), value.clone());
        }
    }
    footprint
}
