//! The Secrets of a pipeline. A deletion needs them, and they are often deleted first.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ObjectMeta, PostParams};

use super::{clients, context::Context};
use crate::{api::IndexPipeline, fault::Result, secrets::Secrets, source::dialect_of};

#[derive(Default)]
pub struct Credentials {
    /// The last value of each, in memory only.
    remembered: Secrets,
}

impl Credentials {
    pub async fn read(&mut self, context: &Context, pipeline: &IndexPipeline) -> Result<Secrets> {
        let present = Secrets::fetch(&context.api(&pipeline.names()), pipeline.spec.secrets().collect()).await?;
        let mut known = present.clone();
        known.fill_from(&self.remembered);
        self.remembered = known;
        if !pipeline.is_deleting() {
            return Ok(present);
        }
        let has_uri = self.remembered.get(pipeline.spec.source.access().uri).is_ok();
        if !has_uri && is_namespace_ending(context, pipeline).await {
            self.borrow_connectors_login(context, pipeline).await;
        }
        Ok(self.remembered.clone())
    }

    /// Nobody can put a Secret back in a namespace that is being deleted, and the slot must still go.
    async fn borrow_connectors_login(&mut self, context: &Context, pipeline: &IndexPipeline) -> Option<()> {
        let spec = &pipeline.spec;
        let connector = clients::connector(&context.client, pipeline, &spec.connect, &self.remembered).await.ok()?;
        let (uri, certificate) = dialect_of(spec.source.kind()).uri_of(&connector.observe().await.ok()??.config)?;
        self.remembered.insert(spec.source.access().uri, uri);
        self.remembered.insert(spec.source.access().ca.as_ref()?, certificate?);
        Some(())
    }
}

/// The operator may not read namespaces, but a trial creation is refused with that cause.
async fn is_namespace_ending(context: &Context, pipeline: &IndexPipeline) -> bool {
    let names = pipeline.names();
    let trial = ConfigMap {
        metadata: ObjectMeta { name: Some(names.state()), ..ObjectMeta::default() },
        ..ConfigMap::default()
    };
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };
    let Err(kube::Error::Api(refusal)) = context.api::<ConfigMap>(&names).create(&dry_run, &trial).await else {
        return false;
    };
    refusal.details.iter().flat_map(|details| &details.causes).any(|cause| cause.reason == "NamespaceTerminating")
}
