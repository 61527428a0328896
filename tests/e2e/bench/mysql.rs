//! The catalog from MySQL and from PostgreSQL, in turns, on the same warm JVMs.

use super::*;

/// Documents a second for a load and for a drain.
fn round(rig: &Rig, catalog: &Catalog) -> [f64; 2] {
    row("Source", rig.server.kind());
    let loaded = load(rig, catalog);
    let drained = (0..3).map(|_| catalog.drain()).fold(0.0, f64::max);
    row("Indexer memory", peak(&rig.indexers()));
    row("Documents equal to SQL", rig.equal());
    rig.delete();
    rig.wait_until_gone();
    [loaded, drained]
}

#[test]
#[ignore = "make bench"]
fn beside_postgres() {
    let (products, consumers) = (setting("PRODUCTS", 200_000), setting("CONSUMERS", 2));
    let server =
        Server::private_mysql(&["innodb_buffer_pool_size=1G", "innodb_redo_log_capacity=1G"]);
    let rigs = [
        catalog_rig(products, consumers),
        tuned(Rig::on(server).workload("catalog", products), consumers),
    ];
    let catalogs = rigs
        .each_ref()
        .map(|rig| Catalog::new(&rig.db, &rig.alias, products));
    let mut best = [[0.0f64; 2]; 2];
    for _ in 0..setting("ROUNDS", 3) {
        for ((rig, catalog), best) in rigs.iter().zip(&catalogs).zip(&mut best) {
            let rates = round(rig, catalog);
            *best = [best[0].max(rates[0]), best[1].max(rates[1])];
        }
    }
    for (at, measure) in ["Best load", "Best drain"].into_iter().enumerate() {
        let (postgres, mysql) = (best[0][at], best[1][at]);
        row(
            measure,
            format!(
                "{mysql:.0}/s from MySQL, {:.2} of PostgreSQL's {postgres:.0}/s",
                mysql / postgres
            ),
        );
    }
}
