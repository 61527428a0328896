//! The catalog from its view beside the catalog from `tables`, and how soon the clock shows.

use std::time::Duration;

use super::*;
use crate::queries::{clock, workloads::from_its_view};

fn compare_forms(rig: Rig, products: u64) {
    let mut rig = rig;
    let from_tables = rig.spec["tables"].clone();
    rig = from_its_view(rig);
    let from_view = std::mem::replace(&mut rig.spec["tables"], from_tables.clone());
    rig.grant();

    let (db, alias) = (rig.db.another(), rig.alias.clone());
    let catalog = Catalog::new(&db, &alias, products);
    round("tables, to warm the JVMs", &rig, &catalog);
    let (mut of_view, mut of_tables) = (Vec::new(), Vec::new());
    for _ in 0..setting("ROUNDS", 3) {
        rig.spec["tables"] = from_view.clone();
        of_view.push(round("view", &rig, &catalog));
        rig.spec["tables"] = from_tables.clone();
        of_tables.push(round("tables", &rig, &catalog));
    }
    compare_rounds("from the view against from tables", &of_view, &of_tables);
}

#[test]
#[ignore = "make bench"]
fn a_view_beside_tables() {
    let products = setting("PRODUCTS", 200_000);
    compare_forms(catalog_rig(products, 2), products);
}

#[test]
#[ignore = "make bench"]
fn a_view_beside_tables_in_mysql() {
    let products = setting("PRODUCTS", 200_000);
    let server =
        Server::private_mysql(&["innodb_buffer_pool_size=1G", "innodb_redo_log_capacity=1G"]);
    compare_forms(
        tuned(Rig::on(server).workload("catalog", products), 2),
        products,
    );
}

#[test]
#[ignore = "make bench"]
fn the_cost_of_a_change_by_the_size_of_the_table() {
    for products in [20_000, 400_000] {
        let rig = from_its_view(catalog_rig(products, 2)).started();
        row("Products behind the view", products);
        let catalog = Catalog::new(&rig.db, &rig.alias, products);
        catalog.quiet_lag();
        catalog.quiet_lag();
        rig.equal();
    }
}

/// Schedules a post, and returns when it is due. The event of that write has been handled by then.
fn schedule(rig: &Rig, id: u32, seconds: u64) -> Instant {
    rig.db.run(&format!(
        "update posts set publish_at = now() + interval '{seconds}' second where id = {id}"
    ));
    let due = Instant::now() + Duration::from_secs(seconds);
    rig.cli(&["wait"]).ok();
    assert!(
        Instant::now() < due,
        "the write's own event could publish the post"
    );
    due
}

/// Returns how long after a time a post can be found by a search.
fn time_until_found(rig: &Rig, id: u32, from: Instant) -> Duration {
    eventually("the post", || {
        search::count(&rig.alias, json!({"term": {"id": id}})) == Some(1)
    });
    from.elapsed()
}

#[test]
#[ignore = "make bench"]
fn the_clock_after_each_outage() {
    let rig = clock::posts(Server::private(&[]), 100)
        .with(json!({"consumers": 2}))
        .started();
    let quiet =
        (2..8).map(|id| time_until_found(&rig, id, schedule(&rig, id, 7 + u64::from(id % 2))));
    row(
        "From a boundary to searchable",
        format!("{:.1?}", Vec::from_iter(quiet)),
    );

    let parts = [
        "the database",
        "search",
        "kafka",
        "connect",
        "the indexers",
        "the operator",
    ];
    for (part, id) in parts.into_iter().zip(10..) {
        let operators = operator();
        let due = schedule(&rig, id, 10);
        let switch = |is_on: bool| match part {
            "the database" => rig.server.control(if is_on { "start" } else { "crash" }),
            "the indexers" => rig.patch(json!({"consumers": 2 * u8::from(is_on)})),
            "the operator" => operators
                .iter()
                .for_each(|pod| pod.signal(if is_on { "CONT" } else { "STOP" })),
            service => _ = stack(&[if is_on { "start" } else { "kill" }, service]),
        };
        switch(false);
        std::thread::sleep(due.saturating_duration_since(Instant::now()) + Duration::from_secs(20));
        switch(true);
        let took = time_until_found(&rig, id, Instant::now());
        row(
            &format!("From the end of an outage of {part}"),
            format!("{took:.1?}"),
        );
        rig.recovered();
    }
    row("Gaps", rig.gaps());
}

#[test]
#[ignore = "make bench"]
fn a_million_rows_cross_at_once() {
    let rows = setting("ROWS", 1_000_000);
    let rig = Rig::on(Server::private(&["shared_buffers=1GB", "max_wal_size=8GB"])).schema(
        &format!(
            "create table posts (id int primary key, title text, publish_at timestamptz);
             insert into posts select n, 'post', now() + interval '100 s' from generate_series(1, {rows}) n;
             insert into posts values (0, 'old', '2020-01-01'), (-1, 'later', null); create index on posts (publish_at); analyze posts"
        ),
        "[{name: post, table: posts, where: publish_at <= now(), columns: [id, title]}]",
        "select id::text, jsonb_build_object('id', id, 'title', title) as document from posts where publish_at <= now()",
    );
    let rig = tuned(rig, 2).started();
    let published = || search::count(&rig.alias, json!({"match_all": {}})).unwrap();
    assert_eq!(published(), 1, "the load has outlasted the schedule");
    rig.db.run("update posts set publish_at = (select publish_at + interval '5 s' from posts where id = 1) where id = -1");
    rig.db
        .run("select pg_sleep_until(publish_at) from posts where id = 1");

    let midnight = Instant::now();
    let mut lags = Vec::new();
    let mut later_boundary = None;
    while published() < rows as i64 + 2 {
        let (title, start) = (format!("title{}", lags.len()), Instant::now());
        rig.db
            .run(&format!("update posts set title = '{title}' where id = 0"));
        eventually("a change", || {
            search::count(&rig.alias, json!({"match": {"title": title}})) == Some(1)
        });
        lags.push(start.elapsed().as_secs_f64());
        if search::count(&rig.alias, json!({"term": {"id": -1}})) == Some(1) {
            later_boundary.get_or_insert(midnight.elapsed().saturating_sub(Duration::from_secs(5)));
        }
    }
    row(
        "Until all have crossed",
        format!("{:.1?}", midnight.elapsed()),
    );
    let longest = lags.iter().copied().fold(0.0, f64::max);
    row(
        "Lag of other changes meanwhile",
        format!(
            "median {:.2} s, at most {longest:.2} s, of {}",
            median(&lags),
            lags.len()
        ),
    );
    row(
        "Lag of a boundary 5 s later",
        format!("{later_boundary:.1?}"),
    );
    row("Indexer memory", peak(&rig.indexers()));
    row("Documents equal to SQL", rig.equal());
    rig.assert_gaps(0);
}
