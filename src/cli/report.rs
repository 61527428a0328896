//! `indexpipe report`: the three axes, for the person who decides.

use std::{collections::BTreeSet, process::ExitCode};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{
    cluster::{self, Target},
    output::{NEEDS_PERSON, PageFormat, escape, heading, number, out, table},
};
use crate::{
    api::{Accepted, Span},
    verify::{
        forms::acceptance,
        report::Report,
        tally::{Count, Differences},
    },
};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// markdown suits a pull request
    #[arg(short, long, default_value = "text")]
    output: PageFormat,
}

pub async fn run(kubernetes: &cluster::Options, options: Options) -> Result<ExitCode> {
    let located = kubernetes.locate(&options.target).await?;
    let (state, status) = (located.state().await?, located.status());
    let proof = status
        .verification
        .and_then(|verification| state.revision(&verification.revision)?.proof.as_ref());
    let proof = proof
        .context("no verification has finished yet; follow it with `indexpipe status --watch`")?;
    let (report, accept) = (&proof.report, &located.pipeline.spec.cutover.accept);
    let is_equal = report.is_clean() && report.rejected == 0 && !proof.void;
    let verdict = match () {
        () if is_equal => "equals the source",
        () if proof.void => {
            "must be compared again: a gap has opened since, or a sweep has repaired it"
        }
        () if report.tally.own.total() + report.rejected > 0 => "does NOT equal the source",
        () => "equals the source, but a check did NOT pass",
    };
    let role = if status.live.is_some_and(|live| live.index == report.index)
        && report.live_index.is_none()
    {
        "live"
    } else {
        "shadow"
    };
    out(match options.output {
        PageFormat::Json => format!("{:#}", as_json(report, is_equal, proof.void)),
        format => Page {
            report,
            accept,
            role,
            markdown: format == PageFormat::Markdown,
        }
        .render(verdict),
    });
    Ok(if is_equal {
        ExitCode::SUCCESS
    } else {
        NEEDS_PERSON.into()
    })
}

fn as_json(report: &Report, is_equal: bool, is_void: bool) -> Value {
    let side = |index: &str, found: &Differences| json!({"index": index, "missing": found.missing, "extra": found.extra, "mismatched": found.mismatched, "fields": found.fields, "forms": found.forms});
    let buckets = report.tally.buckets.iter().map(|(key, bucket)| {
        let live = report.live_index.as_ref().map(|_| bucket.source + bucket.live_surplus);
        json!({"key": key, "source": bucket.source, "own": bucket.source + bucket.own_surplus, "live": live})
    });
    json!({
        "revision": report.revision,
        "equalsSource": is_equal,
        "void": is_void,
        "startedAt": report.started_at,
        "finishedAt": report.finished_at,
        "checked": report.tally.checked,
        "rechecked": report.rechecked,
        "rejected": report.rejected,
        "own": side(&report.index, &report.tally.own),
        "live": report.live_index.as_ref().map(|index| side(index, &report.tally.live)),
        "liveSample": report.tally.live_sample,
        "buckets": buckets.collect::<Value>(),
        "aliasesLeft": report.aliases_left,
        "checks": report.checks,
        "lag": report.lag,
    })
}

struct Page<'a> {
    report: &'a Report,
    accept: &'a [Accepted],
    role: &'a str,
    markdown: bool,
}

impl Page<'_> {
    fn heading(&self, level: usize, text: &str) -> String {
        heading(self.markdown, level, text)
    }

    fn render(&self, verdict: &str) -> String {
        let (report, tally) = (self.report, &self.report.tally);
        let took = Span::rounded(
            report
                .finished_at
                .duration_since(report.started_at)
                .unsigned_abs(),
        );
        let mut summary = format!(
            "{} documents compared in {took}, at {:.0}.",
            number(tally.checked),
            report.finished_at
        );
        for (count, what) in [
            (
                report.rechecked,
                "changed documents compared again during the soak",
            ),
            (report.rejected, "documents are rejected"),
        ] {
            summary.extend((count > 0).then(|| format!(" {} {what}.", number(count))));
        }
        summary.extend(tally.live_sample.map(|sample| {
            format!(
                " The live index's figures are of a sample of {}.",
                number(sample)
            )
        }));
        let mut sides = vec![(format!("{} ({})", self.role, report.index), &tally.own)];
        sides.extend(
            report
                .live_index
                .iter()
                .map(|index| (format!("live ({index})"), &tally.live)),
        );
        let examples = |count: &Count| count.examples.join(", ");
        let presence = sides.iter().map(|(name, found)| {
            let ids = [("missing", &found.missing), ("extra", &found.extra)]
                .into_iter()
                .filter(|(_, count)| count.count > 0);
            let ids = ids
                .map(|(kind, count)| format!("{kind}: {}", examples(count)))
                .collect::<Vec<_>>()
                .join("; ");
            let is_sample = tally.live_sample.is_some() && std::ptr::eq(*found, &tally.live);
            let extra = if is_sample {
                "not checked".into()
            } else {
                number(found.extra.count)
            };
            vec![name.clone(), number(found.missing.count), extra, ids]
        });
        let values = sides
            .iter()
            .map(|(name, found)| vec![name.clone(), number(found.mismatched.count)]);
        let mut blocks = vec![
            self.heading(2, &format!("Revision {} {verdict}", report.revision)),
            summary,
        ];
        blocks.extend([
            self.heading(3, "Presence"),
            table(
                self.markdown,
                &["Against the source", "Missing", "Extra", "Examples"],
                presence,
            ),
        ]);
        blocks.extend(self.buckets());
        blocks.extend([
            self.heading(3, "Values"),
            table(
                self.markdown,
                &["Against the source", "Documents that differ"],
                values,
            ),
        ]);
        blocks.extend(self.fields());
        if !tally.live.forms.is_empty() {
            let note = "The live index says the same in these, in another form. They are not counted above.";
            blocks.extend([self.heading(3, "Form"), note.into(), self.forms()]);
        }
        if !report.aliases_left.is_empty() {
            let names = escape(self.markdown, &report.aliases_left.join(", "));
            let note =
                format!("These stay on the live index, unless index.aliases names them: {names}.");
            blocks.extend([self.heading(3, "Aliases"), note]);
        }
        blocks.extend([self.heading(3, "Lag"), self.lag()]);
        if !report.checks.is_empty() {
            let checks = report.checks.iter().map(|check| {
                vec![
                    check.name.clone(),
                    format!("{:?}", check.verdict),
                    check.detail.clone(),
                ]
            });
            blocks.extend([
                self.heading(3, "Checks"),
                table(self.markdown, &["Check", "Result", "Detail"], checks),
            ]);
        }
        blocks.join("\n\n")
    }

    fn buckets(&self) -> Option<String> {
        let header = ["Bucket", "source", self.role, "live"];
        let width = if self.report.live_index.is_some() {
            4
        } else {
            3
        };
        let rows = self.report.tally.buckets.iter().map(|(key, bucket)| {
            let counts = [0, bucket.own_surplus, bucket.live_surplus]
                .map(|surplus| number(bucket.source + surplus));
            [key.clone()]
                .into_iter()
                .chain(counts)
                .take(width)
                .collect()
        });
        (!self.report.tally.buckets.is_empty())
            .then(|| table(self.markdown, &header[..width], rows))
    }

    fn fields(&self) -> Option<String> {
        let (own, live) = (
            &self.report.tally.own.fields,
            &self.report.tally.live.fields,
        );
        let paths: BTreeSet<_> = own.keys().chain(live.keys()).collect();
        let rows = paths.iter().flat_map(|path| {
            let accepted =
                acceptance(self.accept, path, None).map(|accepted| accepted.reason.clone());
            let sides = [
                (self.role, own.get(*path), None),
                ("live", live.get(*path), accepted),
            ];
            sides.into_iter().filter_map(|(role, count, accepted)| {
                Some(vec![
                    (*path).clone(),
                    role.into(),
                    number(count?.count),
                    count?.examples.join(", "),
                    accepted.unwrap_or_default(),
                ])
            })
        });
        (!paths.is_empty()).then(|| {
            table(
                self.markdown,
                &[
                    "Field",
                    "Index",
                    "Documents",
                    "Example ids",
                    "Accepted because",
                ],
                rows,
            )
        })
    }

    fn forms(&self) -> String {
        let mut rows = Vec::new();
        for (form, found) in &self.report.tally.live.forms {
            for (path, Count { count, examples }) in &found.fields {
                let accepted = acceptance(self.accept, path, Some(*form))
                    .map(|accepted| accepted.reason.clone());
                rows.push(vec![
                    format!("{form:?}"),
                    path.clone(),
                    number(*count),
                    examples.join(", "),
                    accepted.unwrap_or_default(),
                ]);
            }
        }
        table(
            self.markdown,
            &[
                "Form",
                "Field",
                "Documents",
                "Example id",
                "Accepted because",
            ],
            rows,
        )
    }

    fn lag(&self) -> String {
        let lag = &self.report.lag;
        let mut rows = vec![match lag.p50.zip(lag.p99) {
            Some((p50, p99)) => vec![
                "Commit to searchable".into(),
                format!(
                    "p50 {p50}, p99 {p99}, over {} changes",
                    number(lag.changes as i64)
                ),
            ],
            None => vec![
                "Commit to searchable".into(),
                "no changes to measure".into(),
            ],
        }];
        rows.extend(lag.marker.map(|marker| {
            vec![
                "Oldest change not yet searchable".into(),
                format!("at most {marker}"),
            ]
        }));
        if lag.live_ahead + lag.live_behind + lag.live_never > 0 {
            let by = lag
                .live_behind_p50
                .map_or(String::new(), |p50| format!(" (p50 {p50} later)"));
            let sample = format!(
                "had {} already, got {} later{by}, and lacked {} after 10s",
                lag.live_ahead, lag.live_behind, lag.live_never
            );
            rows.push(vec!["The live index, of sampled changes".into(), sample]);
        }
        table(self.markdown, &["Measure", "Value"], rows)
    }
}
