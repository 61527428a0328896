//! Tries the rejected documents again.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::{
    fault::Result,
    sync::{build::DOCUMENT_TIME_LIMIT, context::Context, write::Writer},
};

const RETRIES_AT_ONCE: usize = 2000;
/// A slow document holds up the work loop and a database session. So it gets all its time only this
/// often, and a brief try otherwise.
const WHOLE_TRY_EVERY: Duration = Duration::from_secs(600);
const BRIEF_TRY: Duration = Duration::from_secs(2);
/// After this long, a retry takes up no further slow document.
const TIME_FOR_SLOW_DOCUMENTS: Duration = Duration::from_secs(5);

pub async fn retry_rejected(context: &Context, writer: &mut Writer<'_>) -> Result<()> {
    let mut quick = Vec::new();
    let mut slow = Vec::new();
    for rejection in context.ledger.oldest_rejections(RETRIES_AT_ONCE).await? {
        match rejection.timed_out_at {
            None => quick.push(rejection.key),
            Some(timed_out_at) => {
                slow.push((rejection.key, time_limit(timed_out_at, Timestamp::now())))
            }
        }
    }
    writer.retry(quick).await?;

    let started_at = Instant::now();
    for (key, time_limit) in slow {
        if started_at.elapsed() >= TIME_FOR_SLOW_DOCUMENTS {
            break;
        }
        writer.retry_within(key, time_limit).await?;
    }
    Ok(())
}

/// Returns how long a document may take that last had all its time at `timed_out_at`.
fn time_limit(timed_out_at: Timestamp, now: Timestamp) -> Duration {
    if timed_out_at + WHOLE_TRY_EVERY < now {
        DOCUMENT_TIME_LIMIT
    } else {
        BRIEF_TRY
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_document_gets_all_its_time_every_ten_minutes() {
        let timed_out_at = Timestamp::UNIX_EPOCH;
        let after = |seconds| time_limit(timed_out_at, timed_out_at + Duration::from_secs(seconds));
        assert_eq!(after(599), BRIEF_TRY);
        assert_eq!(after(601), DOCUMENT_TIME_LIMIT);
    }
}
