//! The values of the Kubernetes Secrets that a spec refers to.
//!
//! The operator and the command line fetch the values from the Kubernetes API. The pods that the
//! operator starts read them from mounted files.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use secrecy::{ExposeSecret, SecretString};

use crate::{
    api::{Reason, SecretRef, digest},
    fault::{Fault, Result},
    net::service_account::{ServiceAccount, TOKEN_FILE},
};

const FINGERPRINT_LENGTH: usize = 12;

#[derive(Clone, Debug, Default)]
pub struct Secrets {
    values: BTreeMap<SecretRef, SecretString>,
    /// Keeps a fingerprint from being looked up in a table of common passwords.
    salt: String,
    /// The account whose token is needed for a login that names an AWS role.
    pub account: Option<ServiceAccount>,
}

impl Secrets {
    /// Fetches the referenced values from the Kubernetes API, asking for each Secret once.
    ///
    /// A missing Secret or key is not an error until [`Self::get`] is asked for it. One missing
    /// Secret therefore blocks only the service that needs it.
    pub async fn fetch(api: &Api<Secret>, references: Vec<&SecretRef>) -> Result<Self> {
        let mut secrets = Self::default();
        let mut fetched = BTreeMap::new();
        for reference in references {
            let name = &reference.secret;
            if !fetched.contains_key(name) {
                fetched.insert(name, api.get_opt(name).await?);
            }
            if let Some(secret) = &fetched[name] {
                secrets.copy_value(reference, secret);
            }
        }
        Ok(secrets)
    }

    /// Reads Secrets that are mounted as `<folder>/<secret>/<key>`. Fails if any is missing.
    pub fn mounted<'a>(
        folder: &Path,
        references: impl Iterator<Item = &'a SecretRef>,
    ) -> io::Result<Self> {
        let mut values = BTreeMap::new();
        for reference in references {
            let value = fs::read_to_string(mounted_path(folder, reference))?;
            values.insert(reference.clone(), value.into());
        }

        Ok(Self {
            values,
            salt: String::new(),
            account: Some(ServiceAccount::Mounted(folder.join(TOKEN_FILE))),
        })
    }

    /// Reads the Secrets of an optional volume, which are laid out as for [`Self::mounted`]. A
    /// missing value is not an error until [`Self::get`] is asked for it.
    pub fn mounted_optional<'a>(
        folder: &Path,
        references: impl Iterator<Item = &'a SecretRef>,
    ) -> Self {
        let present = references.filter(|reference| mounted_path(folder, reference).exists());
        Self::mounted(folder, present).unwrap_or_default()
    }

    pub fn insert(&mut self, reference: &SecretRef, value: String) {
        self.values.insert(reference.clone(), value.into());
    }

    /// Keeps a value that a command has from its environment, and returns a reference to it. Clients
    /// take their logins only as references.
    pub fn hold(&mut self, key: &str, value: String) -> SecretRef {
        let reference = SecretRef {
            secret: "environment".into(),
            key: key.into(),
        };
        self.insert(&reference, value);
        reference
    }

    /// Adds the values that only `earlier` has.
    pub fn fill_from(&mut self, earlier: &Self) {
        for (reference, value) in &earlier.values {
            if !self.values.contains_key(reference) {
                self.values.insert(reference.clone(), value.clone());
            }
        }
    }

    /// Returns the referenced value, or a fault that tells how to create the Secret.
    pub fn get(&self, reference: &SecretRef) -> Result<&str> {
        let Some(value) = self.values.get(reference) else {
            return Err(missing(reference));
        };
        // A Secret that was made from a file or by `echo` ends in a newline that nobody means.
        Ok(value.expose_secret().trim_end_matches(['\r', '\n']))
    }

    /// Returns the value for a setting that the spec may leave out. If the spec does give a
    /// reference, a missing value is a fault.
    pub fn get_optional(&self, reference: &Option<SecretRef>) -> Result<Option<&str>> {
        match reference {
            Some(reference) => Ok(Some(self.get(reference)?)),
            None => Ok(None),
        }
    }

    /// Returns a digest that changes whenever one of the referenced values does.
    pub fn fingerprint<'a>(&self, references: impl Iterator<Item = &'a SecretRef>) -> String {
        let values: Vec<Option<&str>> = references
            .map(|reference| self.get(reference).ok())
            .collect();
        digest(&(&self.salt, values), FINGERPRINT_LENGTH)
    }

    /// Keeps the referenced key of a fetched Secret. The first Secret's UID becomes the salt.
    fn copy_value(&mut self, reference: &SecretRef, secret: &Secret) {
        if self.salt.is_empty() {
            self.salt = secret.metadata.uid.clone().unwrap_or_default();
        }

        if let Some(data) = &secret.data
            && let Some(bytes) = data.get(&reference.key)
        {
            let text = String::from_utf8_lossy(&bytes.0);
            self.values.insert(reference.clone(), text.as_ref().into());
        }
    }
}

fn mounted_path(folder: &Path, reference: &SecretRef) -> PathBuf {
    folder.join(&reference.secret).join(&reference.key)
}

fn missing(reference: &SecretRef) -> Fault {
    let SecretRef { secret, key } = reference;
    let message = format!(
        "Secret {secret} is missing or has no key {key}. Create it: \
         kubectl create secret generic {secret} --from-literal={key}=..."
    );
    Fault::new(Reason::SecretMissing, message)
}
