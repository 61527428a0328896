//! What holds changes up, and what status says of it.

use std::time::Duration;

use crate::harness::*;

/// Each document of a negative price takes the database 60 ms.
const SLOW: &str = "create function slow(price int) returns int immutable language plpgsql as
    $$ begin perform pg_sleep(0.06) where price < 0; return price; end $$";

/// Stops a process until it is dropped.
struct Stopped(String);

impl Stopped {
    fn new(pid: impl ToString) -> Self {
        run("kill", &["-STOP", &pid.to_string()], "").ok();
        Self(pid.to_string())
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        run("kill", &["-CONT", &self.0], "");
    }
}

#[track_caller]
fn blames(rig: &Rig, bottleneck: &str) {
    let message =
        |status: &indexpipe::api::Status| status.condition("Fresh").unwrap().message.clone();
    let status = rig.until(bottleneck, |status| {
        message(status).contains(&format!("The bottleneck is {bottleneck}"))
    });
    assert_eq!(status.condition("Fresh").unwrap().reason, "Lagging");
    assert!(
        !message(&status).contains("consumers"),
        "{}",
        message(&status)
    );
}

/// On busy cores every stage is slow, so this needs the machine to itself.
#[test]
#[ignore = "make chaos"]
fn lagging_names_the_bottleneck_and_asks_for_no_consumers_that_would_not_help() {
    let mut rig = Rig::on(Server::private(&[])).items(50).proxied();
    rig.db.run(SLOW);
    rig.spec["tables"] =
        yaml("[{name: item, table: items, columns: [id, name], fields: {price: slow(price)}}]");
    let rig = rig.started();
    rig.patch(json!({"cutover": {"maxLag": "4s"}}));

    let writers = Writers::start(&rig.db, 1, 2, |random| {
        format!("update items set price = -{}", random.u16(1..))
    });
    blames(&rig, "the database");
    drop(writers);

    let writers = Writers::start(&rig.db, 1, 2, |random| {
        format!("update items set price = {}", random.u16(..))
    });
    rig.proxies[0].on_writes(|| Reply::Delay(Duration::from_secs(4)));
    blames(&rig, "the search engine");
    rig.proxies[0].heal();
    drop(writers);
    rig.equal();

    let sender = Stopped::new(
        rig.db
            .number("select active_pid::int8 from pg_replication_slots"),
    );
    blames(&rig, "the connector");
    drop(sender);

    let indexer = Stopped::new(rig.indexers()[0].pid);
    rig.db.run("update items set price = 1");
    blames(&rig, "the indexers");
    drop(indexer);
    rig.patch(json!({"cutover": {"maxLag": null}}));
    rig.recovered();
}

/// One shop, which all 3,000 items show.
fn shop() -> Rig {
    let rig = Rig::new().schema(
        "create table shops (id int primary key, name text); insert into shops values (1, 'first');
         create table items (id int primary key, shop_id int references shops, price int);
         create index on items (shop_id); insert into items select n, 1, n from generate_series(1, 3000) n",
        "[{name: item, table: items, columns: [id, price]}, {name: shop, table: shops, value: name}]",
        "select i.id::text, jsonb_build_object('id', i.id, 'price', price, 'shop', name) as document from items i, shops",
    );
    rig.unprivileged()
}

#[test]
fn changes_of_a_hot_row_share_their_fan_outs_and_survive_a_kill() {
    let rig = shop().proxied().started();
    let (names, revision) = (rig.names(), rig.status().live.unwrap().revision.unwrap());
    let backlog = kafka::backlog(&names.work_group(&revision), &names.work_topic(&revision));
    let before = search::writes(&rig.alias);
    // The first fan-out stays under way, for a rename comes in a batch of its own each time.
    rig.proxies[0].on_writes(|| Reply::Refuse(429));
    for n in 1..=20 {
        let events = rig.metric("events_total");
        rig.db.run(&format!("update shops set name = 'name {n}'"));
        eventually("the rename to be read", || {
            rig.metric("events_total") > events
        });
        assert!(backlog() <= 2, "a second fan-out was queued");
    }
    rig.proxies[0].heal();
    rig.equal();
    eventually("the backlog to end", || backlog() == 0);
    assert!(search::writes(&rig.alias) - before <= 2 * 3000);

    // A rename that is held back must not count as done, though the fan-out before it has read an older name.
    rig.proxies[0].on_writes(|| Reply::Swallow);
    rig.db.run("update shops set name = 'sent'");
    rig.proxies[0].wait_for_faults(1);
    let events = rig.metric("events_total");
    rig.db.run("update shops set name = 'held'");
    eventually("the rename to be read", || {
        rig.metric("events_total") > events
    });
    let unread = kafka::backlog(&names.changes_group(&revision), &names.changes_topic());
    eventually("just that rename to be uncommitted", || unread() == 1);
    rig.look();
    assert_eq!(unread(), 1);
    rig.indexers()[0].signal("KILL");
    rig.proxies[0].heal();
    assert_eq!(rig.recovered().gap, None);
}

#[test]
fn a_fan_out_skips_what_a_later_ticket_wrote_and_a_repair_does_not() {
    let rig = shop().started();
    let (names, revision) = (rig.names(), rig.status().live.unwrap().revision.unwrap());
    let (group, topic) = (names.work_group(&revision), names.work_topic(&revision));
    let backlog = kafka::backlog(&group, &topic);
    let recorded = kafka::record(&topic);
    rig.step("update shops set name = 'second'");
    eventually("the fan-out to be committed", || backlog() == 0);
    let items: Vec<_> = recorded()
        .into_iter()
        .filter(|item| item.contains("seen_by"))
        .collect();
    assert_eq!(items.len(), 2);

    // Its version is higher still, as that of any stranger's write is.
    search::call(
        "PUT",
        &format!("{}/_doc/7", rig.alias),
        json!({"shop": "spoilt"}),
    );
    search::call("DELETE", &format!("{}/_doc/8", rig.alias), "");
    let before = search::writes(&rig.alias);
    items
        .iter()
        .for_each(|item| kafka::produce(&topic, item.as_bytes()));
    eventually("the repeated fan-out to be committed", || backlog() == 0);
    assert_eq!(
        search::writes(&rig.alias),
        before + 1,
        "only the absent one was due"
    );
    assert_eq!(rig.request("sweep").sweep.unwrap().mismatched, 1);
    rig.equal();
}
