//! The search engine of a command that has no cluster: its URL from an option, and its login from the
//! environment.

use std::{env, path::PathBuf};

use anyhow::{Context, Result, ensure};

use crate::{
    api::{Aws, BasicAuth, Search, SecretRef, Tls},
    net::secrets::Secrets,
    search::Engine,
};

#[derive(clap::Args)]
pub struct SearchOptions {
    /// The search engine. SEARCH_USERNAME and SEARCH_PASSWORD, or SEARCH_API_KEY, hold the login
    #[arg(long, env = "SEARCH_URL", hide_env_values = true, value_name = "URL")]
    search_url: Option<String>,
    /// A PEM file with the authority that signed the engine's certificate
    #[arg(long, value_name = "FILE")]
    search_ca: Option<PathBuf>,
    /// Sign for Amazon OpenSearch Service, with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN
    #[arg(long, value_name = "REGION")]
    aws_region: Option<String>,
}

impl SearchOptions {
    pub fn url(&self) -> Result<&str> {
        let url = self
            .search_url
            .as_deref()
            .context("name the search engine with --search-url URL, or in SEARCH_URL")?;
        ensure!(
            !url.contains('@'),
            "the search URL holds a login; put it in SEARCH_USERNAME and SEARCH_PASSWORD"
        );
        Ok(url)
    }

    pub fn open(&self) -> Result<Engine> {
        let url = self.url()?;
        ensure!(
            url.starts_with("http://") || url.starts_with("https://"),
            "the search URL does not begin with http:// or https://; write it as http://host:9200"
        );

        let mut secrets = Secrets::default();
        let mut tls = Tls::default();
        if let Some(path) = &self.search_ca {
            let pem = std::fs::read_to_string(path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            tls.ca = Some(secrets.hold("ca", pem));
        }

        let mut basic_auth = None;
        if let (Ok(username), Some(password)) = (
            env::var("SEARCH_USERNAME"),
            hold_variable(&mut secrets, "SEARCH_PASSWORD"),
        ) {
            basic_auth = Some(BasicAuth { username, password });
        }
        let search = Search {
            url: url.into(),
            tls: Some(tls),
            basic_auth,
            api_key: hold_variable(&mut secrets, "SEARCH_API_KEY"),
            aws: self.aws(&mut secrets)?,
        };
        Ok(Engine::new(&search, &secrets)?)
    }

    fn aws(&self, secrets: &mut Secrets) -> Result<Option<Aws>> {
        let Some(region) = self.aws_region.clone() else {
            return Ok(None);
        };
        let aws = Aws {
            region,
            access_key_id: hold_variable(secrets, "AWS_ACCESS_KEY_ID"),
            secret_access_key: hold_variable(secrets, "AWS_SECRET_ACCESS_KEY"),
            session_token: hold_variable(secrets, "AWS_SESSION_TOKEN"),
            role_arn: None,
            sts_url: None,
        };
        ensure!(
            aws.access_key_id.is_some() && aws.secret_access_key.is_some(),
            "--aws-region needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        );
        Ok(Some(aws))
    }
}

/// Returns `None` if the environment has no such variable.
fn hold_variable(secrets: &mut Secrets, name: &str) -> Option<SecretRef> {
    Some(secrets.hold(name, env::var(name).ok()?))
}
