//! Opens sessions whose settings are pinned, and kills those whose query was given up.

use std::time::Duration;

use deadpool::managed::{self, Metrics, RecycleError, RecycleResult};
use mysql_async::{Conn, DriverError, Error, OptsBuilder, SslOpts, prelude::Queryable};
use tokio_util::task::TaskTracker;

use super::{
    error::{CallError, LOGIN_REFUSED, within},
    uri::Uri,
    versions,
};
use crate::{
    api::Reason,
    fault::{Fault, Result},
};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A session that has been idle for longer than this is pinged before it is used.
const PING_AFTER: Duration = Duration::from_secs(1);

/// Pins the settings of a new session.
///
/// - The first settings decide how values look.
/// - `group_concat` would cut its result in silence, so its limit lies past that of a document.
/// - The sort buffer can be large, since a sort takes its memory only as it needs it.
/// - The timeouts bound what a stalled indexer can hold.
/// - The optimizer must not turn a subquery into a join. An EXISTS over `json_table` then forgets
///   which row it reads, and is false for all rows.
const PIN_SETTINGS: &str = "
    set names utf8mb4 collate utf8mb4_0900_ai_ci;
    set time_zone = '+00:00', sql_mode = 'ONLY_FULL_GROUP_BY',
        lc_time_names = 'en_US', lc_messages = 'en_US',
        div_precision_increment = 4, default_week_format = 0, sql_auto_is_null = 0,
        max_sort_length = 8192, group_concat_max_len = 67108864, sort_buffer_size = 67108864,
        cte_max_recursion_depth = 1000000, sql_select_limit = 18446744073709551615,
        sql_big_selects = 1, sql_safe_updates = 0, autocommit = 1,
        transaction_isolation = 'READ-COMMITTED', information_schema_stats_expiry = 0,
        max_execution_time = 60000, lock_wait_timeout = 1, innodb_lock_wait_timeout = 5,
        net_write_timeout = 30, wait_timeout = 3600,
        optimizer_switch = 'semijoin=off,subquery_to_derived=off'";

/// Notes which boot of which server the session is on. Once is enough, since a session cannot
/// outlive its server's boot.
const NOTE_BOOT: &str = "
    set @indexpipe_boot = (
        select cast(
            concat_ws('/', @@server_uuid, unix_timestamp() - variable_value, hex(database()))
            as binary)
        from performance_schema.global_status where variable_name = 'Uptime')";

pub struct Session {
    pub conn: Conn,
    /// The name of a lock that the session holds, by which it can be found. The session's id would
    /// not do, since that may name another session after a restart or on another server.
    lock_name: String,
}

/// Makes the sessions of one pool.
#[derive(Clone)]
pub struct SessionManager {
    uri: Uri,
    application: String,
    kills: TaskTracker,
}

impl SessionManager {
    pub fn new(uri: &Uri, application: &str) -> Self {
        Self {
            uri: uri.clone(),
            application: application.into(),
            kills: TaskTracker::new(),
        }
    }

    /// Kills a session in the background. Closing its connection would not be enough, since MySQL
    /// still runs a query to its end.
    pub fn start_kill(&self, session: Session) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return;
        };

        let manager = self.clone();
        let attempt = async move {
            let kill = manager.kill_holder_of(&session.lock_name);
            if let Err(error) = within(CONNECT_TIMEOUT, kill).await {
                tracing::debug!("cannot end an abandoned query: {}", Fault::from(error));
            }
        };
        self.kills.spawn_on(attempt, &runtime);
    }

    /// Waits for the kills that have been started.
    pub async fn finish_kills(&self) {
        self.kills.close();
        self.kills.wait().await;
    }

    async fn kill_holder_of(&self, lock_name: &str) -> Result<(), Error> {
        let mut conn = self.connect().await?;
        let query = format!("select is_used_lock('{lock_name}')");
        let holder: Option<Option<u64>> = conn.query_first(query).await?;
        if let Some(id) = holder.flatten() {
            conn.query_drop(format!("kill connection {id}")).await?;
        }
        conn.disconnect().await
    }

    async fn connect(&self) -> Result<Conn, Error> {
        let uri = &self.uri;
        let without_tls = OptsBuilder::default()
            .ip_or_hostname(&uri.host)
            .tcp_port(uri.port)
            .prefer_socket(false)
            .tcp_keepalive(Some(Duration::from_secs(10)))
            .user(Some(&uri.user))
            .pass(uri.password.as_ref())
            .db_name(Some(&uri.database))
            .connect_attribute("program_name", &self.application);

        let as_asked = without_tls.clone().ssl_opts(tls_settings(uri));
        match Conn::new(as_asked).await {
            Err(Error::Driver(DriverError::NoClientSslFlagFromServer))
                if uri.ssl_mode == "preferred" =>
            {
                Conn::new(without_tls).await
            }
            result => result,
        }
    }
}

impl managed::Manager for SessionManager {
    type Type = Session;
    type Error = Fault;

    async fn create(&self) -> Result<Session> {
        let mut conn = self.connect().await.map_err(fault_of_login)?;
        refuse_untested_server(&mut conn).await?;

        let lock_name = format!("indexpipe-{:x}", fastrand::u128(..));
        let setup = format!("{PIN_SETTINGS}; {NOTE_BOOT}; do get_lock('{lock_name}', 0)");
        conn.query_drop(setup).await.map_err(fault_of_login)?;
        Ok(Session { conn, lock_name })
    }

    async fn recycle(&self, session: &mut Session, metrics: &Metrics) -> RecycleResult<Fault> {
        if metrics.last_used() > PING_AFTER && session.conn.ping().await.is_err() {
            return Err(RecycleError::message("it is closed"));
        }
        Ok(())
    }
}

/// Returns the driver's settings for the URI's `ssl_mode`, or `None` if TLS is disabled.
fn tls_settings(uri: &Uri) -> Option<SslOpts> {
    if uri.ssl_mode == "disabled" {
        return None;
    }

    let verifies = uri.ssl_mode.starts_with("verify");
    let authorities = uri.ca.iter().map(|pem| pem.clone().into_bytes().into());
    let settings = SslOpts::default()
        .with_disable_built_in_roots(uri.ca.is_some() || !verifies)
        .with_root_certs(authorities.collect())
        .with_danger_accept_invalid_certs(!verifies)
        .with_danger_skip_domain_validation(uri.ssl_mode != "verify_identity");
    Some(settings)
}

async fn refuse_untested_server(conn: &mut Conn) -> Result<()> {
    let row: Option<(String, String)> = conn
        .query_first("select version(), @@version_comment")
        .await
        .map_err(fault_of_login)?;

    if let Some((version, comment)) = row
        && let Some(description) = versions::describe_untested(&version, &comment)
    {
        return Err(versions::unsupported(&description));
    }
    Ok(())
}

/// Returns the fault for an error that comes while a session is opened.
fn fault_of_login(error: Error) -> Fault {
    let error = CallError::Driver(error);
    match error.server_error() {
        Some(refusal) if error.has_code_in(&LOGIN_REFUSED) => {
            let message = format!(
                "MySQL: {}. Correct the URI, in its Secret or in --db. `indexpipe sql` prints the \
                 user's grants.",
                refusal.message
            );
            Fault::new(Reason::SourceLoginFailed, message)
        }
        _ => error.into(),
    }
}
