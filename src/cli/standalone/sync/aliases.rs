//! Moves the readers to a sync's index, and deletes the indices that they have left.
//!
//! Another sync or a pipeline may be at work on the same alias, so each step looks again first.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::{
    decide::{self, Foreign, Origin},
    outcome::SyncOutcome,
};
use crate::{
    api::{IndexPipeline, Object},
    protocol::sync_mark,
    search::{
        Engine,
        indices::{AliasChange, IndexInfo, Indices},
    },
};

pub struct AliasKeeper<'a> {
    pub engine: &'a Engine,
    pub pipeline: &'a IndexPipeline,
    pub origin: Origin,
    pub foreign: Foreign,
}

impl AliasKeeper<'_> {
    /// Returns the indices that matter to this alias, unless it must be left alone.
    pub async fn observe(&self) -> Result<Indices> {
        let spec = &self.pipeline.spec;
        let mut names = vec![spec.index.alias.clone(), self.pipeline.names().index("r*")];
        names.extend(spec.index.aliases.keys().cloned());
        let mut indices = self.engine.indices(&names).await?;
        if indices.has(&spec.index.alias) {
            let copies = self.engine.indices(&[decide::name_of_copy(spec)]).await?;
            indices.0.extend(copies.0);
        }

        if let Some(refusal) = decide::refusal(spec, &self.origin, &indices, self.foreign) {
            bail!(refusal);
        }
        Ok(indices)
    }

    /// Gives an index the spec's aliases and this `_meta`, and deletes the indices of earlier syncs.
    pub async fn go_live(
        &self,
        index: &str,
        meta: &Value,
        outcome: &mut SyncOutcome,
    ) -> Result<()> {
        let indices = self.observe().await?;
        let Some(info) = indices.get(index).filter(|info| info.sync_mark().is_some()) else {
            bail!("{index} was deleted meanwhile, or a pipeline has taken it over");
        };

        self.move_aliases(index, &indices, outcome).await?;
        outcome.is_live = true;
        if info.mappings["_meta"] != *meta {
            let mappings = json!({"_meta": meta});
            self.engine.add_mappings(index, &mappings).await?;
        }

        for former in decide::former_indices(&self.pipeline.names(), index, &indices) {
            if self.delete_unless_live(former).await? {
                let note = format!("Deleted {former}, which an earlier sync had made.");
                outcome.notes.push(note);
            }
        }
        Ok(())
    }

    /// Deletes a sync's index, unless another sync has given it the readers or a pipeline has taken it
    /// over. Returns true if it was deleted.
    pub async fn delete_unless_live(&self, index: &str) -> Result<bool> {
        let Some(info) = self.disposable(index).await? else {
            return Ok(false);
        };

        // An index cannot go live without its write alias. So once that is off, a second look is final.
        let write_alias = sync_mark::write_alias(index);
        if info.aliases.contains_key(&write_alias) {
            self.engine.move_alias(&write_alias, &[index], None).await?;
        }
        if self.disposable(index).await?.is_none() {
            return Ok(false);
        }
        self.engine.delete_index(index).await?;
        Ok(true)
    }

    async fn disposable(&self, index: &str) -> Result<Option<IndexInfo>> {
        let mut indices = self.engine.indices(&[index.into()]).await?;
        let info = indices.0.remove(index);
        Ok(info.filter(|info| decide::is_disposable(&self.pipeline.spec.index.alias, info)))
    }

    async fn move_aliases(
        &self,
        index: &str,
        indices: &Indices,
        outcome: &mut SyncOutcome,
    ) -> Result<()> {
        let spec = &self.pipeline.spec;
        let alias = &spec.index.alias;
        let mut changes = decide::alias_changes(spec, index, indices);
        if changes.is_empty() {
            return Ok(());
        }
        changes.extend(demand_for_write_alias(index));

        if indices.has(alias) {
            let copy = decide::name_of_copy(spec);
            self.replace_concrete_index(alias, &copy, &changes).await?;
            let note = format!("The former index {alias} is kept as {copy}.");
            outcome.notes.push(note);
        } else {
            self.engine.change_aliases(&changes).await?;
        }

        // Two first syncs of different specs have no alias to take from each other, so both can add it.
        let now = self.engine.indices(std::slice::from_ref(alias)).await?;
        ensure!(
            now.behind(alias) == [index],
            "another sync has moved {alias} at the same moment; run this one again"
        );

        for former in decide::live_indices(alias, indices) {
            if former == index {
                outcome
                    .notes
                    .push("Changed the aliases to match the spec.".into());
                continue;
            }
            outcome.replaced.push(former.into());
            for staying in decide::aliases_that_stay(spec, former, indices).keys() {
                outcome.notes.push(format!(
                    "The alias {staying} stays with the former documents. To move it, name it in index.aliases."
                ));
            }
        }
        Ok(())
    }

    /// An alias cannot have the name of an index, so that index must go. Its documents are kept in a copy.
    async fn replace_concrete_index(
        &self,
        index: &str,
        copy: &str,
        changes: &[AliasChange],
    ) -> Result<()> {
        let no_block = json!({"index.blocks.write": null});
        if let Err(fault) = self.engine.copy_whole_index(index, copy).await {
            self.engine.set(index, &no_block).await?;
            self.engine.delete_index(copy).await?;
            return Err(fault.into());
        }

        // This call can fail and still take effect, so the copy is kept whatever happens.
        if let Err(fault) = self.engine.change_aliases(changes).await {
            self.engine.set(index, &no_block).await?;
            return Err(fault.into());
        }
        Ok(())
    }
}

/// Returns changes that change nothing, but fail unless the index still has its write alias.
fn demand_for_write_alias(index: &str) -> [AliasChange; 2] {
    let alias = sync_mark::write_alias(index);
    [
        AliasChange::Remove {
            index: index.into(),
            alias: alias.clone(),
        },
        AliasChange::Add {
            index: index.into(),
            alias,
            definition: Object::new(),
        },
    ]
}
