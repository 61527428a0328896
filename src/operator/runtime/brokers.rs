//! Each Kafka client has threads of its own, so pipelines with the same settings and credentials share theirs.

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

pub struct Broker {
    pub cluster: Cluster,
    pub admin: Admin,
    pub outbox: Outbox,
}

#[derive(Default)]
pub struct Brokers(Mutex<BTreeMap<String, Weak<Broker>>>);

impl Brokers {
    pub async fn get(&self, spec: &Kafka, secrets: &Secrets) -> Result<Arc<Broker>> {
        let credentials = spec
            .secrets()
            .map(|reference| secrets.get(reference))
            .collect::<Result<Vec<_>>>()?;
        // One role can trust one namespace's account and not another's.
        let account = secrets.account.as_ref().map(ServiceAccount::id);
        let key = digest(&(spec, credentials, account), 64);
        let mut known = self.0.lock().await;
        known.retain(|_, broker| broker.strong_count() > 0);
        if let Some(broker) = known.get(&key).and_then(Weak::upgrade) {
            return Ok(broker);
        }
        let cluster = Cluster::new(spec, secrets)?;
        let broker = Arc::new(unblock(move || connect(cluster)).await?);
        known.insert(key, Arc::downgrade(&broker));
        Ok(broker)
    }
}

fn connect(cluster: Cluster) -> Result<Broker> {
    Ok(Broker {
        admin: Admin::new(&cluster)?,
        outbox: Outbox::new(&cluster)?,
        cluster,
    })
}
