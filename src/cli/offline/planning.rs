//! Resolves a file's pipelines against a database, and finds what is wrong with their specs.

use anyhow::{Result, ensure};
use kube::ResourceExt;

use crate::{
    api::{IndexPipeline, validation},
    cli::files::PipelineInFile,
    operator::decide::limits,
    source::{Database, planner::Draft},
};

/// A pipeline whose spec has no problem, with its plan.
pub struct PlannedPipeline {
    pub pipeline: IndexPipeline,
    pub draft: Draft,
}

/// What a command does with a plan.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    FollowingChanges,
    /// The tables then need no paths.
    ReadingOnce,
}

/// Plans every pipeline, and fails at the first that has a problem. This is for the commands that
/// can do nothing with such a pipeline.
pub async fn plan_all(
    database: &Database,
    pipelines: Vec<Result<PipelineInFile>>,
    purpose: Purpose,
) -> Result<Vec<PlannedPipeline>> {
    let mut planned = Vec::new();
    for decoded in pipelines {
        let in_file = decoded?;
        let mut draft = draft(database, &in_file).await?;
        if purpose == Purpose::ReadingOnce {
            draft = draft.without_need_to_follow();
        }
        let problems = problems(&in_file, &draft);
        ensure!(
            problems.is_empty(),
            "{}:\n  {}",
            in_file.pipeline.name_any(),
            problems.join("\n  ")
        );
        planned.push(PlannedPipeline {
            pipeline: in_file.pipeline,
            draft,
        });
    }
    Ok(planned)
}

/// Resolves a pipeline's tables against the database. [`problems`] tells whether the draft is fit
/// to run.
pub async fn draft(database: &Database, in_file: &PipelineInFile) -> Result<Draft> {
    require_same_kind(database, in_file)?;
    let entries = in_file.pipeline.spec.entries();
    Ok(database.inspection().draft(&entries, None).await?)
}

/// Fails if the pipeline is written for another kind of database.
pub fn require_same_kind(database: &Database, in_file: &PipelineInFile) -> Result<()> {
    let wanted = in_file.pipeline.spec.source.kind();
    let given = database.dialect().kind();
    ensure!(
        wanted == given,
        "{} has source.{}, and --db is {given}; give a URI of {wanted}, or choose another pipeline \
         with --name",
        in_file.pipeline.name_any(),
        wanted.key()
    );
    Ok(())
}

/// Returns all that is wrong with a pipeline's spec, given its draft plan.
pub fn problems(in_file: &PipelineInFile, draft: &Draft) -> Vec<String> {
    let mut problems = Vec::new();
    for key in &in_file.unknown_keys {
        problems.push(format!(
            "{key} is no key of an IndexPipeline; correct or remove it"
        ));
    }
    problems.extend(validation::problems(&in_file.pipeline));

    let spec = &in_file.pipeline.spec;
    let mut faults = limits::setting_problems(spec);
    if draft.problems.is_empty() {
        faults.extend(limits::plan_problems(&draft.plan, spec));
    } else {
        faults.extend(draft.problems.iter().cloned());
    }
    problems.extend(faults.into_iter().map(|fault| fault.message));
    problems
}
