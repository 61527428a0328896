//! The queries by which a spot check draws rows.

use serde_json::json;

use crate::{pipeline::Pipeline, play::Database};

/// A type, and different values of it.
const KEYS: [(&str, &[&str]); 13] = [
    ("tinyint", &["-128", "0", "127"]),
    (
        "bigint unsigned",
        &["0", "9223372036854775808", "18446744073709551615"],
    ),
    (
        "decimal(30, 2)",
        &["-1.5", "0", "1234567890123456789012.25"],
    ),
    ("year", &["1901", "2000", "2155"]),
    ("date", &["'1000-01-01'", "'2026-02-03'", "'9999-12-31'"]),
    (
        "datetime(6)",
        &["'1000-01-01'", "'2026-02-03 04:05:06.000007'"],
    ),
    ("timestamp", &["'1971-01-01'", "'2037-01-01'"]),
    ("binary(4)", &["x'00000000'", "x'5c27ff00'", "x'ffffffff'"]),
    ("varbinary(4)", &["x'00'", "x'5c27'", "x'ffffff'"]),
    ("varchar(9)", &["'a''b'", "'Z\\\\'", "'한글 🙂'"]),
    ("char(4) character set latin1", &["'a'", "'é'", "'ÿ9'"]),
    (
        "varchar(4) character set ascii collate ascii_bin",
        &["'A'", "'a'", "'~'"],
    ),
    ("enum('z', 'a', '1')", &["'z'", "'a'", "'1'"]),
];

#[tokio::test]
async fn rows_can_be_drawn_by_a_key_of_any_type() {
    let mut db = Database::new("do 0").await;
    for (key_type, values) in KEYS {
        for key in ["k", "k, n", "n, k"] {
            let rows: Vec<String> = values.iter().map(|value| format!("({value}, 1)")).collect();
            db.run(&format!(
                "drop table if exists t; create table t (k {key_type}, n int, primary key ({key}));
                 insert into t values {}",
                rows.join(", ")
            ))
            .await;
            println!("{key_type} in ({key})");
            let tables = json!([{"name": "t", "table": "t", "columns": ["n"]}]);
            assert_eq!(
                Pipeline::new(&db.uri, &tables).await.all_ids().await.len(),
                values.len()
            );
        }
    }
}
