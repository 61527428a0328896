//! The AWS credentials of a pipeline: either fixed access keys, or the credentials of a role, which
//! are renewed before they expire.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use tokio::sync::Mutex;

use super::sts::Role;
use crate::{
    api::{Aws, Reason, SecretRef},
    fault::{Fault, Result},
    net::secrets::Secrets,
};

/// A role's credentials are renewed once they have no more than this long left.
const RENEW_BEFORE_EXPIRY: Duration = Duration::from_secs(20 * 60);

pub struct Identity {
    pub region: String,
    source: CredentialSource,
}

enum CredentialSource {
    AccessKeys(Credentials),
    Role {
        role: Box<Role>,
        /// The credentials from the last time that the role was assumed.
        cached: Mutex<Option<Credentials>>,
    },
}

impl Identity {
    /// Reads the identity from the spec. `refusal_reason` is the reason of the fault that is given
    /// when AWS does not let the identity assume its role.
    pub fn new(spec: &Aws, secrets: &Secrets, refusal_reason: Reason) -> Result<Self> {
        let key_id = trimmed_value(secrets, &spec.access_key_id)?;
        let secret_key = trimmed_value(secrets, &spec.secret_access_key)?;

        let source = if let Some(arn) = &spec.role_arn {
            CredentialSource::Role {
                role: Box::new(Role::new(arn, spec, secrets, refusal_reason)?),
                cached: Mutex::default(),
            }
        } else if let (Some(key_id), Some(secret_key)) = (key_id, secret_key) {
            let session_token = trimmed_value(secrets, &spec.session_token)?;
            let keys = Credentials::new(key_id, secret_key, session_token, None, "spec");
            CredentialSource::AccessKeys(keys)
        } else {
            return Err(Fault::new(
                Reason::InvalidSpec,
                "Give aws either both access keys, or roleArn.",
            ));
        };

        Ok(Self {
            region: spec.region.clone(),
            source,
        })
    }

    /// Returns credentials to sign with. For a role, this may have to call AWS.
    pub async fn credentials(&self) -> Result<Credentials> {
        match &self.source {
            CredentialSource::AccessKeys(keys) => Ok(keys.clone()),
            CredentialSource::Role { role, cached } => role_credentials(role, cached).await,
        }
    }
}

/// Returns the cached credentials, after assuming the role again if they are about to expire.
async fn role_credentials(role: &Role, cached: &Mutex<Option<Credentials>>) -> Result<Credentials> {
    let mut cached = cached.lock().await;
    if let Some(credentials) = &*cached
        && let Some(expiry) = credentials.expiry()
        && expiry > SystemTime::now() + RENEW_BEFORE_EXPIRY
    {
        return Ok(credentials.clone());
    }

    // The SDK's future is large, and the box keeps it out of the future of every signed request.
    let credentials = Box::pin(role.assume()).await?;
    *cached = Some(credentials.clone());
    Ok(credentials)
}

fn trimmed_value(secrets: &Secrets, reference: &Option<SecretRef>) -> Result<Option<String>> {
    let value = secrets.get_optional(reference)?;
    Ok(value.map(|text| text.trim().to_owned()))
}
