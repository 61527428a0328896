//! The conditions, from what was seen. Pure.

use std::time::Duration;

use kube::Resource;

use super::{
    gate::Hold,
    seen::{Part, View},
};
use crate::{
    api::{ByteSize, Condition, Reason, Span},
    fault::Fault,
    protocol::state::{Phase, Revision, Task},
};

/// A marker that takes longer means that the stream has stopped.
const SILENCE: Duration = Duration::from_secs(20);
/// The same, when there is a known fault to explain it.
const EXPLAINED_SILENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
enum Verdict {
    True(&'static str, String),
    False(Fault),
    Unknown(Fault),
}

impl Verdict {
    fn unless(fault: Option<Fault>, reason: &'static str, message: impl Into<String>) -> Self {
        fault.map_or_else(|| Self::True(reason, message.into()), Self::False)
    }

    fn fault(&self) -> Option<Fault> {
        match self {
            Self::True(..) => None,
            Self::False(fault) | Self::Unknown(fault) => Some(fault.clone()),
        }
    }
}

pub fn judge(view: View, previous: &[Condition]) -> Vec<Condition> {
    let ready = ready(view);
    let kstatus = ready.fault().filter(|fault| !matches!(fault.reason.as_str(), "Suspended" | "Pinned" | "Paused"));
    let kstatus = kstatus.map(|fault| {
        (
            if fault.reason.needs_person() { "Stalled" } else { "Reconciling" },
            "True",
            fault.reason.to_string(),
            fault.message,
        )
    });
    let verdicts = [
        ("Ready", ready),
        ("Serving", serving(view)),
        ("SourceValid", source_valid(view)),
        ("Capturing", capturing(view)),
        ("SlotHealthy", slot_healthy(view)),
        ("Fresh", fresh(view)),
        ("Verified", verified(view)),
    ];
    let all = verdicts.into_iter().map(|(kind, verdict)| match verdict {
        Verdict::True(reason, message) => (kind, "True", reason.to_owned(), message),
        Verdict::False(fault) => (kind, "False", fault.reason.to_string(), fault.message),
        Verdict::Unknown(fault) => (kind, "Unknown", fault.reason.to_string(), fault.message),
    });
    let condition = |(kind, status, reason, message): (&str, &str, String, String)| {
        let unchanged = previous.iter().find(|known| known.kind == kind && known.status == status);
        Condition {
            kind: kind.into(),
            status: status.into(),
            reason,
            message,
            last_transition_time: unchanged
                .map_or(super::status::to_the_second(view.now), |known| known.last_transition_time),
            observed_generation: view.pipeline.meta().generation.unwrap_or(0),
        }
    };
    all.chain(kstatus).map(condition).collect()
}

fn fault(view: View, parts: &[Part]) -> Option<Fault> {
    view.seen.first_fault(parts).cloned()
}

fn pending() -> Fault {
    Fault::new(Reason::Pending, "No revision is running yet. See Ready.")
}

/// The revision that Fresh and Verified are about: the live one, or the first while there is none.
fn subject(view: View<'_>) -> Option<&Revision> {
    view.live().filter(|live| !live.obsolete).or(view.desired())
}

fn source_valid(view: View) -> Verdict {
    let captured = view.state.revisions.iter().filter(|revision| revision.is_captured());
    let unfit = captured.into_iter().find_map(|revision| view.of(revision).unfit);
    match fault(view, &[Part::Source, Part::Spec]).or(unfit).or_else(|| fault(view, &[Part::Publication])) {
        Some(fault) if fault.reason.needs_person() => Verdict::False(fault),
        Some(fault) => Verdict::Unknown(fault),
        None if view.state.revisions.is_empty() => Verdict::Unknown(pending()),
        None => Verdict::True("Valid", "Tables, columns, replica identities and privileges fit.".into()),
    }
}

fn capturing(view: View) -> Verdict {
    let silence = view.seen.silent_since.map(|since| view.since(since)).unwrap_or_default();
    let is_starting = !view.seen.has_marker_arrived || view.state.capture.reset.is_some();
    let blocked = fault(view, &[Part::Source, Part::Topics, Part::Marker, Part::Offsets]);
    let explained = fault(view, &[Part::Slot, Part::Connector]).filter(|_| is_starting || silence > EXPLAINED_SILENCE);
    let silent = (silence > SILENCE).then(|| {
        let advice = "Unless a large transaction is passing through, look in Kafka Connect's log for connector";
        Fault::new(
            Reason::MarkersMissing,
            format!("No marker has reached Kafka for {}. {advice} {}.", Span::rounded(silence), view.names.connector()),
        )
    });
    let unconfirmed = view.unconfirmed_for().map(|time| {
let advice = "Check that every partition of the changes topic takes writes, and that Connect's offset.flush.interval.ms is 60000 or less.";
Fault::new(Reason::ChangesUnconfirmed, format!("Markers arrive, but the connector has confirmed nothing for {}. {advice}", Span::rounded(time)))
});
    let starting = is_starting.then(|| match view.state.capture.begun {
        true => Fault::new(Reason::ConnectorStarting, "Waiting for a marker to come through the connector."),
        false => pending(),
    });
    Verdict::unless(
        blocked.or(explained).or(silent).or(unconfirmed).or(starting),
        "MarkersArriving",
        "Markers reach Kafka.",
    )
}

fn slot_healthy(view: View) -> Verdict {
    if let Some(fault) = fault(view, &[Part::Source, Part::Slot]) {
        return Verdict::Unknown(fault);
    }
    let (name, budget) = (view.names.in_postgres(), view.pipeline.spec.source.postgres.wal_budget());
    let Some(slot) = view.seen.slot.as_ref().filter(|slot| !slot.lost) else {
        return match view.state.revisions.iter().any(Revision::is_running) {
            true => Verdict::False(Fault::new(
                Reason::SlotLost,
                format!(
                    "Slot {name} is gone or invalid. A new one is made once Kafka Connect answers, and a sweep follows."
                ),
            )),
            false => Verdict::Unknown(pending()),
        };
    };
    let retained = format!(
        "Slot {name} retains {} of WAL; its budget is {budget}.",
        ByteSize::whole_mebibytes(slot.retained_bytes)
    );
    let advice =
        "See Capturing, and look for a long transaction. source.postgres.slot.dropOverBudget can protect the disk.";
    match slot.retained_bytes {
        bytes if bytes >= budget.0 => Verdict::False(Fault::new(Reason::OverBudget, format!("{retained} {advice}"))),
        _ if slot.unreserved => Verdict::False(Fault::new(
            Reason::OverBudget,
            format!("{retained} That passes max_slot_wal_keep_size, so the next checkpoint loses it. See Capturing."),
        )),
        bytes if bytes >= budget.0 / 5 * 4 => Verdict::True("NearBudget", format!("{retained} {advice}")),
        _ => Verdict::True("WithinBudget", format!("Slot {name} is within its budget of {budget}.")),
    }
}

/// What keeps changes from reaching a revision's index.
fn obstacle(view: View, revision: &Revision) -> Option<Fault> {
    let seen = view.of(revision);
    let replaced = revision
        .obsolete
        .then(|| Fault::new(Reason::SourceReplaced, "The database is another one, so a new revision is being built."));
    let paused = (view.pipeline.spec.consumers == 0)
        .then(|| Fault::new(Reason::Paused, "consumers is 0, so nothing is indexed. Raise it to resume."));
    (replaced.or(fault(view, &[Part::Source])).or(seen.unfit))
        .or(fault(view, &[Part::Search]))
        .or(seen.index_fault)
        .or(capturing(view).fault())
        .or(paused)
        .or(seen.pod_trouble)
        .or(seen.trouble)
}

fn lagging(view: View, revision: &Revision) -> Option<Fault> {
    let (lag, most) = (view.lag(revision)?, view.pipeline.spec.cutover.max_lag());
    let backlog =
        view.of(revision).backlog.map_or(String::new(), |backlog| format!(", with {backlog} messages waiting"));
    let advice = "Check the indexers' pods. If the database and the search engine have room, raise consumers.";
    let cause = obstacle(view, revision).map_or(advice.into(), |fault| fault.message);
    (lag >= most.0).then(|| {
        Fault::new(
            Reason::Lagging,
            format!("Revision {} is {} behind{backlog}; maxLag is {most}. {cause}", revision.id, Span::rounded(lag)),
        )
    })
}

fn fresh(view: View) -> Verdict {
    match subject(view).filter(|revision| revision.phase == Phase::Loaded && view.lag(revision).is_some()) {
        Some(revision) => Verdict::unless(
            lagging(view, revision),
            "UpToDate",
            format!("Changes are searchable within {}.", view.pipeline.spec.cutover.max_lag()),
        ),
        None => Verdict::False(Fault::new(Reason::NotLoaded, "The backfill has not finished.")),
    }
}

fn serving(view: View) -> Verdict {
    let alias = &view.names.alias;
    match (&view.seen.live, view.live()) {
        (Some(index), Some(live)) => Verdict::unless(
            obstacle(view, live),
            "KeptCurrent",
            format!("{alias} points at {index}, which is kept current."),
        ),
        _ if view.seen.faults.contains_key(&Part::Search) => Verdict::unless(fault(view, &[Part::Search]), "", ""),
        (Some(index), None) => Verdict::False(Fault::new(
            Reason::ForeignIndex,
            format!("Readers of {alias} get {index}, which this pipeline does not keep current."),
        )),
        (None, _) => Verdict::False(Fault::new(
            Reason::NoAlias,
            format!("{alias} points at nothing until an index is whole. See Ready."),
        )),
    }
}

fn differences(revision: &str, missing: i64, extra: i64, mismatched: i64) -> Fault {
    let fix = "`indexpipe report` lists them; `indexpipe sweep` repairs them.";
    Fault::new(
        Reason::VerificationFailed,
        format!(
            "Revision {revision} differs from the source: {missing} missing, {extra} extra, {mismatched} mismatched. {fix}"
        ),
    )
}

fn failed_checks(names: &[String]) -> Fault {
    Fault::new(
        Reason::CheckFailed,
        format!("Checks failed or could not run: {}. `indexpipe report` gives their counts.", names.join(", ")),
    )
}

fn rejected(count: i64) -> Fault {
    Fault::new(
        Reason::DocumentsRejected,
        format!("{count} documents are set aside. `indexpipe rejected` says why; correct the rows or the mapping."),
    )
}

fn gap(view: View) -> Fault {
    let cause = view.state.gap.as_ref().map_or("", |gap| &gap.cause);
    Fault::new(Reason::GapOpen, format!("Changes may have been lost: {cause}. A sweep is putting that right."))
}

fn verified(view: View) -> Verdict {
    // As with `status.verification`, the last comparison is the shadow's once it has had one.
    let shadow = view.candidate().filter(|candidate| candidate.proof.is_some());
    let of_subject = subject(view).map(|revision| verified_revision(view, revision));
    match (of_subject, shadow) {
        (Some(Verdict::True(..)), Some(shadow)) => verified_revision(view, shadow),
        (verdict, _) => verdict.unwrap_or(Verdict::Unknown(pending())),
    }
}

fn verified_revision(view: View, revision: &Revision) -> Verdict {
    let (id, set_aside) = (&revision.id, view.of(revision).rejected);
    match &revision.proof {
        _ if revision.gap_until.is_some() => Verdict::False(gap(view)),
        None => Verdict::Unknown(Fault::new(
            Reason::NotYetVerified,
            format!("Revision {id} has not been compared with the source yet."),
        )),
        Some(proof) if proof.void => Verdict::False(Fault::new(
            Reason::Repaired,
            format!("A sweep repaired revision {id}, which is being compared again."),
        )),
        Some(proof) => {
            let (report, own) = (&proof.report, &proof.report.tally.own);
            let differs =
                (own.total() > 0).then(|| differences(id, own.missing.count, own.extra.count, own.mismatched.count));
            let fault = differs
                .or((!report.is_clean()).then(|| failed_checks(&report.failed_checks())))
                .or((set_aside > 0).then(|| rejected(set_aside)));
            Verdict::unless(
                fault,
                "EqualToSource",
                format!("All {} documents of revision {id} equal the source.", report.tally.checked),
            )
        }
    }
}

fn held(view: View, revision: &Revision, hold: &Hold) -> Fault {
    let id = &revision.id;
    let progress =
        super::status::progress(view, revision).map_or(String::new(), |progress| format!(": {}%", progress.percent));
    match hold {
        Hold::Backfill => Fault::new(Reason::Backfilling, format!("Loading revision {id}{progress}.")),
        Hold::Gap => gap(view),
        Hold::Unproved => Fault::new(Reason::Verifying, format!("Comparing revision {id} with the source{progress}.")),
        Hold::FinalProof => {
            Fault::new(Reason::Verifying, format!("Comparing revision {id} once more before the cut-over{progress}."))
        }
        // A sweep or a new comparison is already dealing with it.
        Hold::Differences { .. } | Hold::Checks(_)
            if revision.run.as_ref().is_some_and(|run| run.task == Task::Sweep) =>
        {
            held(view, revision, &Hold::Unproved)
        }
        Hold::Differences { missing, extra, mismatched } => differences(id, *missing, *extra, *mismatched),
        Hold::Checks(names) => failed_checks(names),
        Hold::Rejected(count) => rejected(*count),
        Hold::Approval { causes, soak_left } => {
            let soak = soak_left.map_or(String::new(), |left| format!(" The soak also has {left} to go."));
            let fix = format!("Read `indexpipe report`, then set cutover.approve: {id}.");
            Fault::new(
                Reason::AwaitingApproval,
                format!("Revision {id} equals the source, and waits because {}. {fix}{soak}", causes.join("; and ")),
            )
        }
        Hold::Soak { left } => {
            Fault::new(Reason::Soaking, format!("Revision {id} equals the source. Its soak has {left} to go."))
        }
        Hold::Lag => lagging(view, revision)
            .unwrap_or_else(|| Fault::new(Reason::CatchingUp, format!("Waiting for revision {id} to catch up."))),
    }
}

fn ready(view: View) -> Verdict {
    if view.pipeline.meta().deletion_timestamp.is_some() {
        return Verdict::False(
            fault(view, &[Part::Deletion, Part::Kubernetes])
                .unwrap_or(Fault::new(Reason::Deleting, "Removing what the pipeline made.")),
        );
    }
    let blocked = fault(view, &[Part::Kubernetes, Part::Claim, Part::Source, Part::Spec, Part::Search]);
    let suspended = (view.pipeline.spec.suspend == Some(true))
        .then(|| Fault::new(Reason::Suspended, "The spec is not carried out while suspend is true."));
    let Some(desired) = view.desired() else {
        return Verdict::False(
            blocked
                .or(suspended)
                .unwrap_or(Fault::new(Reason::Pending, format!("Planning revision {}.", view.seen.desired))),
        );
    };
    let stuck = blocked.or(view.of(desired).unfit).or(view.of(desired).index_fault);
    let undone = fault(view, &[Part::Indices, Part::Publication, Part::Deployments, Part::Alias]);
    if view.candidate().is_none() && view.seen.live.is_some() {
        let message = format!("{} serves revision {}.", view.names.alias, desired.id);
        return Verdict::unless(stuck.or(undone).or(obstacle(view, desired)), "Serving", message);
    }
    let pinned =
        view.pipeline.pin().filter(|_| !view.seen.hold.as_ref().is_some_and(|hold| matches!(hold, Hold::Backfill)));
    let pinned = pinned.map(|pin| {
        Fault::new(
            Reason::Pinned,
            format!("The alias is pinned to {pin}. Remove the pin to let revision {} through.", desired.id),
        )
    });
    // Stalled indexers show as a run that gets nowhere; the lag says why.
    let waiting = lagging(view, desired).or(fault(view, &[Part::Ledger, Part::Runs]));
    let hold =
        view.seen.hold.as_ref().unwrap_or(if desired.phase == Phase::Loaded { &Hold::Lag } else { &Hold::Backfill });
    let fault = stuck.or(suspended).or(undone).or(obstacle(view, desired)).or(pinned).or(waiting);
    Verdict::False(fault.unwrap_or_else(|| held(view, desired, hold)))
}
