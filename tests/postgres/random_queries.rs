//! Plays random queries in PostgreSQL.

#[path = "../common/random_queries/mod.rs"]
mod property;

use indexpipe::{api::DatabaseKind, document::plan::Plan};
use serde_json::Value;
use tokio_postgres::{Client, SimpleQueryMessage};

use self::property::{Row, Server};
use crate::{
    events,
    play::{connect, in_a_new_database},
};

struct Postgres {
    uri: String,
    client: Client,
}

impl Server for Postgres {
    const KIND: DatabaseKind = DatabaseKind::Postgres;

    async fn try_run(&mut self, sql: &str) -> Result<Vec<Row>, String> {
        let messages = self
            .client
            .simple_query(sql)
            .await
            .map_err(|error| format!("{error:?}"))?;
        let mut rows = Vec::new();
        for message in messages {
            if let SimpleQueryMessage::Row(row) = message {
                rows.push(
                    (0..row.len())
                        .map(|at| row.get(at).map(String::from))
                        .collect(),
                );
            }
        }
        Ok(rows)
    }

    fn owner_uri(&self) -> String {
        self.uri.clone()
    }

    async fn reader_uri(&mut self, _: &Value) -> String {
        self.uri.clone()
    }

    async fn record_events(&mut self, plan: &Plan) {
        events::record(&self.client, plan).await;
    }

    async fn take_events(&mut self) -> Vec<String> {
        events::take(&self.client).await
    }
}

#[tokio::main(flavor = "current_thread")]
async fn play_share(share: usize) {
    in_a_new_database(async |uri| {
        let mut server = Postgres {
            uri: uri.into(),
            client: connect(uri).await,
        };
        // Compiling a plan for a few rows would take far longer than running it.
        server.run("set jit = off").await;
        property::play(&mut server, property::seeds(share, 120))
            .await
            .require_substance();
    })
    .await;
}

#[test]
fn first_half() {
    play_share(0);
}

#[test]
fn second_half() {
    play_share(1);
}
