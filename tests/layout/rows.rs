//! The top-level modules depend one way, as the table in `docs/architecture/code-layout.md` says.

use std::collections::BTreeSet;

use crate::tree::SourceTree;

/// The top-level modules, from the top. Each may use only the modules in rows below its own.
const ROWS: &[&[&str]] = &[
    &["cli"],
    &["operator"],
    &["indexer", "connect_worker"],
    &["sync"],
    &["embedding", "transform"],
    &["source"],
    &["stream"],
    &["ledger"],
    &["search"],
    &["protocol"],
    &["verify"],
    &["document"],
    &["net"],
    &["fault", "wording"],
    &["api"],
];

/// The crates of Kubernetes and Kafka. `sync` must run without either service, for the commands
/// that need no cluster and for simulations.
const CLUSTER_CRATES: [&str; 3] = ["kube", "k8s_openapi", "rdkafka"];

#[test]
fn each_module_uses_only_modules_in_lower_rows() {
    let violations = row_violations(SourceTree::of_library());
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}

#[test]
fn sync_uses_neither_kafka_nor_kubernetes() {
    let uses = cluster_uses_in_sync(SourceTree::of_library());
    assert!(uses.is_empty(), "{}", uses.join("\n"));
}

#[test]
fn an_import_from_a_higher_row_or_the_same_row_is_found() {
    let tree = SourceTree::of_example(&[
        ("lib.rs", "mod api; mod connect_worker; mod indexer;"),
        ("api.rs", "fn f() { dbg!(crate::indexer::work::run()); }"),
        ("connect_worker.rs", "use crate::{api, indexer};"),
        ("indexer/mod.rs", "mod work;"),
        ("indexer/work.rs", "use crate::api::Spec;"),
    ]);
    assert_eq!(
        row_violations(&tree),
        [
            "api.rs imports indexer/work.rs, which is not in a lower row",
            "connect_worker.rs imports indexer/mod.rs, which is not in a lower row",
        ]
    );
}

#[test]
fn a_module_that_is_in_no_row_is_found() {
    let tree = SourceTree::of_example(&[
        ("lib.rs", "mod cli; mod util;"),
        ("cli.rs", "use crate::util;"),
        ("util/mod.rs", "mod text;"),
        ("util/text.rs", ""),
    ]);
    assert_eq!(row_violations(&tree), ["the module util is in no row"]);
}

#[test]
fn kafka_and_kubernetes_are_found_in_sync() {
    for (text, used) in [
        ("use crate::stream::Inbox;", "stream.rs"),
        ("use kube::Client;", "kube"),
        ("use {std::fs, kube as k};", "kube"),
        ("extern crate kube;", "kube"),
        ("fn f(_: ::k8s_openapi::ByteString) {}", "k8s_openapi"),
        ("fn f() { dbg!(rdkafka::Offset::End); }", "rdkafka"),
    ] {
        assert_eq!(
            cluster_uses_when_writer_is(text),
            [format!("sync/writer.rs imports {used}")],
            "{text}"
        );
    }
}

#[test]
fn namesakes_of_kafka_and_kubernetes_are_allowed_in_sync() {
    for text in [
        "use futures::stream; fn f() { stream::empty(); }",
        "fn f(kube: u8) { dbg!(kube); }",
    ] {
        assert_eq!(cluster_uses_when_writer_is(text), [""; 0], "{text}");
    }
}

fn cluster_uses_when_writer_is(text: &str) -> Vec<String> {
    cluster_uses_in_sync(&SourceTree::of_example(&[
        ("lib.rs", "mod stream; mod sync;"),
        ("stream.rs", "use rdkafka::Offset;"),
        ("sync/mod.rs", "mod writer;"),
        ("sync/writer.rs", text),
    ]))
}

/// Describes each module that is in no row, and each import that does not lead to a lower row.
fn row_violations(tree: &SourceTree) -> Vec<String> {
    let mut violations = BTreeSet::new();
    for (name, file) in &tree.files {
        let Some(module) = file.top_module() else {
            continue;
        };
        let Some(row) = row_of(module) else {
            violations.insert(format!("the module {module} is in no row"));
            continue;
        };

        for import in &file.imports {
            // An import of `lib.rs` is reported as a circle.
            let Some(imported_module) = tree.files[import].top_module() else {
                continue;
            };
            let is_not_lower = row_of(imported_module).is_some_and(|other| other <= row);
            if imported_module != module && is_not_lower {
                violations.insert(format!(
                    "{name} imports {import}, which is not in a lower row"
                ));
            }
        }
    }
    violations.into_iter().collect()
}

/// Returns the number of the row that holds `module`. The top row is 0.
fn row_of(module: &str) -> Option<usize> {
    ROWS.iter().position(|row| row.contains(&module))
}

/// Describes each import of `stream`, or of one of the `CLUSTER_CRATES`, by a file in `sync`.
fn cluster_uses_in_sync(tree: &SourceTree) -> Vec<String> {
    let mut uses = Vec::new();
    for (name, file) in &tree.files {
        if file.top_module() != Some("sync") {
            continue;
        }
        for import in &file.imports {
            if tree.files[import].top_module() == Some("stream") {
                uses.push(format!("{name} imports {import}"));
            }
        }
        for cluster_crate in CLUSTER_CRATES {
            if file.other_roots.contains(cluster_crate) {
                uses.push(format!("{name} imports {cluster_crate}"));
            }
        }
    }
    uses
}
