//! The ServiceAccount that a pipeline names. AWS exchanges the account's tokens for the credentials
//! of a role.

use std::path::{Path, PathBuf};

use k8s_openapi::api::{authentication::v1::TokenRequest, core::v1::ServiceAccount as Account};
use kube::{Api, Client, api::PostParams};
use serde_json::json;

use crate::{
    api::{IndexPipeline, Reason},
    fault::{Fault, Result},
};

/// The audience that AWS expects a token to name.
pub const AUDIENCE: &str = "sts.amazonaws.com";
/// The name of the token's file among a pod's mounted Secrets. No Secret can have this name.
pub const TOKEN_FILE: &str = "_aws-token";

const TOKEN_LIFE_SECONDS: u32 = 600;

/// Where the account's tokens come from.
#[derive(Clone, Debug)]
pub enum ServiceAccount {
    /// A pod reads its own token from this file, which the kubelet renews.
    Mounted(PathBuf),
    /// The operator and the command line ask Kubernetes for a token.
    Named {
        api: Box<Api<Account>>,
        name: String,
    },
}

impl ServiceAccount {
    /// Returns the account that the pipeline's `indexer.serviceAccountName` names, if it names one.
    pub fn of(client: &Client, pipeline: &IndexPipeline) -> Option<Self> {
        let name = pipeline.spec.indexer.service_account_name.clone()?;
        let api = Api::namespaced(client.clone(), &pipeline.names().namespace);
        Some(Self::Named {
            api: Box::new(api),
            name,
        })
    }

    /// Returns a text that differs between any two accounts.
    pub fn id(&self) -> String {
        match self {
            Self::Mounted(file) => file.display().to_string(),
            Self::Named { api, name } => format!("{}/{name}", api.resource_url()),
        }
    }

    /// Returns a current token of the account.
    pub async fn token(&self) -> Result<String> {
        match self {
            Self::Mounted(file) => read_token(file),
            Self::Named { api, name } => request_token(api, name).await,
        }
    }
}

fn read_token(file: &Path) -> Result<String> {
    std::fs::read_to_string(file).map_err(|error| {
        let message = format!("Cannot read {}: {error}.", file.display());
        Fault::new(Reason::SecretMissing, message)
    })
}

async fn request_token(api: &Api<Account>, name: &str) -> Result<String> {
    let request = json!({
        "spec": {"audiences": [AUDIENCE], "expirationSeconds": TOKEN_LIFE_SECONDS},
    });
    let result = api
        .create_subresource::<_, TokenRequest>("token", name, &PostParams::default(), &request)
        .await;

    match result {
        Ok(response) => {
            let response = json!(response);
            let token = response["status"]["token"].as_str().unwrap_or_default();
            Ok(token.into())
        }
        Err(kube::Error::Api(refusal)) if refusal.is_not_found() => {
            let message = format!(
                "ServiceAccount {name} is missing. Create it: kubectl create serviceaccount {name}"
            );
            Err(Fault::new(Reason::SecretMissing, message))
        }
        Err(error) => Err(error.into()),
    }
}
