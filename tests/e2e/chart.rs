//! What a platform team installs: the chart's roles, the kubectl plugin and the Argo CD health script.

use crate::harness::*;

#[test]
fn the_operator_has_no_more_rights_than_it_needs() {
    let can = |verb, resource| {
        run(
            "kubectl",
            &[
                "auth",
                "can-i",
                verb,
                resource,
                "-A",
                "--as=system:serviceaccount:indexpipe-system:indexpipe",
            ],
            "",
        )
        .code
            == 0
    };
    assert!(can("get", "secrets"));
    for (verb, resource) in [
        ("list", "secrets"),
        ("patch", "secrets"),
        ("update", "secrets"),
        ("delete", "secrets"),
        ("create", "pods"),
        ("delete", "indexpipelines"),
        ("update", "leases"),
    ] {
        assert!(!can(verb, resource), "{verb} {resource}");
    }
}

#[test]
fn the_binary_is_a_kubectl_plugin() {
    let rig = Rig::catalog(20);
    rig.apply();
    let context = run("kubectl", &["config", "current-context"], "").ok();
    let shown = run(
        "kubectl",
        &[
            "indexpipe",
            "status",
            "--watch",
            "-n",
            &rig.namespace,
            "--context",
            context.trim(),
        ],
        "",
    )
    .ok();
    mentions(&shown, &["Ready", "True", &rig.live()]);
    assert!(!shown.contains('\x1b'));
    let status: serde_json::Value =
        serde_json::from_str(&rig.cli(&["status", "p", "-o", "json"]).ok()).unwrap();
    assert_eq!(status["verification"]["checked"], 20);
    mentions(
        &rig.cli(&["status", "absent"]).text,
        &["has no pipeline absent"],
    );
    mentions(&rig.cli(&["completions", "bash"]).ok(), &["rollback"]);
}

#[test]
fn argo_cd_reads_real_statuses_rightly() {
    let rig = Rig::catalog(20)
        .with(json!({"cutover": {"policy": "Manual"}, "source": {"postgres": {"uri": {"secret": "later"}}}}));
    let health = || {
        let script = [
            "exec",
            "lua",
            "tests/chart/health.lua",
            "examples/gitops/argocd/health.lua",
        ];
        run(
            "tests/stack/stack",
            &script,
            json!(rig.pipeline()).to_string(),
        )
        .ok()
        .lines()
        .next()
        .unwrap()
        .to_owned()
    };
    rig.apply();
    rig.reason("Stalled", "SecretMissing");
    assert_eq!(health(), "Degraded");
    rig.secret("later", json!({"uri": rig.db.uri}));
    rig.reason("Ready", "AwaitingApproval");
    assert_eq!(health(), "Suspended");
    rig.cli(&["promote"]).ok();
    rig.ready();
    assert_eq!(health(), "Healthy");
    rig.patch(
        json!({"backfill": {"rowsPerSecond": 1}, "index": {"settings": {"number_of_shards": 2}}}),
    );
    rig.reason("Ready", "Backfilling");
    assert_eq!(health(), "Progressing");
}

#[test]
fn the_command_line_honours_https_proxy_and_no_proxy() {
    use std::io::{BufRead, BufReader, Write, copy};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("HTTPS_PROXY=http://{}", listener.local_addr().unwrap());
    let rig = Rig::new();
    let status = |no_proxy: &str| {
        run(
            "env",
            &[
                &proxy,
                no_proxy,
                "indexpipe",
                "status",
                "-n",
                &rig.namespace,
            ],
            "",
        )
        .text
    };
    // Nothing answers at the proxy yet.
    for exempt in ["127.0.0.1", "localhost, .svc,127.0.0.0/8,", "*"] {
        mentions(&status(&format!("NO_PROXY={exempt}")), &["has no pipeline"]);
    }
    let tunnel = std::thread::spawn(move || {
        let (mut outside, _) = listener.accept().unwrap();
        let head: Vec<_> = BufReader::new(&outside)
            .lines()
            .map(Result::unwrap)
            .take_while(|line| !line.is_empty())
            .collect();
        let target = head[0].split(' ').nth(1).unwrap().to_owned();
        assert!(target.starts_with("127.0.0.1:"));
        let mut inside = std::net::TcpStream::connect(target).unwrap();
        outside.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        let (mut from, mut to) = (inside.try_clone().unwrap(), outside.try_clone().unwrap());
        std::thread::spawn(move || copy(&mut from, &mut to));
        copy(&mut outside, &mut inside).ok();
    });
    mentions(&status("NO_PROXY=example.com"), &["has no pipeline"]);
    eventually("the proxy to have been used", || tunnel.is_finished());
}
