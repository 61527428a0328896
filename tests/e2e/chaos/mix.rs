//! A seeded random mix of faults under steady writes, through rebuilds and cut-overs, on a search cluster with replicas.
//!
//! The periodic sweep is off. Spot checks may find drift only after damage that leaves no sign, since they would
//! otherwise hide a loss for which no gap was opened.

use fastrand::Rng;

use super::*;

const PRODUCTS: u64 = 2000;

/// Each fault and its weight. One that takes a JVM down is rare, as it takes long to come back.
const FAULTS: [(&str, usize); 21] = [
    ("kill an indexer", 6),
    ("freeze an indexer", 2),
    ("kill the operator", 4),
    ("restart kafka", 1),
    ("restart connect", 1),
    ("restart search_manager", 1),
    ("lose a data node", 3),
    ("delete the connector", 2),
    ("pause the connector", 2),
    ("delete a topic", 2),
    ("delete records", 2),
    ("send junk", 2),
    ("refuse requests", 4),
    ("fail items", 4),
    ("block writes", 2),
    ("delete the index", 1),
    ("crash the primary", 2),
    ("silently change documents", 1),
    ("silently remove documents", 1),
    ("silently add documents", 1),
    ("silently drop writes", 1),
];
/// Silent damage touches this many documents, which is over one in a hundred.
const DAMAGED: usize = 30;
const POSTGRES_FAULTS: [(&str, usize); 6] = [
    ("crash the replica", 2),
    ("drop the slot", 2),
    ("alter the publication", 2),
    ("rename a column", 2),
    ("narrow an identity", 2),
    ("reject a document", 2),
];
const MYSQL_FAULTS: [(&str, usize); 8] = [
    ("crash the replica", 2),
    ("rename a column", 2),
    ("purge the binlog", 2),
    ("delete the schema history", 2),
    ("kill the binlog reader", 2),
    ("swap a table", 2),
    ("truncate a table", 1),
    ("revoke a grant", 2),
];

fn inject(rig: &Rig, cluster: &SearchCluster, fault: &str, random: &mut Rng, writers: &Writers) {
    let (names, proxy, commits) = (rig.names(), &rig.proxies[0], random.u64(20..200));
    let (pod, connector) = (
        random.choice(rig.indexers()),
        format!("/connectors/{}", names.connector()),
    );
    let sql = |statement: &str| eventually(statement, || rig.db.try_rows(statement).is_ok());
    let for_a_while = |begin: &dyn Fn(), end: &dyn Fn()| {
        begin();
        writers.wait_for_more(commits);
        end();
    };
    let in_sql = |begin: &str, end: &str| for_a_while(&|| sql(begin), &|| sql(end));
    let live = rig.live();
    let block = |value: bool| {
        drop(search::send(
            "PUT",
            &format!("{live}/_settings"),
            json!({"blocks.write": value}),
        ))
    };
    let status = [429, 500, 503][random.usize(..3)];
    match fault {
        "kill an indexer" => pod.iter().for_each(|pod| pod.signal("KILL")),
        "freeze an indexer" => {
            pod.iter().for_each(|pod| pod.signal("STOP"));
            writers.wait_for_more(500);
            pod.iter().for_each(|pod| pod.signal("CONT"));
        }
        "kill the operator" => operator().iter().for_each(|pod| pod.signal("KILL")),
        "restart kafka" | "restart connect" | "restart search_manager" => {
            let service = &fault["restart ".len()..];
            for_a_while(&|| drop(stack(&["kill", service])), &|| {
                drop(stack(&["start", service]))
            });
        }
        "lose a data node" => {
            let node = random.choice(SearchCluster::DATA_NODES).unwrap();
            cluster.wait_for_every_copy();
            for_a_while(&|| cluster.kill(node), &|| drop(stack(&["start", node])));
        }
        "silently change documents" | "silently remove documents" | "silently add documents" => {
            damage_documents(&live, fault, random)
        }
        "silently drop writes" => {
            proxy.on_writes(|| Reply::DropItems);
            sql(&format!(
                "update products set name = 'dropped {commits}' where id % 20 = 0"
            ));
            writers.wait_for_more(commits);
            proxy.heal();
        }
        "delete the connector" => drop(connect("DELETE", &connector, "")),
        "pause the connector" => drop(connect("PUT", &format!("{connector}/pause"), "")),
        "delete a topic" => random
            .choice(kafka::topics(&names.connector()))
            .iter()
            .for_each(|topic| kafka::delete_topic(topic)),
        "delete records" => kafka::delete_records(&names.changes_topic()),
        "send junk" => kafka::produce(&names.changes_topic(), b"junk"),
        "refuse requests" => for_a_while(&|| proxy.set(move |_| Reply::Refuse(status)), &|| {
            proxy.heal()
        }),
        "fail items" => for_a_while(
            &|| proxy.on_writes(move || Reply::FailItems(status, "rejected_execution_exception")),
            &|| proxy.heal(),
        ),
        "block writes" => for_a_while(&|| block(true), &|| block(false)),
        "delete the index" => drop(search::send("DELETE", &live, "")),
        "crash the primary" => ["crash", "start"]
            .iter()
            .for_each(|action| rig.server.control(action)),
        "crash the replica" => {
            let standby = rig.standby.as_ref().unwrap();
            for_a_while(&|| standby.control("crash"), &|| standby.control("start"));
        }
        "drop the slot" => sql(
            "select pg_terminate_backend(active_pid, 5000) from pg_replication_slots; \
                                select pg_drop_replication_slot(slot_name) from pg_replication_slots",
        ),
        "alter the publication" => sql(&format!(
            "alter publication {} set table categories",
            names.database_object()
        )),
        "rename a column" => in_sql(
            "alter table products rename column description to blurb",
            "alter table products rename column blurb to description",
        ),
        "narrow an identity" => in_sql(
            "alter table product_variants replica identity default",
            "alter table product_variants replica identity full",
        ),
        "reject a document" => in_sql(
            "update products set created_at = '0001-01-01 BC' where id = 1",
            "update products set created_at = now() where id = 1",
        ),
        "purge the binlog" => {
            connect("PUT", &format!("{connector}/stop"), "");
            writers.wait_for_more(commits);
            // A replica that lost its place would need a person.
            let executed = rig
                .db
                .text("flush binary logs; select @@global.gtid_executed");
            rig.standby
                .as_ref()
                .unwrap()
                .admin()
                .run(&format!("select wait_for_executed_gtid_set('{executed}')"));
            sql("purge binary logs before now() + interval 1 day");
        }
        "delete the schema history" => kafka::topics(&names.history_topic_prefix())
            .iter()
            .for_each(|topic| kafka::delete_topic(topic)),
        "kill the binlog reader" => rig
            .binlog_readers()
            .iter()
            .for_each(|id| drop(rig.db.try_rows(&format!("kill {id}")))),
        "swap a table" => {
            sql("create table copy like product_variants");
            sql(
                "alter table copy add foreign key (product_id) references products (id) on delete cascade",
            );
            sql("insert ignore into copy select * from product_variants");
            sql("rename table product_variants to former, copy to product_variants");
            sql("drop table former");
        }
        "truncate a table" => in_sql(
            "truncate product_variants",
            "insert ignore into product_variants select id * 10 + 1, id, 'again', 1, 1 from products",
        ),
        "revoke a grant" => in_sql(
            &format!("revoke select on products from {}", rig.database),
            &format!("grant select on products to {}", rig.database),
        ),
        other => unreachable!("{other}"),
    }
}

/// Keeps each document's version, so that not even a conflict tells of the damage.
fn damage_documents(index: &str, fault: &str, random: &mut Rng) {
    let some =
        json!({"size": DAMAGED, "from": random.usize(..1000), "version": true, "_source": false});
    let (_, found) = search::send("POST", &format!("{index}/_search"), some);
    let found: serde_json::Value = serde_json::from_str(&found).unwrap_or_default();

    let mut lines = String::new();
    for hit in found["hits"]["hits"].as_array().into_iter().flatten() {
        let mut target =
            json!({"_id": hit["_id"], "version": hit["_version"], "version_type": "external_gte"});
        if fault.contains("add") {
            target["_id"] = random.u32(1_000_000..2_000_000).to_string().into();
        }
        lines += &match fault.contains("remove") {
            true => format!("{}\n", json!({"delete": target})),
            false => format!(
                "{}\n{}\n",
                json!({"index": target}),
                json!({"name": "damaged"})
            ),
        };
    }
    // An earlier fault may have taken the index away, and a write must not make another.
    if !lines.is_empty() {
        search::send("POST", &format!("{index}/_bulk"), lines);
    }
}

#[test]
#[ignore = "make chaos"]
fn nothing_differs_after_a_random_mix_of_faults() {
    play(Server::private(&[]), &POSTGRES_FAULTS);
}

#[test]
#[ignore = "make chaos"]
fn nor_does_it_on_mysql() {
    play(Server::private_mysql(&[]), &MYSQL_FAULTS);
}

fn play(server: Server, own_faults: &[(&'static str, usize)]) {
    let (seed, count) = (setting("SEED", 1), setting("FAULTS", 100));
    let cluster = SearchCluster::start();
    let spec = json!({
        "consumers": 2,
        "cutover": {"rollbackWindow": "1s"},
        "index": {"settings": {"number_of_shards": 2, "number_of_replicas": 1}},
        "verification": {"spotChecks": true},
    });
    let rig = Rig::on(server)
        .workload("catalog", PRODUCTS)
        .with_replica()
        .behind("search", Proxy::to(cluster.url()))
        .with(spec)
        .started();
    let (mut random, mut writers) = (Rng::with_seed(seed), steady_writes(&rig, PRODUCTS));
    let weighted: Vec<_> = FAULTS
        .iter()
        .chain(own_faults)
        .flat_map(|(fault, weight)| std::iter::repeat_n(*fault, *weight))
        .collect();
    let (mut peaks, mut live) = (Vec::new(), rig.live());
    let (mut drifts, mut has_silent_damage) = (0, false);
    for number in 1..=count {
        if number % 50 == 10 {
            rig.cli(&["rebuild"]).ok();
        }
        let fault = weighted[random.usize(..weighted.len())];
        println!("{number}: {fault}");
        inject(&rig, &cluster, fault, &mut random, &writers);
        has_silent_damage |= fault.starts_with("silently");
        writers.wait_for_more(random.u64(..120));
        // A later fault's sweep would hide an earlier one's damage, so the index is also compared on the way.
        if number % 10 == 0 || number == count {
            drop(writers);
            let drift = rig.recovered().drift;
            let drifts_now = drift.as_ref().map_or(0, |drift| drift.count);
            assert!(has_silent_damage || drifts_now == drifts, "{drift:?}");
            (drifts, has_silent_damage) = (drifts_now, false);
            if number % 50 == 10 {
                eventually("the cut-over", || rig.live() != live);
                live = rig.live();
            }
            let peak = |pods: Vec<Pod>| {
                pods.iter()
                    .map(|pod| pod.megabytes("VmRSS"))
                    .fold(0.0, f64::max)
                    .round()
            };
            peaks.push((peak(rig.indexers()), peak(operator())));
            writers = steady_writes(&rig, PRODUCTS);
        }
    }
    drop(writers);
    println!(
        "seed {seed}: {} documents equal, {} gaps, {drifts} drifts; MB of indexer and operator: {peaks:?}",
        rig.equal(),
        rig.gaps()
    );
    assert!(
        peaks.iter().all(
            |(indexer, operator)| *indexer < peaks[0].0 + 25.0 && *operator < peaks[0].1 + 25.0
        )
    );
}
