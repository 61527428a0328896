//! A connection that is taken from the pool, with a deadline on every call.

use std::time::Duration;

use deadpool::managed::Object;
use futures::{Stream, stream};
use mysql_async::{Conn, Error, prelude::Queryable};

use super::{
    error::{CallError, within},
    result_set::{Cells, ResultSet, into_cells},
    session::SessionManager,
};
use crate::source::snapshot::STATEMENT_LIMIT;

/// How long we wait for an answer that takes the server no time. We also wait this long past the
/// time at which the server must give a statement up.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);

/// Goes back to the pool when it is dropped, unless one of its flags is set.
pub struct Connection {
    /// Is `None` only while the connection is dropped.
    session: Option<Object<SessionManager>>,
    /// How long each call waits for its answer.
    pub timeout: Duration,
    /// Is set during a call, and stays set if the call is given up or gets no answer. The session
    /// is then killed, and is not used again.
    may_be_running: bool,
    /// Is set if the connection leads to the wrong server. A new one may lead to the right server.
    pub must_close: bool,
    /// Keeps the connection from going back to the pool in the middle of a transaction.
    pub is_in_transaction: bool,
}

impl Connection {
    pub(super) fn new(session: Object<SessionManager>) -> Self {
        Self {
            session: Some(session),
            timeout: STATEMENT_LIMIT + ANSWER_TIMEOUT,
            may_be_running: false,
            must_close: false,
            is_in_transaction: false,
        }
    }

    /// Runs statements, and returns the result of each.
    pub async fn run(&mut self, statements: &str) -> Result<Vec<ResultSet>, CallError> {
        let session = self.session.as_mut().expect("only `drop` takes it");

        self.may_be_running = true;
        let results = within(self.timeout, read_results(&mut session.conn, statements)).await;
        self.may_be_running = is_unanswered(&results);
        results
    }

    /// Runs statements, and returns the result of the last.
    pub async fn query(&mut self, statements: &str) -> Result<ResultSet, CallError> {
        let mut results = self.run(statements).await?;
        Ok(results.pop().unwrap_or_default())
    }

    /// Runs a user's own query in a read-only transaction, since the query may call a stored
    /// function. Closes the connection if the query fails.
    pub async fn query_read_only(mut self, query: &str) -> Result<ResultSet, CallError> {
        let statements = format!("start transaction read only; {query}");

        self.is_in_transaction = true;
        let result = self.query(&statements).await?;
        self.roll_back().await?;
        Ok(result)
    }

    /// Begins a transaction for statements that have a user's query in them. MySQL runs parts of a
    /// query even to find that it has no rows.
    pub async fn begin_read_only(&mut self) -> Result<(), CallError> {
        self.is_in_transaction = true;
        self.run("start transaction read only").await?;
        Ok(())
    }

    pub async fn roll_back(&mut self) -> Result<(), CallError> {
        self.run("rollback").await?;
        self.is_in_transaction = false;
        Ok(())
    }

    /// Runs one query, and returns its rows as they come.
    pub async fn stream(
        &mut self,
        query: String,
    ) -> Result<impl Stream<Item = Result<Cells, CallError>> + Send, CallError> {
        let session = self.session.as_mut().expect("only `drop` takes it");
        let timeout = self.timeout;
        let may_be_running = &mut self.may_be_running;

        *may_be_running = true;
        let started = within(timeout, session.conn.query_iter(query)).await;
        *may_be_running = started.is_ok() || is_unanswered(&started);

        // The query counts as running until the server has sent its end, or an error.
        let state = (started?, may_be_running);
        let rows = stream::try_unfold(state, move |(mut result, may_be_running)| async move {
            let next = within(timeout, result.next()).await;
            *may_be_running = matches!(next, Ok(Some(_))) || is_unanswered(&next);

            match next? {
                Some(row) => Ok(Some((into_cells(row), (result, may_be_running)))),
                None => Ok(None),
            }
        });
        Ok(rows)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let can_be_reused = !self.may_be_running && !self.is_in_transaction && !self.must_close;
        if can_be_reused {
            return;
        }
        let Some(pooled) = self.session.take() else {
            return;
        };

        // Once the session is taken out of its pool, dropping it closes it.
        let pool = Object::pool(&pooled);
        let session = Object::take(pooled);
        if self.may_be_running
            && let Some(pool) = pool
        {
            pool.manager().start_kill(session);
        }
    }
}

async fn read_results(conn: &mut Conn, statements: &str) -> Result<Vec<ResultSet>, Error> {
    let mut pending = conn.query_iter(statements).await?;
    let mut results = Vec::new();
    loop {
        let columns = pending.columns_ref().to_vec();
        let rows = pending.map(into_cells).await?;
        results.push(ResultSet { columns, rows });
        if pending.is_empty() {
            break;
        }
    }

    // The driver only notes an error in a later statement, and reports it when it is asked.
    pending.drop_result().await?;
    Ok(results)
}

/// Returns true if a call failed without an answer from the server.
fn is_unanswered<T>(result: &Result<T, CallError>) -> bool {
    match result {
        Ok(_) => false,
        Err(error) => error.server_error().is_none(),
    }
}
