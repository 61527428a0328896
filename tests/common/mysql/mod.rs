//! Scenarios for MySQL, which are played both against it alone and on the whole stack.

pub mod cases;
pub mod random_schemas;

use std::collections::BTreeMap;

use mysql_async::{Conn, Row, Value, prelude::Queryable};
use serde_json::value::RawValue;

/// The application's own session: the default `sql_mode`, with room for whole lists.
pub async fn connect(uri: &str) -> mysql_async::Result<Conn> {
    let options =
        mysql_async::OptsBuilder::from_opts(mysql_async::Opts::from_url(uri)?).prefer_socket(false);
    Conn::new(options.init(vec![
        "set time_zone = '+00:00', group_concat_max_len = 16777216",
    ]))
    .await
}

/// The rows of all the statements, as text.
pub async fn rows(
    conn: &mut Conn,
    statements: &str,
) -> mysql_async::Result<Vec<Vec<Option<String>>>> {
    let text = |value| {
        if let Value::Bytes(bytes) = value {
            Some(String::from_utf8_lossy(&bytes).into())
        } else {
            None
        }
    };
    let (mut result, mut all) = (conn.query_iter(statements).await?, Vec::new());
    loop {
        all.extend(
            result
                .map(|row: Row| row.unwrap().into_iter().map(text).collect())
                .await?,
        );
        if result.is_empty() {
            return result.drop_result().await.map(|()| all);
        }
    }
}

/// One spelling for equal JSON, with every digit of a number.
pub fn canonical(json: &str) -> String {
    let inner = |value: &RawValue| canonical(value.get());
    match json.trim().as_bytes()[0] {
        b'{' => {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap();
            format!(
                "{{{}}}",
                Vec::from_iter(
                    members
                        .into_iter()
                        .map(|(key, value)| format!("{key:?}:{}", inner(value)))
                )
                .join(",")
            )
        }
        b'[' => format!(
            "[{}]",
            Vec::from_iter(
                serde_json::from_str::<Vec<&RawValue>>(json)
                    .unwrap()
                    .into_iter()
                    .map(inner)
            )
            .join(",")
        ),
        b'"' => format!("{:?}", serde_json::from_str::<String>(json).unwrap()),
        b'-' | b'0'..=b'9' if json.contains(['e', 'E']) => json.parse::<f64>().unwrap().to_string(),
        _ if json.contains('.') => json.trim_end_matches('0').trim_end_matches('.').into(),
        _ => json.into(),
    }
}
