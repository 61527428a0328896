//! `indexpipe plan`, which shows what applying a file would do. It changes nothing.
//!
//! Each pipeline of the file is held against its `baseline`, in the cluster or in an earlier file.
//! `predict` makes a `forecast` from that, and `page` writes the forecast as text.

mod baseline;
mod cost;
mod edits;
mod field_changes;
mod forecast;
mod page;
mod planned_spec;
mod predict;
mod samples;

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, ensure};
use kube::ResourceExt;

use self::{
    baseline::Baseline,
    forecast::Forecast,
    predict::{Transforms, WantedSamples},
};
use super::{
    cluster::{self, connections::SourceOptions},
    files::{self, PipelineInFile, ServicesInFile},
    offline::FileOptions,
    output::{IN_PROGRESS, PageFormat, out},
    transform_login::TransformOptions,
};
use crate::{api::Transform, document::json, source::Database};

const DEFAULT_SAMPLES: usize = 3;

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
    #[command(flatten)]
    transform: TransformOptions,
}

pub async fn run(kubernetes: &cluster::Options, options: Options) -> Result<ExitCode> {
    let namespace = kubernetes.namespace.as_deref();
    let earlier_pipelines = options.read_earlier_file(namespace)?;

    let mut forecasts = Vec::new();
    for decoded in options.input.read(namespace)? {
        let in_file = decoded?;
        let baseline = match &earlier_pipelines {
            Some(earlier) => Baseline::in_file(earlier, &in_file.pipeline),
            None => Baseline::in_cluster(kubernetes, &in_file.pipeline)
                .await
                .context("cannot compare with the cluster; --from compares with a file")?,
        };
        let database = options.open_database(&baseline).await?;
        let transforms = options.open_transforms(&baseline, &in_file).await?;
        let forecast = predict::forecast(
            &database,
            &transforms,
            &baseline,
            &in_file,
            options.wanted_samples(),
        )
        .await
        .context(in_file.pipeline.name_any())?;
        forecasts.push(forecast);
    }
    out(render(&forecasts, options.output)?);

    let rebuilds = forecasts.iter().any(|forecast| forecast.rebuilds);
    if options.exit_code && rebuilds {
        return Ok(IN_PROGRESS.into());
    }
    Ok(ExitCode::SUCCESS)
}

impl Options {
    /// Reads the pipelines of `--from`, if that is given.
    fn read_earlier_file(&self, namespace: Option<&str>) -> Result<Option<Vec<PipelineInFile>>> {
        let Some(path) = &self.from else {
            return Ok(None);
        };
        let reads_input_twice = self.input.is_standard_input() && files::is_standard_input(path);
        ensure!(
            !reads_input_twice,
            "only one of -f and --from can be standard input; name a file for the other"
        );

        let decoded = files::read(path, namespace, ServicesInFile::AsWritten)?;
        let pipelines = decoded.into_iter().collect::<Result<_>>()?;
        Ok(Some(pipelines))
    }

    /// Opens the database of `--db`, or else that of the pipeline in the cluster.
    async fn open_database(&self, baseline: &Baseline) -> Result<Database> {
        match &baseline.located {
            Some(located) if !self.input.database.is_given() => {
                SourceOptions::default().open(located).await
            }
            _ => self.input.database.open(),
        }
    }

    /// Opens the transforms of the earlier spec and of the file's.
    async fn open_transforms(
        &self,
        baseline: &Baseline,
        in_file: &PipelineInFile,
    ) -> Result<Transforms> {
        let before = baseline
            .spec
            .as_ref()
            .and_then(|spec| spec.transform.as_ref());
        let after = in_file.pipeline.spec.transform.as_ref();
        let cluster = baseline.located.as_ref().map(|located| &located.client);

        // The file may come from anybody's pull request, and must not lead the cluster's Secrets to
        // an address of its choosing.
        let keeps_endpoint = before.map(Transform::endpoint) == after.map(Transform::endpoint);
        let cluster_for_file = if keeps_endpoint || self.transform.has_url() {
            cluster
        } else {
            None
        };
        Ok(Transforms {
            before: self.transform.open(before, cluster).await?,
            after: self.transform.open(after, cluster_for_file).await?,
        })
    }

    fn wanted_samples(&self) -> WantedSamples<'_> {
        if !self.ids.is_empty() {
            return WantedSamples::Ids(&self.ids);
        }
        match self.samples {
            Some(count) => WantedSamples::FirstChanged(count.into()),
            // Markdown is for a pull request, whose readers may have no right to the rows.
            None if self.output == PageFormat::Markdown => WantedSamples::Withheld,
            None => WantedSamples::FirstChanged(DEFAULT_SAMPLES),
        }
    }
}

fn render(forecasts: &[Forecast], format: PageFormat) -> Result<String> {
    if format == PageFormat::Json {
        return Ok(json::pretty(&serde_json::to_string(forecasts)?));
    }
    let pages: Vec<String> = forecasts
        .iter()
        .map(|forecast| page::render(forecast, format))
        .collect();
    Ok(pages.join("\n\n"))
}
