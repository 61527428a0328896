//! Edits to the catalog workload.

use fastrand::Rng;

/// Any kind of change to the first `products` products, through any of the three tables.
pub fn edit(random: &mut Rng, products: u64) -> String {
    let (id, other, n) = (
        random.u64(1..=products),
        random.u64(1..=products),
        random.u32(1..100_000),
    );
    let leaf = 111 + id % 1000;
    match random.u8(..12) {
        0 => format!("update products set name = 'name {n}' where id = {id}"),
        1 => format!(
            "update products set status = case status when 'active' then 'discontinued' else 'active' end where id = {id}"
        ),
        2 => format!(
            "update products set category_id = {} where id = {id}",
            111 + other % 1000
        ),
        3 => format!("update categories set name = 'category {n}' where id = {leaf}"),
        4 => format!(
            "update categories set parent_id = {} where id = {leaf}",
            11 + n % 100
        ),
        5 => format!(
            "update product_variants set product_id = {other} where id = {}",
            id * 10 + 1
        ),
        6 => format!("delete from product_variants where id = {}", id * 10 + 9),
        7 => format!(
            "insert into product_variants values ({}, {id}, 'new', {n} / 100.0, 1) on conflict do nothing",
            id * 10 + 9
        ),
        // Back and forth between two values, which is what makes a comparison see ghosts.
        8 => format!(
            "update product_variants set stock = (stock = 0)::int where id = {}",
            id * 10 + 1
        ),
        _ => format!(
            "update product_variants set price = {n} / 100.0 where id = {}",
            id * 10 + 1
        ),
    }
}

/// The same in MySQL's words, and with deletes that cascade.
pub fn edit_in_mysql(random: &mut Rng, products: u64) -> String {
    let id = random.u64(1..=products);
    let insert =
        format!("insert ignore into products (id, category_id, name) values ({id}, 111, 'new')");
    match random.u8(..40) {
        0 => format!("delete from products where id = {id}"),
        1..4 => insert,
        _ => edit(random, products)
            .replace("insert", "insert ignore")
            .replace(" on conflict do nothing", "")
            .replace("::int", ""),
    }
}
