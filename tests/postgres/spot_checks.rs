//! The queries by which a spot check draws rows.

use serde_json::json;

use crate::{
    key_types::{EXTRA_TYPES, KEYS},
    pipeline::Pipeline,
    play::{connect, in_a_new_database},
};

#[tokio::test]
async fn rows_can_be_drawn_by_a_key_of_any_type() {
    let others = [
        ("mood", ["sad", "so, so", "sad"]),
        ("boolean", ["t", "f", "t"]),
    ];
    in_a_new_database(async |uri| {
        let client = connect(uri).await;
        client.batch_execute(EXTRA_TYPES).await.unwrap();
        for (key_type, values) in KEYS.iter().chain(&others) {
            for key in ["k", "k, n", "n, k"] {
                let rows = values.map(|value| format!("($v${value}$v$, 1)")).join(", ");
                let schema = format!(
                    "drop table if exists t; create table t (k {key_type}, n int, primary key ({key}));
                     insert into t values {rows} on conflict do nothing"
                );
                client.batch_execute(&schema).await.unwrap();
                println!("{key_type} in ({key})");
                let tables = json!([{"name": "t", "table": "t", "columns": ["n"]}]);
                assert!(Pipeline::new(uri, &tables).await.all_ids().await.len() >= 2);
            }
        }
    })
    .await;
}
