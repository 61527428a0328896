//! The order in which a decision takes its parts.

use super::{
    aliases::{claim, readers},
    capture::{connector, reset, restarts, stream, topics, trimming, worker},
    deletion, log, ownership,
    pass::{Decision, Pass},
    proof::{ledger, runs, searches, spot_checks},
    recovery,
    requests::{annotations, reindex, wait},
    revisions::{
        admission, deployments, desired, embeddings, index_settings, indices, retirement, shards,
        transform,
    },
    source::{audit, formers, lineage, uri},
};
use crate::{
    operator::model::{Area, View},
    protocol::state::State,
};

/// Decides what to do next for one pipeline.
pub fn decide(view: View) -> Decision {
    let mut pass = Pass::begin(view);
    forget_old_findings(&mut pass);

    if view.pipeline.is_deleting() {
        deletion::decide(&mut pass);
        return pass.end();
    }

    desired::update(&mut pass);
    if ownership::must_stand_back(&mut pass) {
        // The ledger may be the other pipeline's, so it is not told of this epoch.
        if pass.state.differs_beyond_progress(view.state) {
            pass.state.epoch += 1;
        }
        return pass.end();
    }
    if pass.is_full() {
        ownership::renew_records(&mut pass);
    }
    if recovery::must_wait(&mut pass) {
        return pass.end();
    }

    if pass.is_full() && recovery::is_needed(pass.view()) {
        recovery::recover(&mut pass);
    } else {
        take_replies(&mut pass);
        if lineage::must_wait(&mut pass) {
            // A pin must work during the wait. The gate stays closed.
            readers::decide(&mut pass);
        } else {
            take_next_steps(&mut pass);
        }
    }

    raise_epoch(&mut pass, view.state);
    pass.end()
}

/// Forgets the findings that this pass will make again if they still hold. A full pass judges every
/// area, and a quick pass judges only the runs.
fn forget_old_findings(pass: &mut Pass) {
    if pass.is_full() {
        pass.memory.findings.clear();
    } else {
        pass.memory
            .findings
            .retain(|area, _| !matches!(area, Area::Run(_)));
    }
}

/// Learns from the replies to the last decision's actions. The replies come before all else,
/// because the observation was made after those actions.
fn take_replies(pass: &mut Pass) {
    admission::take_replies(pass);
    lineage::take_replies(pass);
    reset::take_replies(pass);
    topics::take_replies(pass);
    restarts::take_replies(pass);
    log::take_replies(pass);
    stream::take_replies(pass);
    formers::take_replies(pass);
    ledger::take_replies(pass);
    index_settings::take_replies(pass);
    searches::take_replies(pass);
    readers::take_replies(pass);
    retirement::take_replies(pass);
    trimming::take_replies(pass);
    wait::take_replies(pass);
}

/// Lets each part ask for its next actions. The parts that can open a gap come before the runs and
/// the gate, so that neither of those two acts without knowing of the gap.
fn take_next_steps(pass: &mut Pass) {
    if pass.is_full() {
        annotations::accept_requests(pass);
        follow_source(pass);
        // A request or the source may have called for a rebuild, which names another revision.
        desired::update(pass);
        claim::check(pass);
        admission::decide(pass);

        ledger::decide(pass);
        embeddings::decide(pass);
        transform::follow_endpoint(pass);
        indices::decide(pass);
        shards::decide(pass);

        log::keep_schema_history(pass);
        topics::decide(pass);
        worker::decide(pass);
        log::watch(pass);
        connector::decide(pass);
        formers::decide(pass);
    }

    stream::decide(pass);
    spot_checks::decide(pass);
    runs::decide(pass);
    // The desired revision may have been frozen by now.
    desired::update(pass);
    readers::decide(pass);
    searches::decide(pass);
    if pass.is_full() {
        retirement::decide(pass);
        deployments::decide(pass);
        reindex::decide(pass);
        trimming::decide(pass);
    }

    wait::decide(pass);
    annotations::finish_requests(pass);
}

/// Follows what has changed in the database: its server, its tickets and its catalog.
fn follow_source(pass: &mut Pass) {
    log::take_source_fault(pass);
    let Some(source) = pass.observed.source.fresh() else {
        return;
    };
    uri::follow(pass, source);
    log::follow_tickets(pass, source);
    audit::decide(pass, source);
}

/// Raises the state's epoch if this pass has changed more than progress, and has the ledger repeat
/// the epoch.
///
/// `ledger_epoch` stands still while the ledger cannot be read. Otherwise an older copy of the
/// state could overtake the ledger's epoch, and would never be noticed.
fn raise_epoch(pass: &mut Pass, state_before: &State) {
    let sees_ledger = pass.observed.ledger.fresh().is_some();
    let is_ledger_behind = sees_ledger && pass.state.ledger_epoch < pass.state.epoch;
    let is_changed = is_ledger_behind || pass.state.differs_beyond_progress(state_before);

    if is_changed {
        pass.state.epoch += 1;
    }
    if sees_ledger {
        pass.state.ledger_epoch = pass.state.epoch;
    }
    if is_changed || pass.is_full() {
        ledger::record_state(pass);
    }
}
