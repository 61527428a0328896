//! The loss of the primary.

use crate::harness::*;

#[test]
fn it_crashes_and_its_standby_is_promoted() {
    let rig = Rig::on(Server::private(&[]))
        .workload("catalog", 100)
        .with_replica()
        .with(json!({"source": {"postgres": {"replicaFallback": true}}}));
    let mut rig = rig.started();
    let writers = Writers::start(&rig.db, 2, 40, |random| catalog::edit(random, 100));
    writers.wait_for_more(40);
    rig.server.control("crash");
    rig.reason("Serving", "SourceUnavailable");
    rig.server.control("start");
    writers.wait_for_more(40);
    drop(writers);
    mentions(&rig.recovered().gap.unwrap().cause, &["crashed"]);

    // The index gets changes that the new primary never had.
    let (live, standby) = (rig.live(), rig.standby.take().unwrap());
    standby.control("stop");
    for _ in 0..3 {
        rig.step("update products set name = 'lost ' || random() where id < 8; delete from products where id < 4");
    }
    rig.server.control("crash");
    standby.control("start");
    standby.control("promote");
    (rig.db, rig.server) = (standby.open(&rig.database), standby);
    rig.secret("db", json!({"uri": rig.db.uri}));
    rig.step("update products set name = 'promoted' where id = 1");
    rig.recovered();
    assert_eq!(rig.live(), live, "a failover needs a sweep, not a rebuild");
}
