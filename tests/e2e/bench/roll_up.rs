//! A sum over three levels of hidden entries, beside the catalog, by the rows that each has to read.

use super::{
    catalog_rig, load,
    measures::{Catalog, row},
};
use crate::harness::*;

const TABLES: &str = "
- {name: film, table: films, columns: [id, title], fields: {revenue: 'coalesce(copies.total, 0)'}}
- {name: copies, table: copies, hidden: true, aggregates: {total: sum(rentals.total)}}
- {name: rentals, parent: copies, table: rentals, aggregates: {total: sum(payments.total)}}
- {name: payments, parent: rentals, table: payments, aggregates: {total: sum(amount)}}";

const EXPECTED: &str = "select films.id::text, jsonb_build_object('id', films.id, 'title', title, 'revenue', sum(amount)) as document
    from films join copies on film_id = films.id join rentals on copy_id = copies.id join payments on rental_id = rentals.id
    group by films.id";

/// Four copies to a film, three rentals to a copy, and a payment for each. No two rows of one parent lie together.
fn films(count: u64) -> Rig {
    let schema = format!(
        "create table films as select n as id, 'film ' || n as title from generate_series(1, {count}) n;
         create table copies as select n as id, n % {count} + 1 as film_id from generate_series(1, 4 * {count}) n;
         create table rentals as select n as id, n % (4 * {count}) + 1 as copy_id from generate_series(1, 12 * {count}) n;
         create table payments as select id, id as rental_id, id % 1000 / 100.0 as amount from rentals;
         alter table films add primary key (id);
         alter table copies add primary key (id), add foreign key (film_id) references films;
         alter table rentals add primary key (id), add foreign key (copy_id) references copies;
         alter table payments add primary key (id), add foreign key (rental_id) references rentals;
         create index on copies (film_id); create index on rentals (copy_id); create index on payments (rental_id)"
    );
    let rig = Rig::on(Server::private(&["shared_buffers=1GB", "max_wal_size=8GB"]))
        .schema(&schema, TABLES, EXPECTED);
    rig.db.run("vacuum analyze");
    rig.with(json!({"consumers": 2, "kafka": {"partitions": null}}))
}

/// The rows a second of the best of three loads, the first of which warms the JVMs.
fn rate(name: &str, rig: &Rig, counter: &Catalog) -> f64 {
    let tables =
        rig.db.run("select oid::regclass from pg_class where relkind = 'r' and relnamespace = 'public'::regnamespace");
    let rows: i64 = tables
        .iter()
        .map(|table| rig.db.number(&format!("select count(*) from {table}")))
        .sum();
    let run = |_| {
        let documents = load(rig, counter);
        rig.equal();
        rig.delete();
        rig.wait_until_gone();
        documents
    };
    let rate = (0..3).map(run).fold(0.0, f64::max) * rows as f64 / counter.documents as f64;
    row(name, format!("{rate:.0} rows/s, of {rows}"));
    rate
}

#[test]
#[ignore = "make bench"]
fn beside_the_catalog() {
    let products = setting("PRODUCTS", 200_000);
    let rig = catalog_rig(products, 2);
    let catalog = rate(
        "Catalog",
        &rig,
        &Catalog::new(&rig.db, &rig.alias, products),
    );
    drop(rig);
    let rig = films(products / 2);
    let mut counter = Catalog::new(&rig.db, &rig.alias, 0);
    counter.documents = products / 2;
    row(
        "Roll-up, of the catalog's rate",
        format!("{:.2}", rate("Roll-up", &rig, &counter) / catalog),
    );
}
