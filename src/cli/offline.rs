//! The commands that need a database and no cluster.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    document::Builder,
    files::{self, Found},
    output::out,
};
use crate::{
    api::{IndexPipeline, validation},
    document::{fields, json, key::Key, types::ValueForm},
    operator::decide::limits,
    source::postgres::{
        audit::{self, Audit},
        database::Database,
        inspect,
        planner::Draft,
        publication::Publication,
        queries,
        script::{Role, Script},
        server::Server,
        uri::Uri,
    },
};

#[derive(clap::Args)]
pub struct DatabaseOptions {
    /// The database's libpq URI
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
        self.open_at(self.db.as_ref().context("name the database with --db URI, or in DATABASE_URL")?)
    }

    /// Another server under the same authority.
    pub fn open_at(&self, uri: &str) -> Result<Database> {
        let ca = self
            .ca
            .as_ref()
            .map(|path| std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display())));
        Ok(Database::new(&Uri::parse(uri, ca.transpose()?.as_deref())?, 1, "indexpipe")?)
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
    pub fn read(&self, namespace: Option<&str>) -> Result<Vec<Result<Found>>> {
        let mut found = files::read(&self.file, namespace)?;
        if let Some(name) = &self.name {
            found.retain(|found| found.as_ref().map_or(true, |found| found.pipeline.name_any() == *name));
            ensure!(!found.is_empty(), "{} has no pipeline named {name}", self.file.display());
        }
        Ok(found)
    }

    pub fn is_standard_input(&self) -> bool {
        self.file.as_os_str() == "-"
    }

    /// For commands that can do nothing with a spec that has a problem.
    async fn planned(&self, database: &Database, namespace: Option<&str>) -> Result<Vec<(IndexPipeline, Draft)>> {
        let mut planned = Vec::new();
        for found in self.read(namespace)? {
            let found = found?;
            let (draft, problems) = plan(database, &found).await?;
            ensure!(problems.is_empty(), "{}:\n  {}", found.pipeline.name_any(), problems.join("\n  "));
            planned.push((found.pipeline, draft));
        }
        Ok(planned)
    }
}

pub(super) async fn plan(database: &Database, found: &Found) -> Result<(Draft, Vec<String>)> {
    let spec = &found.pipeline.spec;
    let draft = inspect::draft(database, &spec.tables, None, ValueForm::LATEST).await?;
    let unknown =
        found.unknown_keys.iter().map(|key| format!("{key} is no key of an IndexPipeline; correct or remove it"));
    let refused = limits::setting_problems(spec).into_iter().chain(draft.problems.clone()).map(|fault| fault.message);
    let size = draft.problems.is_empty().then(|| limits::size_problem(&draft.plan, &spec.index)).flatten();
    let problems = unknown
        .chain(validation::problems(&found.pipeline))
        .chain(refused)
        .chain(size.map(|fault| fault.message))
        .collect();
    Ok((draft, problems))
}

#[derive(clap::Args)]
pub struct SqlOptions {
    #[command(flatten)]
    input: FileOptions,
    /// The role that the pipeline will log in as
    #[arg(long, default_value = "indexpipe")]
    role: String,
}

pub async fn sql(options: SqlOptions, namespace: Option<&str>) -> Result<()> {
    let database = options.input.database.open()?;
    let server = Server::read(&database).await?;
    let role = Role::read(&database, &options.role).await?;
    for (pipeline, draft) in options.input.planned(&database, namespace).await? {
        let (names, postgres) = (pipeline.names(), &pipeline.spec.source.postgres);
        let audit = Audit::read(&database, postgres, &names, &[&draft.plan]).await?;
        // The name that the operator would use is the operator's to make and to drop.
        let publication = postgres
            .publication
            .clone()
            .unwrap_or_else(|| format!("{}_dba", audit::publication_name(postgres, &names)));
        let existing = Publication::read(&database, &publication).await?;
        let script = Script {
            draft: &draft,
            audit: &audit,
            database: &server.database,
            role: &role,
            publication: &publication,
            existing: existing.as_ref(),
            clock_schema: &names.in_postgres(),
        };
        let script = script.render().map_err(|obstacle| anyhow!("{}: {obstacle}", pipeline.name_any()))?;
        let owner = names.owner();
        out(format!(
            "-- For pipeline {owner:?}. Its spec must say source.postgres.publication: {publication:?}\n{script}"
        ));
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
            planned.iter().map(|(pipeline, _)| pipeline.name_any()).collect::<Vec<_>>().join(", ")
        );
    }
    let (pipeline, draft) = planned.remove(0);
    let mappings = fields::mappings(&draft.plan, &pipeline.spec.index.mappings.unwrap_or_default());
    let builder = Builder::new(&database, draft.plan);
    let plan = &builder.layout.plan;
    // PostgreSQL reads a plain key in any spelling, such as a uuid without dashes.
    let source = match Key::new([Some(&options.id)]).filter(|_| plan.id.len() == 1 && plan.id_format.is_none()) {
        Some(key) => builder.by_key(&key).await?,
        None => builder.by_id(&options.id).await?,
    };
    let built = source.built(&options.id)?;
    let (address, document) =
        built.map_err(|absence| anyhow!("there is no document {}: {}", options.id, absence.describe(plan)))?;
    let mut members = format!("\"_id\":{},\"document\":{document},\"mappings\":{mappings}", json!(address.id));
    if plan.routing.is_some() {
        members += &format!(",\"_routing\":{}", json!(address.route));
    }
    if options.queries {
        let queries = queries::all(plan).into_iter();
        let queries: Value =
            queries.map(|query| json!({"entry": plan.nodes[query.node].name, "sql": query.sql})).collect();
        members += &format!(",\"queries\":{queries}");
    }
    out(json::pretty(&format!("{{{members}}}")));
    Ok(())
}
