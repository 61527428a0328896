//! Works out what applying one pipeline would do.

use anyhow::{Result, ensure};
use kube::ResourceExt;

use super::{
    baseline::Baseline,
    cost, edits,
    field_changes::FieldChanges,
    forecast::Forecast,
    planned_spec::PlannedSpec,
    samples::{ROWS_TRIED, Sampler},
};
use crate::{
    api::{Definition, IndexPipeline, Spec},
    cli::{files::PipelineInFile, offline, transform_login::TransformFailed},
    document::plan::Plan,
    operator::decide::limits,
    protocol::state::State,
    source::{Database, replan, retyping::Retyping},
    transform::TransformService,
};

/// Which documents a forecast is to show.
#[derive(Clone, Copy)]
pub enum WantedSamples<'a> {
    /// The documents with these ids, whether or not they change.
    Ids(&'a [String]),
    /// At most so many documents that change.
    FirstChanged(usize),
    /// None, though the user has not said so. A note tells how to get some.
    Withheld,
}

/// The clients for the transforms of the earlier spec and of the new one.
pub struct Transforms {
    pub before: Option<TransformService>,
    pub after: Option<TransformService>,
}

/// Compares a file's pipeline with its baseline. Fails if the pipeline would be refused.
pub async fn forecast(
    database: &Database,
    transforms: &Transforms,
    baseline: &Baseline,
    in_file: &PipelineInFile,
    wanted: WantedSamples<'_>,
) -> Result<Forecast> {
    let spec = &in_file.pipeline.spec;
    let draft = offline::draft(database, in_file).await?;
    let problems = offline::problems(in_file, &draft);
    ensure!(
        problems.is_empty(),
        "it would be refused:\n  {}",
        problems.join("\n  ")
    );

    let mut forecast = compare_specs(baseline, in_file, &draft.plan)?;
    let names_another_revision = forecast.revision_before.as_ref() != Some(&forecast.revision);

    let mut before = None;
    if let Some(earlier_spec) = &baseline.spec {
        let Some(earlier_plan) = plan_if_it_fits(database, earlier_spec).await? else {
            let note = "The earlier spec does not fit this database, so no fields or documents \
                        are compared.";
            forecast.notes.push(note.into());
            if forecast.rebuilds {
                let after = PlannedSpec {
                    spec,
                    plan: draft.plan,
                    transform: transforms.after.as_ref(),
                };
                let adding = add_costs(&mut forecast, database, None, &after).await;
                note_transform_failure(&mut forecast, adding, "No cost is estimated.")?;
            }
            return Ok(forecast);
        };
        before = Some(as_operator_would_run(
            baseline,
            earlier_spec,
            earlier_plan,
            transforms.before.as_ref(),
        ));
    }
    let before = before.as_ref();
    let after = as_operator_would_run(baseline, spec, draft.plan, transforms.after.as_ref());

    note_retyping(&mut forecast, baseline, &after);
    forecast.fields = FieldChanges::between(before, &after);
    if forecast.rebuilds {
        let adding = add_costs(&mut forecast, database, before, &after).await;
        note_transform_failure(&mut forecast, adding, "No cost is estimated.")?;
    }

    // A spec that names the same revision is not searched for documents that change.
    if names_another_revision || matches!(wanted, WantedSamples::Ids(_)) {
        let adding = add_samples(&mut forecast, database, before, &after, wanted).await;
        note_transform_failure(&mut forecast, adding, "No document is shown.")?;
    }
    if names_another_revision && spec.transform.is_some() {
        let note = "The transform may give other fields than those of tables.";
        forecast.notes.push(note.into());
    }
    Ok(forecast)
}

async fn add_costs(
    forecast: &mut Forecast,
    database: &Database,
    before: Option<&PlannedSpec<'_>>,
    after: &PlannedSpec<'_>,
) -> Result<()> {
    forecast.embeddings = cost::estimate(database, before, after).await?;
    Ok(())
}

/// Turns the failure of a transform into a note. A pull request comes before the deploy of its
/// code, and the rest of the forecast holds without that service.
fn note_transform_failure(forecast: &mut Forecast, result: Result<()>, effect: &str) -> Result<()> {
    match result {
        Err(error) if error.is::<TransformFailed>() => {
            forecast.notes.push(format!("{effect} {error}"));
            Ok(())
        }
        result => result,
    }
}

/// Begins a forecast with all that follows from the two specs and the operator's state.
fn compare_specs(baseline: &Baseline, in_file: &PipelineInFile, plan: &Plan) -> Result<Forecast> {
    let pipeline = &in_file.pipeline;
    let spec = &pipeline.spec;
    let mut forecast = Forecast {
        pipeline: pipeline.name_any(),
        revision_before: baseline
            .spec
            .as_ref()
            .map(|earlier| baseline.revision_id(earlier)),
        revision: baseline.revision_id(spec),
        notes: in_file.warnings.clone(),
        ..Forecast::default()
    };
    forecast.notes.extend(limits::warnings(spec));

    if forecast.revision_before.as_ref() == Some(&forecast.revision) {
        let note = pending_cutover(pipeline, &baseline.state, &forecast.revision, plan);
        forecast.notes.extend(note);
    } else if baseline.active_revision(spec).is_some() {
        forecast.is_kept = true;
    } else {
        forecast.rebuilds = true;
    }

    if let Some(earlier) = &baseline.spec {
        ensure!(
            earlier.index.alias == spec.index.alias,
            "the alias cannot change; make a second pipeline for the new name"
        );
        forecast.causes = edits::causes_of_a_rebuild(earlier, spec);
        forecast.in_place = edits::changes_in_place(earlier, spec);
        note_side_effects(&mut forecast, earlier, spec);
    }
    Ok(forecast)
}

/// Returns a note if readers do not have `revision` yet, though the file does not change the
/// revision. That is so after a column's type has changed, for example.
fn pending_cutover(
    pipeline: &IndexPipeline,
    state: &State,
    revision: &str,
    plan: &Plan,
) -> Option<String> {
    let live_index = state.held.as_deref()?;
    let live_id = pipeline.names().revision_of(live_index)?;
    let live = state.revision(live_id)?;
    if live_id == revision {
        return None;
    }

    let mut note = format!("Revision {revision} has yet to replace {live_id}, which readers get.");
    if let Some(retyping) = Retyping::between(&live.plan, plan)
        && retyping.rebuild_cause.is_some()
    {
        note += &format!(" {}", retyping.describe());
    }
    Some(note)
}

/// Adds a note for each edit that may do more than the forecast can show.
fn note_side_effects(forecast: &mut Forecast, before: &Spec, after: &Spec) {
    let notes = &mut forecast.notes;
    if before.source.access().uri != after.source.access().uri {
        notes.push("If the URI now leads to another database, that rebuilds too.".into());
    }
    if before.search.url != after.search.url {
        let note = "If search.url now leads to another cluster, the index is loaded again there.";
        notes.push(note.into());
    }
    if before.routing() != after.routing() {
        notes.push("The routing changes, so readers that route must change with it.".into());
        if forecast.rebuilds {
            notes.push("The cut-over waits for cutover.approve.".into());
        }
    }
}

/// Plans a spec, or returns `None` if the spec does not fit the database.
async fn plan_if_it_fits(database: &Database, spec: &Spec) -> Result<Option<Plan>> {
    if spec.source.kind() != database.dialect().kind() {
        return Ok(None);
    }
    let draft = database.inspection().draft(&spec.entries(), None).await?;
    if !draft.problems.is_empty() {
        return Ok(None);
    }
    Ok(Some(draft.plan))
}

/// Pairs a spec with its plan. If the spec names a revision that exists, the plan is made to render
/// its values as that revision does.
fn as_operator_would_run<'a>(
    baseline: &Baseline,
    spec: &'a Spec,
    mut plan: Plan,
    transform: Option<&'a TransformService>,
) -> PlannedSpec<'a> {
    if let Some(revision) = baseline.active_revision(spec) {
        replan::keep_rendering(&revision.plan, &mut plan);
    }
    PlannedSpec {
        spec,
        plan,
        transform,
    }
}

/// Adds what follows if the database's types are not those that the spec's running revision was
/// planned with.
fn note_retyping(forecast: &mut Forecast, baseline: &Baseline, after: &PlannedSpec) {
    let Some(running) = baseline.active_revision(after.spec) else {
        return;
    };
    let Some(retyping) = Retyping::between(&running.plan, &after.plan) else {
        return;
    };

    if retyping.rebuild_cause.is_none() {
        forecast.in_place.push(retyping.describe());
        return;
    }
    forecast.causes.push(retyping.describe());
    forecast.revision = Definition::of(after.spec, baseline.state.next_rebuilds()).revision();
    forecast.rebuilds = true;
    forecast.is_kept = false;
}

/// Adds the documents that are wanted, or a note on why none is shown.
async fn add_samples(
    forecast: &mut Forecast,
    database: &Database,
    before: Option<&PlannedSpec<'_>>,
    after: &PlannedSpec<'_>,
    wanted: WantedSamples<'_>,
) -> Result<()> {
    let sampler = Sampler::new(database, before, after);
    match wanted {
        WantedSamples::Ids(ids) => forecast.documents = sampler.by_ids(ids).await?,
        WantedSamples::FirstChanged(0) => {}
        WantedSamples::FirstChanged(count) => {
            forecast.documents = sampler.first_changed(count).await?;

            // Samples have no vectors, so they cannot show a change that is only in those.
            let keeps_vectors = before
                .is_some_and(|before| edits::embedding_changes(before.spec, after.spec).is_empty());
            if forecast.documents.is_empty() && keeps_vectors {
                forecast.notes.push(format!(
                    "No document of the first {ROWS_TRIED} rows changes. --id shows any other."
                ));
            }
        }
        WantedSamples::Withheld => {
            let note = "No row's content is shown. --samples 3 shows how some rows change.";
            forecast.notes.push(note.into());
        }
    }
    Ok(())
}
