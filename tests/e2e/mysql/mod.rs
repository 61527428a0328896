//! MySQL as the source, as a user who has only what `indexpipe sql` grants. `make test` runs the core of these, and
//! `make test-mysql` all.

mod commands;
mod documents;
mod faults;
mod migrations;
mod races;

use crate::harness::*;

const ITEMS: &str = "
    create table items (id int primary key, name varchar(20), price int);
    insert into items values (1, 'a', 1), (2, 'b', 2), (3, 'c', 3)";

pub fn items_on(server: Server) -> Rig {
    let expected = "select id, json_object('id', id, 'name', name, 'price', price) from items";
    Rig::on(server).schema(
        ITEMS,
        "[{name: item, table: items, columns: [id, name, price]}]",
        expected,
    )
}

pub fn items() -> Rig {
    items_on(Server::shared_mysql())
}

fn edits(rig: &Rig, products: u64) -> Writers {
    Writers::start(&rig.db, 2, 40, move |random| {
        catalog::edit_in_mysql(random, products)
    })
}
