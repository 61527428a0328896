//! The order in which a decision takes its parts.

use super::{
    aliases::readers,
    capture::{connector, reset, stream, topics, trimming, worker},
    deletion, log,
    pass::{Decision, Pass},
    proof::{ledger, runs},
    recovery,
    requests::{annotations, reindex, wait},
    revisions::{admission, deployments, embeddings, indices, retirement},
    source::{audit, formers, lineage, uri},
};
use crate::{
    operator::model::{Area, View},
    protocol::state::State,
};

pub fn decide(view: View) -> Decision {
    let mut pass = Pass::begin(view);
    let is_full = pass.is_full();
    pass.memory
        .findings
        .retain(|area, _| !is_full && !matches!(area, Area::Run(_)));
    if view.pipeline.is_deleting() {
        deletion::decide(&mut pass);
        return pass.end();
    }
    admission::name_desired(&mut pass);
    if recovery::must_wait(&mut pass) {
        return pass.end();
    }
    if is_full && recovery::is_needed(pass.view()) {
        recovery::recover(&mut pass);
    } else {
        take_replies(&mut pass);
        if lineage::must_wait(&mut pass) {
            // A pin must work meanwhile. The gate stays closed.
            readers::decide(&mut pass);
        } else {
            take_next_steps(&mut pass);
        }
    }
    raise_epoch(&mut pass, view.state);
    pass.end()
}

/// They come first, since the observation was taken after the actions that they answer.
fn take_replies(pass: &mut Pass) {
    admission::take_replies(pass);
    lineage::take_replies(pass);
    reset::take_replies(pass);

    topics::take_replies(pass);
    connector::take_replies(pass);
    log::take_replies(pass);
    stream::take_replies(pass);
    formers::take_replies(pass);
    ledger::take_replies(pass);
    indices::take_replies(pass);
    readers::take_replies(pass);
    retirement::take_replies(pass);
    trimming::take_replies(pass);
    wait::take_replies(pass);
}

/// Whatever can open a gap comes before the runs and the gate, which must not outrun one.
fn take_next_steps(pass: &mut Pass) {
    if pass.is_full() {
        annotations::take(pass);
        follow_source(pass);
        admission::name_desired(pass);
        readers::check_claim(pass);
        admission::decide(pass);
        ledger::decide(pass);
        embeddings::decide(pass);
        indices::decide(pass);
        log::keep_schema_history(pass);
        topics::decide(pass);
        worker::decide(pass);
        log::watch(pass);
        connector::decide(pass);
        formers::decide(pass);
    }
    stream::decide(pass);
    runs::decide(pass);
    admission::name_desired(pass);
    readers::decide(pass);
    if pass.is_full() {
        retirement::decide(pass);
        deployments::decide(pass);
        reindex::decide(pass);
        trimming::decide(pass);
    }
    wait::decide(pass);
    annotations::finish(pass);
}

fn follow_source(pass: &mut Pass) {
    log::take_source_fault(pass);
    let Some(source) = pass.observed.source.fresh() else {
        return;
    };
    uri::follow(pass, source);
    log::follow_tickets(pass, source);
    audit::decide(pass, source);
}

/// `ledger_epoch` stands still while the ledger cannot be read, so that an older copy cannot overtake it unnoticed.
fn raise_epoch(pass: &mut Pass, before: &State) {
    let sees_ledger = pass.observed.ledger.fresh().is_some();
    let is_ledger_behind = sees_ledger && pass.state.ledger_epoch < pass.state.epoch;
    let is_changed = is_ledger_behind || pass.state.differs_beyond_progress(before);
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
