//! Bearer tokens for Kafka: from an identity provider, or signed for Amazon MSK.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use jiff::Timestamp;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use serde::Deserialize;
use tokio::sync::Mutex;

use crate::{
    api::{OAuth, Reason, Sasl},
    fault::{Fault, Result},
    net::{
        aws::{
            Identity,
            signing::{MSK_TOKEN_LIFE, Signer},
        },
        http,
        secrets::Secrets,
    },
};

/// For a provider that does not say.
const ASSUMED_LIFE_SECONDS: u32 = 300;

/// Has no `Debug`, since it is a credential.
#[derive(Clone)]
pub(super) struct Token {
    pub value: String,
    pub extensions: BTreeMap<String, String>,
    pub renew_at: Timestamp,
    pub expires_at: Timestamp,
}

impl Token {
    fn new(value: String, extensions: BTreeMap<String, String>, life: Duration) -> Self {
        let now = Timestamp::now();
        Self {
            value,
            extensions,
            renew_at: now + life / 2,
            expires_at: now + life,
        }
    }
}

/// Shared by a cluster's clients.
pub(super) struct Tokens {
    issuer: Issuer,
    last: Mutex<Option<Token>>,
}

enum Issuer {
    Msk(Identity),
    Provider(Provider),
}

impl Tokens {
    /// `None` for a mechanism that takes a password.
    pub fn new(sasl: &Sasl, secrets: &Secrets) -> Result<Option<Self>> {
        let issuer = match (&sasl.aws, &sasl.oauth) {
            (Some(aws), _) => Issuer::Msk(Identity::new(aws, secrets, Reason::KafkaRefused)?),
            (_, Some(oauth)) => Issuer::Provider(Provider::new(oauth, secrets)?),
            (None, None) => return Ok(None),
        };
        Ok(Some(Self {
            issuer,
            last: Mutex::default(),
        }))
    }

    pub async fn current(&self) -> Result<Token> {
        let mut last = self.last.lock().await;
        if let Some(token) = last
            .clone()
            .filter(|token| Timestamp::now() < token.renew_at)
        {
            return Ok(token);
        }
        let token = match &self.issuer {
            Issuer::Provider(provider) => provider.token().await?,
            Issuer::Msk(identity) => {
                let credentials = identity.credentials().await?;
                let signer = Signer {
                    credentials: &credentials,
                    region: &identity.region,
                    time: SystemTime::now(),
                };
                Token::new(signer.msk_token(), BTreeMap::new(), MSK_TOKEN_LIFE)
            }
        };
        Ok(last.insert(token).clone())
    }
}

/// Asked by the client credentials grant. librdkafka can do that only if it is built with libcurl.
struct Provider {
    spec: OAuth,
    authorization: HeaderValue,
    client: reqwest::Client,
}

impl Provider {
    fn new(spec: &OAuth, secrets: &Secrets) -> Result<Self> {
        let authorization = http::secret_header(http::basic(
            &spec.client_id,
            secrets.get(&spec.client_secret)?,
        ))?;
        let client = http::public_client(Duration::from_secs(10))?;
        Ok(Self {
            spec: spec.clone(),
            authorization,
            client,
        })
    }

    async fn token(&self) -> Result<Token> {
        #[derive(Deserialize)]
        struct Grant {
            access_token: String,
            /// Some providers send the number as text.
            #[serde(default)]
            expires_in: serde_json::Value,
        }
        let OAuth {
            token_url,
            scope,
            extensions,
            ..
        } = &self.spec;
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend(scope.as_deref().map(|scope| ("scope", scope)));
        let request = self
            .client
            .post(token_url)
            .header(AUTHORIZATION, &self.authorization)
            .form(&form);
        let no_token = |cause: String| {
            Fault::new(
                Reason::KafkaRefused,
                format!("{token_url} gives no token: {cause}. Check kafka.sasl.oauth."),
            )
        };
        let response = http::send(request, http::SMALL_ANSWER)
            .await
            .map_err(no_token)?;
        match response.status {
            200..300 => {}
            status @ 300..400 => {
                return Err(no_token(format!(
                    "it answers {status}, and no redirect is followed"
                )));
            }
            status => return Err(no_token(format!("it answers {status}"))),
        }
        // A decoder's message can quote the token.
        let grant: Grant = serde_json::from_slice(&response.body)
            .map_err(|_| no_token("its answer is no grant".into()))?;
        let seconds = grant.expires_in.to_string().trim_matches('"').parse();
        let life = Duration::from_secs(seconds.unwrap_or(ASSUMED_LIFE_SECONDS).into());
        Ok(Token::new(
            grant.access_token,
            extensions.clone().unwrap_or_default(),
            life,
        ))
    }
}
