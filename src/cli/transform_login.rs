//! Reaches a spec's transform from where a command runs, which is seldom inside the cluster.

use std::{env, fs, path::PathBuf};

use anyhow::{Context, Error, Result, ensure};
use kube::{Api, Client};

use crate::{
    api::{Tls, Transform},
    fault::Fault,
    net::{endpoint::SecretSource, secrets::Secrets},
    transform::TransformService,
};

const KEY_VARIABLE: &str = "TRANSFORM_API_KEY";

#[derive(clap::Args, Default)]
pub struct TransformOptions {
    /// Reach the spec's transform here, as through a port-forward. TRANSFORM_API_KEY can hold its key
    #[arg(
        long,
        env = "TRANSFORM_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    transform_url: Option<String>,
    /// A PEM file with the authority that signed the transform's certificate
    #[arg(long, value_name = "FILE")]
    transform_ca: Option<PathBuf>,
}

impl TransformOptions {
    pub fn has_url(&self) -> bool {
        self.transform_url.is_some()
    }

    /// Returns a client if there is a transform. With a `cluster`, the transform's Secrets are read
    /// there, unless an option or the environment stands in for them.
    pub async fn open(
        &self,
        declared: Option<&Transform>,
        cluster: Option<&Client>,
    ) -> Result<Option<TransformService>> {
        let Some(declared) = declared else {
            return Ok(None);
        };
        let mut settings = declared.clone();
        if let Some(url) = &self.transform_url {
            ensure!(
                (url.starts_with("http://") || url.starts_with("https://")) && !url.contains('@'),
                "write --transform-url as http://host:port/path, with no login"
            );
            settings.url.clone_from(url);
        }

        let key = env::var(KEY_VARIABLE).ok();
        if key.is_some() {
            settings.api_key = None;
        }
        let mut secrets = Secrets::default();
        if let Some(client) = cluster {
            let api = Api::default_namespaced(client.clone());
            secrets = Secrets::fetch(&api, settings.secrets().collect()).await?;
        } else {
            settings.api_key = None;
            settings.tls = None;
        }

        if let Some(key) = key {
            settings.api_key = Some(secrets.hold("key", key));
        }
        if let Some(path) = &self.transform_ca {
            let pem = fs::read_to_string(path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            let tls = settings.tls.get_or_insert_with(Tls::default);
            tls.ca = Some(secrets.hold("ca", pem));
        }
        Ok(Some(TransformService::new(
            &settings,
            SecretSource::Fixed(secrets),
        )))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TransformFailed(String);

/// A transform's fault names keys of the spec. A command takes the same things from its options.
pub fn in_terms_of_options(fault: Fault) -> Error {
    if !fault.reason.is_of_the_transform() {
        return fault.into();
    }
    let mut message = fault.message;
    message = message.replace("transform.url", "--transform-url");
    message = message.replace("transform.tls.ca", "--transform-ca");
    message = message.replace("transform.apiKey", KEY_VARIABLE);
    TransformFailed(message).into()
}
