//! A revision's life. Every transition is here, and the other files say when each is due.
//!
//! ```text
//! admit ─▶ Planned ─index_made─▶ Joining ─joined─▶ Loading ─loaded─▶ Loaded ─went_live─▶ live ─left─▶ former
//!                                        recover ─▶   ▲                 │
//!                                                     └───index_lost────┘
//!
//! from any of those:  detach ─▶ frozen ─reattach─▶ rejoining ─joined─▶ where it was
//!                     cut_off ─▶ rejoining
//!                     make_obsolete ─▶ frozen for good
//!                     retire ─▶ retiring ─removed
//! ```

use super::{gaps, pass::Pass};
use crate::{
    api::Definition,
    document::fields,
    operator::model::{Event, Planned, StoredPlan},
    protocol::{
        fingerprint::Subject,
        lineage::Lineage,
        state::{Phase, Rejoin, Revision},
    },
};

/// A revision exists only once its plan is whole and the source fits it.
pub fn admit(pass: &mut Pass, definition: Definition, planned: &Planned) {
    let id = definition.revision();
    pass.tell(Event::normal(
        "RevisionPlanned",
        format!("Building revision {id} as {}.", pass.names.index(&id)),
    ));
    pass.state.revisions.push(Revision {
        id,
        plan: planned.plan.clone(),
        embeddings: pass.pipeline.spec.embeddings.clone(),
        mappings: fields::mappings(&planned.plan, &definition.mappings),
        static_settings: definition.settings,
        source: planned.site.id.clone(),
        lineage: Some(planned.site.lineage.clone()),
        warnings: planned.warnings.clone(),
        phase: Phase::Planned,
        ..Revision::default()
    });
    pass.note_progress();
}

/// A revision that is found again knows nothing of its past: not how far it was loaded, nor that it was proved.
pub fn recover(known: Revision, stored: Option<StoredPlan>, is_live: bool) -> Revision {
    let mut revision = Revision {
        id: known.id,
        ingested_fields: known.ingested_fields,
        mappings: known.mappings,
        static_settings: known.static_settings,
        warnings: known.warnings,
        has_served: known.has_served || is_live,
        left_at: known.left_at,
        phase: if is_live {
            Phase::Loaded
        } else {
            Phase::Loading
        },
        ..Revision::default()
    };
    match stored {
        Some(StoredPlan {
            plan,
            embeddings,
            source,
        }) => {
            revision.plan = plan;
            revision.embeddings = embeddings;
            revision.source = source;
            revision.rejoin = Some(Rejoin::FromItsOffsets);
        }
        None => revision.obsolete = true,
    }
    revision
}

pub fn index_made(pass: &mut Pass, at: usize) {
    pass.state.revisions[at].phase = Phase::Joining;
    pass.look_again();
}

/// Its index was there already, with documents that came from this server, if that is known.
pub fn index_adopted(revision: &mut Revision, lineage: Option<Lineage>) {
    revision.adopted = true;
    revision.lineage = lineage;
}

/// From here on, every change reaches its indexers.
pub fn joined(pass: &mut Pass, at: usize) {
    let revision = &mut pass.state.revisions[at];
    if revision.rejoin.take().is_some() {
        gaps::reopen(pass, "the revision was cut off from the stream");
    } else {
        revision.phase = Phase::Loading;
        revision.swept = pass.state.sweeps;
    }
    pass.note_progress();
    pass.look_again();
}

pub fn loaded(pass: &mut Pass, at: usize, rows: i64) {
    let revision = &mut pass.state.revisions[at];
    let index = pass.names.index(&revision.id);
    revision.phase = Phase::Loaded;
    if std::mem::take(&mut revision.adopted) {
        gaps::open(pass, &format!("{index} was there before this revision"));
    }
    pass.tell(Event::normal(
        "BackfillFinished",
        format!("Loaded {rows} rows into {index}."),
    ));
}

pub fn index_lost(pass: &mut Pass, at: usize) {
    let revision = &mut pass.state.revisions[at];
    revision.phase = revision.phase.min(Phase::Loading);
    revision.run = None;
    revision
        .fingerprints
        .remove(&Subject::Index(pass.names.index(&revision.id)).key());
}

pub fn went_live(revision: &mut Revision) {
    revision.has_served = true;
    revision.left_at = None;
    revision.owes_final_proof = false;
}

/// Its rollback window begins.
pub fn left(pass: &mut Pass, at: usize) {
    pass.state.revisions[at].left_at = Some(pass.now);
}

/// The URI leads to another database than its own, or to a copy that differs.
pub fn detach(pass: &mut Pass, at: usize) {
    let revision = &mut pass.state.revisions[at];
    revision.detached_at_version = Some(pass.state.highest_version);
    freeze(revision);
}

/// The URI leads to its own database again.
pub fn reattach(pass: &mut Pass, at: usize) {
    let revision = &mut pass.state.revisions[at];
    let issued = revision.detached_at_version.take().unwrap_or(0);
    pass.state.highest_version = pass.state.highest_version.max(issued);
    cut_off(revision);
}

/// Its indexers stop, and start again once the connector covers its plan. A sweep follows.
pub fn cut_off(revision: &mut Revision) {
    if revision.phase >= Phase::Loading {
        revision.rejoin = Some(Rejoin::FromTheEnd);
    }
}

pub fn make_obsolete(revision: &mut Revision) {
    revision.obsolete = true;
    freeze(revision);
}

fn freeze(revision: &mut Revision) {
    revision.rejoin = None;
    revision.run = None;
    gaps::void_proof(revision);
}

pub fn retire(revision: &mut Revision) {
    revision.retiring = true;
    revision.run = None;
}

pub fn removed(pass: &mut Pass, at: usize) {
    let id = pass.state.revisions.remove(at).id;
    let index = pass.names.index(&id);
    pass.state.previous.take_if(|previous| *previous == index);
    pass.memory.upkeep.tidied_at = None;
    pass.tell(Event::normal(
        "RevisionRemoved",
        format!("Removed revision {id} and its index."),
    ));
}
