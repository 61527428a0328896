//! The commands that need a database and no cluster.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    document::Builder,
    files::{self, PipelineInFile, Services},
    output::out,
};
use crate::{
    api::{Embedding, IndexPipeline, validation},
    document::{embedding, fields, json, key::Key},
    operator::decide::limits,
    search::creation::{Flavour, vector_mapping},
    source::{Database, Servers, Uri, planner::Draft},
};

#[derive(clap::Args)]
pub struct DatabaseOptions {
    /// The database's URI, as postgresql://user:password@host/database or mysql://user:password@host/database
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, value_name = "URI")]
    db: Option<String>,
    /// A PEM file with the authority that signed the database's certificate
    #[arg(long, env = "PGSSLROOTCERT", value_name = "FILE")]
    ca: Option<PathBuf>,
}

impl DatabaseOptions {
    pub fn is_given(&self) -> bool {
        self.db.is_some()
    }

    pub fn open(&self) -> Result<Database> {
        self.open_with(None)
    }

    /// The replica is under the same authority.
    pub fn open_with(&self, replica: Option<&str>) -> Result<Database> {
        Ok(self.servers(replica)?.open(1, "indexpipe")?)
    }

    /// Opens the database for reads that run side by side.
    pub fn open_pool(&self, connections: usize) -> Result<Database> {
        Ok(self.servers(None)?.open(connections, "indexpipe")?)
    }

    fn servers(&self, replica: Option<&str>) -> Result<Servers> {
        let uri = self
            .db
            .as_ref()
            .context("name the database with --db URI, or in DATABASE_URL")?;
        let kind = Uri::kind_of(uri).context("the database URI does not begin with postgresql:// or mysql://; write it as postgresql://user:password@host:5432/database, or mysql://user:password@host:3306/database")?;
        let read = |path: &PathBuf| {
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let ca = self.ca.as_ref().map(read).transpose()?;
        let primary = Uri::parse(kind, uri, ca.as_deref())?;
        let replica = replica
            .map(|uri| Uri::parse(kind, uri, ca.as_deref()))
            .transpose()
            .context("--replica")?;
        Ok(Servers { primary, replica })
    }
}

#[derive(clap::Args)]
pub(super) struct FileOptions {
    /// A YAML file with one or more pipelines; - is standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    file: PathBuf,
    /// Only the pipeline of this name
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    pub database: DatabaseOptions,
}

impl FileOptions {
    pub fn read(&self, namespace: Option<&str>) -> Result<Vec<Result<PipelineInFile>>> {
        self.read_with(namespace, Services::AsWritten)
    }

    pub fn read_with(
        &self,
        namespace: Option<&str>,
        services: Services,
    ) -> Result<Vec<Result<PipelineInFile>>> {
        let mut found = files::read_with(&self.file, namespace, services)?;
        if let Some(name) = &self.name {
            found.retain(|found| {
                found
                    .as_ref()
                    .map_or(true, |found| found.pipeline.name_any() == *name)
            });
            ensure!(
                !found.is_empty(),
                "{} has no pipeline named {name}",
                self.file.display()
            );
        }
        Ok(found)
    }

    pub fn is_standard_input(&self) -> bool {
        self.file.as_os_str() == "-"
    }

    /// For commands that can do nothing with a spec that has a problem.
    async fn planned(
        &self,
        database: &Database,
        namespace: Option<&str>,
    ) -> Result<Vec<(IndexPipeline, Draft)>> {
        let mut planned = Vec::new();
        for found in self.read(namespace)? {
            let found = found?;
            let (draft, problems) = plan(database, &found).await?;
            ensure!(
                problems.is_empty(),
                "{}:\n  {}",
                found.pipeline.name_any(),
                problems.join("\n  ")
            );
            planned.push((found.pipeline, draft));
        }
        Ok(planned)
    }
}

pub(super) async fn plan(
    database: &Database,
    found: &PipelineInFile,
) -> Result<(Draft, Vec<String>)> {
    require_same_kind(database, found)?;
    let draft = database
        .inspection()
        .draft(&found.pipeline.spec.tables, None)
        .await?;
    let problems = problems(found, &draft);
    Ok((draft, problems))
}

pub(super) fn require_same_kind(database: &Database, found: &PipelineInFile) -> Result<()> {
    let wanted = found.pipeline.spec.source.kind();
    let given = database.dialect().kind();
    ensure!(
        wanted == given,
        "{} has source.{}, and --db is {given}; give a URI of {wanted}, or choose another pipeline with --name",
        found.pipeline.name_any(),
        wanted.key()
    );
    Ok(())
}

/// Returns all that is wrong with a pipeline's spec, given its draft plan.
pub(super) fn problems(found: &PipelineInFile, draft: &Draft) -> Vec<String> {
    let spec = &found.pipeline.spec;
    let unknown = found
        .unknown_keys
        .iter()
        .map(|key| format!("{key} is no key of an IndexPipeline; correct or remove it"));
    let refused = limits::setting_problems(spec)
        .into_iter()
        .chain(draft.problems.clone())
        .map(|fault| fault.message);
    let of_the_plan = if draft.problems.is_empty() {
        limits::plan_problems(&draft.plan, spec)
    } else {
        Vec::new()
    };
    unknown
        .chain(validation::problems(&found.pipeline))
        .chain(refused)
        .chain(of_the_plan.into_iter().map(|fault| fault.message))
        .collect()
}

#[derive(clap::Args)]
pub struct SqlOptions {
    #[command(flatten)]
    input: FileOptions,
    /// The role or user that the pipeline will log in as
    #[arg(long, visible_alias = "user", default_value = "indexpipe")]
    role: String,
}

pub async fn sql(options: SqlOptions, namespace: Option<&str>) -> Result<()> {
    let database = options.input.database.open()?;
    for (pipeline, draft) in options.input.planned(&database, namespace).await? {
        let script = database.script(&pipeline, &draft, &options.role).await?;
        out(script.map_err(|obstacle| anyhow!("{}: {obstacle}", pipeline.name_any()))?);
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct PreviewOptions {
    #[command(flatten)]
    input: FileOptions,
    /// The document's id. Without idFormat: the key's text, or a JSON array of texts for a key of several columns
    #[arg(long, allow_hyphen_values = true)]
    id: String,
    /// Print the queries too
    #[arg(long)]
    queries: bool,
}

pub async fn preview(options: PreviewOptions, namespace: Option<&str>) -> Result<()> {
    let database = options.input.database.open()?;
    let mut planned = options.input.planned(&database, namespace).await?;
    if planned.len() > 1 {
        bail!(
            "the file has several pipelines; choose one with --name: {}",
            planned
                .iter()
                .map(|(pipeline, _)| pipeline.name_any())
                .collect::<Vec<_>>()
                .join(", ")
        );
    }
    let (pipeline, draft) = planned.remove(0);
    let mappings = fields::mappings(
        &draft.plan,
        &pipeline.spec.index.mappings.clone().unwrap_or_default(),
    );
    let builder = Builder::new(&database, draft.plan);
    let plan = &builder.layout.plan;
    // The database reads a plain key in any spelling, such as a uuid without dashes.
    let source = match Key::new([Some(&options.id)])
        .filter(|_| plan.id.len() == 1 && plan.id_format.is_none())
    {
        Some(key) => builder.by_key(&key).await?,
        None => builder.by_id(&options.id).await?,
    };
    let built = source.built(&options.id)?;
    let (address, document) = built.map_err(|absence| {
        anyhow!(
            "there is no document {}: {}",
            options.id,
            absence.describe(plan)
        )
    })?;
    let mut members = format!(
        "\"_id\":{},\"document\":{document},\"mappings\":{mappings}",
        json!(address.id)
    );
    if plan.routing.is_some() {
        members += &format!(",\"_routing\":{}", json!(address.route));
    }
    if !pipeline.spec.embeddings.is_empty() {
        let embeddings = pipeline
            .spec
            .embeddings
            .iter()
            .map(|one| (&one.field, describe(one, &document, &mappings)));
        members += &format!(",\"embeddings\":{}", Value::from_iter(embeddings));
    }
    if options.queries {
        let queries = database.dialect().queries(plan).into_iter();
        let queries: Value = queries
            .map(|query| json!({"entry": plan.nodes[query.node].name, "sql": query.sql}))
            .collect();
        members += &format!(",\"queries\":{queries}");
    }
    out(json::pretty(&format!("{{{members}}}")));
    Ok(())
}

/// The text that would be sent, and the field's mapping on each engine.
fn describe(embedding: &Embedding, document: &str, mappings: &Value) -> Value {
    let given = fields::property(&mut mappings.clone(), &embedding.field).take();
    json!({
        "text": embedding::text(embedding, document),
        "opensearch": vector_mapping(Flavour::OpenSearch, embedding, &given),
        "elasticsearch": vector_mapping(Flavour::Elasticsearch, embedding, &given),
    })
}
