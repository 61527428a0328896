//! Documents that change because time passes.

use super::granted;
use crate::harness::*;

const TABLES: &str =
    "[{name: post, table: posts, where: 'publish_at <= now()', columns: [id, title],
                        fields: {fresh: \"publish_at > now() - interval '6' second\"}}]";

pub fn posts(server: Server, rows: u32) -> Rig {
    let is_fresh = "publish_at > now() - interval '6' second";
    let (schema, document) = if server.is_mysql() {
        (
            format!(
                "create table posts (id int primary key, title text, publish_at timestamp(6) null);
                 set cte_max_recursion_depth = {rows};
                 insert into posts with recursive s (n) as (select 1 union all select n + 1 from s where n < {rows})
                 select n, 'post', if(n = 1, '2020-01-01', null) from s"
            ),
            format!("id, json_object('id', id, 'title', title, 'fresh', ({is_fresh}) is true)"),
        )
    } else {
        (
            format!(
                "create table posts (id int primary key, title text, publish_at timestamptz);
                 insert into posts select n, 'post', case n when 1 then date '2020-01-01' end from generate_series(1, {rows}) n"
            ),
            format!("id::text, jsonb_build_object('id', id, 'title', title, 'fresh', {is_fresh}) as document"),
        )
    };
    let expected = format!("select {document} from posts where publish_at <= now()");
    granted(Rig::on(server), &schema, TABLES, &expected)
}

fn wait_until_none_is_fresh(rig: &Rig) {
    eventually("the last boundary", || {
        rig.db
            .number("select count(*) from posts where publish_at > now() - interval '6' second")
            == 0
    });
}

fn cross_under_a_verification(server: Server) {
    let rig = posts(server, 300).with_spot_checks().started();
    let in_turn = if rig.db.is_mysql() {
        "interval id * 100000 microsecond"
    } else {
        "id * interval '0.1 s'"
    };
    rig.db.run(&format!(
        "update posts set publish_at = now() + {in_turn} where id > 1"
    ));

    // Ten documents come and ten others change in each second of this.
    let mut verifications = 0;
    while rig
        .db
        .number("select count(*) from posts where publish_at > now()")
        > 0
    {
        let found = rig.request("verify").verification.unwrap();
        assert_eq!((found.missing, found.extra, found.mismatched), (0, 0, 0));
        verifications += 1;
    }
    assert!(verifications > 0);

    wait_until_none_is_fresh(&rig);
    assert_eq!(rig.equal(), 300);
    let status = rig.settled();
    assert_eq!((status.gap, status.drift), (None, None));
}

#[test]
fn a_verification_is_clean_while_documents_cross() {
    cross_under_a_verification(Server::shared());
}

#[test]
fn a_verification_is_clean_while_documents_cross_in_mysql() {
    cross_under_a_verification(Server::shared_mysql());
}

#[test]
fn what_crosses_while_no_indexer_runs_is_caught_up_with_no_sweep() {
    let rig = posts(Server::shared(), 2000).started();
    rig.db
        .run("update posts set publish_at = now() + id * interval '15 ms' where id > 1");
    rig.request("verify");

    rig.patch(json!({"consumers": 0}));
    rig.wait_for_indexers(0);
    wait_until_none_is_fresh(&rig);
    rig.patch(json!({"consumers": 2}));
    assert_eq!(rig.equal(), 2000);
    rig.assert_gaps(0);
}
