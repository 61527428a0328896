//! Finds when the clock will next change a document.

use std::slice;

use jiff::{SignedDuration, Timestamp};

use crate::{
    cli::documents::ids,
    document::{key::Key, plan::Plan},
    source::{
        Database,
        snapshot::{ReadError, STATEMENT_LIMIT, Snapshot},
        statements::Period,
    },
};

const LOOK_AHEAD: SignedDuration = SignedDuration::from_hours(2000 * 365 * 24);

/// The first boundary of a document that the clock has yet to pass.
pub struct NextChange {
    /// The first whole second at which the boundary is passed.
    pub at: Timestamp,
    entry: String,
    /// The column or the expression that is compared with the clock.
    value: String,
}

/// Returns the sentence that ends an explanation, if the plan's documents depend on the clock.
pub fn describe(plan: &Plan, next_change: Option<&NextChange>) -> Option<String> {
    match next_change {
        Some(NextChange { at, entry, value }) => Some(format!(
            "The clock can next change it at {at}, by {value} in entry {entry}."
        )),
        None if plan.follows_the_clock() => Some("The clock will not change it.".into()),
        None => None,
    }
}

/// Returns the next boundary of a document, if it has one.
///
/// Our statements can only ask whether the clock passes a boundary within a period. So this is a
/// binary search, which halves the period until it is one second long.
pub async fn find(
    database: &Database,
    plan: &Plan,
    id: &str,
) -> Result<Option<NextChange>, ReadError> {
    let Ok(Some(key)) = ids::key_of(plan, id) else {
        return Ok(None);
    };
    if !plan.follows_the_clock() {
        return Ok(None);
    }

    let now = Timestamp::now();
    let mut search = Search {
        database,
        plan,
        key,
        now,
        snapshot: database.snapshot(plan, STATEMENT_LIMIT).await?,
    };
    let mut earliest = search.passed_by(now + LOOK_AHEAD).await?;
    let mut too_early = now.as_second();
    while let Some(found) = &earliest
        && found.at.as_second() > too_early + 1
    {
        let middle = too_early.midpoint(found.at.as_second());
        let time = Timestamp::from_second(middle).expect("it lies between two times");
        match search.passed_by(time).await? {
            Some(earlier) => earliest = Some(earlier),
            None => too_early = middle,
        }
    }
    search.snapshot.end().await?;
    Ok(earliest)
}

struct Search<'a> {
    database: &'a Database,
    plan: &'a Plan,
    key: Key,
    now: Timestamp,
    snapshot: Snapshot,
}

impl Search<'_> {
    /// Returns any boundary that the clock passes between now and a time.
    async fn passed_by(&mut self, at: Timestamp) -> Result<Option<NextChange>, ReadError> {
        let period = Period {
            from_micros: self.now.as_microsecond(),
            to_micros: at.as_microsecond(),
        };
        for crossing in self
            .database
            .dialect()
            .crossings_of_document(self.plan, period)
        {
            let id = slice::from_ref(&self.key);
            let rows = self
                .snapshot
                .look_up(&crossing.sql, &self.plan.id, id)
                .await?;
            if !rows.all().await?.is_empty() {
                return Ok(Some(NextChange {
                    at,
                    entry: crossing.entry.into(),
                    value: crossing.value.name.clone(),
                }));
            }
        }
        Ok(None)
    }
}
