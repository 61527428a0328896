//! The commands that need a database and no cluster.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, anyhow, bail, ensure};
use kube::ResourceExt;

use super::{
    document,
    files::{self, Found},
    output::{Colour, out, paint},
};
use crate::{
    api::IndexPipeline,
    document::{assemble::Layout, fields, json},
    operator::decide::limits,
    source::postgres::{
        audit::{self, Audit},
        database::Database,
        fitness, inspect,
        planner::Draft,
        queries,
        script::Script,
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
    pub fn open(&self) -> Result<Database> {
        let uri = self.db.as_ref().context("name the database with --db URI, or in DATABASE_URL")?;
        let ca = self
            .ca
            .as_ref()
            .map(|path| std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display())));
        Ok(Database::new(&Uri::parse(uri, ca.transpose()?.as_deref())?, 1, "indexpipe")?)
    }
}

#[derive(clap::Args)]
struct FileOptions {
    /// A YAML file with one or more pipelines; - is standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    file: PathBuf,
    /// Only the pipeline of this name
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    database: DatabaseOptions,
}

impl FileOptions {
    fn read(&self, namespace: Option<&str>) -> Result<Vec<Result<Found>>> {
        let mut found = files::read(&self.file, namespace)?;
        if let Some(name) = &self.name {
            found.retain(|found| found.as_ref().map_or(true, |found| found.pipeline.name_any() == *name));
            ensure!(!found.is_empty(), "{} has no pipeline named {name}", self.file.display());
        }
        Ok(found)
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

async fn plan(database: &Database, found: &Found) -> Result<(Draft, Vec<String>)> {
    let spec = &found.pipeline.spec;
    let draft = inspect::draft(database, &spec.tables, None).await?;
    let unknown =
        found.unknown_keys.iter().map(|key| format!("{key} is no key of an IndexPipeline; correct or remove it"));
    let refused =
        limits::setting_problems(&spec.index).into_iter().chain(draft.problems.clone()).map(|fault| fault.message);
    let size = draft.problems.is_empty().then(|| limits::size_problem(&draft.plan, &spec.index)).flatten();
    let problems = unknown.chain(refused).chain(size.map(|fault| fault.message)).collect();
    Ok((draft, problems))
}

#[derive(clap::Args)]
pub struct CheckOptions {
    #[command(flatten)]
    input: FileOptions,
    /// Check the tables only, not the server, the role's replication rights or the publication; for a CI database
    #[arg(long)]
    schema_only: bool,
    /// A file of the columns' types as they were. A column that now has another type is a problem
    #[arg(long, value_name = "FILE")]
    types: Option<PathBuf>,
    /// Write that file in place of reading it
    #[arg(long, requires = "types")]
    write_types: bool,
}

pub async fn check(options: CheckOptions, namespace: Option<&str>) -> Result<ExitCode> {
    let (found, database) = (options.input.read(namespace)?, options.input.database.open()?);
    let server = Server::read(&database).await?;
    let recorded: BTreeMap<String, String> = match options.types.as_ref().filter(|_| !options.write_types) {
        Some(path) => serde_yaml::from_slice(
            &std::fs::read(path).with_context(|| format!("cannot read {}; --write-types makes it", path.display()))?,
        )?,
        None => BTreeMap::new(),
    };
    let (mut types, mut count) = (BTreeMap::new(), 0);
    let mut report = |problems: Vec<String>, prefix: &str| {
        count += problems.len();
        problems.iter().for_each(|problem| out(format!("{} {prefix}{problem}", paint(Colour::Red, "error:"))));
    };
    if !options.schema_only {
        report(server.problems().into_iter().map(|fault| format!("{fault} (--schema-only skips this)")).collect(), "");
    }
    for found in found {
        let Ok(found) = found.map_err(|error| report(vec![format!("{error:#}")], "")) else { continue };
        let (pipeline, name) = (&found.pipeline, found.pipeline.name_any());
        let (draft, mut problems) = plan(&database, &found).await?;
        let audit = Audit::read(&database, &pipeline.spec.source.postgres, &pipeline.names(), &[&draft.plan]).await?;
        let unfit = if options.schema_only {
            fitness::problems(&draft.plan, &audit.tables, &server.role)
        } else {
            audit.problems(&server, &draft.plan)
        };
        problems.extend(unfit.into_iter().map(|fault| fault.message));
        for (table, column) in
            draft.plan.tables.iter().flat_map(|table| table.columns.values().map(move |column| (table, column)))
        {
            let (path, now) = (format!("{}.{}", table.name, column.name), &column.declared);
            let fix = "the pipeline stops until `indexpipe rebuild`; if that is meant, run check with --write-types";
            problems.extend(
                recorded
                    .get(&path)
                    .filter(|was| *was != now)
                    .map(|was| format!("Entry {}: {path} changed from {was} to {now}, so {fix}", table.entry)),
            );
            types.insert(path, now.clone());
        }
        draft
            .warnings()
            .iter()
            .for_each(|warning| out(format!("{} {name}: {warning}", paint(Colour::Yellow, "warning:"))));
        if problems.is_empty() {
            out(format!(
                "{} {name}: {} entries over {} tables",
                paint(Colour::Green, "ok:"),
                draft.plan.nodes.len(),
                draft.plan.tables.len()
            ));
        }
        report(problems, &format!("{name}: "));
    }
    if let Some(path) = options.types.filter(|_| options.write_types && count == 0) {
        std::fs::write(&path, serde_yaml::to_string(&types)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(if count == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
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
    for (pipeline, draft) in options.input.planned(&database, namespace).await? {
        let (names, postgres) = (pipeline.names(), &pipeline.spec.source.postgres);
        let audit = Audit::read(&database, postgres, &names, &[&draft.plan]).await?;
        // The name that the operator would use is the operator's to make and to drop.
        let publication = postgres
            .publication
            .clone()
            .unwrap_or_else(|| format!("{}_dba", audit::publication_name(postgres, &names)));
        let existing = crate::source::postgres::publication::Publication::read(&database, &publication).await?;
        let script = Script {
            draft: &draft,
            tables: &audit.tables,
            database: &server.database,
            role: &options.role,
            publication: &publication,
            existing: existing.as_ref(),
            clock_schema: &names.in_postgres(),
        };
        out(format!(
            "-- For pipeline {:?}. Its spec must say source.postgres.publication: {publication:?}\n{}",
            names.owner(),
            script.render()
        ));
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct PreviewOptions {
    #[command(flatten)]
    input: FileOptions,
    /// The document's id: the key's text, or a JSON array of texts for a key of several columns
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
    let layout = Layout::new(draft.plan);
    let absent = || {
        anyhow!(
            "there is no document {}: {} has no such row, or a where or a required entry leaves it out",
            options.id,
            layout.plan.nodes[0].table
        )
    };
    let (id, document) = document::build(&database, &layout, &options.id).await?.ok_or_else(absent)?;
    let queries = queries::all(&layout.plan)
        .into_iter()
        .map(|query| serde_json::json!({"entry": layout.plan.nodes[query.node].name, "sql": query.sql}));
    let queries = if options.queries {
        format!(",\"queries\":{}", queries.collect::<serde_json::Value>())
    } else {
        String::new()
    };
    out(json::pretty(&format!(
        "{{\"_id\":{},\"document\":{document},\"mappings\":{mappings}{queries}}}",
        serde_json::json!(id)
    )));
    Ok(())
}
