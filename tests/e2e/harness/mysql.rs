//! What the harness does in another way for MySQL.

use std::collections::BTreeMap;

use mysql_async::{Conn, prelude::Queryable};
use parking_lot::Mutex;

use super::*;
use crate::mysql_scenarios::{canonical, connect, rows};

/// One that has rested this long may have outlived its server.
const IDLE: Duration = Duration::from_millis(200);

/// By id: the route, and the document in one spelling.
pub type Documents = BTreeMap<String, (Option<String>, String)>;

#[derive(Default)]
pub struct Session(Mutex<Option<(Conn, Instant)>>);

impl Session {
    pub fn rows(&self, uri: &str, sql: &str) -> Result<Vec<Vec<Option<String>>>, String> {
        let mut slot = self.0.lock();
        let answer = block(async {
            if let Some((conn, used)) = &mut *slot
                && used.elapsed() > IDLE
                && conn.ping().await.is_err()
            {
                *slot = None;
            }
            let mut conn = match slot.take() {
                Some((conn, _)) => conn,
                None => connect(uri).await?,
            };
            let answer = rows(&mut conn, sql).await;
            if !answer.as_ref().is_err_and(mysql_async::Error::is_fatal) {
                *slot = Some((conn, Instant::now()));
            }
            answer
        });
        answer.map_err(|error| error.to_string())
    }
}

impl Db {
    /// From a query that gives an id, perhaps a route, and a document.
    pub fn documents(&self, query: &str) -> Result<Documents, String> {
        let document = |mut row: Vec<Option<String>>| {
            let document = canonical(&row.pop().flatten().unwrap());
            (row.remove(0).unwrap(), (row.pop().flatten(), document))
        };
        Ok(self
            .session
            .rows(&self.uri, query)?
            .into_iter()
            .map(document)
            .collect())
    }

    /// In a form that the same server loads again.
    pub fn mysqldump(&self, table: &str) -> String {
        let uri = reqwest::Url::parse(&self.uri).unwrap();
        let (port, user, password) = (
            uri.port().unwrap(),
            uri.username(),
            uri.password().unwrap_or_default(),
        );
        let login = format!("--host=127.0.0.1 --port={port} --user={user} --password={password}");
        let options = "--single-transaction --set-gtid-purged=COMMENTED";
        run(
            "sh",
            &[
                "-c",
                &format!(
                    "mysqldump {login} {options} {} {table} 2>/dev/null",
                    &uri.path()[1..]
                ),
            ],
            "",
        )
        .ok()
    }

    pub(super) fn load_into_mysql(&self, workload: &str, variable: &str, size: u64) {
        let read = |file| {
            std::fs::read_to_string(format!("examples/{workload}/mysql/{file}.sql")).unwrap()
        };
        self.run(&format!(
            "set @{variable} = {size};\n{}",
            ["schema", "data", "expected"].map(read).concat()
        ));
    }
}

impl Rig {
    pub fn mysql() -> Self {
        Self::on(Server::shared_mysql())
    }

    /// Runs what `indexpipe sql` prints for the spec as it is now, and logs in as the user that this makes.
    pub fn grant(&self) {
        let user = &self.database;
        let script = self.offline(&["sql", "--user", user]).ok();
        if self.db.is_mysql() {
            self.db.run(&format!(
                "{script}\nalter user {user} identified by 'unprivileged'"
            ));
        } else {
            self.db.psql(&format!(
                "{script}\nalter role {user} password 'unprivileged'"
            ));
        }
        self.point_at(&self.db);
    }

    /// The connector's, which show that it is reading.
    pub fn binlog_readers(&self) -> Vec<String> {
        let user = &self.database;
        self.db.run(&format!(
            "select id from information_schema.processlist where user = '{user}' and command like 'Binlog Dump%'"
        ))
    }
}
