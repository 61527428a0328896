//! The commands that build documents, run where the spec's URL leads nowhere.

use super::*;

#[test]
fn the_commands_reach_the_transform_by_their_own_url() {
    let (mut rig, service) = blog(Rig::new());
    let in_cluster = service.url();
    let from_laptop = Service::new(serializer(&rig.db));
    let url = from_laptop.url();
    let search_url = env("SEARCH_URL");
    let reach = ["--transform-url", url.as_str()];
    rig.spec["transform"]["url"] = format!("{}/elsewhere", service.0.url).into();
    let offline = |arguments: &[&str]| rig.offline(&[arguments, &reach].concat());

    rig.offline(&["check"]).ok();
    let unreached = rig.offline(&["preview", "--id", "1"]);
    assert_eq!(unreached.code, 1);
    mentions(&unreached.text, &["404", "--transform-url"]);
    assert_eq!(
        offline(&["preview", "--id", "1"]).json(0)["document"]["title"],
        "ONE"
    );
    mentions(&offline(&["preview", "--id", "3"]).text, &["answers null"]);
    let before = rig.offline(&["preview", "--id", "1", "--before-transform"]);
    assert_eq!(before.json(0)["document"], json!({}));

    let audit = [
        "audit",
        "--search-url",
        &search_url,
        "--settle",
        "0s",
        "-o",
        "json",
    ];
    offline(&["sync", "--search-url", &search_url]).ok();
    assert_eq!(rig.equal(), 3);
    offline(&audit).json(0);
    rig.db
        .run("update posts set state = 'draft' where id = 2; update tags set label = 'new'");
    let found = offline(&audit).json(4);
    assert_eq!(
        [&found["missing"], &found["extra"], &found["differing"]],
        [0, 1, 1]
    );
    offline(&["sync", "--search-url", &search_url]).ok();
    assert_eq!(rig.equal(), 2);

    rig.spec["transform"]["url"] = in_cluster.into();
    let mut rig = rig.started();
    rig.db.run("update posts set state = 'crash' where id = 4");
    wait_for_rejected(&rig, 1);
    service.deploy(|_| Reply::Refuse(503));
    let cli = |arguments: &[&str]| rig.cli(&[arguments, &reach].concat());
    mentions(
        &cli(&["diff", "1"]).ok(),
        &["All 3 fields of document 1 agree"],
    );
    for (id, code, verdict) in [
        ("1", 0, "Current"),
        ("3", 0, "Excluded"),
        ("4", 4, "Rejected"),
    ] {
        assert_eq!(
            cli(&["explain", id, "-o", "json"]).json(code)["verdict"],
            verdict
        );
    }

    rig.db.run("update posts set state = 'live' where id = 4");
    rig.spec["transform"]["version"] = "2".into();
    let plan = ["plan", "-n", &rig.namespace];
    let planned = rig.offline(&[&plan[..], &reach].concat()).ok();
    mentions(&planned, &["version 1 becomes 2", "\"2\""]);
    mentions(&rig.offline(&plan).ok(), &["version 1 becomes 2", "503"]);
}
