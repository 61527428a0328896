//! Plays random queries in MySQL.

#[path = "../common/random_queries/mod.rs"]
mod property;

use indexpipe::{api::DatabaseKind, document::plan::Plan};
use serde_json::Value;

use self::property::{Row, Server};
use crate::{events, play::Database, scenarios};

impl Server for Database {
    const KIND: DatabaseKind = DatabaseKind::MySql;

    async fn try_run(&mut self, sql: &str) -> Result<Vec<Row>, String> {
        let rows = scenarios::rows(&mut self.conn, sql).await;
        rows.map_err(|error| error.to_string())
    }

    fn owner_uri(&self) -> String {
        self.uri.clone()
    }

    async fn reader_uri(&mut self, tables: &Value) -> String {
        // A grant that an earlier query has left could hide one that the script lacks.
        Database::run(self, "drop user if exists {database}").await;
        self.user_for(tables).await
    }

    async fn record_events(&mut self, plan: &Plan) {
        events::record(self, plan).await;
        // Recording relaxes the mode, which would let a view pass that no application could read.
        Database::run(self, "set sql_mode = default").await;
    }

    async fn take_events(&mut self) -> Vec<String> {
        events::take(self, "").await
    }
}

#[tokio::main(flavor = "current_thread")]
async fn play_share(share: usize) {
    // The query that documents are held against is run in the plainest way, since some of MySQL's
    // optimizations give wrong rows.
    let plainly =
        "set optimizer_switch = 'semijoin=off,derived_merge=off,derived_condition_pushdown=off'";
    let mut server = Database::new(plainly).await;
    property::play(&mut server, property::seeds(share, 60))
        .await
        .require_substance();
}

#[test]
fn first_half() {
    play_share(0);
}

#[test]
fn second_half() {
    play_share(1);
}
