//! The alias: held where it is, or moved by a pin or through the gate.

use jiff::Timestamp;
use serde_json::json;

use super::{
    gate::{self, Evidence, Live},
    reconciler::Reconciler,
    schedule,
    seen::{Part, View},
    services::Services,
};
use crate::{
    api::Reason,
    fault::{Fault, Result},
    protocol::state::{Phase, Revision, Task},
    search::{Engine, indices::IndexInfo},
};

fn evidence<'a>(view: View<'a>, candidate: &'a Revision) -> Evidence<'a> {
    let documents = |index: &str| view.seen.documents.get(index).copied();
    let live = match (&view.seen.live, view.live()) {
        (None, _) => Live::None,
        (Some(index), Some(live)) => Live::Own {
            is_kept_current: live.is_running() && view.of(live).unfit.is_none(),
            documents: documents(index),
        },
        (Some(index), None) => Live::Foreign { index: index.clone(), documents: documents(index) },
    };
    // A request, a sweep or new checks call the last result into question. A rollback does not wait for those.
    let is_asked = view.state.requests.get(crate::api::annotation::VERIFY).map(|request| request.seen_at);
    let is_in_doubt = |proof: &crate::protocol::state::Proof| {
        is_asked > Some(proof.report.started_at)
            || proof.settings != schedule::verification_settings(view)
            || candidate.run.as_ref().is_some_and(|run| run.task == Task::Sweep)
    };
    let report =
        candidate.valid_report().filter(|_| candidate.has_served || !candidate.proof.as_ref().is_some_and(is_in_doubt));
    Evidence {
        revision: &candidate.id,
        is_loaded: candidate.phase == Phase::Loaded && candidate.is_running(),
        has_open_gap: candidate.gap_until.is_some() || view.state.capture.reset.is_some(),
        report,
        documents: documents(&view.names.index(&candidate.id)),
        rejected: view.of(candidate).rejected,
        clean_for: candidate.clean_since.map(|since| view.since(since)).unwrap_or_default(),
        owes_final_proof: candidate.owes_final_proof,
        is_caught_up: report
            .is_some_and(|report| view.has_caught_up(candidate, report.finished_at.max(view.seen.desired_since))),
        lag: view.lag(candidate),
        has_served: candidate.has_served,
        live,
    }
}

/// A pin never leads to an index that has not passed the gate.
fn pinned_index(view: View, pin: &str) -> Result<String> {
    let invalid = |problem: &str| Err(Fault::new(Reason::InvalidPin, format!("The pin names {pin}, which {problem}.")));
    match view.state.revision(pin).or(view.revision_of(pin)) {
        Some(revision) if revision.retiring => invalid("is being removed. Remove the pin, and revert the spec"),
        Some(revision) if !revision.has_served => {
            invalid("has never been live. Remove the pin, and use cutover.approve")
        }
        Some(revision) => Ok(view.names.index(&revision.id)),
        None if view.seen.indices.0.contains_key(pin) => Ok(pin.into()),
        None => invalid("is neither a revision nor an index. Correct or remove it"),
    }
}

async fn checked_copy(engine: &Engine, index: &str, copy: &str) -> Result<()> {
    engine.block_writes(index).await?;
    engine.clone_index(index, copy).await?;
    engine.refresh(index).await?;
    engine.refresh(copy).await?;
    let (original, copied) = (engine.count(index).await?, engine.count(copy).await?);
    let incomplete = || {
        Fault::new(
            Reason::CopyIncomplete,
            format!("{copy} has {copied} of the {original} documents of {index}. It is made again."),
        )
    };
    (original == copied).then_some(()).ok_or_else(incomplete)
}

impl Reconciler {
    pub(super) async fn hold_or_move_alias(&mut self, services: &Services, is_full: bool) -> Result<()> {
        if is_full {
            self.recognise_own_move();
        }
        let view = self.view();
        let verdict =
            view.candidate().map(|candidate| gate::decide(&evidence(view, candidate), &self.pipeline.spec.cutover));
        let is_sound = view
            .candidate()
            .is_some_and(|candidate| view.of(candidate).unfit.is_none() && view.of(candidate).index_fault.is_none());
        let pinned = self.pipeline.pin().map(|pin| pinned_index(view, pin));
        let is_open = verdict == Some(Ok(())) && pinned.is_none() && is_sound;
        self.seen.hold = verdict.and_then(Result::err);
        if self.seen.hold.as_ref().is_some_and(gate::Hold::is_a_wait) {
            self.state
                .revisions
                .iter_mut()
                .filter(|revision| revision.id == self.seen.desired)
                .for_each(|revision| revision.owes_final_proof = true);
        }
        if !self.acts() || self.seen.faults.contains_key(&Part::Claim) {
            return Ok(());
        }
        // Only a pass that has just looked for every kind of gap may open the gate.
        let looks =
            [Part::Source, Part::Publication, Part::Slot, Part::Topics, Part::Marker, Part::Offsets, Part::Ledger];
        let is_open = is_open && self.seen.first_fault(&looks).is_none();
        if !is_full {
            if is_open && !self.seen.faults.contains_key(&Part::Alias) {
                self.look_again_soon();
            }
            return self.seen.faults.get(&Part::Alias).cloned().map_or(Ok(()), Err);
        }
        let engine = services.engine()?;
        let target = match &pinned {
            Some(Ok(index)) => Some(index.clone()),
            _ if is_open => Some(self.names.index(&self.seen.desired)),
            _ => self.state.held.clone(),
        };
        // An index that is being loaded again is partial, and an error serves readers better than that.
        let is_whole = |index: &String| {
            self.seen.indices.0.contains_key(index)
                && self.view().revision_of(index).is_none_or(|revision| revision.phase == Phase::Loaded)
        };
        if let Some(target) = target.filter(|target| is_whole(target) && *target != self.names.alias)
            && self.seen.indices.behind(&self.names.alias) != [&target]
        {
            self.move_to(engine, &target).await?;
        }
        self.point_shadow_alias(engine).await?;
        pinned.transpose().map(drop)
    }

    /// After a restart or an adoption, the alias may be on an index of ours that the state does not know to be live.
    fn recognise_own_move(&mut self) {
        let moving_to = self.state.moving_to.take();
        let Some(live) = self.seen.live.clone().filter(|live| self.state.held.as_ref() != Some(live)) else { return };
        let is_adopted = self.state.held.is_none()
            && self.view().revision_of(&live).is_some_and(|revision| revision.phase > Phase::Planned);
        if moving_to.as_ref() == Some(&live) || is_adopted {
            self.arrive(&live, self.state.held.clone());
        }
    }

    fn arrive(&mut self, index: &str, from: Option<String>) {
        for revision in &mut self.state.revisions {
            let own = self.names.index(&revision.id);
            if own == index {
                (revision.has_served, revision.left_at, revision.owes_final_proof) = (true, None, false);
            } else if from.as_ref() == Some(&own) {
                revision.left_at = Some(Timestamp::now());
            }
        }
        self.state.previous = from.or(self.state.copy.take()).or(self.state.previous.take());
        (self.state.held, self.seen.live) = (Some(index.into()), Some(index.into()));
        (self.state.moving_to, self.seen.hold) = (None, None);
    }

    async fn move_to(&mut self, engine: &Engine, target: &str) -> Result<()> {
        if !self.is_spec_current().await? {
            return Ok(());
        }
        let (alias, is_restoring) = (self.names.alias.clone(), self.state.held.as_deref() == Some(target));
        let is_concrete = self.seen.indices.0.contains_key(&alias);
        let from = self.state.held.clone().or(self.seen.live.clone().filter(|_| !is_concrete));
        self.state.moving_to = Some(target.into());
        if !is_restoring {
            self.state.previous = from.clone().or(self.state.previous.take());
        }
        self.save().await?;
        engine.refresh(target).await?;
        if is_concrete {
            self.replace_concrete_index(engine, target).await?;
        } else {
            engine.move_alias(&alias, &self.seen.indices.behind(&alias), Some(target)).await?;
        }
        self.seen.indices.0.values_mut().for_each(|info| drop(info.aliases.remove(&alias)));
        self.seen.indices.0.entry(target.into()).or_default().aliases.insert(alias.clone(), json!({}));
        self.seen.indices.0.remove(&alias);
        let origin = from.as_ref().map_or(String::new(), |from| format!(" from {from}"));
        match is_restoring {
            true => self.publisher.event(
                "AliasRestored",
                false,
                format!("Put {alias} back on {target}. To hold it elsewhere, use cutover.pin."),
            ),
            false => self.publisher.event("AliasMoved", false, format!("Moved {alias}{origin} to {target}.")),
        }
        self.arrive(target, from.filter(|_| !is_restoring));
        self.look_again_soon();
        self.save().await
    }

    /// The one case in which an index that we did not make is changed, and only with a checked copy.
    async fn replace_concrete_index(&mut self, engine: &Engine, target: &str) -> Result<()> {
        let (index, pipeline) = (self.names.alias.clone(), self.pipeline.clone());
        let no_copy = || {
            Fault::new(
                Reason::AliasIsIndex,
                format!("{index} is an index, not an alias. Set cutover.replaceIndex.keepAs."),
            )
        };
        let copy = &pipeline.spec.cutover.replace_index.as_ref().ok_or_else(no_copy)?.keep_as;
        let is_blocked =
            |info: &IndexInfo| info.settings.get("index.blocks.write").is_some_and(|block| block == "true");
        let was_blocked = self.seen.indices.0.get(&index).is_some_and(is_blocked);
        let is_ours = self.state.copy.replace(copy.clone()).as_ref() == Some(copy);
        // Once the swap has been asked for it may still land, so its copy stays, and the block that keeps it whole.
        if !(is_ours && was_blocked && self.state.is_copy_checked && self.seen.indices.0.contains_key(copy)) {
            self.state.is_copy_checked = false;
            self.save().await?;
            if is_ours {
                engine.delete_index(copy).await?;
            }
            let copied = checked_copy(engine, &index, copy).await;
            if copied.is_err() && !was_blocked {
                engine.set(&index, &json!({"index.blocks.write": null})).await?;
            }
            copied?;
            self.state.is_copy_checked = true;
            self.save().await?;
        }
        let swapped = engine.replace_index_with_alias(&index, target).await;
        swapped.map_err(|fault| Fault { message: format!("{fault} Meanwhile {index} takes no writes."), ..fault })
    }

    async fn point_shadow_alias(&mut self, engine: &Engine) -> Result<()> {
        let (alias, indices, owner) = (self.names.shadow_alias(), &self.seen.indices, self.names.owner());
        let is_ours = |index: &str| indices.0.get(index).is_some_and(|info| info.owner() == Some(&owner));
        let wanted =
            self.view().candidate().map(|candidate| self.names.index(&candidate.id)).filter(|index| is_ours(index));
        let behind = indices.behind(&alias);
        let is_free = !indices.0.contains_key(&alias) && behind.iter().all(|index| is_ours(index));
        if is_free && behind != wanted.as_slice() {
            engine.move_alias(&alias, &behind, wanted.as_deref()).await?;
        }
        Ok(())
    }
}
