//! A long run of heavy writes, in which nothing is wrong.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use fastrand::Rng;

use crate::harness::*;

const HOT_ITEMS: u32 = 20;

/// Half of the writes go to a few rows. Values flip back and forth, and rows come and go, since both
/// can make a comparison see a difference that is none.
fn statement(random: &mut Rng, items: u32) -> String {
    let last_id = if random.bool() { HOT_ITEMS } else { items };
    let id = random.u32(1..=last_id);
    match random.u8(..8) {
        0 => format!("delete from items where id = {id}"),
        1 | 2 => format!("insert into items values ({id}, 'back', 0)"),
        3 => format!(
            "update parts set item_id = {id} where id = {}",
            random.u32(1..=items)
        ),
        4 | 5 => format!("update parts set stock = 1 - stock where id = {id}"),
        _ => format!("update items set price = 1 - price where id = {id}"),
    }
}

fn start(server: Server, items: u32) -> Rig {
    let values = |row: fn(u32) -> String| Vec::from_iter((1..=items).map(row)).join(",");
    let schema = format!(
        "create table items (id int primary key, name varchar(20), price int);
         create table parts (id int primary key, item_id int, stock int);
         create index by_item on parts (item_id);
         insert into items values {};
         insert into parts values {}",
        values(|id| format!("({id}, 'item', 0)")),
        values(|id| format!("({id}, {id}, 1)")),
    );
    let tables = "[{name: item, table: items, columns: [id, name, price]},
        {name: parts, table: parts, join: {item_id: id}, aggregates: {stock: 'max(stock)'}}]";
    let members = "'id', id, 'name', name, 'price', price";
    let stock = "'stock', (select max(stock) from parts where item_id = items.id)";
    let rig = if server.is_mysql() {
        let expected = format!("select id, json_object({members}, {stock}) from items");
        Rig::on(server).schema(&schema, tables, &expected)
    } else {
        let expected = format!(
            "select id::text, jsonb_build_object({members}, {stock}) as document from items"
        );
        Rig::on(server)
            .schema(&schema, tables, &expected)
            .unprivileged()
    };
    rig.with(json!({"consumers": 2}))
        .with_spot_checks()
        .started()
}

/// On each database, one index is small enough to be compared whole, and one is sampled.
#[test]
#[ignore = "make soak"]
fn heavy_writes_to_hot_documents_raise_no_false_alarm() {
    let duration = Duration::from_secs(60 * setting("MINUTES", 60));
    let per_second = setting("WRITES", 250) as u32;
    let mut pipelines = Vec::new();
    for server in [Server::shared, Server::shared_mysql] {
        for items in [500, 20_000] {
            pipelines.push((start(server(), items), items, BTreeSet::new()));
        }
    }
    let start_writers = |&(ref rig, items, _): &(Rig, u32, _)| {
        Writers::start(&rig.db, 2, per_second, move |random| {
            statement(random, items)
        })
    };
    let writers: Vec<Writers> = pipelines.iter().map(start_writers).collect();

    let began = Instant::now();
    while began.elapsed() < duration {
        for (rig, _, checks) in &mut pipelines {
            let status = rig.status();
            assert_eq!((&status.drift, &status.gap), (&None, &None));
            assert!(
                status.condition("Verified").unwrap().is_true(),
                "{status:?}"
            );
            checks.extend(status.spot_check.map(|check| check.checked_at));
        }
        std::thread::sleep(Duration::from_secs(2));
    }

    let commits: Vec<u64> = writers
        .into_iter()
        .map(|writers| writers.commits())
        .collect();
    for ((rig, items, checks), commits) in pipelines.iter().zip(commits) {
        rig.recovered();
        rig.assert_gaps(0);
        let kind = rig.server.kind();
        println!(
            "{kind}, {items} items: {commits} commits, {} spot checks seen",
            checks.len()
        );
        assert!(checks.len() as u64 >= duration.as_secs() / 60);
    }
}
