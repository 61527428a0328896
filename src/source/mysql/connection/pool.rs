//! The pool of connections to one server.

use std::time::Duration;

use deadpool::managed::{self, PoolError};

use super::{
    calls::Connection,
    error::unavailable,
    result_set::ResultSet,
    session::{CONNECT_TIMEOUT, SessionManager},
    uri::Uri,
};
use crate::fault::Result;

/// How long a caller waits for a connection while all of them are in use.
const WAIT_TIMEOUT: Duration = Duration::from_secs(90);

pub struct Pool {
    sessions: managed::Pool<SessionManager>,
    pub uri: Uri,
}

impl Pool {
    pub fn new(uri: &Uri, connections: usize, application: &str) -> Self {
        let sessions = managed::Pool::builder(SessionManager::new(uri, application))
            .max_size(connections)
            .runtime(deadpool::Runtime::Tokio1)
            .create_timeout(Some(CONNECT_TIMEOUT))
            .recycle_timeout(Some(CONNECT_TIMEOUT / 2))
            .wait_timeout(Some(WAIT_TIMEOUT))
            .build()
            .expect("the pool has a runtime");
        Self {
            sessions,
            uri: uri.clone(),
        }
    }

    /// Takes a connection, which goes back to the pool when it is dropped.
    pub async fn get(&self) -> Result<Connection> {
        match self.sessions.get().await {
            Ok(session) => Ok(Connection::new(session)),
            Err(PoolError::Backend(fault)) => Err(fault),
            Err(other) => Err(unavailable(&other.to_string())),
        }
    }

    /// Runs statements on any connection, and returns the result of each.
    pub async fn run(&self, statements: &str) -> Result<Vec<ResultSet>> {
        let mut connection = self.get().await?;
        Ok(connection.run(statements).await?)
    }

    /// Runs statements on any connection, and returns the result of the last.
    pub async fn query(&self, statements: &str) -> Result<ResultSet> {
        let mut connection = self.get().await?;
        Ok(connection.query(statements).await?)
    }

    /// Waits until each query that has been given up is ended.
    pub async fn finish_kills(&self) {
        self.sessions.manager().finish_kills().await;
    }

    /// Closes the idle connections, since new ones may lead to another server.
    pub fn close_idle(&self) {
        self.sessions.retain(|_, _| false);
    }
}
