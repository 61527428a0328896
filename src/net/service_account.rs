//! The ServiceAccount that a pipeline names, whose tokens AWS exchanges for a role's credentials.

use std::path::PathBuf;

use k8s_openapi::api::{authentication::v1::TokenRequest, core::v1::ServiceAccount as Account};
use kube::{Api, Client};
use serde_json::json;

use crate::{
    api::{IndexPipeline, Reason},
    fault::{Fault, Result},
};

pub const AUDIENCE: &str = "sts.amazonaws.com";
/// The token's file among a pod's mounted Secrets. No Secret can have this name.
pub const TOKEN_FILE: &str = "_aws-token";

#[derive(Clone, Debug)]
pub enum ServiceAccount {
    /// A pod's own token, which the kubelet renews.
    Mounted(PathBuf),
    /// The operator and the command line ask Kubernetes for one.
    Named {
        api: Box<Api<Account>>,
        name: String,
    },
}

impl ServiceAccount {
    pub fn of(client: &Client, pipeline: &IndexPipeline) -> Option<Self> {
        let name = pipeline.spec.indexer.service_account_name.clone()?;
        Some(Self::Named {
            api: Box::new(Api::namespaced(client.clone(), &pipeline.names().namespace)),
            name,
        })
    }

    /// Differs between any two accounts.
    pub fn id(&self) -> String {
        match self {
            Self::Mounted(file) => file.display().to_string(),
            Self::Named { api, name } => format!("{}/{name}", api.resource_url()),
        }
    }

    pub async fn token(&self) -> Result<String> {
        let missing = |message| Fault::new(Reason::SecretMissing, message);
        let (api, name) = match self {
            Self::Named { api, name } => (api, name),
            Self::Mounted(file) => {
                let token = std::fs::read_to_string(file);
                return token
                    .map_err(|error| missing(format!("Cannot read {}: {error}.", file.display())));
            }
        };
        let request = json!({"spec": {"audiences": [AUDIENCE], "expirationSeconds": 600}});
        match api
            .create_subresource::<_, TokenRequest>("token", name, &Default::default(), &request)
            .await
        {
            Ok(answer) => Ok(json!(answer)["status"]["token"]
                .as_str()
                .unwrap_or_default()
                .into()),
            Err(kube::Error::Api(refusal)) if refusal.is_not_found() => Err(missing(format!(
                "ServiceAccount {name} is missing. Create it: kubectl create serviceaccount {name}"
            ))),
            Err(error) => Err(error.into()),
        }
    }
}
