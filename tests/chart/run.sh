#!/usr/bin/env bash
# Tests the chart's monitoring and the Argo CD health script, with no cluster. Run it as `make test-chart`.
set -euo pipefail
cd "$(dirname "$0")/../.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# same WHAT EXPECTED ACTUAL
same() { [[ $2 == "$3" ]] || fail "$1: expected '$2', got '$3'"; }

promtool() { tests/stack/stack exec promtool "$@"; }

render() { helm template indexpipe charts/indexpipe --namespace ops --set crds.install=false "$@"; }

monitored() {
  render --set monitoring.podMonitors.enabled=true,monitoring.alerts.enabled=true,monitoring.dashboard.enabled=true \
    --set monitoring.alerts.runbookUrl=https://example.com/runbook "$@"
}

# pick KIND EXPRESSION
pick() { yq --no-doc "select(.kind == \"$1\") | $2"; }

# refused MESSAGE FLAG...
refused() {
  local said
  if said=$(monitored "${@:2}" 2>&1); then fail "the chart takes ${*:2}"; fi
  [[ $said == *"$1"* ]] || fail "${*:2} is refused without a word of '$1': $said"
}

test_values() {
  same "monitoring by default" "" "$(render | yq --no-doc 'select(.kind | test("Monitor|Rule|ConfigMap")) | .kind')"
  same "indexers of every namespace" true "$(monitored | pick PodMonitor '.spec.namespaceSelector.any | select(.)')"
  same "indexers of one namespace" shop \
    "$(monitored --set watchNamespace=shop | pick PodMonitor '.spec.namespaceSelector.matchNames[]')"
  same "labels for routing" search "$(monitored --set monitoring.alerts.alertLabels.team=search |
    pick PrometheusRule '.spec.groups[].rules[].labels.team' | sort -u)"
  same "the first alert but one" IndexpipeOperatorDown \
    "$(monitored --set 'monitoring.alerts.disabled={IndexpipeLagObjectiveMissed}' |
      pick PrometheusRule '.spec.groups[0].rules[0].alert')"
  refused "names no alert: Typo" --set 'monitoring.alerts.disabled={Typo}'
  refused "podMonitors.enabled" --set monitoring.podMonitors.enabled=false
  refused interval --set monitoring.podMonitors.interval=soon
}

# flag NAME FLAG...: the value that the operator is given.
flag() { render "${@:2}" | pick Deployment '.spec.template.spec.containers[0].args[]' | sed -n "/^$1\$/{n;p}"; }

test_pods() {
  local tokens='.rules[] | select(.resources[0] == "serviceaccounts/token") | .verbs[]'
  same "the worker's image" r/ixp-connect:7 "$(flag --connect-image --set image.repository=r/ixp --set-string image.tag=7)"
  same "its own name" w:8 "$(flag --connect-image --set connectImage.repository=w --set-string connectImage.tag=8)"
  same "the pull policy" Never "$(flag --indexer-image-pull-policy --set image.pullPolicy=Never)"
  same "tokens by default" "" "$(render | pick ClusterRole "$tokens")"
  same "tokens when allowed" create "$(render --set allowServiceAccountsAndSidecars=true | pick ClusterRole "$tokens")"
  same "the operator's sidecar" proxy "$(render --set 'sidecars[0].name=proxy' | pick Deployment '.spec.template.spec.containers[1].name')"
  same "who may reach it" shop "$(flag --sidecar-namespace --set 'sidecarNamespaces={shop}')"
}

test_alerts() {
  local alerts
  monitored | pick PrometheusRule .spec >"$scratch/rules.yaml"
  cp tests/chart/alerts.yaml "$scratch"
  promtool test rules "$scratch/alerts.yaml" >"$scratch/log" 2>&1 || fail "$(<"$scratch/log")"

  alerts=$(yq '.groups[].rules[].alert' "$scratch/rules.yaml" | sort)
  same "alerts seen firing" "$alerts" "$(tested_alerts '> 0')"
  same "alerts seen quiet" "$alerts" "$(tested_alerts '== 0')"
  same "the jobs that the alerts read" \
    "$(monitored | pick PodMonitor '.metadata.namespace + "/" + .metadata.name' | sort)" \
    "$(grep -oP 'job="\K[^"]+' "$scratch/rules.yaml" | sort -u)"
}

tested_alerts() {
  yq "explode(.) | .tests[].alert_rule_test[] | select((.exp_alerts | length) $1) | .alertname" tests/chart/alerts.yaml | sort -u
}

# promtool parses each query as the expression of a recording rule.
test_dashboard() {
  monitored | pick ConfigMap '.data["indexpipe.json"]' |
    yq -p json -o yaml '{"groups": [{"name": "dashboard", "rules": [.panels[].targets[] | {"record": "query", "expr": .expr}]}]}' |
    sed 's/[$]__rate_interval/5m/g' >"$scratch/queries.yaml"
  promtool check rules "$scratch/queries.yaml" >"$scratch/log" 2>&1 || fail "$(<"$scratch/log")"
}

test_metric_names() {
  local name
  grep -rohP 'indexpipe_\K[a-z_]+' charts/indexpipe/files/{alerts.yaml,dashboard.json} examples/autoscaling |
    sed -E 's/_(total|bucket)$//' | sort -u | while read -r name; do
    grep -qF "\"$name\"" src/operator/runtime/metrics.rs src/indexer/health/metrics.rs || fail "nothing exports indexpipe_$name"
  done
}

# A fixture's name begins with the health that it must get.
test_health() {
  local file name
  for file in tests/chart/statuses/*.json; do
    name=${file##*/}
    same "$name" "${name%%-*}" "$(lua tests/chart/health.lua examples/gitops/argocd/health.lua <"$file" | sed -n 1p)"
  done
}

for name in values pods alerts dashboard metric_names health; do
  "test_$name"
  echo "ok $name"
done
