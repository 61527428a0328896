//! The shared database servers, private ones, and connections to them.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering},
};

use parking_lot::Mutex;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use super::*;

pub struct Server {
    /// With no database.
    pub uri: String,
    pub port: u16,
    /// Of a private server, which goes when this does.
    folder: Option<String>,
}

impl Server {
    pub fn shared() -> Self {
        Self::at(env("PG_URI"))
    }

    pub fn shared_mysql() -> Self {
        Self::at(env("MYSQL_URI"))
    }

    pub fn is_mysql(&self) -> bool {
        self.uri.starts_with("mysql:")
    }

    /// As the spec names it.
    pub fn kind(&self) -> &'static str {
        if self.is_mysql() { "mysql" } else { "postgres" }
    }

    fn command(&self) -> &'static str {
        if self.is_mysql() { "mysql" } else { "pg" }
    }

    fn at(uri: String) -> Self {
        Self {
            port: uri.rsplit(':').next().unwrap().parse().unwrap(),
            uri,
            folder: None,
        }
    }

    /// The same server, for another rig. It must not outlive this one.
    pub fn borrowed(&self) -> Self {
        Self::at(self.uri.clone())
    }

    /// For a test that would disturb the others.
    pub fn private(settings: &[&str]) -> Self {
        Self::shared().create("init", settings)
    }

    pub fn private_mysql(settings: &[&str]) -> Self {
        Self::shared_mysql().create("init", settings)
    }

    /// PostgreSQL 14, under Patroni.
    pub fn patroni() -> Self {
        stack(&["start", "patroni"]);
        Self::at(env("PATRONI_PG_URI"))
    }

    pub fn standby(&self) -> Self {
        self.create(
            if self.is_mysql() {
                "replica"
            } else {
                "standby"
            },
            &[&self.port.to_string()],
        )
    }

    /// Another of its kind.
    fn create(&self, action: &str, arguments: &[&str]) -> Self {
        static NEXT: AtomicU16 = AtomicU16::new(0);
        let first = 21_000 + (std::process::id() % 50) as u16 * 200;
        let mut ports = std::iter::repeat_with(|| first + NEXT.fetch_add(1, Ordering::Relaxed));
        let port = ports
            .find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok())
            .unwrap();
        let folder = format!("{}/private-{port}-{}", env("STACK_RUN"), std::process::id());
        stack(
            &[
                &[self.command(), action, &folder, &port.to_string()],
                arguments,
            ]
            .concat(),
        );
        Self {
            uri: format!("{}:{port}", self.uri.rsplit_once(':').unwrap().0),
            port,
            folder: Some(folder),
        }
    }

    /// start, stop, crash or promote.
    pub fn control(&self, action: &str) {
        stack(&[
            self.command(),
            action,
            self.folder
                .as_ref()
                .expect("the shared server is left alone"),
        ]);
    }

    pub fn open(&self, database: &str) -> Db {
        Db::new(&format!("{}/{database}", self.uri))
    }

    pub fn create_database(&self, name: &str) {
        let admin = self.admin();
        // PostgreSQL's default is to copy the template through the WAL, which every slot then decodes.
        let has_strategies = !self.is_mysql() && admin.number("show server_version_num") >= 150_000;
        let strategy = if has_strategies {
            "strategy file_copy"
        } else {
            ""
        };
        admin.run(&format!("create database {name} {strategy}"));
    }

    /// The database that every server has.
    pub fn admin(&self) -> Db {
        self.open(self.kind())
    }

    /// For the next start.
    pub fn set_offline(&self, name: &str, value: &str) {
        let file = format!("{}/postgresql.auto.conf", self.folder.as_ref().unwrap());
        std::fs::write(file, format!("{name} = '{value}'\n")).unwrap();
    }

    pub fn set(&self, name: &str, value: &str) {
        let db = self.open("postgres");
        db.run(&format!("alter system set {name} = '{value}'"));
        db.run("select pg_reload_conf()");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(folder) = &self.folder {
            run("tests/stack/stack", &[self.command(), "crash", folder], "");
            std::fs::remove_dir_all(folder).ok();
        }
    }
}

/// One connection, made again when it breaks.
pub struct Db {
    pub uri: String,
    client: Mutex<Option<Arc<Client>>>,
    pub(super) session: mysql::Session,
}

pub fn describe(error: tokio_postgres::Error) -> String {
    error
        .as_db_error()
        .map_or(error.to_string(), ToString::to_string)
}

impl Db {
    pub fn new(uri: &str) -> Self {
        Self {
            uri: uri.into(),
            client: Mutex::default(),
            session: Default::default(),
        }
    }

    pub fn is_mysql(&self) -> bool {
        self.uri.starts_with("mysql:")
    }

    pub fn another(&self) -> Self {
        Self::new(&self.uri)
    }

    pub fn client(&self) -> Result<Arc<Client>, String> {
        let mut client = self.client.lock();
        if client.as_ref().is_none_or(|client| client.is_closed()) {
            let (fresh, connection) =
                block(tokio_postgres::connect(&self.uri, NoTls)).map_err(describe)?;
            RUNTIME.spawn(connection);
            *client = Some(Arc::new(fresh));
        }
        Ok(client.clone().unwrap())
    }

    /// The first column of every row, as text.
    pub fn try_rows(&self, sql: &str) -> Result<Vec<String>, String> {
        if self.is_mysql() {
            let first = |mut row: Vec<Option<String>>| row.remove(0).unwrap_or("null".into());
            return Ok(self
                .session
                .rows(&self.uri, sql)?
                .into_iter()
                .map(first)
                .collect());
        }
        let messages = block(self.client()?.simple_query(sql)).map_err(describe)?;
        let first = |message: &SimpleQueryMessage| match message {
            SimpleQueryMessage::Row(row) => Some(row.get(0).unwrap_or("null").to_owned()),
            _ => None,
        };
        Ok(messages.iter().filter_map(first).collect())
    }

    #[track_caller]
    pub fn run(&self, sql: &str) -> Vec<String> {
        match self.try_rows(sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{error}\nin: {sql}"),
        }
    }

    #[track_caller]
    pub fn text(&self, sql: &str) -> String {
        self.run(sql).pop().unwrap_or_default()
    }

    #[track_caller]
    pub fn number(&self, sql: &str) -> i64 {
        self.text(sql).parse().unwrap()
    }

    pub fn psql(&self, script: &str) {
        run("psql", &["-qX", "-v", "ON_ERROR_STOP=1", &self.uri], script).ok();
    }

    /// Loads a folder of `examples/`.
    pub fn load(&self, workload: &str, size: u64) {
        let variable = if workload == "catalog" {
            "products"
        } else {
            workload
        };
        if self.is_mysql() {
            return self.load_into_mysql(workload, variable, size);
        }
        let files = ["schema", "data", "expected"]
            .map(|file| format!("\\i examples/{workload}/{file}.sql\n"));
        self.psql(&format!("\\set {variable} {size}\n{}", files.concat()));
    }

    /// Slots and publications.
    pub fn published(&self) -> i64 {
        self.number("select count(*) from pg_publication") + self.slots()
    }

    pub fn slots(&self) -> i64 {
        self.number("select count(*) from pg_replication_slots where database = current_database()")
    }

    pub fn is_slot_read(&self) -> bool {
        self.text("select active from pg_replication_slots where database = current_database()")
            == "t"
    }

    /// Makes a role the owner of the database and its tables.
    pub fn hand_to(&self, role: &str) {
        let database = self.text("select current_database()");
        self.run(&format!("alter database {database} owner to {role}"));
        for table in self.run(
            "select oid::regclass from pg_class where relkind in ('r', 'p') and oid >= 16384 and relpersistence = 'p'",
        ) {
            self.run(&format!("alter table {table} owner to {role}"));
        }
        for schema in self.run(
            "select oid::regnamespace from pg_namespace where oid >= 16384 and nspname !~ '^pg_'",
        ) {
            self.run(&format!("grant usage on schema {schema} to {role}"));
        }
    }

    pub fn full_identities(&self) {
        let tables = "select oid::regclass from pg_class where relkind in ('r', 'p') and oid >= 16384 \
                      and relpersistence = 'p' and relreplident = 'd'";
        for table in self.run(tables) {
            self.run(&format!("alter table {table} replica identity full"));
        }
    }
}
