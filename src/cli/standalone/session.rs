//! What both commands begin with: a spec that is planned against the database, and the search engine.

use std::sync::Arc;

use anyhow::{Error, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::{
    progress::{Bar, Terminal},
    source::CountedTickets,
};
use crate::{
    api::{DEFAULT_ROWS_PER_SECOND, IndexPipeline, Reason, Spec},
    cli::{
        files::{PipelineInFile, ServicesInFile},
        offline::{self, FileOptions},
        output::PageFormat,
        search_login::SearchOptions,
        transform_login::{self, TransformOptions},
    },
    document::{fields, plan::Plan},
    fault::Fault,
    protocol::work::ComparisonRules,
    search::{Engine, refusals},
    source::{Database, planner::Draft, ranges},
    sync::{
        Context,
        adapters::DatabaseSource,
        standalone::{IndexSurvey, MemoryLedger, Settings, StandaloneRun, TicketCounter},
    },
    transform::TransformService,
};

/// While one worker waits for the database, another can wait for the engine.
const WORKERS: usize = 3;

#[derive(clap::Args)]
pub struct SessionOptions {
    #[command(flatten)]
    pub input: FileOptions,
    #[command(flatten)]
    pub search: SearchOptions,
    #[command(flatten)]
    transform: TransformOptions,
    /// Read at most this many rows a second. Default: the spec's sweep.rowsPerSecond, and backfill.rowsPerSecond for a load
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..))]
    rows_per_second: Option<i32>,
    /// markdown suits a pull request
    #[arg(short, long, default_value = "text")]
    pub output: PageFormat,
}

/// How the spec's expressions are judged.
#[derive(Clone, Copy, PartialEq)]
pub enum Planning {
    /// Nothing at all is written to the database. An expression then need only give one value.
    WithoutWriting,
    /// They are judged as for a pipeline, if the login may create the temporary view that this takes.
    AsForAPipeline,
}

pub struct Connections {
    pub database: Database,
    pub engine: Engine,
}

pub struct Session<'a> {
    pub pipeline: IndexPipeline,
    pub plan: Plan,
    /// The mappings of the index that the spec describes.
    pub mappings: Value,
    pub database: &'a Database,
    pub engine: &'a Engine,
    pub tickets: Arc<TicketCounter>,
    options: &'a SessionOptions,
    transform: Option<Arc<TransformService>>,
    estimated_rows: i64,
    terminal: Arc<Terminal>,
    lasting_faults: UnboundedReceiver<Fault>,
}

impl SessionOptions {
    pub fn connect(&self) -> Result<Connections> {
        Ok(Connections {
            database: self.input.database.open_pool(WORKERS)?,
            engine: self.search.open()?,
        })
    }

    /// Reads the one pipeline that the options name.
    pub fn read_pipeline(&self, database: &Database) -> Result<PipelineInFile> {
        let services = ServicesInFile::Ignored {
            database: database.dialect().kind(),
        };
        let mut pipelines: Vec<PipelineInFile> = self
            .input
            .read_with(None, services)?
            .into_iter()
            .collect::<Result<_>>()?;
        if pipelines.len() > 1 {
            let names: Vec<String> = pipelines
                .iter()
                .map(|found| found.pipeline.name_any())
                .collect();
            bail!(
                "the file has several pipelines; choose one with --name: {}",
                names.join(", ")
            );
        }
        Ok(pipelines.remove(0))
    }
}

impl<'a> Session<'a> {
    pub async fn open(
        options: &'a SessionOptions,
        connections: &'a Connections,
        found: &PipelineInFile,
        planning: Planning,
        bar: Bar,
    ) -> Result<Self> {
        let Connections { database, engine } = connections;
        offline::require_same_kind(database, found)?;
        let spec = &found.pipeline.spec;
        let draft = draft(database, spec, planning).await?;
        let problems = offline::problems(found, &draft);
        ensure!(
            problems.is_empty(),
            "{}:\n  {}",
            found.pipeline.name_any(),
            problems.join("\n  ")
        );

        let plan = draft.plan;
        let transform = options
            .transform
            .open(spec.transform.as_ref(), None)
            .await?;
        let (terminal, lasting_faults) = Terminal::new(bar);
        Ok(Self {
            pipeline: found.pipeline.clone(),
            mappings: fields::mappings(&plan, &spec.index.mappings.clone().unwrap_or_default()),
            estimated_rows: ranges::estimated_root_rows(database, &plan).await?,
            plan,
            database,
            engine,
            tickets: Arc::default(),
            options,
            transform: transform.map(Arc::new),
            terminal: Arc::new(terminal),
            lasting_faults,
        })
    }

    pub fn spec(&self) -> &Spec {
        &self.pipeline.spec
    }

    /// Prepares a run. `spec_rate` is the spec's own limit for that kind of run, if it has one.
    pub fn run(&self, spec_rate: Option<i32>, stop: &CancellationToken) -> StandaloneRun {
        let source = DatabaseSource {
            database: self.database.clone(),
            plan: self.plan.clone(),
            tickets: CountedTickets {
                database: self.database.clone(),
                counter: self.tickets.clone(),
            },
        };
        let ledger = Arc::new(MemoryLedger::default());
        let rate = self
            .options
            .rows_per_second
            .or(spec_rate)
            .unwrap_or(DEFAULT_ROWS_PER_SECOND);
        let mut context = Context::new(
            self.plan.clone(),
            Arc::new(source),
            ledger,
            self.terminal.clone(),
        );
        if let Some(transform) = &self.transform {
            context = context.with_transform(transform.clone());
        }
        StandaloneRun {
            context,
            settings: Settings {
                workers: WORKERS,
                rows_per_second: rate.into(),
                estimated_rows: self.estimated_rows,
            },
            progress: self.terminal.clone(),
            stop: stop.clone(),
        }
    }

    /// Awaits a run, unless it meets a fault that does not pass.
    pub async fn follow<T>(&mut self, run: impl Future<Output = T>) -> Result<T> {
        let result = tokio::select! {
            result = run => Ok(result),
            Some(fault) = self.lasting_faults.recv() => Err(fault.into()),
        };
        self.terminal.clear();
        result
    }

    /// Returns the spec's rules for a comparison. No model is asked here, so vectors are not compared.
    pub fn rules(&self) -> ComparisonRules {
        let spec = self.spec();
        let mut ignore = spec.verification.ignore_fields.clone();
        ignore.extend(self.vector_fields());
        ComparisonRules {
            ignore,
            count_by: spec.verification.count_by.clone(),
            as_of: Timestamp::now().as_second(),
            ..ComparisonRules::default()
        }
    }

    pub fn vector_fields(&self) -> Vec<String> {
        self.spec()
            .embeddings
            .iter()
            .map(|embedding| embedding.field.clone())
            .collect()
    }

    /// This only searches, so it takes no other right on the index.
    pub async fn survey(&self, index: &str) -> Result<IndexSurvey> {
        let engine = self.engine.for_comparing(index).await?;
        Ok(IndexSurvey {
            watermarks: engine.searchable_watermarks(index).await?,
            documents: engine.count(index).await?,
            allows_stored_order: engine.allows_stored_order_scans(index).await?,
        })
    }
}

async fn draft(database: &Database, spec: &Spec, planning: Planning) -> Result<Draft> {
    let inspection = database.inspection();
    if planning == Planning::AsForAPipeline && inspection.can_judge_expressions().await? {
        let draft = inspection.draft(&spec.entries(), None).await?;
        return Ok(draft.without_need_to_follow());
    }
    Ok(inspection.draft_without_writing(&spec.entries()).await?)
}

/// Advice that is meant for a pipeline, each with what to say here instead.
const ADVICE: [(&str, &str); 3] = [
    ("search.url", "--search-url"),
    ("in its Secret or in --db", "in --db or DATABASE_URL"),
    (
        "`indexpipe sql` prints the grants",
        "SELECT on the spec's tables is the only grant that it needs",
    ),
];

/// A fault's advice names keys of the spec. These commands take the same things from their options.
pub fn in_terms_of_options(error: Error) -> Error {
    if let Some(fault) = error.downcast_ref::<Fault>() {
        if fault.reason.is_of_the_transform() {
            return transform_login::in_terms_of_options(fault.clone());
        }
        if fault.reason == Reason::SearchLoginFailed {
            return anyhow!(
                "the search engine refuses the login, or a privilege that it lacks. Set SEARCH_USERNAME \
                 and SEARCH_PASSWORD, or SEARCH_API_KEY, or give --aws-region. docs/audit-and-sync.md lists the \
                 privileges."
            );
        }
        if refusals::is_index_missing(fault) {
            return anyhow!(
                "the index was deleted meanwhile, perhaps by another sync; run the command again"
            );
        }
    }

    let mut message = match error.downcast_ref::<Fault>() {
        Some(fault) => fault.message.clone(),
        None => format!("{error:#}"),
    };
    for (for_a_pipeline, for_a_command) in ADVICE {
        message = message.replace(for_a_pipeline, for_a_command);
    }
    anyhow!(message)
}
