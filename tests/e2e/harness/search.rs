//! The search engine, and the comparison of a whole index with SQL. None of it uses the product's code.

use std::{
    cell::Cell,
    sync::mpsc::{self, RecvTimeoutError},
};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{database::describe, *};
use crate::mysql_scenarios::canonical;

thread_local! {
    static VARIABLE: Cell<&'static str> = const { Cell::new("SEARCH_URL") };
}

/// Has this test call the Elasticsearch that demands logins, as its administrator.
pub fn use_secured() {
    static STARTED: std::sync::Once = std::sync::Once::new();
    STARTED.call_once(|| drop(stack(&["start", "secured_search"])));
    VARIABLE.set("SECURED_SEARCH_URL");
}

/// Adds a user with this role to that Elasticsearch. Its password is `top-secret`.
pub fn add_user(name: &str, role: Value) {
    run(
        "tests/stack/stack",
        &["search-user", name, "top-secret"],
        role.to_string(),
    )
    .ok();
}

pub fn is_elasticsearch() -> bool {
    match VARIABLE.get() {
        "SEARCH_URL" => env("SEARCH_ENGINE") == "elasticsearch",
        other => other == "SECURED_SEARCH_URL",
    }
}

/// Has this test call the cluster of three nodes.
pub(super) fn use_cluster() {
    VARIABLE.set("CLUSTER_SEARCH_URL");
}

pub fn send(method: &str, path: &str, body: impl ToString) -> (u16, String) {
    http(
        method,
        &format!("{}/{path}", env(VARIABLE.get())),
        body.to_string(),
    )
}

#[track_caller]
pub fn call(method: &str, path: &str, body: impl ToString) -> Value {
    let (status, text) = send(method, path, body);
    assert!(
        (200..300).contains(&status),
        "{method} {path}: {status} {text}"
    );
    serde_json::from_str(&text).unwrap()
}

pub fn exists(index: &str) -> bool {
    send("GET", &format!("{index}/_settings"), "").0 == 200
}

pub fn behind(alias: &str) -> Vec<String> {
    let (status, text) = send("GET", &format!("_alias/{alias}"), "");
    let found: serde_json::Map<String, Value> = serde_json::from_str(&text).unwrap();
    found.keys().filter(|_| status == 200).cloned().collect()
}

/// Watches an alias until told to stop. Gives each set of indices behind it that differed from the one before.
pub fn watch_alias(alias: &str) -> impl FnOnce() -> Vec<Vec<String>> + use<> {
    let alias = alias.to_owned();
    let (stop, stopped) = mpsc::channel::<()>();
    let thread = std::thread::spawn(move || {
        let mut seen = vec![behind(&alias)];
        while stopped.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
            seen.push(behind(&alias));
        }
        seen.push(behind(&alias));
        seen.dedup();
        seen
    });
    move || {
        drop(stop);
        thread.join().unwrap()
    }
}

/// Real-time. Null if there is none.
pub fn document(index: &str, id: &str) -> Value {
    let (_, text) = send("GET", &format!("{index}/_doc/{id}"), "");
    serde_json::from_str::<Value>(&text).unwrap_or_default()["_source"].take()
}

pub fn count(index: &str, query: Value) -> Option<i64> {
    let (_, text) = send("POST", &format!("{index}/_count"), json!({"query": query}));
    serde_json::from_str::<Value>(&text).ok()?["count"].as_i64()
}

/// Rises with every write and delete.
pub fn writes(index: &str) -> i64 {
    let stats = call("GET", &format!("{index}/_stats/docs?level=shards"), "");
    let shards = stats["indices"]
        .as_object()
        .unwrap()
        .values()
        .flat_map(|index| index["shards"].as_object().unwrap());
    shards
        .map(|(_, copies)| copies[0]["seq_no"]["max_seq_no"].as_i64().unwrap() + 1)
        .sum()
}

/// Calls `each` with bulk bodies of 2,000 documents from a view with `id`, `document` and perhaps `routing`.
pub fn bulk_bodies(db: &Db, view: &str, mut each: impl FnMut(String)) {
    if db.is_mysql() {
        let documents = db.documents(&format!("select * from {view}")).unwrap();
        let line = |(id, (_, document)): (String, (Option<String>, String))| {
            format!("{}\n{document}\n", json!({"index": {"_id": id}}))
        };
        return Vec::from_iter(documents.into_iter().map(line))
            .chunks(2000)
            .for_each(|lines| each(lines.concat()));
    }
    let action = "json_strip_nulls(json_build_object('index', json_build_object('_id', id, 'routing', routing)))";
    db.run(&format!(
        "begin; declare lines cursor for select line from (select null::text as routing) unless_given, \
         lateral (select {action} || E'\\n' || document || E'\\n' as line from {view}) lines"
    ));
    std::iter::repeat_with(|| db.run("fetch 2000 from lines").concat())
        .take_while(|body| !body.is_empty())
        .for_each(&mut each);
    db.run("commit");
}

/// Fills an index as a nightly job would.
pub fn fill(index: &str, db: &Db, view: &str) {
    if !exists(index) {
        call("PUT", index, json!({"settings": {"number_of_replicas": 0}}));
    }
    bulk_bodies(db, view, |body| {
        assert_eq!(
            call("POST", &format!("{index}/_bulk?filter_path=errors"), body)["errors"],
            false
        )
    });
    call("POST", &format!("{index}/_refresh"), "");
}

#[derive(Deserialize)]
struct Page {
    #[serde(rename = "_scroll_id")]
    scroll: String,
    hits: Hits,
}

#[derive(Deserialize)]
struct Hits {
    hits: Vec<Hit>,
}

#[derive(Deserialize)]
pub struct Hit {
    #[serde(rename = "_id")]
    pub id: String,
    #[serde(rename = "_routing")]
    routing: Option<String>,
    #[serde(rename = "_source")]
    pub source: Box<RawValue>,
}

pub fn each_page(
    index: &str,
    mut each: impl FnMut(Vec<Hit>) -> Result<(), String>,
) -> Result<(), String> {
    let scroll = |size| {
        send(
            "POST",
            &format!("{index}/_search?scroll=2m"),
            json!({"size": size, "sort": ["_doc"]}),
        )
    };
    let mut answer = scroll(5000);
    if answer.1.contains("max_result_window") {
        answer = scroll(100);
    }
    loop {
        let page: Page = serde_json::from_str(&answer.1)
            .map_err(|_| answer.1.chars().take(300).collect::<String>())?;
        if page.hits.hits.is_empty() {
            send(
                "DELETE",
                "_search/scroll",
                json!({"scroll_id": page.scroll}),
            );
            return Ok(());
        }
        each(page.hits.hits)?;
        answer = send(
            "POST",
            "_search/scroll",
            json!({"scroll": "2m", "scroll_id": page.scroll}),
        );
    }
}

/// Compares all that a search finds with a query that gives `id`, `document` and perhaps `routing`. Gives the number
/// of documents.
pub fn compare(index: &str, db: &Db, expected: &str) -> Result<i64, String> {
    match db.is_mysql() {
        true => compare_with(index, &db.documents(expected)?),
        false => compare_in_postgres(index, db, expected),
    }
}

pub fn compare_with(index: &str, wanted: &mysql::Documents) -> Result<i64, String> {
    let mut found = mysql::Documents::new();
    each_page(index, |hits| {
        for hit in hits {
            let twin = found.insert(hit.id.clone(), (hit.routing, canonical(hit.source.get())));
            twin.map_or(Ok(()), |_| {
                Err(format!("document {} is in two shards", hit.id))
            })?;
        }
        Ok(())
    })?;
    match wanted
        .keys()
        .chain(found.keys())
        .find(|id| wanted.get(*id) != found.get(*id))
    {
        None => Ok(found.len() as i64),
        Some(id) => Err(format!(
            "document {id} differs\nwanted {:?}\nfound  {:?}",
            wanted.get(id),
            found.get(id)
        )),
    }
}

fn compare_in_postgres(index: &str, db: &Db, expected: &str) -> Result<i64, String> {
    db.try_rows("create temp table if not exists indexed (id text, routing text, hash text); truncate indexed")?;
    let (client, mut count) = (db.client()?, 0);
    each_page(index, |hits| {
        let (ids, sources): (Vec<_>, Vec<_>) =
            hits.iter().map(|hit| (&hit.id, hit.source.get())).unzip();
        let routes: Vec<_> = hits.iter().map(|hit| &hit.routing).collect();
        let insert = "insert into indexed select id, routing, md5(source::jsonb::text) \
            from unnest($1::text[], $2::text[], $3::text[]) t (id, routing, source)";
        count +=
            block(client.execute(insert, &[&ids, &routes, &sources])).map_err(describe)? as i64;
        Ok(())
    })?;
    let differing = db.try_rows(&format!(
        "select id from indexed full join (select wanted.* from (select null::text as routing) unless_given, \
         lateral (select id, routing, md5(document::text) as hash from ({expected}) e) wanted) e using (id) \
         where (indexed.routing, indexed.hash) is distinct from (e.routing, e.hash)"
    ))?;
    let Some(id) = differing.first() else {
        return Ok(count);
    };
    let wanted = db.try_rows(&format!(
        "select left(document::text, 1500) from ({expected}) e where id = $id${id}$id$"
    ))?;
    let query = json!({"query": {"ids": {"values": [id]}}});
    let found = send(
        "POST",
        &format!("{index}/_search?filter_path=hits.hits._source,hits.hits._routing"),
        query,
    )
    .1;
    let found: String = found.chars().take(1500).collect();
    Err(format!(
        "{} of {count} documents differ, such as {id}\nwanted {}\nfound  {found}",
        differing.len(),
        wanted.concat()
    ))
}
