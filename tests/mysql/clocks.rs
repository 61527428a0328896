//! `changedAt`: replays, events out of order, changes of key, and sweeps.

use indexpipe::source::changed_at::NewRows;
use indexpipe::{
    api::Names,
    document::{
        assemble::Layout,
        key::{Key, KeyRange},
    },
    source::{
        self,
        changed_at::{ChangedAtUpdates, Departure, ValueChange, ValueChangeKind},
        snapshot::STATEMENT_LIMIT,
    },
};
use serde_json::{Value, json};

use crate::{pipeline, play::Database};

const SECOND: i64 = 1_000_000;

struct ChangedAtColumn {
    db: Database,
    database: source::Database,
    schema: String,
    layout: Layout,
}

fn key(id: &str) -> Key {
    Key::new([Some(id)]).unwrap()
}

impl ChangedAtColumn {
    async fn new() -> Self {
        let db = Database::new(
            "create table t (id varchar(9) charset latin1 primary key, price decimal(5, 2), made timestamp null);
             insert into t values ('é', 1.5, '2020-01-01'), ('b', null, null)",
        )
        .await;
        let tables = json!([{"name": "t", "table": "t", "changedAt": {"at": {"column": "price", "initial": "made"}}}]);
        let (database, schema) = (
            pipeline::open(&db.uri),
            Names::new(&db.name, "p", "a").database_object(),
        );
        let entries = pipeline::resource(&db.uri, &tables).spec.tables;
        let layout = Layout::new(
            database
                .inspection()
                .draft(&entries, Some(&schema))
                .await
                .unwrap()
                .plan,
        );
        database.create_changed_at(&schema).await.unwrap();
        let clock = Self {
            db,
            database,
            schema,
            layout,
        };
        clock.align(NewRows::TakeInitialTime).await;
        clock
    }

    /// Gives the number of estimated times.
    async fn align(&self, new_rows: NewRows) -> i64 {
        let plan = &self.layout.plan;
        self.database
            .align_changed_at(
                plan,
                &self.schema,
                &plan.changed_at[0],
                &KeyRange::default(),
                new_rows,
            )
            .await
            .unwrap();
        self.database
            .estimated_changed_at_rows(&self.schema)
            .await
            .unwrap()
    }

    async fn record(&self, fill: impl FnOnce(&mut ChangedAtUpdates)) {
        let (plan, mut ticks) = (&self.layout.plan, ChangedAtUpdates::default());
        fill(&mut ticks);
        self.database
            .record_changed_at(plan, &self.schema, &plan.changed_at[0], &ticks)
            .await
            .unwrap();
    }

    async fn change(&self, id: &str, value: &str, second: i64) {
        let tick = ValueChange {
            happening: ValueChangeKind::Changed,
            value: Some(value.into()),
            committed_micros: second * SECOND,
        };
        self.record(|ticks| ticks.add_value_change(key(id), tick))
            .await;
    }

    async fn depart(&self, id: &str, to: Option<&str>, second: i64) {
        self.record(|ticks| {
            ticks.depart(
                key(id),
                Departure {
                    to: to.map(key),
                    committed_micros: second * SECOND,
                    lsn: 0,
                },
            )
        })
        .await;
    }

    async fn time(&self, id: &str) -> Value {
        let snapshot = self
            .database
            .snapshot(&self.layout.plan, STATEMENT_LIMIT)
            .await
            .unwrap();
        let queries = self.database.dialect().queries(&self.layout.plan);
        let batch = snapshot
            .batch(&self.layout, &queries, &[key(id)], usize::MAX)
            .await
            .unwrap();
        serde_json::from_slice::<Value>(&batch.document(0).unwrap()).unwrap()["at"].take()
    }
}

#[tokio::test]
async fn a_replay_moves_no_time_and_a_sweep_restarts_only_what_was_missed() {
    let mut clock = ChangedAtColumn::new().await;
    assert_eq!(
        [clock.time("é").await, clock.time("b").await],
        [json!("2020-01-01T00:00:00+00:00"), Value::Null]
    );
    clock.db.run("update t set price = 3 where id = 'é'").await;
    for (value, second) in [("2.00", 10), ("3.00", 20), ("2.00", 10)] {
        clock.change("é", value, second).await;
    }
    clock.depart("é", None, 5).await;
    // A sweep must not wait for the application's row locks, nor take any.
    clock
        .db
        .run("alter table t modify price decimal(9, 4); begin; select * from t for update")
        .await;
    assert_eq!(
        (
            clock.align(NewRows::TakePresentTime).await,
            clock.time("é").await
        ),
        (0, json!("1970-01-01T00:00:20+00:00"))
    );

    clock
        .db
        .run("update t set price = 4 where id = 'b'; commit")
        .await;
    assert_eq!(clock.align(NewRows::TakePresentTime).await, 1);
    assert!(clock.time("b").await.as_str() > Some("2026"));
    clock.change("b", "4.00", 30).await;
    assert_eq!(
        (
            clock.align(NewRows::TakePresentTime).await,
            clock.time("b").await
        ),
        (0, json!("1970-01-01T00:00:30+00:00"))
    );
}

#[tokio::test]
async fn a_time_follows_its_row_to_a_new_key_whichever_half_comes_first() {
    let mut clock = ChangedAtColumn::new().await;
    clock.db.run("update t set id = 'c' where id = 'é'").await;
    clock.depart("é", Some("c"), 10).await;
    clock.change("c", "1.50", 10).await;
    assert_eq!(clock.time("c").await, "2020-01-01T00:00:00+00:00");

    clock.db.run("update t set id = 'd' where id = 'c'").await;
    clock.change("d", "1.50", 20).await;
    clock.depart("c", Some("d"), 20).await;
    assert_eq!(clock.time("d").await, "2020-01-01T00:00:00+00:00");

    clock
        .db
        .run("update t set id = 'e', price = 2 where id = 'd'")
        .await;
    clock.depart("d", Some("e"), 30).await;
    clock.change("e", "2.00", 30).await;
    assert_eq!(
        (
            clock.align(NewRows::TakePresentTime).await,
            clock.time("e").await
        ),
        (0, json!("1970-01-01T00:00:30+00:00"))
    );
}
