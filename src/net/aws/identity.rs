//! Access keys, or a role's credentials, renewed before they expire.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use tokio::sync::Mutex;

use super::sts::Role;
use crate::{
    api::{Aws, Reason},
    fault::{Fault, Result},
    net::secrets::Secrets,
};

const RENEW_BEFORE: Duration = Duration::from_secs(20 * 60);

pub struct Identity {
    pub region: String,
    source: Source,
}

enum Source {
    Keys(Credentials),
    Role {
        role: Box<Role>,
        assumed: Mutex<Option<Credentials>>,
    },
}

impl Identity {
    /// `refused` is the reason to give when AWS turns it down.
    pub fn new(spec: &Aws, secrets: &Secrets, refused: Reason) -> Result<Self> {
        let text = |reference| {
            secrets
                .get_optional(reference)
                .map(|value| value.map(|text| text.trim().to_owned()))
        };
        let source = match (
            &spec.role_arn,
            text(&spec.access_key_id)?,
            text(&spec.secret_access_key)?,
        ) {
            (Some(arn), ..) => Source::Role {
                role: Box::new(Role::new(arn, spec, secrets, refused)?),
                assumed: Mutex::default(),
            },
            (None, Some(id), Some(secret)) => Source::Keys(Credentials::new(
                id,
                secret,
                text(&spec.session_token)?,
                None,
                "spec",
            )),
            _ => {
                return Err(Fault::new(
                    Reason::InvalidSpec,
                    "Give aws either both access keys, or roleArn.",
                ));
            }
        };
        Ok(Self {
            region: spec.region.clone(),
            source,
        })
    }

    pub async fn credentials(&self) -> Result<Credentials> {
        let (role, assumed) = match &self.source {
            Source::Keys(keys) => return Ok(keys.clone()),
            Source::Role { role, assumed } => (role, assumed),
        };
        let mut assumed = assumed.lock().await;
        let lasts = |credentials: &Credentials| {
            credentials.expiry() > Some(SystemTime::now() + RENEW_BEFORE)
        };
        if let Some(credentials) = assumed.clone().filter(lasts) {
            return Ok(credentials);
        }
        Ok(assumed.insert(Box::pin(role.assume()).await?).clone())
    }
}
