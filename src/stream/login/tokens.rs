//! The bearer tokens for Kafka, which come from an identity provider or are signed for Amazon MSK.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use jiff::Timestamp;
use tokio::sync::Mutex;

use super::oauth::IdentityProvider;
use crate::{
    api::{Reason, Sasl},
    fault::Result,
    net::{
        aws::{
            Identity,
            signing::{MSK_TOKEN_LIFE, Signer},
        },
        secrets::Secrets,
    },
};

/// A bearer token. The type does not implement `Debug`, since a token is a credential.
#[derive(Clone)]
pub struct BearerToken {
    pub value: String,
    /// The SASL extensions that are sent to the broker along with the token.
    pub extensions: BTreeMap<String, String>,
    pub renew_at: Timestamp,
    pub expires_at: Timestamp,
}

impl BearerToken {
    /// Makes a token that is valid for `life` from now, and is due for renewal halfway through.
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

/// Obtains tokens, and keeps the latest so that all of a cluster's clients can share it.
pub struct TokenSource {
    issuer: Issuer,
    latest: Mutex<Option<BearerToken>>,
}

enum Issuer {
    Msk(Identity),
    OAuth(IdentityProvider),
}

impl TokenSource {
    /// Returns the source for this login, or `None` if the login takes a password instead of
    /// tokens.
    pub fn new(sasl: &Sasl, secrets: &Secrets) -> Result<Option<Self>> {
        let issuer = if let Some(aws) = &sasl.aws {
            Issuer::Msk(Identity::new(aws, secrets, Reason::KafkaRefused)?)
        } else if let Some(oauth) = &sasl.oauth {
            Issuer::OAuth(IdentityProvider::new(oauth, secrets)?)
        } else {
            return Ok(None);
        };

        Ok(Some(Self {
            issuer,
            latest: Mutex::default(),
        }))
    }

    /// Returns the latest token, after replacing it if it is due for renewal.
    pub async fn current(&self) -> Result<BearerToken> {
        let mut latest = self.latest.lock().await;
        if let Some(token) = &*latest
            && Timestamp::now() < token.renew_at
        {
            return Ok(token.clone());
        }

        let token = match &self.issuer {
            Issuer::Msk(identity) => sign_msk_token(identity).await?,
            Issuer::OAuth(provider) => request_oauth_token(provider).await?,
        };
        *latest = Some(token.clone());
        Ok(token)
    }
}

async fn sign_msk_token(identity: &Identity) -> Result<BearerToken> {
    let credentials = identity.credentials().await?;
    let signer = Signer {
        credentials: &credentials,
        region: &identity.region,
        time: SystemTime::now(),
    };
    let no_extensions = BTreeMap::new();
    Ok(BearerToken::new(
        signer.msk_token(),
        no_extensions,
        MSK_TOKEN_LIFE,
    ))
}

async fn request_oauth_token(provider: &IdentityProvider) -> Result<BearerToken> {
    let grant = provider.request_grant().await?;
    let life = grant.life();
    Ok(BearerToken::new(
        grant.access_token,
        provider.extensions(),
        life,
    ))
}
