//! The Secrets of a pipeline. A deletion needs them, and they are often deleted first.

use kube::ResourceExt;

use super::{clients::Clients, context::Context, saved_logins};
use crate::{
    api::IndexPipeline,
    fault::{Fault, Result},
    net::secrets::Secrets,
    protocol::logins::Logins,
};

#[derive(Default)]
pub struct Credentials {
    /// The last value of each.
    remembered: Secrets,
    /// What the operator's own Secret holds. `None` until that has been read.
    saved: Option<Logins>,
    /// Why that Secret is out of date. The pipeline runs all the same.
    pub fault: Option<Fault>,
}

impl Credentials {
    /// Gives the Secrets as they are now, or for a deletion as they last were.
    pub async fn read(
        &mut self,
        context: &Context,
        pipeline: &IndexPipeline,
        clients: &Clients,
    ) -> Result<Secrets> {
        let present = Secrets::fetch(
            &context.api(&pipeline.names()),
            pipeline.spec.secrets().collect(),
        )
        .await?;
        let mut known = present.clone();
        known.fill_from(&self.remembered);
        self.remembered = known;
        self.fault = self.keep_saved(context, pipeline, clients).await.err().map(|fault| {
            let message = format!(
                "The operator cannot save this pipeline's logins in its own namespace, so deleting the pipeline's \
                 Secrets first may block its deletion. Upgrade the operator's Role with the chart. {fault}"
            );
            Fault::new(fault.reason, message)
        });
        Ok(if pipeline.is_deleting() {
            self.remembered.clone()
        } else {
            present
        })
    }

    async fn keep_saved(
        &mut self,
        context: &Context,
        pipeline: &IndexPipeline,
        clients: &Clients,
    ) -> Result<()> {
        if self.saved.is_none() {
            let saved = saved_logins::read(context, &pipeline.uid().unwrap_or_default()).await?;
            for (reference, value) in &saved.secrets {
                if self.remembered.get(reference).is_err() {
                    self.remembered.insert(reference, value.clone());
                }
            }
            clients
                .known_databases
                .lock()
                .extend(saved.databases.clone());
            self.saved = Some(saved);
        }
        let mut logins = Logins {
            secrets: Vec::new(),
            databases: clients.known_databases.lock().clone(),
        };
        for reference in pipeline.spec.secrets() {
            if let Ok(value) = self.remembered.get(reference) {
                logins.secrets.push((reference.clone(), value.into()));
            }
        }
        if self.saved.as_ref() != Some(&logins) && !pipeline.is_deleting() {
            saved_logins::write(context, pipeline, &logins).await?;
            self.saved = Some(logins);
        }
        Ok(())
    }
}
