//! The gate, which decides whether the alias may move to a revision.
//!
//! Machines compare, and a person judges. No approval opens the gate for an index that differs from
//! the database. But an index can be right and still surprise its readers, as when it has far fewer
//! documents than the live index. Such a cut-over waits for a person's approval.

use std::time::Duration;

use crate::{
    api::{Cutover, Policy, Span},
    operator::model::Hold,
    verify::{
        divergence::Divergence,
        forms::acceptance,
        report::Report,
        tally::{Differences, ROUTING},
    },
    wording,
};

/// A message names at most this many of the fields that differ.
const MAX_NAMED_FIELDS: usize = 8;

/// All that the gate knows of the candidate, which is the revision that waits to go live.
#[derive(Clone, Debug)]
pub struct Evidence<'a> {
    pub revision: &'a str,
    pub is_loaded: bool,
    pub has_open_gap: bool,
    pub awaits_vectors: bool,
    /// The last comparison, if it still stands and no newer one is due.
    pub report: Option<&'a Report>,
    /// The number of documents in the candidate's index, if that is known.
    pub documents: Option<i64>,
    pub rejected: i64,
    /// How long every comparison has been clean.
    pub clean_for: Duration,
    /// Whether the candidate has waited for a person or a soak since its last whole comparison.
    pub owes_final_proof: bool,
    /// Whether a marker has come all the way through that was sent after the proof, and after this
    /// revision was asked for.
    pub is_caught_up: bool,
    pub lag: Option<Duration>,
    /// Whether the candidate has been live before, on the database that readers have now.
    pub is_rollback: bool,
    pub live: LiveIndex,
    /// What in the comparison of searches needs approval, or `None` until there is that comparison.
    pub search_objections: Option<Vec<String>>,
    /// The inputs of its embeddings that no document has, unless the live index lacks them too.
    pub newly_empty_inputs: Vec<String>,
}

/// The index that readers have now.
#[derive(Clone, Debug)]
pub enum LiveIndex {
    None,
    /// The index of another revision of this pipeline.
    Own {
        index: String,
        is_of_another_database: bool,
        is_kept_current: bool,
        is_routed_alike: bool,
        documents: Option<i64>,
    },
    /// An index that another indexer has built.
    Foreign {
        index: String,
        documents: Option<i64>,
    },
}

/// Returns `Ok` if the gate is open, and otherwise the first thing that holds it closed.
pub fn decide(evidence: &Evidence, cutover: &Cutover) -> Result<(), Hold> {
    let report = require_proof(evidence, cutover)?;
    if !evidence.is_rollback {
        require_approval_and_soak(evidence, report, cutover)?;
    }

    let has_low_lag = evidence.lag.is_some_and(|lag| lag < cutover.max_lag().0);
    if !evidence.is_caught_up || !has_low_lag {
        return Err(Hold::Lag);
    }
    Ok(())
}

/// Requires that the candidate's index is whole, and proved equal to the database. Returns the
/// report of that proof.
fn require_proof<'a>(evidence: &Evidence<'a>, cutover: &Cutover) -> Result<&'a Report, Hold> {
    if !evidence.is_loaded {
        return Err(Hold::Backfill);
    }
    if evidence.has_open_gap {
        return Err(Hold::Gap);
    }
    if evidence.awaits_vectors {
        return Err(Hold::Vectors);
    }

    let report = evidence.report.ok_or(Hold::Unproved)?;
    if report.tally.own.total() > 0 {
        return Err(Hold::Differences);
    }
    let failed_checks = report.failed_checks();
    if !failed_checks.is_empty() {
        return Err(Hold::Checks(failed_checks));
    }
    if evidence.rejected > cutover.max_rejected.unwrap_or(0) {
        return Err(Hold::Rejected(evidence.rejected));
    }
    Ok(report)
}

/// Requires any approval that is needed, the end of the soak, and a new proof after either wait.
fn require_approval_and_soak(
    evidence: &Evidence,
    report: &Report,
    cutover: &Cutover,
) -> Result<(), Hold> {
    let causes = causes_for_approval(evidence, report, cutover)?;
    let soak_left = soak_left(evidence, cutover);

    if !causes.is_empty() && !cutover.approves(evidence.revision) {
        return Err(Hold::Approval { causes, soak_left });
    }
    if let Some(left) = soak_left {
        return Err(Hold::Soak { left });
    }
    if evidence.owes_final_proof {
        return Err(Hold::FinalProof);
    }
    Ok(())
}

/// Returns each reason why a person must approve the cut-over. Fails if the evidence is too thin to
/// tell, or shows a danger that no approval can settle.
fn causes_for_approval(
    evidence: &Evidence,
    report: &Report,
    cutover: &Cutover,
) -> Result<Vec<String>, Hold> {
    let mut causes = Vec::new();
    if cutover.policy == Some(Policy::Manual) {
        causes.push("the policy is Manual".to_owned());
    }

    match &evidence.live {
        LiveIndex::None => {}
        LiveIndex::Foreign { index, documents } => {
            require_comparison_with(index, report)?;
            require_same_routes(index, &report.tally.live, cutover)?;
            causes.extend(differences_from_foreign_index(
                index,
                &report.tally.live,
                cutover,
            ));
            causes.extend(shrinkage(evidence, *documents)?);
        }
        LiveIndex::Own {
            index,
            is_of_another_database,
            is_routed_alike,
            documents,
            ..
        } => {
            if *is_of_another_database {
                require_comparison_with(index, report)?;
                causes.extend(wide_divergence(report, *documents)?);
            }
            if !is_routed_alike {
                let cause = "its routing is another than the live index's, so readers that route \
                             must change with it";
                causes.push(cause.into());
            }
            causes.extend(shrinkage(evidence, *documents)?);
        }
    }

    if !matches!(evidence.live, LiveIndex::None) {
        causes.extend(evidence.search_objections.clone().ok_or(Hold::Searches)?);
        if !evidence.newly_empty_inputs.is_empty() {
            causes.push(format!(
                "none of its documents has a value at {}, which embeddings names",
                evidence.newly_empty_inputs.join(" or ")
            ));
        }
    }
    Ok(causes)
}

/// Requires that the report has looked at the index which is live now.
fn require_comparison_with(live_index: &str, report: &Report) -> Result<(), Hold> {
    if report.live_index.as_deref() != Some(live_index) {
        return Err(Hold::Unproved);
    }
    Ok(())
}

/// Requires that another indexer's index has its documents under the routes that the spec gives,
/// unless `cutover.accept` lists the routing. Readers that route would otherwise miss documents in
/// silence, which no approval can have meant.
fn require_same_routes(index: &str, live: &Differences, cutover: &Cutover) -> Result<(), Hold> {
    if let Some(misrouted) = live.fields.get(ROUTING)
        && acceptance(&cutover.accept, ROUTING, None).is_none()
    {
        return Err(Hold::Routing {
            index: index.into(),
            documents: misrouted.count,
        });
    }
    Ok(())
}

/// Describes how another indexer's index differs from the source, since readers will notice that.
fn differences_from_foreign_index(
    index: &str,
    live: &Differences,
    cutover: &Cutover,
) -> Vec<String> {
    let mut causes = Vec::new();
    if live.missing.count + live.extra.count > 0 {
        causes.push(format!(
            "{index} lacks {} of the source's documents and has {} extra",
            live.missing.count, live.extra.count
        ));
    }

    let unaccepted = unaccepted_differences(live, cutover);
    if !unaccepted.is_empty() {
        causes.push(format!(
            "{index} differs in {}, which cutover.accept does not list",
            unaccepted.join(", ")
        ));
    }
    causes
}

/// Names the differences that `cutover.accept` does not list. The first few fields that differ in
/// substance come before the differences of mere form.
fn unaccepted_differences(live: &Differences, cutover: &Cutover) -> Vec<String> {
    let mut names = Vec::new();
    for (path, field) in &live.fields {
        let is_accepted = acceptance(&cutover.accept, path, None).is_some();
        if !is_accepted && names.len() < MAX_NAMED_FIELDS {
            names.push(format!("{path} ({})", field.count));
        }
    }

    for (form, found) in &live.forms {
        let is_accepted = found
            .fields
            .keys()
            .all(|path| acceptance(&cutover.accept, path, Some(*form)).is_some());
        if !is_accepted {
            names.push(format!("the form {form:?} ({})", found.documents));
        }
    }
    names
}

/// Returns a cause for approval if the candidate's database differs widely from the live index.
fn wide_divergence(report: &Report, live_documents: Option<i64>) -> Result<Option<String>, Hold> {
    let live_documents = live_documents.ok_or(Hold::Unproved)?;
    let divergence = Divergence::of_live_index(&report.tally, live_documents);
    if divergence.is_wide() {
        let percent = divergence.percent();
        return Ok(Some(format!(
            "it is built from another database, and {percent}% of the live documents differ"
        )));
    }
    Ok(None)
}

/// Returns a cause for approval if readers would lose a tenth of their documents, or more.
fn shrinkage(evidence: &Evidence, live_documents: Option<i64>) -> Result<Option<String>, Hold> {
    let shadow = evidence.documents.ok_or(Hold::Unproved)?;
    let live = live_documents.ok_or(Hold::Unproved)?;
    if live > 0 && shadow * 10 <= live * 9 {
        return Ok(Some(format!(
            "it has {} against the live index's {live}",
            wording::documents(shadow)
        )));
    }
    Ok(None)
}

/// Returns how much of the soak is left. There is no soak unless readers have a current index to
/// use meanwhile.
fn soak_left(evidence: &Evidence, cutover: &Cutover) -> Option<Span> {
    let can_readers_wait = match evidence.live {
        LiveIndex::None => false,
        LiveIndex::Own {
            is_kept_current, ..
        } => is_kept_current,
        LiveIndex::Foreign { .. } => true,
    };
    let soak = cutover.soak.unwrap_or_default().0;
    let left = soak.saturating_sub(evidence.clean_for);

    if !can_readers_wait || left.is_zero() {
        return None;
    }
    Some(Span::rounded(left))
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::{
        api::Accepted,
        verify::{
            report::{CheckResult, CheckVerdict},
            tally::Count,
        },
    };

    fn rarely(random: &mut Rng) -> bool {
        random.u8(..8) == 0
    }

    fn report(random: &mut Rng) -> Report {
        let mut report = Report {
            live_index: (!rarely(random)).then(|| "old".into()),
            ..Report::default()
        };
        let (own, live) = (&mut report.tally.own, &mut report.tally.live);
        for count in [
            &mut own.missing,
            &mut own.extra,
            &mut own.mismatched,
            &mut live.missing,
            &mut live.extra,
        ] {
            count.count = rarely(random).into();
        }
        if random.bool() {
            live.fields.insert(
                "payment.escrow".into(),
                Count {
                    count: 1,
                    examples: vec![],
                },
            );
        }
        let verdict = [CheckVerdict::Failed, CheckVerdict::CouldNotCheck]
            .get(random.usize(..12))
            .copied()
            .unwrap_or(CheckVerdict::Passed);
        report.checks.push(CheckResult {
            name: "c".into(),
            verdict,
            detail: String::new(),
        });
        report
    }

    #[test]
    fn another_databases_index_needs_approval_once_over_a_tenth_differs() {
        for (missing, mismatched, needs_approval) in
            [(0, 0, false), (2, 6, false), (0, 11, true), (100, 0, true)]
        {
            let mut report = Report {
                live_index: Some("own".into()),
                ..Report::default()
            };
            report.tally.checked = 100;
            report.tally.live.missing.count = missing;
            report.tally.live.extra.count = missing;
            report.tally.live.mismatched.count = mismatched;
            let live = LiveIndex::Own {
                index: "own".into(),
                is_of_another_database: true,
                is_kept_current: false,
                is_routed_alike: true,
                documents: Some(100),
            };
            let evidence = Evidence {
                revision: "r1",
                is_loaded: true,
                has_open_gap: false,
                awaits_vectors: false,
                report: Some(&report),
                documents: Some(100),
                rejected: 0,
                clean_for: Duration::ZERO,
                owes_final_proof: false,
                is_caught_up: true,
                lag: Some(Duration::ZERO),
                is_rollback: false,
                live,
                search_objections: Some(Vec::new()),
                newly_empty_inputs: Vec::new(),
            };
            let unapproved = decide(&evidence, &Cutover::default());
            assert_eq!(
                matches!(unapproved, Err(Hold::Approval { .. })),
                needs_approval,
                "{unapproved:?}"
            );
            assert_eq!(
                decide(
                    &evidence,
                    &Cutover {
                        approve: Some("r1".into()),
                        ..Cutover::default()
                    }
                ),
                Ok(())
            );
        }
    }

    fn for_random_cases(property: impl Fn(&Evidence, &Cutover)) {
        let (mut random, mut opened) = (Rng::with_seed(8), 0);
        for _ in 0..50_000 {
            let random = &mut random;
            let (report, documents) = (report(random), (!rarely(random)).then_some(100));
            let lives = [
                LiveIndex::None,
                LiveIndex::Own {
                    index: "own".into(),
                    is_of_another_database: false,
                    is_kept_current: random.bool(),
                    is_routed_alike: true,
                    documents,
                },
                LiveIndex::Foreign {
                    index: "old".into(),
                    documents,
                },
            ];
            let evidence = Evidence {
                revision: "r1",
                is_loaded: !rarely(random),
                has_open_gap: rarely(random),
                awaits_vectors: rarely(random),
                report: (!rarely(random)).then_some(&report),
                documents: Some(random.i64(85..105)),
                rejected: random.i64(-5..3).max(0),
                clean_for: Duration::from_secs(random.u64(..20)),
                owes_final_proof: rarely(random),
                is_caught_up: !rarely(random),
                lag: (!rarely(random)).then(|| Duration::from_secs(random.u64(..70))),
                is_rollback: rarely(random),
                live: lives[random.usize(..3)].clone(),
                search_objections: (!rarely(random))
                    .then(|| Vec::from_iter(rarely(random).then(|| "1 search fails".into()))),
                newly_empty_inputs: Vec::new(),
            };
            let accept = ["payment", "pay", "other"][random.usize(..3)];
            let cutover = Cutover {
                policy: rarely(random).then_some(Policy::Manual),
                approve: [None, Some("r1".into()), Some("r2".into())][random.usize(..3)].clone(),
                accept: vec![Accepted {
                    field: Some(accept.into()),
                    form: None,
                    reason: "why".into(),
                }],
                soak: random.bool().then_some(Span::seconds(10)),
                max_rejected: random.bool().then_some(1),
                ..Cutover::default()
            };
            opened += usize::from(decide(&evidence, &cutover).is_ok());
            property(&evidence, &cutover);
        }
        assert!(opened > 1000, "the cases must reach an open gate");
    }

    #[test]
    fn nothing_opens_the_gate_without_a_standing_proof() {
        for_random_cases(|evidence, cutover| {
            let is_proved = evidence.is_loaded
                && !evidence.has_open_gap
                && !evidence.awaits_vectors
                && evidence.report.is_some_and(|report| {
                    report.tally.own.total() == 0
                        && report.checks[0].verdict == CheckVerdict::Passed
                })
                && evidence.rejected <= cutover.max_rejected.unwrap_or(0)
                && evidence.is_caught_up
                && evidence.lag.is_some_and(|lag| lag.as_secs() < 60);
            assert!(
                is_proved || decide(evidence, cutover).is_err(),
                "{evidence:?}"
            );
        });
    }

    #[test]
    fn readers_leave_an_index_only_once_searches_pass_or_are_approved() {
        for_random_cases(|evidence, cutover| {
            let has_readers = !matches!(evidence.live, LiveIndex::None);
            if !has_readers || evidence.is_rollback || decide(evidence, cutover).is_err() {
                return;
            }
            let objections = evidence.search_objections.as_ref().unwrap();
            assert!(
                objections.is_empty() || cutover.approve.as_deref() == Some("r1"),
                "{evidence:?}"
            );
        });
    }

    #[test]
    fn approval_settles_approval_and_nothing_else() {
        for_random_cases(|evidence, cutover| {
            let with = |approve: &str| {
                decide(
                    evidence,
                    &Cutover {
                        approve: Some(approve.into()),
                        ..cutover.clone()
                    },
                )
            };
            assert!(!matches!(with("r1"), Err(Hold::Approval { .. })));
            assert!(
                matches!(with("r2"), Err(Hold::Approval { .. })) || with("r1") == with("r2"),
                "{evidence:?}"
            );
        });
    }

    #[test]
    fn a_first_cut_over_waits_for_the_person_and_the_soak() {
        for_random_cases(|evidence, cutover| {
            let (Ok(()), false, Some(report)) = (
                decide(evidence, cutover),
                evidence.is_rollback,
                evidence.report,
            ) else {
                return;
            };
            let (is_foreign, live) = (
                matches!(evidence.live, LiveIndex::Foreign { .. }),
                &report.tally.live,
            );
            let differs = live.missing.count + live.extra.count > 0
                || (!live.fields.is_empty()
                    && cutover.accept[0].field.as_deref() != Some("payment"));
            let shrinks =
                !matches!(evidence.live, LiveIndex::None) && evidence.documents <= Some(90);
            let needs_person = cutover.policy.is_some() || (is_foreign && differs) || shrinks;
            assert!(
                !needs_person || cutover.approve.as_deref() == Some("r1"),
                "{evidence:?}"
            );
            let is_waived = matches!(
                evidence.live,
                LiveIndex::None
                    | LiveIndex::Own {
                        is_kept_current: false,
                        ..
                    }
            );
            assert!(is_waived || evidence.clean_for >= cutover.soak.unwrap_or_default().0);
            assert!(!evidence.owes_final_proof);
        });
    }
}
