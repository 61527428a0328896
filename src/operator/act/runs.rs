//! What a run asks of the source and the engine.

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
        runtime::clients::Clients,
    },
    search::Engine,
    source::{Database, Servers, ranges},
    verify::report::CheckSample,
};

pub async fn perform(clients: &Clients, view: View<'_>, action: &RunAction) -> Result<ActionReply> {
    let (database, engine) = (clients.database()?, clients.engine()?);
    let plan = &view.revision(&action.revision).plan;
    let index = view.names.index(&action.revision);
    let schema = view.names.database_object();
    let answer = match &action.query {
        RunQuery::OpenTransactions { before } => {
            RunAnswer::OpenTransactions(database.open_before(*before).await?)
        }
        RunQuery::AlignChangedAt {
            column,
            after,
            rows,
            seed,
        } => {
            let changed_at = &plan.changed_at[*column];
            let range = ranges::next(
                database,
                plan,
                &changed_at.table,
                &changed_at.key,
                after.clone(),
                *rows,
            )
            .await?;
            database
                .align_changed_at(plan, &schema, changed_at, &range, *seed)
                .await?;
            RunAnswer::Aligned {
                column: *column,
                range,
            }
        }
        RunQuery::CutRanges { after, rows, count } => {
            RunAnswer::Ranges(cut(database, plan, after.clone(), *rows, *count).await?)
        }
        RunQuery::SequenceNumbers(indices) => {
            let mut numbers = BTreeMap::new();
            for (side, index) in indices {
                numbers.insert(*side, engine.sequence_numbers(index).await?);
            }
            // The ranges may ask by a search what is there, and that must show every earlier write on every copy.
            engine.refresh(&index).await?;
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
            let sampling = sample(
                engine.clone(),
                clients.primary()?.clone(),
                index,
                plan.search_path.clone(),
                checks.clone(),
            );
            let run = action.run.clone();
            let work = async move {
                let answer = sampling.await?;
                Ok(ActionReply::Run { run, answer })
            };
            return clients
                .jobs
                .reply(format!("checks of {}", action.run), work)
                .await;
        }
        RunQuery::Totals {
            counts_writes,
            counts_changed_at_rows,
        } => {
            let mut totals = Totals::default();
            if *counts_writes {
                totals.writes = writes(engine, &index).await?;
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

async fn cut(
    database: &Database,
    plan: &Plan,
    mut after: Option<Key>,
    rows: usize,
    count: usize,
) -> Result<Vec<KeyRange>> {
    let mut cut = Vec::new();
    while cut.len() < count {
        let range = ranges::next(
            database,
            plan,
            &plan.nodes[0].table,
            &plan.range_key,
            after,
            rows,
        )
        .await?;
        after = range.until.clone();
        cut.push(range);
        if after.is_none() {
            break;
        }
    }
    Ok(cut)
}

async fn survey(engine: &Engine, index: &str) -> Result<Survey> {
    // The refresh comes second, so that everything up to these numbers can be found.
    let sequence_numbers = engine.sequence_numbers(index).await?;
    engine.refresh(index).await?;
    let documents = engine.count(index).await?;
    let is_quiet = engine.sequence_numbers(index).await? == sequence_numbers;
    Ok(Survey {
        sequence_numbers,
        documents,
        is_quiet,
    })
}

async fn writes(engine: &Engine, index: &str) -> Result<i64> {
    Ok(engine.sequence_numbers(index).await?.iter().sum())
}

/// The user's SQL gets a connection of its own, so that it holds up nothing else.
async fn sample(
    engine: Engine,
    primary: Servers,
    index: String,
    search_path: String,
    checks: Vec<Check>,
) -> Result<RunAnswer> {
    let writes_before = if checks.is_empty() {
        0
    } else {
        writes(&engine, &index).await?
    };
    engine.refresh(&index).await?;
    let mut samples = Vec::new();
    for check in checks {
        let counts = counts(&engine, &primary, &index, &search_path, &check)
            .await
            .map_err(|fault| fault.message);
        samples.push(CheckSample {
            name: check.name,
            min_hits: check.min_hits.unwrap_or(0),
            counts,
        });
    }
    Ok(RunAnswer::Samples {
        samples,
        writes_before,
    })
}

async fn counts(
    engine: &Engine,
    primary: &Servers,
    index: &str,
    search_path: &str,
    check: &Check,
) -> Result<(i64, Option<i64>)> {
    let hits = engine.matches(index, check.search_body()).await?;
    let Some(statement) = &check.sql else {
        return Ok((hits, None));
    };
    let rows = primary
        .open(1, "indexpipe-operator")?
        .count(search_path, statement)
        .await?;
    Ok((hits, Some(rows)))
}
