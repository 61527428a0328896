//! A revision's life. Every transition is here, and the other files say when each is due.
//!
//! ```text
//! admit ─▶ Planned ─index_made─▶ Joining ─joined─▶ Loading ─loaded─▶ Loaded
//!                                       recover ─▶    ▲                │
//!                                                     └───index_lost───┘
//!
//! once Loaded:     went_live ─▶ live ─left─▶ former
//!
//! from any phase:  detach ─▶ frozen ─reattach─▶ rejoining ─joined─▶ where it was
//!                  cut_off ─▶ rejoining
//!                  make_obsolete ─▶ frozen for good
//!                  retire ─▶ retiring ─removed
//! ```

use crate::{
    api::{Definition, RevisionId},
    document::fields,
    operator::{
        decide::{gaps, pass::Pass},
        model::{Event, Planned, StoredPlan},
    },
    protocol::{
        fingerprint::Subject,
        lineage::Lineage,
        state::{Freeze, Life, Rejoin, Revision, Standing},
    },
    wording,
};

/// Adds a revision to the state. A revision exists only once its plan is whole, and the source fits
/// that plan.
pub fn admit(pass: &mut Pass, definition: Definition, planned: &Planned) {
    let id = RevisionId::new(definition.revision());
    let message = format!("Building revision {id} as {}.", pass.names.index(&id));
    pass.raise_event(Event::normal("RevisionPlanned", message));

    pass.state.revisions.push(Revision {
        id,
        plan: planned.plan.clone(),
        embeddings: pass.pipeline.spec.embeddings.clone(),
        transform: pass.pipeline.spec.transform.clone(),
        mappings: fields::mappings(&planned.plan, &definition.mappings),
        static_settings: definition.settings,
        source: planned.site.id.clone(),
        lineage: Some(planned.site.lineage.clone()),
        warnings: planned.warnings.clone(),
        life: Life::Kept(Standing::Planned { adopted: false }),
        ..Revision::default()
    });
    pass.note_progress();
}

/// Returns a revision that a recovery has found again. Such a revision does not know how far it was
/// loaded, nor that it was proved. So it is loaded again unless it is live, and it is obsolete if
/// its plan is lost.
pub fn recover(known: Revision, stored_plan: Option<StoredPlan>, is_live: bool) -> Revision {
    let rejoin = Some(Rejoin::FromItsOffsets);
    let standing = if is_live {
        Standing::Loaded { rejoin }
    } else {
        Standing::Loading {
            adopted: false,
            rejoin,
        }
    };

    let mut revision = Revision {
        id: known.id,
        ingested_fields: known.ingested_fields,
        mappings: known.mappings,
        static_settings: known.static_settings,
        warnings: known.warnings,
        has_served: known.has_served || is_live,
        left_at: known.left_at,
        life: Life::Kept(standing),
        ..Revision::default()
    };

    match stored_plan {
        Some(stored) => {
            revision.plan = stored.plan;
            revision.embeddings = stored.embeddings;
            revision.transform = stored.transform;
            revision.source = stored.source;
        }
        None => make_obsolete(&mut revision),
    }
    revision
}

/// Notes that a planned revision's index was there already. `lineage` is the server that the
/// index's documents came from, if that is known.
pub fn index_adopted(revision: &mut Revision, lineage: Option<Lineage>) {
    if let Standing::Planned { adopted } = revision.life.standing_mut() {
        *adopted = true;
        revision.lineage = lineage;
    }
}

/// Notes that a planned revision has its index, so that the revision can join the stream.
pub fn index_made(pass: &mut Pass, position: usize) {
    let standing = pass.state.revisions[position].life.standing_mut();
    if let Standing::Planned { adopted } = *standing {
        *standing = Standing::Joining { adopted };
    }
    pass.observe_again();
}

/// Notes that every change from here on reaches the revision's indexers.
pub fn joined(pass: &mut Pass, position: usize) {
    let revision = &mut pass.state.revisions[position];
    let standing = revision.life.standing_mut();
    match standing {
        Standing::Joining { adopted } => {
            *standing = Standing::Loading {
                adopted: *adopted,
                rejoin: None,
            };
            revision.swept = pass.state.sweeps;
        }
        Standing::Loading { rejoin, .. } | Standing::Loaded { rejoin } => {
            *rejoin = None;
            gaps::reopen(pass, "the revision was cut off from the stream");
        }
        // The revision can have been frozen while its group was moved to the topic's end.
        Standing::Planned { .. } | Standing::Frozen { .. } => {}
    }

    pass.note_progress();
    pass.observe_again();
}

/// Ends the backfill. An adopted index may hold documents that have no row, so a sweep follows.
pub fn loaded(pass: &mut Pass, position: usize, rows: i64) {
    let revision = &mut pass.state.revisions[position];
    let index = pass.names.index(&revision.id);
    let standing = revision.life.standing_mut();
    if let Standing::Loading { adopted, rejoin } = *standing {
        *standing = Standing::Loaded { rejoin };
        if adopted {
            gaps::open(pass, &format!("{index} was there before this revision"));
        }
    }

    let message = format!(
        "Loaded {} into {index}.",
        wording::counted(rows, "row", "rows")
    );
    pass.raise_event(Event::normal("BackfillFinished", message));
}

/// Notes that the revision has no index, so that the next index is loaded from the start.
pub fn index_lost(pass: &mut Pass, position: usize) {
    let revision = &mut pass.state.revisions[position];
    let standing = revision.life.standing_mut();
    if let Standing::Loaded { rejoin } = *standing {
        *standing = Standing::Loading {
            adopted: false,
            rejoin,
        };
    }
    revision.run = None;
    revision.searches = None;

    // The next index has another UUID, which must not count as a further loss.
    let index = Subject::Index(pass.names.index(&revision.id));
    revision.fingerprints.remove(&index.key());
}

/// Notes that readers have the revision's index.
pub fn went_live(revision: &mut Revision) {
    revision.has_served = true;
    revision.left_at = None;
    revision.owes_final_proof = false;
}

/// Notes that readers have left the revision, which begins its rollback window.
pub fn left(pass: &mut Pass, position: usize) {
    pass.state.revisions[position].left_at = Some(pass.now);
}

/// Freezes a revision while the URI leads to another database than its own, or to a copy that
/// differs.
pub fn detach(pass: &mut Pass, position: usize) {
    let highest_ticket = pass.state.highest_ticket;
    let revision = &mut pass.state.revisions[position];
    freeze(revision, Freeze::Detached { highest_ticket });
}

/// Has a detached revision go on where it was, since the URI leads to its own database again.
pub fn reattach(pass: &mut Pass, position: usize) {
    let standing = pass.state.revisions[position].life.standing_mut();
    if let Standing::Frozen {
        cause,
        phase,
        adopted,
    } = *standing
        && let Freeze::Detached { highest_ticket } = cause
    {
        *standing = Standing::in_phase(phase, adopted, Some(Rejoin::FromTheEnd));
        pass.state.highest_ticket = pass.state.highest_ticket.max(highest_ticket);
    }
}

/// Stops a revision's indexers until the connector covers the revision's plan. A sweep follows.
pub fn cut_off(revision: &mut Revision) {
    let standing = revision.life.standing_mut();
    if let Standing::Loading { rejoin, .. } | Standing::Loaded { rejoin } = standing {
        *rejoin = Some(Rejoin::FromTheEnd);
    }
}

/// Freezes a revision that can never be kept current again.
pub fn make_obsolete(revision: &mut Revision) {
    freeze(revision, Freeze::Obsolete);
}

/// Marks a revision for removal. There is no way back.
pub fn retire(revision: &mut Revision) {
    revision.life = Life::Retiring(revision.life.standing());
    revision.run = None;
}

/// Takes a revision out of the state, once all that it had has been removed.
pub fn removed(pass: &mut Pass, position: usize) {
    let id = pass.state.revisions.remove(position).id;
    let index = pass.names.index(&id);
    pass.state.previous.take_if(|previous| *previous == index);
    // The ledger is tidied at once, which removes the revision's records.
    pass.memory.upkeep.tidied_at = None;

    let message = format!("Removed revision {id} and its index.");
    pass.raise_event(Event::normal("RevisionRemoved", message));
}

fn freeze(revision: &mut Revision, cause: Freeze) {
    let standing = revision.life.standing_mut();
    *standing = Standing::Frozen {
        cause,
        phase: standing.phase(),
        adopted: standing.is_adopted(),
    };
    revision.run = None;
    gaps::void_proof(revision);
}
