//! The options that name a database, and a file of pipelines.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use kube::ResourceExt;

use crate::{
    cli::files::{self, PipelineInFile, ServicesInFile},
    source::{Database, Servers, Uri},
};

/// The name under which our sessions appear in the database.
const APPLICATION_NAME: &str = "indexpipe";

#[derive(clap::Args)]
pub struct DatabaseOptions {
    /// The database's URI, as postgresql://user:password@host/database or mysql://user:password@host/database
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, value_name = "URI")]
    db: Option<String>,
    /// A PEM file with the authority that signed the database's certificate
    #[arg(long, env = "PGSSLROOTCERT", value_name = "FILE")]
    ca: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct FileOptions {
    /// A YAML file with one or more pipelines; - is standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true)]
    file: Option<PathBuf>,
    /// Only the pipeline of this name
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    pub database: DatabaseOptions,
}

impl DatabaseOptions {
    /// Returns true if an option or the environment names a database.
    pub fn is_given(&self) -> bool {
        self.db.is_some()
    }

    /// Opens the database, with one connection.
    pub fn open(&self) -> Result<Database> {
        self.open_pool(1)
    }

    /// Opens the database for reads that run side by side.
    pub fn open_pool(&self, connections: usize) -> Result<Database> {
        Ok(self.servers(None)?.open(connections, APPLICATION_NAME)?)
    }

    /// Opens the database together with a replica, if one is given. The same authority must have
    /// signed the certificates of both.
    pub fn open_with_replica(&self, replica_uri: Option<&str>) -> Result<Database> {
        Ok(self.servers(replica_uri)?.open(1, APPLICATION_NAME)?)
    }

    fn servers(&self, replica_uri: Option<&str>) -> Result<Servers> {
        let uri = self
            .db
            .as_ref()
            .context("name the database with --db URI, or in DATABASE_URL")?;
        let kind = Uri::kind_of(uri).context(
            "the database URI does not begin with postgresql:// or mysql://; write it as \
             postgresql://user:password@host:5432/database, or \
             mysql://user:password@host:3306/database",
        )?;
        let ca = self.read_ca()?;

        let primary = Uri::parse(kind, uri, ca.as_deref())?;
        let replica = match replica_uri {
            Some(uri) => Some(Uri::parse(kind, uri, ca.as_deref()).context("--replica")?),
            None => None,
        };
        Ok(Servers { primary, replica })
    }

    fn read_ca(&self) -> Result<Option<String>> {
        let Some(path) = &self.ca else {
            return Ok(None);
        };
        let pem =
            fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Some(pem))
    }
}

impl FileOptions {
    /// Reads the file's pipelines as they are written. See [`Self::read_with`].
    pub fn read(&self, namespace: Option<&str>) -> Result<Vec<Result<PipelineInFile>>> {
        self.read_with(namespace, ServicesInFile::AsWritten)
    }

    /// Reads the file's pipelines, or only the one that `--name` chooses. An inner error stands for
    /// a pipeline that cannot be decoded.
    pub fn read_with(
        &self,
        namespace: Option<&str>,
        services: ServicesInFile,
    ) -> Result<Vec<Result<PipelineInFile>>> {
        let file = self
            .file
            .as_ref()
            .context("name a file of pipelines with -f")?;
        let mut pipelines = files::read(file, namespace, services)?;
        let Some(name) = &self.name else {
            return Ok(pipelines);
        };

        pipelines.retain(|decoded| match decoded {
            Ok(in_file) => in_file.pipeline.name_any() == *name,
            // This may be the pipeline that was meant, so its error must be seen.
            Err(_) => true,
        });
        ensure!(
            !pipelines.is_empty(),
            "{} has no pipeline named {name}",
            file.display()
        );
        Ok(pipelines)
    }

    pub fn is_standard_input(&self) -> bool {
        self.file.as_deref().is_some_and(files::is_standard_input)
    }

    /// Returns false if no file is named, which only `audit --searches` allows.
    pub fn is_given(&self) -> bool {
        self.file.is_some()
    }
}
