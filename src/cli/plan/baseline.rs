//! What a file's pipeline is compared with: the same pipeline in the cluster, or in an earlier
//! file.

use anyhow::Result;
use kube::{Api, Client, ResourceExt};

use crate::{
    api::{Definition, IndexPipeline, Spec},
    cli::{
        cluster::{self, Located},
        files::PipelineInFile,
    },
    protocol::state::{Revision, State},
};

/// The default is the baseline of a new pipeline.
#[derive(Default)]
pub struct Baseline {
    /// The earlier spec, or `None` if the pipeline is new.
    pub spec: Option<Spec>,
    /// The operator's state, which is empty unless the baseline comes from the cluster.
    pub state: State,
    pub located: Option<Located>,
}

impl Baseline {
    /// Finds the pipeline among those of an earlier file, by its namespace and its name.
    pub fn in_file(earlier: &[PipelineInFile], pipeline: &IndexPipeline) -> Self {
        let owner = pipeline.names().owner();
        let namesake = earlier
            .iter()
            .find(|in_file| in_file.pipeline.names().owner() == owner);
        Self {
            spec: namesake.map(|in_file| in_file.pipeline.spec.clone()),
            ..Self::default()
        }
    }

    /// Finds the pipeline in the cluster, in the namespace that its file gives if it gives one.
    pub async fn in_cluster(
        kubernetes: &cluster::Options,
        pipeline: &IndexPipeline,
    ) -> Result<Self> {
        let mut config = kubernetes.config().await?;
        if let Some(namespace) = pipeline.namespace() {
            config.default_namespace = namespace;
        }
        let client = Client::try_from(config)?;
        let api = Api::<IndexPipeline>::default_namespaced(client.clone());
        let Some(applied) = api.get_opt(&pipeline.name_any()).await? else {
            return Ok(Self::default());
        };

        let located = Located {
            client,
            pipeline: applied,
        };
        let state = located.state_if_readable().await?.unwrap_or_default();
        Ok(Self {
            spec: Some(located.pipeline.spec.clone()),
            state,
            located: Some(located),
        })
    }

    /// Returns the id of the revision that the operator would give this spec.
    pub fn revision_id(&self, spec: &Spec) -> String {
        Definition::of(spec, self.state.rebuilds).revision()
    }

    /// Returns the spec's revision, if the operator is building it or keeping it current already.
    pub fn active_revision(&self, spec: &Spec) -> Option<&Revision> {
        let revision = self.state.revision(&self.revision_id(spec));
        revision.filter(|revision| revision.is_active())
    }
}
