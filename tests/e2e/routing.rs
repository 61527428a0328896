//! Documents whose routes change: exactly one copy of each, where its row says.

use std::time::Duration;

use crate::harness::*;

/// A note's event leads to its issue with no route, and on another partition than the issue's own events.
pub fn issues(count: u32, shards: u32) -> Rig {
    let schema = format!(
        "create table issues (id int primary key, project_id int, title text, size text default '1', open boolean default true);
         create table notes (id int primary key, issue_id int, body text);
         insert into issues select n, n % 7, 'issue ' || n from generate_series(1, {count}) n;
         insert into notes select id, id, 'first' from issues;
         create view expected_documents as select 'issue_' || id as id, 'project_' || project_id as routing,
             jsonb_build_object('id', id, 'project_id', project_id, 'title', title, 'size', size,
                 'notes', array(select body from notes where issue_id = issues.id order by id)) as document
         from issues where open"
    );
    let tables = "[{name: issue, table: issues, idFormat: 'issue_{id}', routing: 'project_{project_id}', where: open, \
        columns: [id, project_id, title, size]}, {name: notes, table: notes, join: {issue_id: id}, shape: List, value: body}]";
    let index = json!({"settings": {"number_of_shards": shards}, "mappings": {"properties": {"size": {"type": "long"}}}});
    Rig::new()
        .schema(&schema, tables, "select * from expected_documents")
        .unprivileged()
        .with(json!({"index": index}))
}

fn race(shards: u32) {
    let rig = issues(20, shards)
        .with(json!({"consumers": 4, "index": {"refreshOnWrite": true}}))
        .proxied()
        .started();
    // Writes and deletes overtake each other on their way to the engine.
    rig.proxies[0].on_writes(|| Reply::Delay(Duration::from_millis(fastrand::u64(..300))));
    for round in 0..4 {
        let pods = rig.wait_for_indexers(4);
        let writers = Writers::start(&rig.db, 4, 200, |random| {
            let (id, project) = (random.u32(1..=20), random.u32(..4));
            match random.u8(..15) {
                0..5 => {
                    format!("update issues set project_id = nullif({project}, 0) where id = {id}")
                }
                5 => format!(
                    "update issues set open = {project} > 0, project_id = {project} where id = {id}"
                ),
                6 => format!("delete from issues where id = {id}"),
                7..10 => format!(
                    "insert into issues values ({id}, {project}, 'again') on conflict do nothing"
                ),
                _ => format!(
                    "update notes set body = '{}' where id = {id}",
                    random.u32(..)
                ),
            }
        });
        writers.wait_for_more(200);
        if round % 2 == 1 {
            pods[round].signal("KILL");
        }
        writers.wait_for_more(200);
        drop(writers);
        rig.cli(&["wait"]).ok();
        assert_eq!(
            search::compare(&rig.alias, &rig.db, &rig.expected).err(),
            None
        );
    }
    // Chance rarely makes the stale write the last one, so here it is held until the move has been through.
    rig.step(
        "insert into issues select id, 1, 'again' from notes on conflict do nothing; update issues set open = true",
    );
    for id in 1..=4 {
        rig.proxies[0].set(move |request| {
            let body = String::from_utf8_lossy(&request.body);
            let is_stale =
                body.contains(&format!("stale{id}")) && !body.contains(&format!("moved{id}"));
            if is_stale {
                Reply::Delay(Duration::from_millis(1500))
            } else {
                Reply::Pass
            }
        });
        rig.db.run(&format!(
            "update notes set body = 'stale{id}' where id = {id}"
        ));
        rig.proxies[0].wait_for_faults(1);
        rig.db.run(&format!(
            "update issues set project_id = 10 + id, title = 'moved{id}' where id = {id}"
        ));
        rig.cli(&["wait"]).ok();
        assert_eq!(
            search::compare(&rig.alias, &rig.db, &rig.expected).err(),
            None
        );
    }
    rig.assert_sweep_finds_nothing();
    assert_eq!(rig.gaps(), 0);
}

#[test]
fn routes_that_flip_on_one_shard_leave_one_copy() {
    race(1);
}

#[test]
fn routes_that_flip_on_three_shards_leave_one_copy() {
    race(3);
}

fn copies(rig: &Rig, id: &str) -> Option<i64> {
    search::count(&rig.alias, json!({"ids": {"values": [id]}}))
}

#[test]
fn with_keep_a_rejected_document_has_its_old_copy_until_it_can_move() {
    let required =
        json!({"index": {"onReject": "Keep", "mappings": {"_routing": {"required": true}}}});
    let rig = issues(12, 3).with(required).proxied().started();
    rig.db
        .run("update issues set size = 'large', project_id = project_id + 1 where id <= 8");
    rig.db
        .run("update issues set project_id = null where id = 9");
    rig.until("the rejections", |status| {
        status.live.as_ref().unwrap().rejected == Some(9)
    });
    rig.db
        .run("update issues set project_id = project_id + 1 where id <= 8");
    assert_eq!(rig.cli(&["wait"]).code, 4);
    let explained = rig.cli(&["explain", "issue_1", "-o", "json"]).json(4);
    assert_eq!(
        (&explained["verdict"], &explained["stored"]["project_id"]),
        (&json!("Rejected"), &json!(1))
    );
    mentions(
        &rig.cli(&["rejected"]).ok(),
        &["issue_9", "routing_missing"],
    );
    rig.assert_sweep_finds_nothing();
    assert!((1..=9).all(|id| copies(&rig, &format!("issue_{id}")) == Some(1)));

    // A retry searches for the ids. With that refused, the changes themselves must clear the old routes.
    let is_a_retry = |request: &Request| {
        request.path.contains("_search") && request.body.windows(5).any(|word| word == b"\"ids\"")
    };
    rig.proxies[0].set(move |request| {
        if is_a_retry(request) {
            Reply::Refuse(503)
        } else {
            Reply::Pass
        }
    });
    rig.step("delete from issues where id <= 3; update issues set size = '2', project_id = coalesce(project_id, 3)");
    rig.proxies[0].heal();
    rig.cli(&["wait"]).ok();
    rig.assert_sweep_finds_nothing();
}

#[test]
fn a_copy_under_another_route_is_found_and_removed() {
    let rig = issues(12, 3).started();
    let document = rig
        .db
        .text("select document from expected_documents where id = 'issue_1'");
    // Some of these share the shard of the right copy, and so take its place.
    let plant = || {
        (0..6).for_each(|n| {
            _ = search::call(
                "PUT",
                &format!("{}/_doc/issue_1?routing=r{n}&refresh", rig.alias),
                &document,
            )
        })
    };
    plant();
    assert_eq!(copies(&rig, "issue_1"), Some(3));
    mentions(
        &rig.cli(&["diff", "issue_1"]).ok(),
        &["! _routing", "\"project_1\""],
    );
    let found = rig.request("verify").verification.unwrap();
    assert_eq!((found.missing, found.extra, found.mismatched), (1, 3, 0));
    assert_eq!(rig.request("sweep").sweep.unwrap().missing, 1);
    assert_eq!(search::compare(&rig.alias, &rig.db, &rig.expected), Ok(12));
    plant();
    rig.cli(&["reindex", "--id", "issue_1", "--wait"]).ok();
    assert_eq!(search::compare(&rig.alias, &rig.db, &rig.expected), Ok(12));

    // Readers that route must change with the routing, so that edit waits for a person.
    let mut tables = rig.spec["tables"].clone();
    tables[0]["routing"] = "{project_id}".into();
    rig.patch(json!({"tables": tables}));
    mentions(
        &rig.reason("Ready", "AwaitingApproval"),
        &["its routing is another"],
    );
}
