//! Holds a running revision's plan against the catalog, and plans its spec again whenever that has changed.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use tokio::task::JoinSet;

use super::{
    definitions,
    fingerprints::{self, Fingerprints},
};
use crate::{
    api::{Entry, Reason, digest},
    fault::{Fault, Result},
    source::{
        observation::Watched,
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

/// What a refused spec rests on is not wholly known, so its inputs may not show the fix.
const RETRY_REFUSAL_AFTER: Duration = Duration::from_secs(20);
const WAIT_FOR_PLANNING: Duration = Duration::from_secs(4);

/// Planning takes locks and makes temporary views, so its last result is kept for as long as its inputs stay.
#[derive(Default)]
pub struct Replanner {
    planned: Option<Planned>,
    /// At most one, with its inputs. A wide spec can take longer than a look may.
    planning: JoinSet<(String, Result<Draft>)>,
}

struct Planned {
    inputs: String,
    draft: Draft,
    at: Instant,
}

impl Planned {
    fn stands_for(&self, inputs: &str) -> bool {
        self.inputs == inputs
            && (self.draft.problems.is_empty() || self.at.elapsed() < RETRY_REFUSAL_AFTER)
    }
}

pub struct Replanned<'a> {
    pub fingerprints: Fingerprints,
    /// The spec as it plans now, or why that could not be found out. `None` if the stored plan does not even fit.
    pub draft: Option<Result<&'a Draft, Fault>>,
}

impl Replanner {
    pub async fn look(
        &mut self,
        database: &Database,
        server: &Server,
        prerequisites: &Prerequisites,
        watched: &Watched<'_>,
        own_schema: &str,
        fits: bool,
    ) -> Result<Replanned<'_>> {
        let Watched { plan, entries, .. } = *watched;
        let mut fingerprints = fingerprints::of_tables(prerequisites, server, plan);
        let mut definitions =
            definitions::read(database, prerequisites, plan, &self.named()).await?;
        let mut outcome = None;
        if fits {
            let values = [
                &fingerprints[..],
                &fingerprints::of_definitions(&definitions),
            ]
            .concat();
            let values: Vec<_> = values.iter().map(|(_, value)| value).collect();
            let keys: Vec<_> = prerequisites
                .tables_of(plan)
                .map(|(_, table)| {
                    (
                        &table.indexes,
                        &table.expression_indexes,
                        &table.foreign_keys,
                    )
                })
                .collect();
            let inputs = digest(
                &(
                    values,
                    keys,
                    definitions::namesakes(database, plan).await?,
                    entries,
                    plan,
                ),
                32,
            );
            outcome = Some(Ok(()));
            if !self
                .planned
                .as_ref()
                .is_some_and(|planned| planned.stands_for(&inputs))
            {
                if self.planning.is_empty() {
                    let entries = replan::entries_of(
                        &PostgresDialect,
                        watched,
                        own_schema,
                        &prerequisites.outlines(),
                    );
                    let planning = plan_again(
                        database.clone(),
                        entries,
                        own_schema.into(),
                        plan.search_path.clone(),
                    );
                    let inputs = inputs.clone();
                    self.planning.spawn(async { (inputs, planning.await) });
                }
                outcome = Some(self.await_planning(&inputs).await);
                definitions =
                    definitions::read(database, prerequisites, plan, &self.named()).await?;
            }
        }
        fingerprints.extend(fingerprints::of_definitions(&definitions));
        let draft = self.planned.as_ref().map(|planned| &planned.draft);
        if draft.is_some() {
            fingerprints.push(fingerprints::of_dependencies(&definitions));
        }
        let draft = outcome.map(|outcome| outcome.map(|()| draft.expect("it has been planned")));
        Ok(Replanned {
            fingerprints,
            draft,
        })
    }

    /// Waits a little for the planning in progress. An error means that the last result is not for `inputs`.
    async fn await_planning(&mut self, inputs: &str) -> Result<()> {
        if let Ok(Some(ended)) =
            tokio::time::timeout(WAIT_FOR_PLANNING, self.planning.join_next()).await
        {
            let (its_inputs, draft) = ended.expect("planning does not panic");
            self.keep(its_inputs, draft?);
        }
        match &self.planned {
            Some(planned) if planned.inputs == inputs => Ok(()),
            _ => Err(Fault::new(
                Reason::Pending,
                "The spec is being planned again, to see that it still fits.",
            )),
        }
    }

    fn keep(&mut self, inputs: String, mut draft: Draft) {
        // A refused expression names nothing, and what it named before is what may be fixed.
        if !draft.problems.is_empty() {
            draft.objects.extend(self.named());
        }
        self.planned = Some(Planned {
            inputs,
            draft,
            at: Instant::now(),
        });
    }

    fn named(&self) -> BTreeSet<Object> {
        self.planned
            .as_ref()
            .map(|planned| planned.draft.objects.clone())
            .unwrap_or_default()
    }
}

async fn plan_again(
    database: Database,
    entries: Vec<Entry>,
    own_schema: String,
    search_path: String,
) -> Result<Draft> {
    planning::draft_on_path(&database, &entries, Some(&own_schema), search_path).await
}
