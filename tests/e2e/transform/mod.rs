//! Documents that pass through the application's own service.

mod commands;
mod faults;

use serde_json::Value;

use crate::harness::{
    transform::{Call, Service},
    *,
};

const SCHEMA: &str = "
    create table posts (id int primary key, title varchar(99), state varchar(9));
    create table tags (id int primary key, post_id int, label varchar(99),
        foreign key (post_id) references posts (id));
    create index tags_of_posts on tags (post_id);
    insert into posts values (1, 'one', 'live'), (2, 'two', 'live'), (3, 'three', 'draft'), (4, 'four', 'live');
    insert into tags values (1, 1, 'red'), (2, 2, 'blue')";

/// The spec names no column at all.
const TABLES: &str = "[{name: post, table: posts}, {name: tags, table: tags, hidden: true}]";

/// Returns the query by which the application makes the documents of a version.
fn documents_of(db: &Db, version: &str) -> String {
    let members = format!(
        "'title', upper(title), 'version', '{version}', 'tag', (select max(label) from tags where post_id = p.id)"
    );
    let document = match db.is_mysql() {
        true => format!("json_object({members})"),
        false => format!("jsonb_build_object({members})"),
    };
    format!("select concat(id) as id, {document} as document from posts p where state = 'live'")
}

/// Returns code that ignores what it is sent, and loads the rows itself.
fn serializer(db: &Db) -> impl Fn(&Call) -> Reply + use<> {
    let db = db.another();
    move |call| {
        let mut items = Vec::new();
        for sent in &call.documents {
            let id = &sent.id;
            match db
                .text(&format!("select state from posts where id = {id}"))
                .as_str()
            {
                "crash" => return Reply::Text(500, "a traceback with a secret".into()),
                "invalid" => items.push(format!(r#"{{"id":"{id}","error":"it has no author"}}"#)),
                _ => {
                    let all = documents_of(&db, &call.version);
                    let mut found =
                        db.run(&format!("select document from ({all}) d where id = '{id}'"));
                    let document = found.pop().unwrap_or("null".into());
                    items.push(format!(r#"{{"id":"{id}","document":{document}}}"#));
                }
            }
        }
        Reply::Text(200, format!(r#"{{"documents":[{}]}}"#, items.join(",")))
    }
}

fn blog(rig: Rig) -> (Rig, Service) {
    let service = Service::new(serializer(&rig.db));
    let expected = documents_of(&rig.db, "1");
    let rig = rig.through(&service).schema(SCHEMA, TABLES, &expected);
    match rig.db.is_mysql() {
        true => (rig, service),
        false => (rig.unprivileged(), service),
    }
}

#[track_caller]
fn wait_for_rejected(rig: &Rig, count: i64) {
    rig.until("the rejections", |status| {
        status.live.as_ref().and_then(|live| live.rejected) == Some(count)
    });
}

fn follows_what_the_serializer_reads(rig: &Rig) {
    rig.step("update posts set title = 'changed' where id = 1");
    rig.step("update tags set label = 'green' where id = 1");
    rig.step("update tags set post_id = 4 where id = 2");
    rig.step("update posts set state = case state when 'live' then 'draft' else 'live' end where id >= 3");

    rig.step("update posts set title = 'all', state = case id when 1 then 'crash' when 2 then 'invalid' else 'live' end");
    wait_for_rejected(rig, 2);
    let rejected = rig.cli(&["rejected"]).text;
    mentions(&rejected, &["answers 500 whenever", "it has no author"]);
    assert!(!rejected.contains("secret"));

    rig.step("update posts set state = 'live'");
    wait_for_rejected(rig, 0);
    rig.assert_gaps(0);
}

#[test]
fn a_serializer_gives_the_documents_and_a_new_version_builds_beside_the_former() {
    let (rig, former_service) = blog(Rig::new());
    let mut rig = rig.started();
    follows_what_the_serializer_reads(&rig);

    // The new code has its own address, and neither serves the other's version.
    let only = |version: &'static str| {
        let code = serializer(&rig.db);
        move |call: &Call| match call.version == version {
            true => code(call),
            false => Reply::Refuse(409),
        }
    };
    former_service.deploy(only("1"));
    let new_service = Service::new(only("2"));
    let former_index = rig.live();
    rig.spec["transform"] = json!({"url": new_service.url(), "version": "2"});
    rig.expected = documents_of(&rig.db, "2");
    let rig = rig.started();
    rig.step("update posts set title = 'both' where id = 1");
    within(patience(), "the way back", || {
        search::compare(&former_index, &rig.db, &documents_of(&rig.db, "1"))
    });

    former_service.deploy(|_| Reply::Refuse(409));
    rig.step("update posts set title = 'only the new' where id = 1");
    let status = rig.until("the warning", |status| {
        status.warnings.concat().contains("is not kept current")
    });
    assert!(status.condition("Ready").unwrap().is_true());
    mentions(&rig.cli(&["rollback"]).ok(), &["is not kept current"]);
}

#[test]
fn a_serializer_gives_the_documents_in_mysql() {
    let (rig, _service) = blog(Rig::mysql());
    let rig = rig.started();
    follows_what_the_serializer_reads(&rig);
    rig.assert_sweep_finds_nothing();
}

#[test]
fn an_answer_that_varies_fails_the_proof_and_a_silent_deploy_is_drift() {
    let with_field = |name: &'static str, value: fn() -> Value| {
        move |call: &Call| {
            call.answer(|sent| {
                let mut document = sent.document.clone();
                document[name] = value();
                document
            })
        }
    };
    let service = Service::new(with_field("made_at", || fastrand::u32(..).into()));
    let rig = Rig::new().items(30).through(&service).with_spot_checks();
    let synced = rig.offline(&["sync", "--search-url", &env("SEARCH_URL"), "-o", "json"]);
    assert_eq!(synced.json(4)["fields"], json!({"made_at": 30}));

    rig.apply();
    mentions(
        &rig.reason("Stalled", "VerificationFailed"),
        &["made_at", "ignoreFields"],
    );

    service.deploy(Call::echo);
    rig.request("sweep");
    rig.recovered();

    service.deploy(with_field("rank", || 7.into()));
    mentions(
        &rig.event("DriftFound"),
        &["transform", "version 1", "rank"],
    );
    eventually("the repair", || {
        search::count(&rig.alias, json!({"term": {"rank": 7}})) == Some(30)
    });

    // A row that is still there, and for which the new code gives no document.
    service.deploy(|call| {
        call.answer(|sent| {
            if sent.id == "7" {
                Value::Null
            } else {
                sent.document.clone()
            }
        })
    });
    let mut rig = rig;
    rig.expected += " where id <> 7";
    rig.request("sweep");
    rig.recovered();
}

#[test]
fn a_failover_is_judged_by_the_transforms_documents() {
    let shout = |call: &Call| {
        call.answer(|sent| json!({"name": sent.document["name"].as_str().unwrap().to_uppercase()}))
    };
    let service = Service::new(shout);
    let mut rig = Rig::on(Server::private(&[])).items(300).through(&service);
    rig.expected =
        "select id::text, jsonb_build_object('name', upper(name)) as document from items".into();
    let mut rig = rig.started();
    let live = rig.live();

    let standby = rig.server.standby();
    let promoted = standby.open(&rig.database);
    standby.control("promote");
    rig.point_at(&promoted);
    rig.db = promoted;
    rig.standby = Some(standby);
    rig.step("update items set name = 'after' where id = 1");
    assert_eq!(rig.recovered().live.unwrap().index, live);
}
