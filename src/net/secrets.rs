//! The values of the Secrets that a spec refers to.

use std::{collections::BTreeMap, path::Path};

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use secrecy::{ExposeSecret, SecretString};

use crate::{
    api::{Reason, SecretRef, digest},
    fault::{Fault, Result},
    net::service_account::{ServiceAccount, TOKEN_FILE},
};

#[derive(Clone, Debug, Default)]
pub struct Secrets {
    values: BTreeMap<SecretRef, SecretString>,
    /// Keeps a fingerprint from being looked up in a table of common passwords.
    salt: String,
    /// For a login that names an AWS role.
    pub account: Option<ServiceAccount>,
}

impl Secrets {
    /// What is absent is reported by `get`, so one missing Secret blocks only the service that needs it.
    pub async fn fetch(api: &Api<Secret>, references: Vec<&SecretRef>) -> Result<Self> {
        let mut secrets = Self::default();
        let mut fetched = BTreeMap::new();
        for reference in references {
            if !fetched.contains_key(&reference.secret) {
                fetched.insert(&reference.secret, api.get_opt(&reference.secret).await?);
            }
            let Some(secret) = &fetched[&reference.secret] else {
                continue;
            };
            if secrets.salt.is_empty() {
                secrets.salt = secret.metadata.uid.clone().unwrap_or_default();
            }
            if let Some(value) = secret
                .data
                .as_ref()
                .and_then(|data| data.get(&reference.key))
            {
                secrets.values.insert(
                    reference.clone(),
                    String::from_utf8_lossy(&value.0).as_ref().into(),
                );
            }
        }
        Ok(secrets)
    }

    /// Reads Secrets that are mounted as `<folder>/<secret>/<key>`.
    pub fn mounted<'a>(
        folder: &Path,
        references: impl Iterator<Item = &'a SecretRef>,
    ) -> std::io::Result<Self> {
        let read = |reference: &SecretRef| {
            let value =
                std::fs::read_to_string(folder.join(&reference.secret).join(&reference.key))?;
            Ok((reference.clone(), value.into()))
        };
        Ok(Self {
            values: references.map(read).collect::<std::io::Result<_>>()?,
            salt: String::new(),
            account: Some(ServiceAccount::Mounted(folder.join(TOKEN_FILE))),
        })
    }

    /// The same for those of an optional volume. What is absent is reported by `get`.
    pub fn mounted_if_there<'a>(
        folder: &Path,
        references: impl Iterator<Item = &'a SecretRef>,
    ) -> Self {
        let is_there =
            |reference: &&SecretRef| folder.join(&reference.secret).join(&reference.key).exists();
        Self::mounted(folder, references.filter(is_there)).unwrap_or_default()
    }

    pub fn insert(&mut self, reference: &SecretRef, value: String) {
        self.values.insert(reference.clone(), value.into());
    }

    /// Adds the values that only `earlier` has.
    pub fn fill_from(&mut self, earlier: &Self) {
        for (reference, value) in &earlier.values {
            self.values
                .entry(reference.clone())
                .or_insert_with(|| value.clone());
        }
    }

    /// A Secret made from a file or by `echo` ends in a newline that nobody means.
    pub fn get(&self, reference: &SecretRef) -> Result<&str> {
        let SecretRef { secret, key } = reference;
        let value = self.values.get(reference).ok_or_else(|| {
            let fix = format!("kubectl create secret generic {secret} --from-literal={key}=...");
            Fault::new(
                Reason::SecretMissing,
                format!("Secret {secret} is missing or has no key {key}. Create it: {fix}"),
            )
        })?;
        Ok(value.expose_secret().trim_end_matches(['\r', '\n']))
    }

    pub fn get_optional(&self, reference: &Option<SecretRef>) -> Result<Option<&str>> {
        reference
            .as_ref()
            .map(|reference| self.get(reference))
            .transpose()
    }

    /// Changes when one of these values does.
    pub fn fingerprint<'a>(&self, references: impl Iterator<Item = &'a SecretRef>) -> String {
        digest(
            &(
                &self.salt,
                references
                    .map(|reference| self.get(reference).ok())
                    .collect::<Vec<_>>(),
            ),
            12,
        )
    }
}
