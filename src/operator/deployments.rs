//! Each revision's stored plan and indexer Deployment.

use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
use kube::api::{Patch, PatchParams};

use super::{manifests, reconciler::Reconciler, services::Services};
use crate::{
    api::Reason,
    fault::{Fault, Result},
    protocol::state::Phase,
};

/// How long a Deployment may be without a ready pod before status says so.
const STARTUP: std::time::Duration = std::time::Duration::from_secs(30);

impl Reconciler {
    pub(super) async fn ensure_deployments(&mut self, services: &Services) -> Result<()> {
        let (pipeline, deployments, plans) = (self.pipeline.clone(), self.api::<Deployment>(), self.api::<ConfigMap>());
        // Pods that were restarted without one of their Secrets could not start.
        let has_secrets = pipeline.spec.indexer_secrets().all(|reference| services.secrets.get(reference).is_ok());
        let restart_on = format!(
            "{}/{}",
            services.secrets.fingerprint(pipeline.spec.indexer_secrets()),
            self.state.capture.topic_epoch
        );
        let apply = PatchParams::apply("indexpipe").force();
        self.save().await?;
        for revision in
            self.state.revisions.iter().filter(|revision| revision.phase >= Phase::Loading && !revision.retiring)
        {
            let name = self.names.child(&revision.id);
            let mut deployment = deployments.get_opt(&name).await?;
            deployment
                .iter()
                .try_for_each(|existing| manifests::check_owner(&pipeline, "Deployment", &existing.metadata))?;
            if has_secrets && self.acts() {
                let (plan, existing) = (manifests::plan(&pipeline, revision), plans.get_opt(&name).await?);
                existing
                    .iter()
                    .try_for_each(|existing| manifests::check_owner(&pipeline, "ConfigMap", &existing.metadata))?;
                if existing
                    .is_none_or(|existing| existing.data != plan.data || existing.metadata.owner_references.is_none())
                {
                    plans.patch(&name, &apply, &Patch::Apply(&plan)).await?;
                }
                let manifest = manifests::deployment(&pipeline, revision, &plan, &self.context.options, &restart_on);
                deployment = Some(deployments.patch(&name, &apply, &Patch::Apply(manifest)).await?);
            }
            let status = deployment.and_then(|deployment| deployment.status).unwrap_or_default();
            let is_stuck = |condition: &&k8s_openapi::api::apps::v1::DeploymentCondition| {
                let is_old =
                    condition.last_transition_time.as_ref().is_some_and(|time| self.view().since(time.0) > STARTUP);
                (condition.type_ == "ReplicaFailure" && condition.status == "True")
                    || (condition.type_ == "Available" && condition.status == "False" && is_old)
            };
            let stuck =
                status.conditions.iter().flatten().rfind(is_stuck).filter(|_| status.ready_replicas.unwrap_or(0) == 0);
            let trouble = stuck.map(|condition| {
                let said = condition.message.as_deref().unwrap_or_default();
                Fault::new(
                    Reason::IndexersUnavailable,
                    format!("Deployment {name} has no ready pod: {said} Describe its pods."),
                )
            });
            let seen = self.seen.revisions.entry(revision.id.clone()).or_default();
            (seen.pods, seen.pod_trouble) = (status.replicas.unwrap_or(0), trouble);
        }
        Ok(())
    }

    /// Says whether the Deployment was gone already.
    pub(super) async fn remove_indexers(&self, revision: &str) -> Result<bool> {
        let (name, deployments) = (self.names.child(revision), self.api::<Deployment>());
        let is_ours = |metadata| manifests::check_owner(&self.pipeline, "", metadata).is_ok();
        // In the foreground, so that it is gone only when its pods are.
        if let Some(deployment) = deployments.get_opt(&name).await?
            && is_ours(&deployment.metadata)
        {
            if deployment.metadata.deletion_timestamp.is_none() {
                deployments.delete(&name, &kube::api::DeleteParams::foreground()).await?;
            }
            return Ok(false);
        }
        let plans = self.api::<ConfigMap>();
        if plans
            .get_opt(&name)
            .await?
            .is_some_and(|plan| manifests::check_owner(&self.pipeline, "", &plan.metadata).is_ok())
        {
            plans.delete(&name, &Default::default()).await?;
        }
        Ok(true)
    }
}
