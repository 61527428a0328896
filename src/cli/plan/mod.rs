//! `indexpipe plan`: what applying a file would do. It changes nothing.

mod cost;
mod edits;
mod outcome;
mod samples;

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, ensure};
use kube::{Api, Client, ResourceExt};

use self::outcome::Outcome;
use super::{
    cluster::{self, Located},
    connections::SourceOptions,
    files::{self, PipelineInFile},
    offline::{self, FileOptions},
    output::{IN_PROGRESS, PageFormat, out},
};
use crate::{
    api::{Definition, IndexPipeline, Spec},
    document::{json, plan::Plan},
    operator::decide::limits,
    protocol::state::{Revision, State},
    source::{Database, replan, retyping::Retyping},
};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    input: FileOptions,
    /// Compare with the pipelines in this file, in place of those in the cluster
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Show this document; may be repeated
    #[arg(long = "id", value_name = "ID", allow_hyphen_values = true)]
    ids: Vec<String>,
    /// Without --id, how many changed documents to show, with their rows' contents [default: 3, and 0 for markdown]
    #[arg(long, value_parser = clap::value_parser!(u8).range(0..=50))]
    samples: Option<u8>,
    /// Exit 3 if a pipeline would be built or rebuilt
    #[arg(long)]
    exit_code: bool,
    /// markdown suits a pull request
    #[arg(short, long, default_value = "text")]
    output: PageFormat,
}

impl Options {
    /// Markdown is for a pull request, whose readers may have no right to the rows.
    fn samples(&self) -> usize {
        self.samples.map_or(
            if self.output == PageFormat::Markdown {
                0
            } else {
                3
            },
            usize::from,
        )
    }
}

/// What a pipeline is held against.
#[derive(Default)]
struct Baseline {
    spec: Option<Spec>,
    /// Empty unless it comes from the cluster.
    state: State,
    located: Option<Located>,
}

pub async fn run(kubernetes: &cluster::Options, options: Options) -> Result<ExitCode> {
    let namespace = kubernetes.namespace.as_deref();
    let reads_input_twice = options.input.is_standard_input()
        && options
            .from
            .as_ref()
            .is_some_and(|from| from.as_os_str() == "-");
    ensure!(
        !reads_input_twice,
        "only one of -f and --from can be standard input; name a file for the other"
    );
    let earlier = options.from.as_ref().map(|path| {
        files::read(path, namespace)?
            .into_iter()
            .collect::<Result<Vec<_>>>()
    });
    let earlier = earlier.transpose()?;
    let mut outcomes = Vec::new();
    for found in options.input.read(namespace)? {
        let found = found?;
        let baseline = match &earlier {
            Some(earlier) => in_file(earlier, &found.pipeline),
            None => in_cluster(kubernetes, &found.pipeline)
                .await
                .context("cannot compare with the cluster; --from compares with a file")?,
        };
        let database = match &baseline.located {
            Some(located) if !options.input.database.is_given() => {
                SourceOptions::default().open(located).await?
            }
            _ => options.input.database.open()?,
        };
        outcomes.push(
            outcome(&database, &baseline, &found, &options)
                .await
                .context(found.pipeline.name_any())?,
        );
    }
    out(match options.output {
        PageFormat::Json => json::pretty(&serde_json::to_string(&outcomes)?),
        format => Vec::from_iter(
            outcomes
                .iter()
                .map(|outcome| outcome.render(format == PageFormat::Markdown)),
        )
        .join("\n\n"),
    });
    let rebuilds = outcomes.iter().any(|outcome| outcome.rebuilds);
    Ok(if options.exit_code && rebuilds {
        IN_PROGRESS.into()
    } else {
        ExitCode::SUCCESS
    })
}

fn in_file(earlier: &[PipelineInFile], pipeline: &IndexPipeline) -> Baseline {
    let same = earlier
        .iter()
        .find(|found| found.pipeline.names().owner() == pipeline.names().owner());
    Baseline {
        spec: same.map(|found| found.pipeline.spec.clone()),
        ..Baseline::default()
    }
}

async fn in_cluster(kubernetes: &cluster::Options, pipeline: &IndexPipeline) -> Result<Baseline> {
    let mut config = kubernetes.config().await?;
    config.default_namespace = pipeline.namespace().unwrap_or(config.default_namespace);
    let client = Client::try_from(config)?;
    let applied = Api::<IndexPipeline>::default_namespaced(client.clone())
        .get_opt(&pipeline.name_any())
        .await?;
    let Some(pipeline) = applied else {
        return Ok(Baseline::default());
    };
    let located = Located { client, pipeline };
    let state = located.state_if_readable().await?.unwrap_or_default();
    Ok(Baseline {
        spec: Some(located.pipeline.spec.clone()),
        state,
        located: Some(located),
    })
}

async fn outcome(
    database: &Database,
    baseline: &Baseline,
    found: &PipelineInFile,
    options: &Options,
) -> Result<Outcome> {
    let (spec, state) = (&found.pipeline.spec, &baseline.state);
    let (draft, problems) = offline::plan(database, found).await?;
    ensure!(
        problems.is_empty(),
        "it would be refused:\n  {}",
        problems.join("\n  ")
    );
    let name = |spec: &Spec| Definition::of(spec, state.rebuilds).revision();
    let stored = |spec: &Spec| {
        state
            .revision(&name(spec))
            .filter(|revision| revision.is_active())
    };
    let revision_before = baseline.spec.as_ref().map(name);
    let is_other = revision_before != Some(name(spec));
    let mut outcome = Outcome {
        pipeline: found.pipeline.name_any(),
        revision_before,
        revision: name(spec),
        rebuilds: is_other && stored(spec).is_none(),
        is_kept: is_other && stored(spec).is_some(),
        causes: Vec::new(),
        in_place: Vec::new(),
        fields: Default::default(),
        embeddings: Vec::new(),
        documents: Vec::new(),
        notes: [found.warnings.clone(), limits::warnings(spec)].concat(),
    };
    if !is_other {
        outcome.notes.extend(pending_cutover(
            &found.pipeline,
            state,
            &outcome.revision,
            &draft.plan,
        ));
    }
    let mut before = None;
    if let Some(old) = &baseline.spec {
        ensure!(
            old.index.alias == spec.index.alias,
            "the alias cannot change; make a second pipeline for the new name"
        );
        outcome.causes = edits::causes_of_a_rebuild(old, spec);
        outcome.in_place = edits::changes_in_place(old, spec);
        outcome.notes.extend(notes(old, spec, outcome.rebuilds));
        match plan_if_it_fits(database, old).await? {
            Some(plan) => before = Some((old, as_rendered_by(stored(old), plan))),
            None => {
                outcome.notes.push(
                    "The earlier spec does not fit this database, so no fields or documents are compared.".into(),
                );
                if outcome.rebuilds {
                    outcome.embeddings =
                        cost::estimate(database, None, (&draft.plan, &spec.embeddings)).await?;
                }
                return Ok(outcome);
            }
        }
    }
    let after = as_rendered_by(stored(spec), draft.plan);
    if let Some(retyping) =
        stored(spec).and_then(|revision| Retyping::between(&revision.plan, &after))
    {
        outcome.note_retyping(
            &retyping,
            Definition::of(spec, state.next_rebuilds()).revision(),
        );
    }
    outcome.fields = edits::field_changes(
        before.as_ref().map(|(old, plan)| (*old, plan)),
        (spec, &after),
    );
    if outcome.rebuilds {
        let paid = before
            .as_ref()
            .map(|(old, plan)| (plan, &old.embeddings[..]));
        outcome.embeddings = cost::estimate(database, paid, (&after, &spec.embeddings)).await?;
    }
    let most = if is_other { options.samples() } else { 0 };
    outcome.documents = samples::take(
        database,
        before.as_ref().map(|(_, plan)| plan),
        &after,
        &options.ids,
        most,
    )
    .await?;
    let keeps_vectors = before
        .as_ref()
        .is_some_and(|(old, _)| edits::embedding_changes(old, spec).is_empty());
    if outcome.documents.is_empty() && most > 0 && keeps_vectors {
        outcome.note_unchanged_documents();
    }
    if is_other && most == 0 && options.samples.is_none() && options.ids.is_empty() {
        outcome
            .notes
            .push("No row's content is shown. --samples 3 shows how some rows change.".into());
    }
    Ok(outcome)
}

/// The file changes nothing, but readers do not have its revision yet, as after a column's type has changed.
fn pending_cutover(
    pipeline: &IndexPipeline,
    state: &State,
    revision: &str,
    plan: &Plan,
) -> Option<String> {
    let names = pipeline.names();
    let live = state
        .revision(names.revision_of(state.held.as_deref()?)?)
        .filter(|live| live.id.as_str() != revision)?;
    let mut note = format!(
        "Revision {revision} has yet to replace {}, which readers get.",
        live.id
    );
    let retyping =
        Retyping::between(&live.plan, plan).filter(|retyping| retyping.rebuild_cause.is_some());
    if let Some(retyping) = retyping {
        note += &format!(" {}", retyping.describe());
    }
    Some(note)
}

/// If the spec names a revision that exists, the plan renders its values as that revision does.
fn as_rendered_by(revision: Option<&Revision>, mut plan: Plan) -> Plan {
    if let Some(revision) = revision {
        replan::keep_rendering(&revision.plan, &mut plan);
    }
    plan
}

async fn plan_if_it_fits(database: &Database, spec: &Spec) -> Result<Option<Plan>> {
    if spec.source.kind() != database.dialect().kind() {
        return Ok(None);
    }
    let draft = database.inspection().draft(&spec.tables, None).await?;
    Ok(draft.problems.is_empty().then_some(draft.plan))
}

fn notes(before: &Spec, after: &Spec, rebuilds: bool) -> Vec<String> {
    let is_rerouted = before.routing() != after.routing();
    let notes = [
        (
            before.source.access().uri != after.source.access().uri,
            "If the URI now leads to another database, that rebuilds too.",
        ),
        (
            before.search.url != after.search.url,
            "If search.url now leads to another cluster, the index is loaded again there.",
        ),
        (
            is_rerouted,
            "The routing changes, so readers that route must change with it.",
        ),
        (
            is_rerouted && rebuilds,
            "The cut-over waits for cutover.approve.",
        ),
    ];
    notes
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, note)| note.into())
        .collect()
}
