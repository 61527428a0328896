//! The same measures on flusso and PGSync, with their default settings. `make bench-peers` installs them.

use std::process::{Child, Command, Stdio};

use super::{
    catalog_rig,
    measures::{Catalog, row},
};
use crate::harness::*;

/// Ends with the benchmark, however that ends.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

fn program(name: &str) -> Command {
    let mut command = Command::new(format!("{}/bin/{name}", env("PEERS")));
    command
        .stdout(Stdio::null())
        .stderr(std::fs::File::create(format!("{}/logs/{name}.log", env("STACK_RUN"))).unwrap());
    command
}

fn measure(mut catalog: Catalog, pattern: &str, peer: Process, is_following: impl FnMut() -> bool) {
    catalog.is_peer = true;
    catalog.load(pattern);
    eventually("the peer to follow changes", is_following);
    (0..2).for_each(|_| _ = catalog.drain());
    catalog.quiet_lag();
    catalog.lag_beside_fan_out();
    row(
        "Memory",
        format!("{:.0} MB", megabytes(peer.0.id(), "VmHWM")),
    );
}

#[test]
#[ignore = "make bench-peers"]
fn flusso() {
    let (rig, folder) = (catalog_rig(200_000, 0), tempfile::tempdir().unwrap());
    let index = rig.database.clone();
    for table in ["categories", "products", "product_variants"] {
        rig.db
            .run(&format!("alter table {table} replica identity default"));
    }
    let config = format!(
        "[source]\ntype = 'postgres'\nconnection_url = '{}'\n[sinks.primary]\ntype = 'opensearch'\nurl = '{}'\nnumber_of_replicas = 0\n\
         [[index]]\nname = '{index}'\nschema = 'catalog.schema.yml'\nenabled = true",
        rig.db.uri,
        env("SEARCH_URL")
    );
    std::fs::write(folder.path().join("flusso.toml"), config).unwrap();
    std::fs::write(
        folder.path().join("catalog.schema.yml"),
        include_str!("peers/flusso.yml"),
    )
    .unwrap();
    let mut catalog = Catalog::new(&rig.db, &index, 200_000);
    catalog.has_nested_variants = true;
    // It makes its slot and publication only after its backfill, and misses what changes in between.
    // A slot is already active while it is being made.
    let is_following = || {
        rig.db
            .number("select count(*) from pg_stat_replication where state = 'streaming'")
            == 1
    };
    measure(
        catalog,
        &format!("{index}*"),
        Process(
            program("flusso")
                .arg("run")
                .current_dir(&folder)
                .spawn()
                .unwrap(),
        ),
        is_following,
    );
}

#[test]
#[ignore = "make bench-peers"]
fn pgsync() {
    let (rig, folder) = (catalog_rig(200_000, 0), tempfile::tempdir().unwrap());
    // It has no filter on the root.
    rig.db
        .run("delete from products where status = 'discontinued'");
    let child = |table, label, columns: &[&str], kind| json!({"table": table, "label": label, "columns": columns, "relationship": {"variant": "object", "type": kind}});
    let children = [
        child(
            "product_variants",
            "variants",
            &["sku", "price", "stock"],
            "one_to_many",
        ),
        child("categories", "category", &["name"], "one_to_one"),
    ];
    let nodes = json!({"table": "products", "columns": ["id", "name", "description", "created_at"], "children": children});
    let schema = json!([{"database": rig.database, "index": rig.alias, "setting": {"number_of_replicas": 0}, "nodes": nodes}]);
    std::fs::write(folder.path().join("schema.json"), schema.to_string()).unwrap();
    let redis = ["--bind", "127.0.0.1", "--port", "16379", "--save", ""];
    let _redis = Process(
        program("redis-server")
            .args(redis)
            .current_dir(&folder)
            .spawn()
            .unwrap(),
    );
    eventually("Redis", || {
        std::net::TcpStream::connect("127.0.0.1:16379").is_ok()
    });
    let settings = [
        (
            "PG_URL",
            rig.db.uri.replace("postgresql:", "postgresql+psycopg2:"),
        ),
        ("PG_USER", "postgres".into()),
        ("ELASTICSEARCH_URL", env("SEARCH_URL")),
        ("ELASTICSEARCH", "false".into()),
        // At its default of 10 s, one slow bulk request ends the process.
        ("ELASTICSEARCH_TIMEOUT", "60".into()),
        ("OPENSEARCH", "true".into()),
        ("REDIS_URL", "redis://127.0.0.1:16379/0".into()),
    ];
    let start = |name, more: &[&str]| {
        program(name)
            .args(["--config", "schema.json"])
            .args(more)
            .envs(settings.clone())
            .current_dir(&folder)
            .spawn()
            .unwrap()
    };
    assert!(start("bootstrap", &[]).wait().unwrap().success());
    measure(
        Catalog::new(&rig.db, &rig.alias, 200_000),
        &rig.alias,
        Process(start("pgsync", &["--daemon"])),
        || true,
    );
}
