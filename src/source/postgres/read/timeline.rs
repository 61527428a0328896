//! The primary's timeline, which leads every version (rule 3).

use std::sync::atomic::Ordering;

use serde::de::DeserializeOwned;
use tokio_postgres::error::SqlState;

use crate::{
    fault::Result,
    source::postgres::connection::{client::Parameters, pool::Database},
};

/// A WAL file's name begins with the present timeline, whichever position is given.
const FROM_FILE_NAME: &str = "('x' || left(pg_walfile_name('0/1'), 8))::bit(32)::int8";
/// This one lags a promotion. A server with no WAL files, such as Aurora, keeps its commits through a failover, so its
/// transaction ids go on rising meanwhile.
const FROM_CHECKPOINT: &str = "(select timeline_id::int8 from pg_control_checkpoint())";

/// Runs a query for one JSON value, with `{timeline}` in it replaced.
pub async fn query<T: DeserializeOwned>(
    database: &Database,
    query: &str,
    parameters: &Parameters<'_>,
) -> Result<T> {
    let client = database.prompt_client().await?;
    if !database.lacks_wal_files.load(Ordering::Relaxed) {
        match client
            .json(&query.replace("{timeline}", FROM_FILE_NAME), parameters)
            .await
        {
            Err(error)
                if error.is(&SqlState::FEATURE_NOT_SUPPORTED)
                    || error.is(&SqlState::UNDEFINED_FUNCTION) => {}
            answer => return Ok(answer?.remove(0)),
        }
    }
    let answer = client
        .json(&query.replace("{timeline}", FROM_CHECKPOINT), parameters)
        .await?
        .remove(0);
    database.lacks_wal_files.store(true, Ordering::Relaxed);
    Ok(answer)
}
