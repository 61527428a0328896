//! What would give wrong or stale documents is refused, with a fix.

use serde_json::Value;

use crate::{pipeline, play::Database};

const SCHEMA: &str = "
    create table owners (id int primary key);
    create table films (id int primary key, title varchar(9), rank_f float, ids json, owner_id int,
      foreign key (owner_id) references owners (id) on delete cascade);
    create table copies (id int primary key, film_id int, title varchar(9) collate utf8mb4_unicode_ci, ids json, weight float,
      foreign key (film_id) references films (id));
    create table old (id int primary key) engine = MyISAM;
    create view shown as select * from films;
    create function twice(n int) returns int deterministic return 2 * n";
const FILM: &str = "name: film, table: films, columns: [id]";

/// All that `indexpipe check` would print.
async fn findings(uri: &str, tables: &str) -> String {
    let (database, resource) = (
        pipeline::open(uri),
        pipeline::resource(uri, &serde_yaml::from_str(tables).unwrap()),
    );
    let draft = database
        .inspection()
        .draft(&resource.spec.tables, None)
        .await
        .unwrap();
    let (server, (plan, _)) = (
        database.check_server().await.unwrap(),
        database
            .check_plan(
                &resource,
                &draft,
                indexpipe::source::backend::CheckScope::TablesAndCapture,
            )
            .await
            .unwrap(),
    );
    let problems = draft
        .problems
        .into_iter()
        .map(|fault| fault.message)
        .chain(server.problems)
        .chain(plan.problems);
    let lines = problems.map(|problem| format!("error: {problem}\n"));
    lines
        .chain(
            plan.warnings
                .iter()
                .map(|warning| format!("warning: {warning}\n")),
        )
        .collect()
}

#[tokio::test]
async fn each_mistake_names_its_fix() {
    let database = Database::new(SCHEMA).await;
    let field = |text: &str| format!("[{{{FILM}, fields: {{x: {text:?}}}}}]");
    let child = |more: &str| {
        format!("[{{{FILM}}}, {{name: c, table: copies, shape: List, value: id, {more}}}]")
    };
    for (tables, words) in [
        (field("now()"), "clock"),
        (field("twice(id)"), "twice()"),
        (field("(select count(*) from copies)"), "reads a table"),
        (
            field("id::text"),
            "syntax error near ::text; write it in MySQL's dialect",
        ),
        (field("title || '!'"), "write concat(a, b)"),
        (field("upper(\"Title\")"), "in backticks"),
        (field("ids ->> 'a'"), "begin it with $"),
        (field("ids -> 'a'"), "begin it with $"),
        (
            field("date '2020-01-01' + interval '1 day'"),
            "syntax error at its end",
        ),
        (
            field("concat(convert(title using latin1), '😀')"),
            "convert(column using utf8mb4)",
        ),
        (field("nope + 1"), "only the columns of"),
        (field("max(id)"), "move it to aggregates"),
        (
            child("aggregates: {n: max(id) + id}"),
            "every column stands inside an aggregate call",
        ),
        (child("where: title"), "true or false"),
        (child("join: {title: title}"), "COLLATE"),
        (
            child("join: {ids: ids}"),
            "only one side can be a JSON array",
        ),
        (
            child("join: {weight: rank_f}"),
            "cannot be read back from an event",
        ),
        (
            "[{name: o, table: old, columns: [id]}]".into(),
            "uses the MyISAM engine",
        ),
        (
            "[{name: s, table: shown, columns: [id]}]".into(),
            "has no key; add id",
        ),
        (
            "[{name: f, table: Films, columns: [id]}]".into(),
            "did you mean films?",
        ),
        (
            "[{name: f, table: \"a'b😀\", columns: [id]}]".into(),
            "there is no table",
        ),
    ] {
        let found = findings(&database.uri, &tables).await;
        assert!(
            found
                .lines()
                .any(|line| line.starts_with("error") && line.contains(words)),
            "{tables}: {found}"
        );
    }
}

#[tokio::test]
async fn each_missing_privilege_is_named_and_its_fix_works() {
    let mut database = Database::new(SCHEMA).await;
    let tables = format!("[{{{FILM}}}]");
    database.run("create user {database} identified by 'p'; grant select (id, owner_id) on films to {database}").await;
    let uri = format!(
        "mysql://{}:p@{}",
        database.name,
        database.uri.split_once('@').unwrap().1
    );
    let found = findings(&uri, &tables).await;
    for words in [
        "REPLICATION SLAVE, REPLICATION CLIENT",
        "lacks SELECT, INSERT, UPDATE, DELETE, CREATE, DROP",
        "the whole of",
    ] {
        assert!(found.contains(words), "{words}: {found}");
    }
    for (_, fix) in found.lines().filter_map(|line| line.split_once("Run: ")) {
        database.run(fix).await;
    }
    assert!(findings(&uri, &tables).await.contains("owners cascade to"));

    let found = findings(
        &database
            .user_for(&serde_yaml::from_str::<Value>(&tables).unwrap())
            .await,
        &tables,
    )
    .await;
    assert!(
        found.starts_with("warning: Each delete in")
            && found.contains("owners (to ")
            && found.lines().count() == 1,
        "{found}"
    );
}

#[tokio::test]
async fn privileges_count_that_come_through_a_role() {
    let mut database = Database::new(SCHEMA).await;
    let tables = format!("[{{{FILM}}}]");
    let uri = database
        .user_for(&serde_yaml::from_str::<Value>(&tables).unwrap())
        .await;
    database.run("create user {database}_2 identified by 'unprivileged'; grant {database} to {database}_2; set default role all to {database}_2").await;
    let found = findings(
        &uri.replacen(":unprivileged", "_2:unprivileged", 1),
        &tables,
    )
    .await;
    assert!(
        !found.contains("error") && found.contains("owners (to "),
        "{found}"
    );
}
