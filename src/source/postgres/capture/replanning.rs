//! Plans a running revision's spec again whenever the catalog under the revision has changed.
//!
//! Planning takes locks and makes temporary views, so it is too heavy to do in every observation.
//! Each observation therefore only computes a digest of all that planning depends on, called the
//! *inputs*. The last draft is used for as long as the inputs stay the same.
//!
//! A wide spec can take longer to plan than an observation may last. Planning therefore runs as a
//! task of its own, whose result a later observation can pick up.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use tokio::{task::JoinSet, time::timeout};

use super::{
    definitions::{self, CatalogDefinition},
    fingerprints::{self, Fingerprints},
};
use crate::{
    api::{Reason, digest},
    fault::{Fault, Result},
    source::{
        observation::WatchedRevision,
        planner::Draft,
        postgres::{
            catalog::{planning, server::Server},
            checks::prerequisites::Prerequisites,
            connection::pool::Database,
            dialect::PostgresDialect,
        },
        replan,
        schema::Object,
    },
};

/// How long a draft with problems is used. What a refused spec rests on is not wholly known, so the
/// user may fix a problem without changing the inputs.
const RETRY_REFUSAL_AFTER: Duration = Duration::from_secs(20);

/// How long one observation waits for the planning task.
const WAIT_FOR_PLANNING: Duration = Duration::from_secs(4);

/// What is remembered about the planning of one revision, from one observation to the next.
#[derive(Default)]
pub struct Replanner {
    last_draft: Option<CachedDraft>,
    /// The planning task, of which there is at most one. Dropping the set ends the task.
    planning: JoinSet<FinishedPlanning>,
}

/// A revision, with what the present observation has read of its database.
pub struct ObservedRevision<'a> {
    pub database: &'a Database,
    pub server: &'a Server,
    pub prerequisites: &'a Prerequisites,
    pub revision: &'a WatchedRevision<'a>,
    /// The schema that holds the pipeline's changed-at table.
    pub own_schema: &'a str,
}

pub struct Replanned<'a> {
    pub fingerprints: Fingerprints,
    /// See `PlanFit::hidden_reads`.
    pub hidden_reads: Vec<String>,
    /// The spec as it plans against the present catalog, or why that could not be found out.
    pub draft: Result<&'a Draft>,
}

struct CachedDraft {
    inputs: String,
    draft: Draft,
    planned_at: Instant,
}

struct FinishedPlanning {
    /// The inputs as they were when the task began.
    inputs: String,
    draft: Result<Draft>,
}

impl Replanner {
    /// Returns the revision's fingerprints without planning its spec. This is for a revision whose
    /// stored plan does not even fit the catalog.
    pub async fn read_fingerprints(&self, observed: &ObservedRevision<'_>) -> Result<Fingerprints> {
        let mut fingerprints = observed.table_fingerprints();
        let definitions = self.read_definitions(observed).await?;
        fingerprints.extend(self.definition_fingerprints(&definitions));
        Ok(fingerprints)
    }

    /// Returns the revision's fingerprints, and a draft of its spec for the present catalog. Plans
    /// the spec again unless the last draft still holds.
    pub async fn replan(&mut self, observed: &ObservedRevision<'_>) -> Result<Replanned<'_>> {
        let mut fingerprints = observed.table_fingerprints();
        let mut definitions = self.read_definitions(observed).await?;
        let inputs = observed.read_inputs(&fingerprints, &definitions).await?;

        let mut planning_failure = None;
        if self.needs_planning(&inputs) {
            if self.planning.is_empty() {
                self.start_planning(observed, inputs.clone());
            }
            planning_failure = self.wait_for_planning().await.err();
            // A new draft may name other objects than the last draft did.
            definitions = self.read_definitions(observed).await?;
        }
        fingerprints.extend(self.definition_fingerprints(&definitions));

        let draft = match planning_failure {
            Some(fault) => Err(fault),
            None => self.draft_for(&inputs),
        };
        Ok(Replanned {
            fingerprints,
            hidden_reads: definitions::hidden_reads(&definitions, observed.revision.plan),
            draft,
        })
    }

    fn needs_planning(&self, inputs: &str) -> bool {
        let Some(last) = &self.last_draft else {
            return true;
        };
        let was_refused = !last.draft.problems.is_empty();
        let is_retry_due = was_refused && last.planned_at.elapsed() >= RETRY_REFUSAL_AFTER;
        last.inputs != inputs || is_retry_due
    }

    fn start_planning(&mut self, observed: &ObservedRevision<'_>, inputs: String) {
        let entries = replan::spec_to_plan_again(
            &PostgresDialect,
            observed.revision,
            observed.own_schema,
            &observed.prerequisites.outlines(),
        );
        let database = observed.database.clone();
        let own_schema = observed.own_schema.to_owned();
        let search_path = observed.revision.plan.search_path.clone();

        self.planning.spawn(async move {
            let draft =
                planning::draft_on_path(&database, &entries, Some(&own_schema), search_path).await;
            FinishedPlanning { inputs, draft }
        });
    }

    /// Waits a little for the planning task, and keeps its draft if the task finishes in that time.
    /// Returns an error only if the task has failed.
    async fn wait_for_planning(&mut self) -> Result<()> {
        let Ok(Some(joined)) = timeout(WAIT_FOR_PLANNING, self.planning.join_next()).await else {
            return Ok(());
        };
        let finished = joined.expect("planning does not panic");
        let mut draft = finished.draft?;

        // A refused expression names no objects. The fix may lie in an object that the expression
        // named before, so those objects must still be watched.
        if !draft.problems.is_empty() {
            draft.objects.extend(self.named_objects());
        }
        self.last_draft = Some(CachedDraft {
            inputs: finished.inputs,
            draft,
            planned_at: Instant::now(),
        });
        Ok(())
    }

    /// Returns the last draft if it was made for these inputs, or else a fault that says to wait.
    fn draft_for(&self, inputs: &str) -> Result<&Draft> {
        match &self.last_draft {
            Some(last) if last.inputs == inputs => Ok(&last.draft),
            _ => Err(Fault::new(
                Reason::Pending,
                "The spec is being planned again, to see that it still fits.",
            )),
        }
    }

    async fn read_definitions(
        &self,
        observed: &ObservedRevision<'_>,
    ) -> Result<Vec<CatalogDefinition>> {
        definitions::read(
            observed.database,
            observed.prerequisites,
            observed.revision.plan,
            self.named_objects(),
        )
        .await
    }

    fn definition_fingerprints(&self, definitions: &[CatalogDefinition]) -> Fingerprints {
        let mut fingerprints = fingerprints::of_definitions(definitions);
        // Until there is a draft, the definitions lack the objects that expressions name. Their
        // list would then look like a change.
        if self.last_draft.is_some() {
            fingerprints.push(fingerprints::of_dependencies(definitions));
        }
        fingerprints
    }

    /// Returns the objects that the expressions of the last draft name.
    fn named_objects(&self) -> BTreeSet<Object> {
        match &self.last_draft {
            Some(last) => last.draft.objects.clone(),
            None => BTreeSet::new(),
        }
    }
}

impl ObservedRevision<'_> {
    fn table_fingerprints(&self) -> Fingerprints {
        fingerprints::of_server_and_tables(self.server, self.prerequisites, self.revision.plan)
    }

    /// Returns a digest of all that the planning of this revision depends on.
    async fn read_inputs(
        &self,
        table_fingerprints: &Fingerprints,
        definitions: &[CatalogDefinition],
    ) -> Result<String> {
        let WatchedRevision { plan, entries, .. } = *self.revision;

        let definition_fingerprints = fingerprints::of_definitions(definitions);
        let mut values = Vec::new();
        for (_, value) in table_fingerprints.iter().chain(&definition_fingerprints) {
            values.push(value);
        }

        // No fingerprint covers indexes or foreign keys, but the planner takes ids and joins from
        // them.
        let mut keys = Vec::new();
        for (_, table) in self.prerequisites.tables_of(plan) {
            keys.push((
                &table.indexes,
                &table.expression_indexes,
                &table.foreign_keys,
            ));
        }

        // A query can read a table's every column, as `select *` does, and so a new one too.
        let mut all_columns = Vec::new();
        for name in plan
            .nodes
            .iter()
            .flat_map(|node| &node.following.read_tables)
        {
            let columns = self
                .prerequisites
                .table(name)
                .into_iter()
                .flat_map(|table| &table.columns);
            all_columns.extend(columns.map(|column| &column.name));
        }

        let namesakes = definitions::namesakes(self.database, plan).await?;
        Ok(digest(
            &(values, keys, all_columns, namesakes, entries, plan),
            32,
        ))
    }
}
