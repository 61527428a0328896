//! Specs that would give wrong or stale documents are refused, with a fix.

use indexpipe::api::Entry;

use crate::{
    pipeline,
    play::{connect, in_a_new_database},
};

const SCHEMA: &str = "create type mood as enum ('calm');
    create table films (id int primary key, title text, code text not null, mood mood, ids int[], unique (id, title));
    create table copies (id int primary key, film_id int references films, moods mood[], ids int[]);
    create table rentals (id int primary key, copy_id int references copies, amount numeric);
    create table pairs (a text, b text, primary key (a, b))";

const FILM: &str = "name: film, table: films, columns: [id]";

#[tokio::test]
async fn each_mistake_with_other_entries_ids_and_joins_names_its_fix() {
    let copies = "{name: copies, table: copies, hidden: true, shape: List, columns: [id]}";
    let mistakes = [
        (format!("[{{{FILM}, fields: {{n: (select count(*) from copies)}}}}]"), "reads a table"),
        (format!("[{{{FILM}, fields: {{n: (select now() from unnest(ids))}}}}]"), "now"),
        (format!("[{{{FILM}, fields: {{n: copies.film_id}}}}, {copies}]"), "add it to that entry's columns"),
        (format!("[{{{FILM}, spread: [title]}}]"), "no JSON field"),
        (format!("[{{{FILM}, idFormat: 'f_{{code}}'}}]"), "could repeat"),
        (format!("[{{{FILM}, routing: '{{nope}}'}}]"), "nope"),
        (format!("[{{{FILM}, routing: fixed}}]"), "names no column"),
        ("[{name: pair, table: pairs, columns: [a], idFormat: '{a}_{b}'}]".into(), "two keys one id"),
        (format!("[{{{FILM}}}, {{name: c, table: copies, join: {{ids: ids}}, shape: List, value: id}}]"), "two arrays"),
        (
            format!("[{{{FILM}}}, {{name: c, table: copies, join: {{moods: mood}}, shape: List, value: id}}]"),
            "cannot be read back",
        ),
        (format!("[{{{FILM}}}, {{name: c, table: copies, join: {{id: 'random()::int'}}, value: id}}]"), "random"),
        // To pick one copy with orderBy would give that copy's revenue, and not the film's.
        (
            format!(
                "[{{{FILM}}}, {{name: copies, table: copies, shape: Flat}},
                  {{name: rentals, parent: copies, table: rentals, aggregates: {{revenue: sum(amount)}}}}]"
            ),
            "aggregates: {revenue: sum(rentals.revenue)}",
        ),
    ];
    in_a_new_database(async |uri| {
        connect(uri).await.batch_execute(SCHEMA).await.unwrap();
        let database = pipeline::open(uri);
        for (tables, words) in mistakes {
            let entries: Vec<Entry> = serde_yaml::from_str(&tables).unwrap();
            let problems = database
                .inspection()
                .draft(&entries, None)
                .await
                .unwrap()
                .problems;
            assert!(
                problems
                    .iter()
                    .any(|problem| problem.message.contains(words)),
                "{tables}: {problems:?}"
            );
        }
    })
    .await;
}
