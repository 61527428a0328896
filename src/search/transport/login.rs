//! The headers with which a request logs in to the search engine.

use std::time::SystemTime;

use elasticsearch::http::{
    Url,
    headers::{AUTHORIZATION, HeaderMap, HeaderValue},
};

use super::request::Request;
use crate::{
    api::{Reason, Search},
    fault::Result,
    net::{
        aws::{Identity, signing::Signer},
        http,
        secrets::Secrets,
    },
};

/// What Amazon OpenSearch Service is called in a signature.
const AWS_SERVICE: &str = "es";

pub enum Login {
    None,
    /// The value of the `Authorization` header.
    Header(HeaderValue),
    /// Each request is signed.
    Aws(Identity),
}

impl Login {
    pub fn new(spec: &Search, secrets: &Secrets) -> Result<Self> {
        if let Some(aws) = &spec.aws {
            return Ok(Self::Aws(Identity::new(
                aws,
                secrets,
                Reason::SearchLoginFailed,
            )?));
        }
        let authorization = match (&spec.basic_auth, &spec.api_key) {
            (Some(auth), _) => http::basic(&auth.username, secrets.get(&auth.password)?),
            (None, Some(key)) => format!("ApiKey {}", secrets.get(key)?),
            (None, None) => return Ok(Self::None),
        };
        Ok(Self::Header(http::secret_header(authorization)?))
    }

    pub async fn add_headers(
        &self,
        headers: &mut HeaderMap,
        request: &Request<'_>,
        url: &Url,
    ) -> Result<()> {
        match self {
            Self::None => {}
            Self::Header(value) => {
                headers.insert(AUTHORIZATION, value.clone());
            }
            Self::Aws(identity) => {
                let credentials = identity.credentials().await?;
                let signer = Signer {
                    credentials: &credentials,
                    region: &identity.region,
                    time: SystemTime::now(),
                };
                let body = request.body.as_deref().unwrap_or_default();
                for (name, value) in signer.headers(AWS_SERVICE, &request.method_name(), url, body)
                {
                    headers.insert(name, http::secret_header(value)?);
                }
            }
        }
        Ok(())
    }
}
