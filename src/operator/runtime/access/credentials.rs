//! Reads the Secrets of a pipeline, and remembers their values.
//!
//! The deletion of a pipeline needs its Secrets, and those are often deleted first.

use kube::ResourceExt;

use super::saved_logins;
use crate::{
    api::IndexPipeline,
    fault::{Fault, Result},
    net::secrets::Secrets,
    operator::runtime::{clients::Clients, context::OperatorContext},
    protocol::logins::Logins,
};

#[derive(Default)]
pub struct Credentials {
    /// The last value that each Secret had.
    remembered: Secrets,
    /// What the operator's own Secret holds, or `None` until that Secret has been read.
    saved: Option<Logins>,
    /// Why the operator's own Secret is out of date. The pipeline runs all the same.
    pub save_fault: Option<Fault>,
}

impl Credentials {
    /// Returns the Secrets as they are at present. For a pipeline that is being deleted, a Secret
    /// that is gone has the value that it last had.
    pub async fn read(
        &mut self,
        context: &OperatorContext,
        pipeline: &IndexPipeline,
        clients: &Clients,
    ) -> Result<Secrets> {
        let api = context.api(&pipeline.names());
        let present = Secrets::fetch(&api, pipeline.spec.secrets().collect()).await?;

        let mut remembered = present.clone();
        remembered.fill_from(&self.remembered);
        self.remembered = remembered;

        let saved = self.update_saved_logins(context, pipeline, clients).await;
        self.save_fault = saved.err().map(explain_save_fault);

        if pipeline.is_deleting() {
            Ok(self.remembered.clone())
        } else {
            Ok(present)
        }
    }

    /// Brings the copy in the operator's own Secret up to date.
    async fn update_saved_logins(
        &mut self,
        context: &OperatorContext,
        pipeline: &IndexPipeline,
        clients: &Clients,
    ) -> Result<()> {
        if self.saved.is_none() {
            let uid = pipeline.uid().unwrap_or_default();
            let saved = saved_logins::read(context, &uid).await?;
            self.restore(saved, clients);
        }

        let logins = self.logins_to_save(pipeline, clients);
        if self.saved.as_ref() != Some(&logins) && !pipeline.is_deleting() {
            saved_logins::write(context, pipeline, &logins).await?;
            self.saved = Some(logins);
        }
        Ok(())
    }

    /// Takes in the logins that an earlier process saved. A value that this process has read wins.
    fn restore(&mut self, saved: Logins, clients: &Clients) {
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

    fn logins_to_save(&self, pipeline: &IndexPipeline, clients: &Clients) -> Logins {
        let mut secrets = Vec::new();
        for reference in pipeline.spec.secrets() {
            if let Ok(value) = self.remembered.get(reference) {
                secrets.push((reference.clone(), value.into()));
            }
        }
        let databases = clients.known_databases.lock().clone();
        Logins { secrets, databases }
    }
}

fn explain_save_fault(fault: Fault) -> Fault {
    let message = format!(
        "The operator cannot save this pipeline's logins in its own namespace, so deleting the \
         pipeline's Secrets first may block its deletion. Upgrade the operator's Role with the \
         chart. {fault}"
    );
    Fault::new(fault.reason, message)
}
