//! Reads the primary's timeline, which is the upper part of every version (rule 3).
//!
//! The timeline rises when a standby is promoted. So versions go on rising after a failover, even
//! if the new primary gives out transaction ids that the old primary had used.

use std::sync::atomic::Ordering;

use serde::de::DeserializeOwned;
use tokio_postgres::error::SqlState;

use crate::{
    fault::Result,
    source::postgres::connection::{client::Parameters, error::CallError, pool::Database},
};

/// What stands for the timeline in the text that [`query`] is given.
const PLACEHOLDER: &str = "{timeline}";

/// Takes the timeline from the name of a WAL file. The name begins with the present timeline,
/// whichever position in the log is asked about.
const FROM_FILE_NAME: &str = "('x' || left(pg_walfile_name('0/1'), 8))::bit(32)::int8";

/// Takes the timeline from the last checkpoint, on a server with no WAL files, such as Aurora.
///
/// This value lags behind a promotion. That does no harm, because such a server keeps its commits
/// through a failover, so its transaction ids go on rising meanwhile.
const FROM_CHECKPOINT: &str = "(select timeline_id::int8 from pg_control_checkpoint())";

/// Runs a query that gives one JSON value, with SQL for the timeline in place of `{timeline}`.
pub async fn query<T: DeserializeOwned>(
    database: &Database,
    template: &str,
    parameters: &Parameters<'_>,
) -> Result<T> {
    let connection = database.prompt_client().await?;

    if !database.lacks_wal_files.load(Ordering::Relaxed) {
        let query = template.replace(PLACEHOLDER, FROM_FILE_NAME);
        match connection.json(&query, parameters).await {
            Ok(mut values) => return Ok(values.remove(0)),
            Err(error) if is_missing_function(&error) => {}
            Err(error) => return Err(error.into()),
        }
    }

    let query = template.replace(PLACEHOLDER, FROM_CHECKPOINT);
    let value = connection.json(&query, parameters).await?.remove(0);
    database.lacks_wal_files.store(true, Ordering::Relaxed);
    Ok(value)
}

fn is_missing_function(error: &CallError) -> bool {
    error.is(&SqlState::FEATURE_NOT_SUPPORTED) || error.is(&SqlState::UNDEFINED_FUNCTION)
}
