//! Whether the alias may move to a revision. Machines compare; a person judges.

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
};

#[derive(Clone, Debug)]
pub enum Live {
    None,
    Own {
        index: String,
        is_of_another_database: bool,
        is_kept_current: bool,
        is_routed_alike: bool,
        documents: Option<i64>,
    },
    Foreign {
        index: String,
        documents: Option<i64>,
    },
}

#[derive(Clone, Debug)]
pub struct Evidence<'a> {
    pub revision: &'a str,
    pub is_loaded: bool,
    pub has_open_gap: bool,
    pub awaits_vectors: bool,
    /// The last comparison, if it still stands and no newer one is due.
    pub report: Option<&'a Report>,
    pub documents: Option<i64>,
    pub rejected: i64,
    pub clean_for: Duration,
    pub owes_final_proof: bool,
    /// A marker sent after the proof, and after this revision was asked for, has come all the way through.
    pub is_caught_up: bool,
    pub lag: Option<Duration>,
    /// It has been live before, so this is a rollback.
    pub has_served: bool,
    pub live: Live,
}

pub fn decide(evidence: &Evidence, cutover: &Cutover) -> Result<(), Hold> {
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
    if !report.failed_checks().is_empty() {
        return Err(Hold::Checks(report.failed_checks()));
    }
    if evidence.rejected > cutover.max_rejected.unwrap_or(0) {
        return Err(Hold::Rejected(evidence.rejected));
    }
    if !evidence.has_served {
        judge(evidence, report, cutover)?;
    }
    if !evidence.is_caught_up || evidence.lag.is_none_or(|lag| lag >= cutover.max_lag().0) {
        return Err(Hold::Lag);
    }
    Ok(())
}

/// The part that a rollback skips.
fn judge(evidence: &Evidence, report: &Report, cutover: &Cutover) -> Result<(), Hold> {
    let mut causes = Vec::new();
    if cutover.policy == Some(Policy::Manual) {
        causes.push("the policy is Manual".to_owned());
    }
    if let Live::Foreign { index, .. } = &evidence.live {
        if report.live_index.as_ref() != Some(index) {
            return Err(Hold::Unproved);
        }
        let live = &report.tally.live;
        // Readers that route would silently miss documents, which no approval can have meant.
        if let Some(found) = live
            .fields
            .get(ROUTING)
            .filter(|_| acceptance(&cutover.accept, ROUTING, None).is_none())
        {
            return Err(Hold::Routing {
                index: index.clone(),
                documents: found.count,
            });
        }
        if live.missing.count + live.extra.count > 0 {
            causes.push(format!(
                "{index} lacks {} of the source's documents and has {} extra",
                live.missing.count, live.extra.count
            ));
        }
        let fields = unaccepted(live, cutover);
        if !fields.is_empty() {
            causes.push(format!(
                "{index} differs in {}, which cutover.accept does not list",
                fields.join(", ")
            ));
        }
    }
    if let Live::Own {
        index,
        is_of_another_database: true,
        documents,
        ..
    } = &evidence.live
    {
        if report.live_index.as_ref() != Some(index) {
            return Err(Hold::Unproved);
        }
        let divergence = Divergence::of_live_index(&report.tally, documents.ok_or(Hold::Unproved)?);
        if divergence.is_wide() {
            let percent = divergence.percent();
            causes.push(format!(
                "it is built from another database, and {percent}% of the live documents differ"
            ));
        }
    }
    if matches!(
        evidence.live,
        Live::Own {
            is_routed_alike: false,
            ..
        }
    ) {
        causes.push("its routing is another than the live index's, so readers that route must change with it".into());
    }
    if let Live::Own { documents, .. } | Live::Foreign { documents, .. } = evidence.live {
        let (shadow, live) = evidence.documents.zip(documents).ok_or(Hold::Unproved)?;
        if live > 0 && shadow * 10 <= live * 9 {
            causes.push(format!(
                "it has {shadow} documents against the live index's {live}"
            ));
        }
    }
    let soaks = matches!(
        evidence.live,
        Live::Own {
            is_kept_current: true,
            ..
        } | Live::Foreign { .. }
    );
    let left = cutover
        .soak
        .unwrap_or_default()
        .0
        .saturating_sub(evidence.clean_for);
    let soak_left = (soaks && !left.is_zero()).then(|| Span::rounded(left));
    if !causes.is_empty() && cutover.approve.as_deref() != Some(evidence.revision) {
        return Err(Hold::Approval { causes, soak_left });
    }
    match soak_left {
        Some(left) => Err(Hold::Soak { left }),
        None if evidence.owes_final_proof => Err(Hold::FinalProof),
        None => Ok(()),
    }
}

/// The first few, with substance before form.
fn unaccepted(live: &Differences, cutover: &Cutover) -> Vec<String> {
    let is_open = |path: &str, form| acceptance(&cutover.accept, path, form).is_none();
    let substance = live.fields.iter().filter(|(path, _)| is_open(path, None));
    let mut named: Vec<_> = substance
        .take(8)
        .map(|(path, field)| format!("{path} ({})", field.count))
        .collect();
    for (form, found) in &live.forms {
        if found.fields.keys().any(|path| is_open(path, Some(*form))) {
            named.push(format!("the form {form:?} ({})", found.documents));
        }
    }
    named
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
            let live = Live::Own {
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
                has_served: false,
                live,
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
                Live::None,
                Live::Own {
                    index: "own".into(),
                    is_of_another_database: false,
                    is_kept_current: random.bool(),
                    is_routed_alike: true,
                    documents,
                },
                Live::Foreign {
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
                has_served: rarely(random),
                live: lives[random.usize(..3)].clone(),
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
                evidence.has_served,
                evidence.report,
            ) else {
                return;
            };
            let (is_foreign, live) = (
                matches!(evidence.live, Live::Foreign { .. }),
                &report.tally.live,
            );
            let differs = live.missing.count + live.extra.count > 0
                || (!live.fields.is_empty()
                    && cutover.accept[0].field.as_deref() != Some("payment"));
            let shrinks = !matches!(evidence.live, Live::None) && evidence.documents <= Some(90);
            let needs_person = cutover.policy.is_some() || (is_foreign && differs) || shrinks;
            assert!(
                !needs_person || cutover.approve.as_deref() == Some("r1"),
                "{evidence:?}"
            );
            let is_waived = matches!(
                evidence.live,
                Live::None
                    | Live::Own {
                        is_kept_current: false,
                        ..
                    }
            );
            assert!(is_waived || evidence.clean_for >= cutover.soak.unwrap_or_default().0);
            assert!(!evidence.owes_final_proof);
        });
    }
}
