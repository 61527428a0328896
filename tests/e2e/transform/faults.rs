//! A transform that answers wrongly, asks for a pause, or is slow.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::*;
use crate::harness::transform::Sent;

type Code = fn(&Call) -> Reply;

fn twice(call: &Call) -> Reply {
    let item = json!({"id": call.documents[0].id, "document": null});
    Reply::Answer(json!({"documents": [item, item]}))
}

/// A service that catches each exception answers so when it has lost its database.
fn errors(call: &Call) -> Reply {
    let item = |sent: &Sent| json!({"id": sent.id, "error": "secret"});
    Reply::Answer(json!({"documents": Value::from_iter(call.documents.iter().map(item))}))
}

#[test]
fn any_other_answer_changes_nothing_and_names_its_cause() {
    let service = Service::new(Call::echo);
    let rig = Rig::new().items(50).through(&service);
    let rig = rig.with(json!({"transform": {"apiKey": key("token")}}));
    rig.secret("keys", json!({"token": "former-key"}));
    let rig = rig.started();
    let writes = search::writes(&rig.alias);

    let flaws: [(Code, &str); 7] = [
        (|_| Reply::Answer(json!({"documents": []})), "lacks"),
        (twice, "repeats an id"),
        (
            |_| Reply::Text(200, "<b>Warning</b> secret".into()),
            "is no JSON",
        ),
        (|_| Reply::Endless, "too large"),
        (|_| Reply::Text(500, "secret".into()), "answers 500"),
        (errors, "an error for every document"),
        (|_| Reply::Refuse(401), "transform.apiKey"),
    ];
    for (number, (code, cause)) in flaws.into_iter().enumerate() {
        service.deploy(code);
        rig.db.run(&format!("update items set price = -{number}"));
        rig.until(cause, |status| {
            json!(status.conditions).to_string().contains(cause)
        });
    }
    assert_eq!(search::writes(&rig.alias), writes);

    service.deploy(|call| match call.authorization.as_str() {
        "Bearer new-key" => call.echo(),
        _ => Reply::Refuse(401),
    });
    rig.secret("keys", json!({"token": "new-key\n"}));
    assert_eq!(rig.recovered().gap, None);
    assert_eq!(rig.metric("documents_rejected_total"), 0.0);
    let told = format!("{:?} {}", rig.events(), rig.indexers()[0].log());
    assert!(!told.contains("secret") && !told.contains("-key"), "{told}");
}

#[test]
fn requests_keep_to_the_limits_and_to_retry_after() {
    let open = Arc::new(AtomicUsize::new(0));
    // For each request: when it came, its documents, and how many requests were open then.
    let calls = Arc::new(Mutex::new(Vec::new()));
    let noted = calls.clone();
    let service = Service::new(move |call| {
        let now_open = open.fetch_add(1, SeqCst) + 1;
        noted
            .lock()
            .push((Instant::now(), call.documents.len(), now_open));
        std::thread::sleep(Duration::from_millis(400));
        open.fetch_sub(1, SeqCst);
        call.echo()
    });
    let limits = json!({"batchSize": 20, "concurrency": 3, "documentsPerSecond": 80});
    let rig = Rig::new().items(400).through(&service);
    let rig = rig.with(json!({"transform": limits})).started();

    let calls = calls.lock().clone();
    assert_eq!(calls.iter().map(|call| call.1).max(), Some(20));
    assert!((2..=3).contains(&calls.iter().map(|call| call.2).max().unwrap()));
    let documents: usize = calls.iter().map(|call| call.1).sum();
    let seconds = (calls[calls.len() - 1].0 - calls[0].0).as_secs_f64();
    assert!(
        documents as f64 <= 80.0 * (seconds + 1.0),
        "{documents} in {seconds}"
    );

    let times = Arc::new(Mutex::new(Vec::new()));
    let noted = times.clone();
    service.deploy(move |call| {
        noted.lock().push(Instant::now());
        match noted.lock().len() {
            1 => Reply::Throttle(8),
            _ => call.echo(),
        }
    });
    rig.step("update items set price = 0 where id = 1");
    let times = times.lock();
    assert!(times[1] - times[0] >= Duration::from_secs(8));
}

#[test]
fn a_document_on_which_the_service_hangs_holds_up_no_other_for_good() {
    let service = Service::new(|call| {
        if call
            .documents
            .iter()
            .any(|sent| sent.document["name"] == "hang")
        {
            std::thread::sleep(Duration::from_secs(12));
        }
        call.echo()
    });
    let mut rig = Rig::new().items(8).through(&service).started();
    rig.expected += " where name <> 'hang'";
    rig.step("update items set price = 0, name = case id when 3 then 'hang' else name end");
    wait_for_rejected(&rig, 1);
    mentions(&rig.cli(&["rejected"]).text, &["takes over 10 s"]);
}

#[test]
fn a_document_that_ends_a_worker_is_rejected_and_one_with_a_wrong_answer_is_named() {
    let service = Service::new(|call| {
        let has = |name: &str| {
            let mut documents = call.documents.iter();
            documents.any(|sent| sent.document["name"] == name)
        };
        if has("kill") {
            return Reply::Refuse(502);
        }
        if has("hang up") {
            return Reply::BreakOff;
        }
        if has("nan") {
            return Reply::Text(200, r#"{"documents":[{"document":{"n":NaN}}]}"#.into());
        }
        call.echo()
    });
    let mut rig = Rig::new().items(40).through(&service).started();
    rig.expected += " where name not in ('kill', 'hang up')";
    rig.step("update items set price = 0, name = case id when 3 then 'kill' when 9 then 'hang up' else name end");
    wait_for_rejected(&rig, 2);
    let rejected = rig.cli(&["rejected"]).text;
    mentions(&rejected, &["answers 502", "ends the connection"]);

    rig.db
        .run("update items set price = 1, name = case id when 17 then 'nan' else name end");
    let message = rig.reason("Stalled", "TransformRefused");
    mentions(&message, &["is no JSON", "the document 17,"]);
    assert_eq!(search::document(&rig.alias, "17")["price"], 0);

    rig.step("update items set name = 'sound'");
    wait_for_rejected(&rig, 0);
}

#[test]
fn an_index_that_nulls_have_emptied_gets_a_warning() {
    let service = Service::new(Call::echo);
    let rig = Rig::new().items(20).through(&service).started();
    service.deploy(|call| call.answer(|_| Value::Null));
    rig.request("sweep");
    rig.until("the warning", |status| {
        status.warnings.concat().contains("no document for any row")
    });

    service.deploy(Call::echo);
    rig.request("sweep");
    assert_eq!(rig.recovered().warnings, [""; 0]);
}

/// On busy cores every stage is slow, so this needs the machine to itself.
#[test]
#[ignore = "make chaos"]
fn lagging_names_a_slow_transform() {
    let service = Service::new(Call::echo);
    let rig = Rig::new().items(200).through(&service).started();
    rig.patch(json!({"cutover": {"maxLag": "4s"}}));
    service.deploy(|call| {
        std::thread::sleep(Duration::from_millis(80) * call.documents.len() as u32);
        call.echo()
    });
    let writers = Writers::start(&rig.db, 1, 1, |random| {
        format!("update items set price = {}", random.u16(..))
    });
    rig.until("the bottleneck", |status| {
        let fresh = status.condition("Fresh").unwrap();
        fresh.reason == "Lagging" && fresh.message.contains("The bottleneck is the transform")
    });

    drop(writers);
    service.deploy(Call::echo);
    rig.patch(json!({"cutover": {"maxLag": null}}));
    rig.recovered();
}
