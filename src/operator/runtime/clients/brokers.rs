//! Shares Kafka clients between pipelines.
//!
//! Each Kafka client has threads of its own, so pipelines with the same settings and credentials
//! use the same clients.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use tokio::sync::Mutex;

use crate::{
    api::{Kafka, digest},
    fault::Result,
    net::{secrets::Secrets, service_account::ServiceAccount},
    stream::{Admin, Cluster, Outbox, unblock},
};

/// The clients for one Kafka cluster, under one login.
pub struct Broker {
    pub cluster: Cluster,
    pub admin: Admin,
    pub outbox: Outbox,
}

/// The clients that some pipeline still uses, by a digest of their settings and credentials.
#[derive(Default)]
pub struct Brokers(Mutex<BTreeMap<String, Weak<Broker>>>);

impl Brokers {
    /// Returns the clients for these settings, and makes them unless another pipeline has them.
    pub async fn get(&self, spec: &Kafka, secrets: &Secrets) -> Result<Arc<Broker>> {
        let key = sharing_key(spec, secrets)?;

        let mut shared = self.0.lock().await;
        shared.retain(|_, broker| broker.strong_count() > 0);
        if let Some(broker) = shared.get(&key).and_then(Weak::upgrade) {
            return Ok(broker);
        }

        let cluster = Cluster::new(spec, secrets)?;
        let broker = Arc::new(unblock(move || connect(cluster)).await?);
        shared.insert(key, Arc::downgrade(&broker));
        Ok(broker)
    }
}

/// Returns a digest that is the same for two pipelines only if they may share their clients.
fn sharing_key(spec: &Kafka, secrets: &Secrets) -> Result<String> {
    let mut credentials = Vec::new();
    for reference in spec.secrets() {
        credentials.push(secrets.get(reference)?);
    }
    // The account counts too, since a role can trust one namespace's account and not another's.
    let account = secrets.account.as_ref().map(ServiceAccount::id);
    Ok(digest(&(spec, credentials, account), 64))
}

fn connect(cluster: Cluster) -> Result<Broker> {
    Ok(Broker {
        admin: Admin::new(&cluster)?,
        outbox: Outbox::new(&cluster)?,
        cluster,
    })
}
