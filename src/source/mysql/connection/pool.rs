//! Connections whose settings are pinned, with a deadline on every call.

use std::time::Duration;

use deadpool::managed::{self, Metrics, Object, PoolError, RecycleError, RecycleResult};
use futures::{Stream, stream};
use mysql_async::{
    Column, Conn, DriverError, Error, OptsBuilder, Row, SslOpts, Value, prelude::Queryable,
};
use tokio_util::task::TaskTracker;

use super::{
    error::{CallError, LOGIN_REFUSED, unavailable},
    uri::Uri,
};
use crate::{
    api::Reason,
    fault::{Fault, Result},
    source::snapshot::STATEMENT_LIMIT,
};

/// The first group decides how values look. `group_concat` would cut its result in silence, so its limit lies past that
/// of a document. A sort takes its memory as it needs it. The timeouts bound what a stalled indexer can hold.
/// Turned into a join, an EXISTS over `json_table` forgets which row it reads, and is false for all.
///
/// A connection cannot outlive its server's boot, so it notes once which that is.
const SESSION: &str = "set names utf8mb4 collate utf8mb4_0900_ai_ci;
    set time_zone = '+00:00', sql_mode = 'ONLY_FULL_GROUP_BY', lc_time_names = 'en_US', lc_messages = 'en_US',
        div_precision_increment = 4, default_week_format = 0, sql_auto_is_null = 0, max_sort_length = 8192,
        group_concat_max_len = 67108864, sort_buffer_size = 67108864, cte_max_recursion_depth = 1000000,
        sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_safe_updates = 0, autocommit = 1,
        transaction_isolation = 'READ-COMMITTED', information_schema_stats_expiry = 0,
        max_execution_time = 60000, lock_wait_timeout = 1, innodb_lock_wait_timeout = 5, net_write_timeout = 30,
        wait_timeout = 3600, optimizer_switch = 'semijoin=off,subquery_to_derived=off';
    set @indexpipe_boot = (
        select cast(concat_ws('/', @@server_uuid, unix_timestamp() - variable_value, hex(database())) as binary)
        from performance_schema.global_status where variable_name = 'Uptime')";

/// How long we wait for an answer that takes the server no time, or past the time at which it must give up.
pub const PROMPTLY: Duration = Duration::from_secs(15);
const CONNECT_WITHIN: Duration = Duration::from_secs(10);
const WAIT_FOR_POOL: Duration = Duration::from_secs(90);
/// One that has been idle for longer is tried before it is used.
const TRUSTED_FOR: Duration = Duration::from_secs(1);

pub type Cells = Vec<Option<String>>;

/// What one statement gave.
#[derive(Default)]
pub struct Answer {
    pub columns: Vec<Column>,
    pub rows: Vec<Cells>,
}

impl Answer {
    /// Each row as text, with an empty one for null.
    pub fn texts<const WIDTH: usize>(self) -> impl Iterator<Item = [String; WIDTH]> {
        self.rows.into_iter().map(|row| {
            let mut cells = row.into_iter();
            std::array::from_fn(|_| cells.next().flatten().unwrap_or_default())
        })
    }

    /// Returns the number that a query for one number gave, or 0 for null.
    pub fn count(self) -> i64 {
        self.texts()
            .filter_map(|[count]| count.parse::<i64>().ok())
            .sum()
    }

    /// For SHOW, whose columns differ between versions.
    pub fn named<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let at = self
            .columns
            .iter()
            .position(|column| column.name_str() == name);
        self.rows.iter().filter_map(move |row| row[at?].as_deref())
    }
}

fn cells(row: Row) -> Cells {
    let text = |value| match value {
        Value::Bytes(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
        _ => None,
    };
    row.unwrap().into_iter().map(text).collect()
}

struct Session {
    conn: Conn,
    /// A named lock that it holds. Unlike its id, this names no other session after a restart, or on another server.
    lock: String,
}

#[derive(Clone)]
struct Manager {
    uri: Uri,
    application: String,
    kills: TaskTracker,
}

impl Manager {
    /// MySQL runs a query to its end although its connection has been closed.
    fn kill(&self, session: Session) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return;
        };
        let manager = self.clone();
        let kill = async move {
            let mut conn = manager.connect().await?;
            let holder: Option<Option<u64>> = conn
                .query_first(format!("select is_used_lock('{}')", session.lock))
                .await?;
            if let Some(id) = holder.flatten() {
                conn.query_drop(format!("kill connection {id}")).await?;
            }
            conn.disconnect().await
        };
        let attempt = async move {
            if let Err(error) = within(CONNECT_WITHIN, kill).await {
                tracing::debug!("cannot end an abandoned query: {}", Fault::from(error));
            }
        };
        self.kills.spawn_on(attempt, &runtime);
    }

    async fn connect(&self) -> Result<Conn, Error> {
        let Uri {
            host,
            port,
            user,
            password,
            database,
            ssl_mode,
            ca,
        } = self.uri.clone();
        let plain = OptsBuilder::default()
            .ip_or_hostname(host)
            .tcp_port(port)
            .prefer_socket(false)
            .tcp_keepalive(Some(Duration::from_secs(10)))
            .user(Some(user))
            .pass(password)
            .db_name(Some(database))
            .connect_attribute("program_name", &self.application);
        let verifies = ssl_mode.starts_with("verify");
        let tls = SslOpts::default()
            .with_disable_built_in_roots(ca.is_some() || !verifies)
            .with_root_certs(ca.into_iter().map(|pem| pem.into_bytes().into()).collect())
            .with_danger_accept_invalid_certs(!verifies)
            .with_danger_skip_domain_validation(ssl_mode != "verify_identity");
        match Conn::new(
            plain
                .clone()
                .ssl_opts((ssl_mode != "disabled").then_some(tls)),
        )
        .await
        {
            Err(Error::Driver(DriverError::NoClientSslFlagFromServer))
                if ssl_mode == "preferred" =>
            {
                Conn::new(plain).await
            }
            connected => connected,
        }
    }
}

/// Others speak the protocol too, and would fail on `SESSION` with a message that helps nobody.
fn flaw(version: &str, comment: &str) -> Option<String> {
    let told = format!("{version} {comment}").to_lowercase();
    let others = [
        "MariaDB",
        "TiDB",
        "Vitess",
        "Percona",
        "SingleStore",
        "OceanBase",
        "Dolt",
    ];
    if let Some(other) = others
        .iter()
        .find(|other| told.contains(&other.to_lowercase()))
    {
        return Some(format!("The server is {other} ({version})"));
    }
    let numbers: Vec<u32> = version
        .split(['.', '-'])
        .map_while(|part| part.parse().ok())
        .collect();
    (!matches!(numbers[..], [8, 0, (33..), ..] | [8, 4, ..]))
        .then(|| format!("The server is MySQL {version}"))
}

pub fn unsupported(flaw: &str) -> Fault {
    let message =
        format!("{flaw}, which indexpipe is not tested on. Use MySQL 8.4, or 8.0 from 8.0.33 on.");
    Fault::new(Reason::UnsupportedServer, message)
}

impl managed::Manager for Manager {
    type Type = Session;
    type Error = Fault;

    async fn create(&self) -> Result<Session> {
        let fault = |error| {
            let error = CallError::Driver(error);
            match error.refusal().filter(|_| error.is_among(&LOGIN_REFUSED)) {
                Some(refusal) => {
                    let fix = "Correct the URI, in its Secret or in --db. `indexpipe sql` prints the user's grants.";
                    Fault::new(
                        Reason::SourceLoginFailed,
                        format!("MySQL: {}. {fix}", refusal.message),
                    )
                }
                None => error.into(),
            }
        };
        let mut conn = self.connect().await.map_err(fault)?;
        let told: Option<(String, String)> = conn
            .query_first("select version(), @@version_comment")
            .await
            .map_err(fault)?;
        if let Some(flaw) = told.and_then(|(version, comment)| flaw(&version, &comment)) {
            return Err(unsupported(&flaw));
        }
        let lock = format!("indexpipe-{:x}", fastrand::u128(..));
        conn.query_drop(format!("{SESSION}; do get_lock('{lock}', 0)"))
            .await
            .map_err(fault)?;
        Ok(Session { conn, lock })
    }

    async fn recycle(&self, session: &mut Session, metrics: &Metrics) -> RecycleResult<Fault> {
        if metrics.last_used() > TRUSTED_FOR {
            session
                .conn
                .ping()
                .await
                .map_err(|_| RecycleError::message("it is closed"))?;
        }
        Ok(())
    }
}

/// The connections to one server.
pub struct Pool {
    pool: managed::Pool<Manager>,
    pub uri: Uri,
}

impl Pool {
    pub fn new(uri: &Uri, connections: usize, application: &str) -> Self {
        let manager = Manager {
            uri: uri.clone(),
            application: application.into(),
            kills: TaskTracker::new(),
        };
        let pool = managed::Pool::builder(manager)
            .max_size(connections)
            .runtime(deadpool::Runtime::Tokio1)
            .create_timeout(Some(CONNECT_WITHIN))
            .recycle_timeout(Some(CONNECT_WITHIN / 2))
            .wait_timeout(Some(WAIT_FOR_POOL))
            .build();
        Self {
            pool: pool.expect("the pool has a runtime"),
            uri: uri.clone(),
        }
    }

    pub async fn get(&self) -> Result<Connection> {
        let conn = self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(fault) => fault,
            other => unavailable(&other.to_string()),
        })?;
        Ok(Connection {
            conn: Some(conn),
            patience: STATEMENT_LIMIT + PROMPTLY,
            is_spoilt: false,
            must_close: false,
            is_in_transaction: false,
        })
    }

    pub async fn run(&self, statements: &str) -> Result<Vec<Answer>> {
        Ok(self.get().await?.run(statements).await?)
    }

    pub async fn ask(&self, statements: &str) -> Result<Answer> {
        Ok(self.get().await?.ask(statements).await?)
    }

    /// Waits until each query that has been given up is ended.
    pub async fn finish_kills(&self) {
        let kills = &self.pool.manager().kills;
        kills.close();
        kills.wait().await;
    }

    /// The next connections may lead to another server.
    pub fn close_idle(&self) {
        self.pool.retain(|_, _| false);
    }
}

pub struct Connection {
    conn: Option<Object<Manager>>,
    pub patience: Duration,
    /// Set during a call too: one that was given up may still be running. It is then killed, and not used again.
    is_spoilt: bool,
    /// It leads to the wrong server, and the next may not.
    pub must_close: bool,
    /// So that none goes back to the pool half-way.
    pub is_in_transaction: bool,
}

async fn within<T>(
    patience: Duration,
    call: impl Future<Output = Result<T, Error>>,
) -> Result<T, CallError> {
    tokio::time::timeout(patience, call)
        .await
        .map_err(|_| CallError::Silent(patience))?
        .map_err(CallError::Driver)
}

fn spoils<T>(answer: &Result<T, CallError>) -> bool {
    answer
        .as_ref()
        .is_err_and(|error| error.refusal().is_none())
}

impl Connection {
    /// Gives an answer for each statement.
    pub async fn run(&mut self, statements: &str) -> Result<Vec<Answer>, CallError> {
        let conn = &mut self.conn.as_mut().expect("only `drop` takes it").conn;
        self.is_spoilt = true;
        let answers = within(self.patience, async {
            let (mut result, mut answers) = (conn.query_iter(statements).await?, Vec::new());
            while answers.is_empty() || !result.is_empty() {
                let columns = result.columns_ref().to_vec();
                answers.push(Answer {
                    columns,
                    rows: result.map(cells).await?,
                });
            }
            // An error in a later statement is only noted, until it is asked for.
            result.drop_result().await?;
            Ok(answers)
        });
        let answers = answers.await;
        self.is_spoilt = spoils(&answers);
        answers
    }

    /// The answer to the last statement.
    pub async fn ask(&mut self, statements: &str) -> Result<Answer, CallError> {
        Ok(self.run(statements).await?.pop().unwrap_or_default())
    }

    /// For a user's own SQL, which may call a stored function. The connection is closed if that fails.
    pub async fn ask_read_only(mut self, query: &str) -> Result<Answer, CallError> {
        self.is_in_transaction = true;
        let answer = self
            .ask(&format!("start transaction read only; {query}"))
            .await?;
        self.run("rollback").await?;
        self.is_in_transaction = false;
        Ok(answer)
    }

    /// One query's rows, as they come.
    pub async fn stream(
        &mut self,
        query: String,
    ) -> Result<impl Stream<Item = Result<Cells, CallError>> + Send, CallError> {
        let Self {
            conn,
            patience,
            is_spoilt,
            ..
        } = self;
        let conn = &mut conn.as_mut().expect("only `drop` takes it").conn;
        let patience = *patience;
        *is_spoilt = true;
        let started = within(patience, conn.query_iter(query)).await;
        *is_spoilt = started.is_ok() || spoils(&started);
        Ok(stream::try_unfold(
            (started?, is_spoilt),
            move |(mut result, is_spoilt)| async move {
                let next = within(patience, result.next()).await;
                *is_spoilt = matches!(next, Ok(Some(_))) || spoils(&next);
                Ok(next?.map(|row| (cells(row), (result, is_spoilt))))
            },
        ))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if !self.is_spoilt && !self.is_in_transaction && !self.must_close {
            return;
        }
        let Some(pooled) = self.conn.take() else {
            return;
        };
        let pool = Object::pool(&pooled);
        let session = Object::take(pooled);
        if self.is_spoilt
            && let Some(pool) = pool
        {
            pool.manager().kill(session);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_that_is_not_tested_is_refused_by_name() {
        for (version, comment, named) in [
            ("8.4.2", "MySQL Community Server - GPL", None),
            ("8.0.39-0ubuntu0.24.04.2", "(Ubuntu)", None),
            ("8.0.40-google", "(Google)", None),
            ("8.0.32", "", Some("MySQL 8.0.32")),
            ("5.7.44-log", "", Some("MySQL 5.7.44")),
            ("9.1.0", "", Some("MySQL 9.1.0")),
            ("11.8.3-MariaDB-0+deb13u1", "", Some("MariaDB")),
            ("8.0.40-Vitess", "", Some("Vitess")),
            (
                "8.0.36-28",
                "Percona Server (GPL), Release 28",
                Some("Percona"),
            ),
        ] {
            let found = flaw(version, comment);
            assert_eq!(found.is_some(), named.is_some(), "{version}");
            assert!(
                found
                    .unwrap_or_default()
                    .contains(named.unwrap_or_default())
            );
        }
    }
}
