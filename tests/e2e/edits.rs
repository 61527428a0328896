//! Status through a series of edits, and commands that rely on it.

use serde_json::Value;

use crate::harness::*;

/// Cuts over to a revision with one more column, and gives its index.
pub fn add_a_column(rig: &mut Rig) -> String {
    rig.spec["tables"][0]["columns"] = json!(["id", "name", "price", "weight"]);
    rig.expected = "select id::text, to_jsonb(items) - 'created_at' as document from items".into();
    rig.patch(json!({"tables": rig.spec["tables"]}));
    rig.ready().live.unwrap().index
}

fn edit_a_mapping(rig: &Rig) {
    rig.patch(json!({"index": {"mappings": {"properties": {"name": {"type": "keyword"}}}}}));
}

#[test]
fn status_follows_a_new_column_and_then_a_new_mapping() {
    let mut rig = Rig::new().items(20).started();
    let second = add_a_column(&mut rig);
    // The last comparison listed a field that differs. The next one lists none.
    edit_a_mapping(&rig);
    let status = rig.ready();
    assert_eq!(search::behind(&rig.alias), [status.live.unwrap().index]);
    assert_eq!(status.previous.unwrap().index, second);

    rig.cli(&["rollback"]).ok();
    rig.reason("Ready", "Pinned");
    assert_eq!(search::behind(&rig.alias), [second]);
}

/// An admission policy that refuses the status of one namespace's pipelines, until it is dropped.
struct StatusRefused {
    manifest: String,
}

impl StatusRefused {
    fn of(rig: &Rig) -> Self {
        let name = &rig.namespace;
        let manifest = format!(
            "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{name: {name}}}
spec:
  matchConstraints:
    resourceRules:
      - {{apiGroups: [indexpipe.dev], apiVersions: ['*'], operations: [UPDATE], resources: [indexpipelines/status]}}
  validations: [{{expression: 'false', message: status is frozen}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{name: {name}}}
spec:
  policyName: {name}
  validationActions: [Deny]
  matchResources: {{namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {name}}}}}}}"
        );
        run("kubectl", &["apply", "-f", "-"], &manifest).ok();
        let refused = Self { manifest };
        let patch = r#"{"status": {"consumers": 99}}"#;
        let attempt = [
            "patch",
            "ixp/p",
            "--subresource=status",
            "--type=merge",
            "--dry-run=server",
            "-p",
            patch,
        ];
        eventually("the policy to take effect", || {
            rig.kubectl(&attempt).text.contains("status is frozen")
        });
        refused
    }
}

impl Drop for StatusRefused {
    fn drop(&mut self) {
        run("kubectl", &["delete", "-f", "-"], &self.manifest);
    }
}

/// All that a command could change.
fn asked_for(rig: &Rig) -> Value {
    let pipeline = rig.pipeline().unwrap();
    json!({"annotations": pipeline.metadata.annotations, "spec": pipeline.spec})
}

#[test]
fn a_status_that_cannot_be_written_is_reported_and_no_command_acts_on_it() {
    let mut rig = Rig::new().items(20).started();
    let live = add_a_column(&mut rig);
    let refused = StatusRefused::of(&rig);
    rig.patch(json!({"cutover": {"policy": "Manual"}}));
    edit_a_mapping(&rig);

    let before = asked_for(&rig);
    for command in ["rollback", "promote"] {
        let refusal = rig.cli(&[command]);
        assert_eq!(refusal.code, 1, "{command}: {}", refusal.text);
        mentions(&refusal.text, &["out of date"]);
    }
    assert_eq!(asked_for(&rig), before);
    eventually("the warning", || {
        rig.events()
            .iter()
            .any(|event| event.starts_with("Warning StatusNotWritten"))
    });
    let failures = format!(
        "indexpipe_status_write_failures_total{{pipeline=\"{}/p\"",
        rig.namespace
    );
    eventually("the metric", || {
        operator().iter().any(|pod| pod.metric(&failures) > 0.0)
    });

    drop(refused);
    rig.reason("Ready", "AwaitingApproval");
    assert_eq!(search::behind(&rig.alias), [live]);
}
