//! One connection, with a deadline on every call. The server's own timeouts do not help when a proxy swallows it.

use std::{
    pin::Pin,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use deadpool_postgres::Object;
use futures::TryStreamExt;
use serde::de::DeserializeOwned;
use tokio_postgres::{
    Row, RowStream,
    error::{DbError, SqlState},
    types::{Json, ToSql, Type},
};

use crate::{
    api::Reason,
    fault::{Fault, with_causes},
};

pub type Parameters<'a> = [&'a (dyn ToSql + Sync)];

#[derive(Debug)]
pub enum CallError {
    Driver(tokio_postgres::Error),
    /// No answer came within this time.
    Silent(Duration),
}

type Result<T> = std::result::Result<T, CallError>;

pub struct Connection {
    client: Option<Object>,
    patience: Duration,
    /// Set during a call. One that was given up may still be answered, so the connection cannot be used again.
    is_busy: AtomicBool,
}

impl Connection {
    pub fn new(client: Object, patience: Duration) -> Self {
        Self {
            client: Some(client),
            patience,
            is_busy: AtomicBool::new(false),
        }
    }

    pub fn set_patience(&mut self, patience: Duration) {
        self.patience = patience;
    }

    /// Closes it, in place of giving it back to the pool.
    pub fn discard(&mut self) {
        drop(self.client.take().map(Object::take));
    }

    fn client(&self) -> &Object {
        self.client.as_ref().expect("no call follows `discard`")
    }

    async fn call<T>(
        &self,
        call: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        self.is_busy.store(true, Ordering::Relaxed);
        let Ok(answer) = tokio::time::timeout(self.patience, call).await else {
            // Whatever swallowed this one has probably swallowed the idle ones too.
            if let Some(pool) = Object::pool(self.client()) {
                pool.retain(|_, _| false);
            }
            return Err(CallError::Silent(self.patience));
        };
        self.is_busy.store(false, Ordering::Relaxed);
        answer.map_err(CallError::Driver)
    }

    pub async fn batch_execute(&self, statements: &str) -> Result<()> {
        self.call(self.client().batch_execute(statements)).await
    }

    /// Has PostgreSQL parse a statement, and does not run it.
    pub async fn prepare(&self, statement: &str) -> Result<tokio_postgres::Statement> {
        self.call(self.client().prepare(statement)).await
    }

    pub async fn query(&self, query: &str, parameters: &Parameters<'_>) -> Result<Vec<Row>> {
        self.call(self.client().query(query, parameters)).await
    }

    /// Keeps the statement prepared.
    pub async fn query_cached(&self, query: &str, parameters: &Parameters<'_>) -> Result<Vec<Row>> {
        let statement = self.call(self.client().prepare_cached(query)).await?;
        self.call(self.client().query(&statement, parameters)).await
    }

    /// Runs a query whose rows are each one JSON value.
    pub async fn json<T: DeserializeOwned>(
        &self,
        query: &str,
        parameters: &Parameters<'_>,
    ) -> Result<Vec<T>> {
        let rows = self.query_cached(query, parameters).await?;
        rows.iter()
            .map(|row| Ok(row.try_get::<_, Json<T>>(0).map_err(CallError::Driver)?.0))
            .collect()
    }

    /// Parses the query anew each time. A prepared one would keep the enum labels and overloads that it first found.
    pub async fn stream(&self, query: &str, arrays: Vec<Vec<Option<&str>>>) -> Result<Rows<'_>> {
        let parameters: Vec<_> = arrays
            .into_iter()
            .map(|array| (array, Type::TEXT_ARRAY))
            .collect();
        let stream = self
            .call(self.client().query_typed_raw(query, parameters))
            .await?;
        Ok(Rows {
            connection: self,
            stream: Box::pin(stream),
        })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if *self.is_busy.get_mut() {
            self.discard();
        }
    }
}

pub struct Rows<'a> {
    connection: &'a Connection,
    stream: Pin<Box<RowStream>>,
}

impl Rows<'_> {
    pub async fn next(&mut self) -> Result<Option<Row>> {
        self.connection.call(self.stream.try_next()).await
    }
}

impl CallError {
    /// What the server said, if the error is its answer.
    pub fn refusal(&self) -> Option<&DbError> {
        match self {
            Self::Driver(error) => error.as_db_error(),
            Self::Silent(_) => None,
        }
    }

    pub fn is(&self, state: &SqlState) -> bool {
        self.refusal()
            .is_some_and(|refusal| refusal.code() == state)
    }

    /// Whether its SQLSTATE begins with one of these.
    pub fn is_in(&self, classes: &[&str]) -> bool {
        self.refusal()
            .is_some_and(|refusal| classes.contains(&&refusal.code().code()[..2]))
    }

    /// Whether one row's values caused it. Such a message may quote them.
    pub fn is_about_a_row(&self) -> bool {
        self.is_in(&["21", "22", "23", "2F", "38", "39", "54", "P0"])
    }
}

pub fn unavailable(cause: &str) -> Fault {
    let fix = if cause.contains("certificate verify failed") {
        "Use the host name on its certificate, and give its authority as source.postgres.ca, or --ca."
    } else {
        "Check that the server is up and that the URI leads to it."
    };
    Fault::new(
        Reason::SourceUnavailable,
        format!("PostgreSQL: {cause}. {fix}"),
    )
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        CallError::Driver(error).into()
    }
}

impl From<CallError> for Fault {
    fn from(error: CallError) -> Self {
        let refusal = match &error {
            CallError::Silent(patience) => {
                return unavailable(&format!("no answer came in {} s", patience.as_secs()));
            }
            CallError::Driver(error) => match error.as_db_error() {
                Some(refusal) => refusal,
                None => return unavailable(&with_causes(error)),
            },
        };
        let said = refusal.message();
        let (reason, fix) = match *refusal.code() {
            SqlState::INVALID_PASSWORD
            | SqlState::INVALID_AUTHORIZATION_SPECIFICATION
            | SqlState::INVALID_CATALOG_NAME => (
                Reason::SourceLoginFailed,
                "Correct the URI, in its Secret or in --db.",
            ),
            SqlState::INSUFFICIENT_PRIVILEGE => (
                Reason::PermissionDenied,
                "`indexpipe sql` prints the grants.",
            ),
            SqlState::LOCK_NOT_AVAILABLE => (
                Reason::TableLocked,
                "Work resumes when the other transaction ends.",
            ),
            SqlState::QUERY_CANCELED => (
                Reason::SourceSlow,
                "Look for a long transaction, or a join with no index.",
            ),
            _ if error.is_about_a_row() => {
                let code = refusal.code().code();
                return Self::new(
                    Reason::SourceRefused,
                    format!("PostgreSQL: error {code} on a value."),
                );
            }
            _ if error.is_in(&["42"]) => (
                Reason::SourceRefused,
                "Run `indexpipe check` against this database.",
            ),
            _ => return unavailable(said),
        };
        Self::new(reason, format!("PostgreSQL: {said}. {fix}"))
    }
}
