//! Asks an identity provider for an access token, by OAuth's client credentials grant.
//!
//! librdkafka can do this by itself only if it is built with libcurl.

use std::{collections::BTreeMap, time::Duration};

use reqwest::header::{AUTHORIZATION, HeaderValue};
use serde::Deserialize;

use crate::{
    api::{OAuth, Reason},
    fault::{Fault, Result},
    net::{http, secrets::Secrets},
};

const DEADLINE: Duration = Duration::from_secs(10);
/// How long a token is taken to be valid if its provider does not say.
const ASSUMED_LIFE: Duration = Duration::from_secs(300);

pub struct IdentityProvider {
    spec: OAuth,
    /// The client's id and secret, as the value of an `Authorization` header.
    authorization: HeaderValue,
    client: reqwest::Client,
}

/// The provider's answer to a request for a token.
#[derive(Deserialize)]
pub struct Grant {
    pub access_token: String,
    /// The token's life in seconds. Some providers send the number as text.
    #[serde(default)]
    expires_in: serde_json::Value,
}

impl IdentityProvider {
    pub fn new(spec: &OAuth, secrets: &Secrets) -> Result<Self> {
        let client_secret = secrets.get(&spec.client_secret)?;
        let authorization = http::basic(&spec.client_id, client_secret);
        Ok(Self {
            spec: spec.clone(),
            authorization: http::secret_header(authorization)?,
            client: http::public_client(DEADLINE)?,
        })
    }

    /// Returns the SASL extensions that the spec wants sent along with each token.
    pub fn extensions(&self) -> BTreeMap<String, String> {
        self.spec.extensions.clone().unwrap_or_default()
    }

    /// Asks the provider for a new token.
    pub async fn request_grant(&self) -> Result<Grant> {
        let mut form = vec![("grant_type", "client_credentials")];
        if let Some(scope) = &self.spec.scope {
            form.push(("scope", scope));
        }
        let request = self
            .client
            .post(&self.spec.token_url)
            .header(AUTHORIZATION, &self.authorization)
            .form(&form);

        let response = http::send(request, http::SMALL_ANSWER)
            .await
            .map_err(|cause| self.fault(&cause))?;

        let status = response.status;
        if (300..400).contains(&status) {
            return Err(self.fault(&format!("it answers {status}, and no redirect is followed")));
        }
        if !(200..300).contains(&status) {
            return Err(self.fault(&format!("it answers {status}")));
        }

        // The decoder's message is left out, since it can quote the token.
        serde_json::from_slice(&response.body).map_err(|_| self.fault("its answer is no grant"))
    }

    fn fault(&self, cause: &str) -> Fault {
        let url = &self.spec.token_url;
        Fault::new(
            Reason::KafkaRefused,
            format!("{url} gives no token: {cause}. Check kafka.sasl.oauth."),
        )
    }
}

impl Grant {
    /// Returns how long the token is valid.
    pub fn life(&self) -> Duration {
        let json = self.expires_in.to_string();
        match json.trim_matches('"').parse::<u32>() {
            Ok(seconds) => Duration::from_secs(seconds.into()),
            Err(_) => ASSUMED_LIFE,
        }
    }
}
