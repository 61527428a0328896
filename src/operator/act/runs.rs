//! Answers the queries that a run puts to the source and the search engine.

use std::collections::BTreeMap;

use crate::{
    api::Check,
    document::{
        key::{Key, KeyRange},
        plan::Plan,
    },
    fault::Result,
    operator::{
        model::{ActionReply, RunAction, RunAnswer, RunQuery, Survey, Totals, View},
        runtime::clients::{Clients, open_database},
    },
    search::Engine,
    source::{Database, Servers, ranges},
    verify::report::CheckSample,
};

pub async fn perform(clients: &Clients, view: View<'_>, action: &RunAction) -> Result<ActionReply> {
    let database = clients.database()?;
    let engine = clients.engine()?;
    let plan = &view.revision(&action.revision).plan;
    let own_index = view.names.index(&action.revision);
    let schema = view.names.database_object();

    let answer = match &action.query {
        RunQuery::OpenTransactions { before } => {
            let open_transactions = database.open_before(*before).await?;
            RunAnswer::OpenTransactions(open_transactions)
        }
        RunQuery::AlignChangedAt {
            column,
            after,
            rows,
            new_rows,
        } => {
            let changed_at = &plan.changed_at[*column];
            let table = &changed_at.table;
            let key = &changed_at.key;
            let range = ranges::next(database, plan, table, key, after.clone(), *rows).await?;
            database
                .align_changed_at(plan, &schema, changed_at, &range, *new_rows)
                .await?;
            RunAnswer::Aligned {
                column: *column,
                range,
            }
        }
        RunQuery::CutRanges { after, rows, count } => {
            let ranges = cut_ranges(database, plan, after.clone(), *rows, *count).await?;
            RunAnswer::Ranges(ranges)
        }
        RunQuery::SequenceNumbers(indices) => {
            let mut numbers = BTreeMap::new();
            for (side, index) in indices {
                numbers.insert(*side, engine.sequence_numbers(index).await?);
            }
            // The step for a range may use a search to find out what the index holds. That search
            // must show every earlier write, on every copy of a shard.
            engine.refresh(&own_index).await?;
            RunAnswer::SequenceNumbers(numbers)
        }
        RunQuery::Survey(indices) => {
            let mut surveys = BTreeMap::new();
            for (side, index) in indices {
                surveys.insert(*side, survey(engine, index).await?);
            }
            RunAnswer::Surveys(surveys)
        }
        RunQuery::Sample(checks) => {
            let runner = CheckRunner {
                engine: engine.clone(),
                primary: clients.primary()?.clone(),
                index: own_index,
                search_path: plan.search_path.clone(),
            };
            let job = runner.run(action.run.clone(), checks.clone());
            let key = format!("checks of {}", action.run);
            return clients.jobs.reply(key, job).await;
        }
        RunQuery::Totals {
            counts_writes,
            counts_changed_at_rows,
        } => {
            let mut totals = Totals::default();
            if *counts_writes {
                totals.writes = count_writes(engine, &own_index).await?;
            }
            if *counts_changed_at_rows {
                totals.changed_at_rows = database.estimated_changed_at_rows(&schema).await?;
            }
            RunAnswer::Totals(totals)
        }
    };

    Ok(ActionReply::Run {
        run: action.run.clone(),
        answer,
    })
}

/// Cuts the next `count` ranges from the root table, or fewer if the table ends.
async fn cut_ranges(
    database: &Database,
    plan: &Plan,
    mut after: Option<Key>,
    rows_per_range: usize,
    count: usize,
) -> Result<Vec<KeyRange>> {
    let mut cut = Vec::new();
    while cut.len() < count {
        let range = ranges::next_of_root(database, plan, after, rows_per_range).await?;
        after = range.until.clone();
        cut.push(range);

        let has_table_ended = after.is_none();
        if has_table_ended {
            break;
        }
    }
    Ok(cut)
}

/// Refreshes an index, counts its documents, and finds out whether it took a write meanwhile.
async fn survey(engine: &Engine, index: &str) -> Result<Survey> {
    // The refresh comes second, so that a search finds every write up to these numbers.
    let numbers_before = engine.sequence_numbers(index).await?;
    engine.refresh(index).await?;
    let documents = engine.for_comparing(index).await?.count(index).await?;
    let numbers_after = engine.sequence_numbers(index).await?;

    Ok(Survey {
        is_quiet: numbers_after == numbers_before,
        sequence_numbers: numbers_before,
        documents,
    })
}

async fn count_writes(engine: &Engine, index: &str) -> Result<i64> {
    let sequence_numbers = engine.sequence_numbers(index).await?;
    Ok(sequence_numbers.sum())
}

/// Runs the user's `verification.checks`. The runner owns its values, since the checks may outlast
/// the pass.
struct CheckRunner {
    engine: Engine,
    primary: Servers,
    index: String,
    search_path: String,
}

impl CheckRunner {
    /// Refreshes the index, and takes the counts of each check. A check that cannot run has its
    /// error in its sample.
    async fn run(self, run: String, checks: Vec<Check>) -> Result<ActionReply> {
        let writes_before = if checks.is_empty() {
            0
        } else {
            count_writes(&self.engine, &self.index).await?
        };
        self.engine.refresh(&self.index).await?;

        let mut samples = Vec::new();
        for check in checks {
            let counts = self.count_hits_and_rows(&check).await;
            samples.push(CheckSample {
                name: check.name,
                min_hits: check.min_hits.unwrap_or(0),
                counts: counts.map_err(|fault| fault.message),
            });
        }

        let answer = RunAnswer::Samples {
            samples,
            writes_before,
        };
        Ok(ActionReply::Run { run, answer })
    }

    /// Returns the hits of the check's search, and the count of its SQL if it has any.
    async fn count_hits_and_rows(&self, check: &Check) -> Result<(i64, Option<i64>)> {
        let engine = self.engine.for_comparing(&self.index).await?;
        let hits = engine.matches(&self.index, check.search_body()).await?;
        let Some(statement) = &check.sql else {
            return Ok((hits, None));
        };

        // The user's SQL gets a connection of its own, so that it holds up nothing else.
        let database = open_database(&self.primary)?;
        let rows = database.count(&self.search_path, statement).await?;
        Ok((hits, Some(rows)))
    }
}
