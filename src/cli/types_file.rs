//! The file of `check --types`, and what a migration since it was written does to a running pipeline.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result};

use super::yaml;
use crate::{
    api::Spec,
    source::{
        planner::Draft,
        retyping::{self, Footprint},
        schema::Table,
    },
};

const IF_MEANT: &str = "If that is meant, run check with --write-types.";

/// What running pipelines rest on: columns' types, tables' keys, and each index's `Footprint`.
pub type Types = BTreeMap<String, String>;

pub fn read(path: &Path) -> Result<Types> {
    let name = path.display();
    let bytes = std::fs::read(path)
        .with_context(|| format!("cannot read {name}; --write-types makes it"))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    yaml::check_limits(&text).with_context(|| format!("{name} is refused"))?;
    serde_yaml::from_str(&text)
        .with_context(|| format!("{name} is no file of types; --write-types makes it"))
}

/// How one pipeline's tables differ from the file.
#[derive(Default)]
pub struct Migration {
    /// What holds up indexing.
    pub problems: Vec<String>,
    /// What is followed in place.
    pub note: Option<String>,
    /// The pipeline's part of the file, as it would be written now.
    pub types: Types,
}

impl Migration {
    pub fn since(
        recorded: &Types,
        spec: &Spec,
        draft: &Draft,
        tables: &[Table],
        advice_on_keys: &str,
    ) -> Self {
        let mut migration = Self::default();
        migration.compare_keys(recorded, spec, draft, tables, advice_on_keys);
        migration.compare_columns(recorded, spec, draft);
        migration
    }

    /// Notes a value, and gives the recorded one if that is another.
    fn note_value<'a>(&mut self, recorded: &'a Types, what: &str, now: &str) -> Option<&'a String> {
        self.types.insert(what.into(), now.into());
        recorded.get(what).filter(|was| *was != now)
    }

    /// A key counts where it gives ids, an order or a `changedAt`.
    fn compare_keys(
        &mut self,
        recorded: &Types,
        spec: &Spec,
        draft: &Draft,
        tables: &[Table],
        advice: &str,
    ) {
        let plan = &draft.plan;
        let needs_key = |at: usize| {
            if at == 0 {
                spec.tables[0].id.is_none()
            } else {
                !draft.single_nodes.contains(&at)
            }
        };
        for used in &plan.tables {
            let Some(table) = tables.iter().find(|table| table.name == used.name) else {
                continue;
            };
            let keyed = (0..plan.nodes.len())
                .find(|&at| plan.nodes[at].table == used.name && needs_key(at));
            if keyed.is_none() && plan.changed_at.iter().all(|clock| clock.table != used.name) {
                continue;
            }
            let entry = keyed.map_or(&used.entry, |at| &plan.nodes[at].name);
            let what = format!("key of {}", used.name);
            let now = format!("({})", table.key().unwrap_or_default().join(", "));
            if let Some(was) = self.note_value(recorded, &what, &now) {
                self.problems.push(format!(
                    "Entry {entry}: {what} changed from {was} to {now}, so the pipeline stops until `indexpipe rebuild`. \
                     {IF_MEANT}{advice}"
                ));
            }
        }
    }

    fn compare_columns(&mut self, recorded: &Types, spec: &Spec, draft: &Draft) {
        let mut changes = Vec::new();
        for used in &draft.plan.tables {
            for column in used.columns.values() {
                let what = format!("{}.{}", used.name, column.name);
                if let Some(was) = self.note_value(recorded, &what, &column.declared) {
                    changes.push(retyping::column_change(
                        used.entry_of(&column.name),
                        &what,
                        was,
                        &column.declared,
                    ));
                }
            }
        }
        // The plan of a spec that is refused is not whole.
        if !draft.problems.is_empty() {
            return;
        }
        let prefix = format!("index {}, ", spec.index.alias);
        let footprint = retyping::footprint(&draft.plan);
        self.types.extend(
            footprint
                .iter()
                .map(|(what, now)| (format!("{prefix}{what}"), now.clone())),
        );
        if changes.is_empty() {
            return;
        }
        let changes = changes.join(". ");
        let former: Footprint = recorded
            .iter()
            .filter_map(|(what, was)| Some((what.strip_prefix(&prefix)?.into(), was.clone())))
            .collect();
        if former.is_empty() {
            self.problems.push(format!(
                "{changes}. The file does not have this index's mappings, so it cannot tell whether that takes a rebuild. \
                 To learn that, write it anew before the migration. {IF_MEANT}"
            ));
            return;
        }
        match retyping::rebuild_cause(&former, &footprint) {
            Some(cause) => self.problems.push(format!(
                "{changes}. {} {IF_MEANT}",
                retyping::consequence(Some(&cause))
            )),
            None => self.note = Some(format!("{changes}. {}", retyping::consequence(None))),
        }
    }
}
