# For `promtool test rules`. run.sh renders rules.yaml from the chart, as a release in the namespace ops.
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
  - name: a p99 over 60 s; not one just under, an idle pipeline, or a slow shadow
    interval: 1m
    input_series:
      - series: indexpipe_commit_to_index_seconds_bucket{job="ops/indexpipe-indexer", pipeline="shop/products", revision="r1", le="60.0"}
        values: 0+980x20
      - series: indexpipe_commit_to_index_seconds_bucket{job="ops/indexpipe-indexer", pipeline="shop/products", revision="r1", le="120.0"}
        values: 0+1000x20
      - series: indexpipe_commit_to_index_seconds_bucket{job="ops/indexpipe-indexer", pipeline="shop/products", revision="r1", le="+Inf"}
        values: 0+1000x20
      - series: indexpipe_commit_to_index_seconds_bucket{job="ops/indexpipe-indexer", pipeline="shop/within", revision="r1", le="60.0"}
        values: 0+995x20
      - series: indexpipe_commit_to_index_seconds_bucket{job="ops/indexpipe-indexer", pipeline="shop/within", revision="r1", le="120.0"}
        values: 0+1000x20
      - series: indexpipe_commit_to_index_seconds_bucket{job="ops/indexpipe-indexer", pipeline="shop/within", revision="r1", le="+Inf"}
        values: 0+1000x20
      - series: indexpipe_commit_to_index_seconds_bucket{job="ops/indexpipe-indexer", pipeline="shop/idle", revision="r1", le="60.0"}
        values: 0+0x20
      - series: indexpipe_commit_to_index_seconds_bucket{job="ops/indexpipe-indexer", pipeline="shop/idle", revision="r1", le="120.0"}
        values: 0+0x20
      - series: indexpipe_commit_to_index_seconds_bucket{job="ops/indexpipe-indexer", pipeline="shop/idle", revision="r1", le="+Inf"}
        values: 0+0x20
      - series: indexpipe_commit_to_index_seconds_bucket{job="ops/indexpipe-indexer", pipeline="shop/rebuilding", revision="r1", le="60.0"}
        values: 0+1000x20
      - series: indexpipe_commit_to_index_seconds_bucket{job="ops/indexpipe-indexer", pipeline="shop/rebuilding", revision="r1", le="120.0"}
        values: 0+1000x20
      - series: indexpipe_commit_to_index_seconds_bucket{job="ops/indexpipe-indexer", pipeline="shop/rebuilding", revision="r1", le="+Inf"}
        values: 0+1000x20
      - series: indexpipe_commit_to_index_seconds_bucket{job="ops/indexpipe-indexer", pipeline="shop/rebuilding", revision="r2", le="60.0"}
        values: 0+0x20
      - series: indexpipe_commit_to_index_seconds_bucket{job="ops/indexpipe-indexer", pipeline="shop/rebuilding", revision="r2", le="120.0"}
        values: 0+1000x20
      - series: indexpipe_commit_to_index_seconds_bucket{job="ops/indexpipe-indexer", pipeline="shop/rebuilding", revision="r2", le="+Inf"}
        values: 0+1000x20
    alert_rule_test:
      - {eval_time: 4m, alertname: IndexpipeLagObjectiveMissed, exp_alerts: []}
      - eval_time: 10m
        alertname: IndexpipeLagObjectiveMissed
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, pipeline: shop/products}
            exp_annotations:
              summary: "Changes to shop/products take over 60 s to become searchable."
              runbook_url: https://example.com/runbook#lagging

  - name: stalled indexers, through a change of leader; not a shadow's lag, or another release's
    interval: 1m
    input_series:
      - series: indexpipe_commit_to_index_seconds_bucket{job="ops/indexpipe-indexer", pipeline="shop/products", revision="r1", le="60.0"}
        values: 0+0x20
      - series: indexpipe_commit_to_index_seconds_bucket{job="ops/indexpipe-indexer", pipeline="shop/products", revision="r1", le="120.0"}
        values: 0+0x20
      - series: indexpipe_commit_to_index_seconds_bucket{job="ops/indexpipe-indexer", pipeline="shop/products", revision="r1", le="+Inf"}
        values: 0+0x20
      - series: indexpipe_lag_seconds{job="ops/indexpipe-operator", pipeline="shop/products", role="live", pod="a"}
        values: 5 65 125 185 stale
      - series: indexpipe_lag_seconds{job="ops/indexpipe-operator", pipeline="shop/products", role="live", pod="b"}
        values: _x4 245+60x4 5
      - series: indexpipe_lag_seconds{job="ops/indexpipe-operator", pipeline="shop/rebuilding", role="shadow"}
        values: 900x20
      - series: indexpipe_lag_seconds{job="other/indexpipe-operator", pipeline="other/claims", role="live"}
        values: 900x20
    alert_rule_test:
      - {eval_time: 5m, alertname: IndexpipeLagObjectiveMissed, exp_alerts: []}
      - eval_time: 6m
        alertname: IndexpipeLagObjectiveMissed
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, pipeline: shop/products}
            exp_annotations:
              summary: "Changes to shop/products take over 60 s to become searchable."
              runbook_url: https://example.com/runbook#lagging
      - {eval_time: 9m, alertname: IndexpipeLagObjectiveMissed, exp_alerts: []}

  - name: only a standby is left, then no pod at all, while another release has a leader
    interval: 1m
    input_series:
      - series: indexpipe_leader{job="ops/indexpipe-operator", pod="a"}
        values: 1x9 stale
      - series: indexpipe_leader{job="ops/indexpipe-operator", pod="b"}
        values: 0x19 stale
      - series: indexpipe_leader{job="other/indexpipe-operator"}
        values: 1x30
    alert_rule_test:
      - {eval_time: 9m, alertname: IndexpipeOperatorDown, exp_alerts: []}
      - {eval_time: 14m, alertname: IndexpipeOperatorDown, exp_alerts: []}
      - eval_time: 16m
        alertname: IndexpipeOperatorDown
        exp_alerts: &OperatorDown
          - exp_labels: {severity: critical, namespace: ops}
            exp_annotations:
              summary: "No operator is leading, so nothing watches lag or replication slots."
              runbook_url: https://example.com/runbook#operatordown
      - {eval_time: 25m, alertname: IndexpipeOperatorDown, exp_alerts: *OperatorDown}

  - name: an alias that is gone; not a first backfill, or a pause
    interval: 1m
    input_series:
      - series: indexpipe_condition{job="ops/indexpipe-operator", pipeline="shop/products", type="Serving", reason="KeptCurrent"}
        values: 1x4 stale
      - series: indexpipe_condition{job="ops/indexpipe-operator", pipeline="shop/products", type="Serving", reason="NoAlias"}
        values: _x5 0x20
      - series: indexpipe_condition{job="ops/indexpipe-operator", pipeline="shop/new", type="Serving", reason="NoAlias"}
        values: 0x25
      - series: indexpipe_condition{job="ops/indexpipe-operator", pipeline="shop/paused", type="Serving", reason="KeptCurrent"}
        values: 1x4 stale
      - series: indexpipe_condition{job="ops/indexpipe-operator", pipeline="shop/paused", type="Serving", reason="Paused"}
        values: _x5 0x20
    alert_rule_test:
      - {eval_time: 14m, alertname: IndexpipeNotServing, exp_alerts: []}
      - eval_time: 16m
        alertname: IndexpipeNotServing
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, pipeline: shop/products, reason: NoAlias}
            exp_annotations:
              summary: "The alias of shop/products no longer leads to a current index: NoAlias."
              runbook_url: https://example.com/runbook#noalias

  - name: a slot over its budget; not one that cannot be seen
    interval: 1m
    input_series:
      - series: indexpipe_condition{job="ops/indexpipe-operator", pipeline="shop/products", type="SlotHealthy", reason="OverBudget"}
        values: 0x10
      - series: indexpipe_condition{job="ops/indexpipe-operator", pipeline="shop/away", type="SlotHealthy", reason="SourceUnavailable"}
        values: 0x10
    alert_rule_test:
      - {eval_time: 1m, alertname: IndexpipeSlotOverBudget, exp_alerts: []}
      - eval_time: 3m
        alertname: IndexpipeSlotOverBudget
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, pipeline: shop/products}
            exp_annotations:
              summary: "The slot of shop/products retains more WAL than it may."
              runbook_url: https://example.com/runbook#overbudget

  - name: a slot that passes four fifths of its budget
    interval: 1m
    input_series:
      - series: indexpipe_slot_retained_bytes{job="ops/indexpipe-operator", pipeline="shop/products"}
        values: 79x9 85x10
      - series: indexpipe_slot_budget_bytes{job="ops/indexpipe-operator", pipeline="shop/products"}
        values: 100x20
    alert_rule_test:
      - {eval_time: 9m, alertname: IndexpipeSlotNearBudget, exp_alerts: []}
      - eval_time: 16m
        alertname: IndexpipeSlotNearBudget
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, pipeline: shop/products}
            exp_annotations:
              summary: "The slot of shop/products has used 85% of its WAL budget."
              runbook_url: https://example.com/runbook#nearbudget

  - name: no markers, for changing reasons; not a pipeline that has yet to start
    interval: 1m
    input_series:
      - series: indexpipe_condition{job="ops/indexpipe-operator", pipeline="shop/products", type="Capturing", reason="MarkersMissing"}
        values: 0x2 stale
      - series: indexpipe_condition{job="ops/indexpipe-operator", pipeline="shop/products", type="Capturing", reason="ConnectUnavailable"}
        values: _x3 0x10
      - series: indexpipe_condition{job="ops/indexpipe-operator", pipeline="shop/new", type="Capturing", reason="Pending"}
        values: 0x10
      - series: indexpipe_condition{job="ops/indexpipe-operator", pipeline="shop/well", type="Capturing", reason="MarkersArriving"}
        values: 1x10
    alert_rule_test:
      - {eval_time: 4m, alertname: IndexpipeNotCapturing, exp_alerts: []}
      - eval_time: 6m
        alertname: IndexpipeNotCapturing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, pipeline: shop/products}
            exp_annotations:
              summary: "Changes to shop/products do not reach Kafka."
              runbook_url: https://example.com/runbook#markersmissing

  - name: a stall, until it is mended; not a long rebuild
    interval: 1m
    input_series:
      - series: indexpipe_condition{job="ops/indexpipe-operator", pipeline="shop/products", type="Stalled", reason="SecretMissing"}
        values: 1x14 stale
      - series: indexpipe_condition{job="ops/indexpipe-operator", pipeline="shop/rebuilding", type="Reconciling", reason="Backfilling"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 9m, alertname: IndexpipeStalled, exp_alerts: []}
      - eval_time: 11m
        alertname: IndexpipeStalled
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, pipeline: shop/products, reason: SecretMissing}
            exp_annotations:
              summary: "shop/products needs a person: SecretMissing."
              runbook_url: https://example.com/runbook#secretmissing
      - {eval_time: 16m, alertname: IndexpipeStalled, exp_alerts: []}

  - name: a gap that stays open; not one that is swept in time
    interval: 1m
    input_series:
      - series: indexpipe_gap_open{job="ops/indexpipe-operator", pipeline="shop/products"}
        values: 1x70
      - series: indexpipe_gap_open{job="ops/indexpipe-operator", pipeline="shop/swept"}
        values: 1x30 0x40
    alert_rule_test:
      - {eval_time: 59m, alertname: IndexpipeGapOpen, exp_alerts: []}
      - eval_time: 61m
        alertname: IndexpipeGapOpen
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, pipeline: shop/products}
            exp_annotations:
              summary: "shop/products may have lost changes, and its sweep has not finished in an hour."
              runbook_url: https://example.com/runbook#gapopen

  - name: a failed comparison; not one that has yet to run
    interval: 1m
    input_series:
      - series: indexpipe_condition{job="ops/indexpipe-operator", pipeline="shop/products", type="Verified", reason="VerificationFailed"}
        values: 0x20
      - series: indexpipe_condition{job="ops/indexpipe-operator", pipeline="shop/new", type="Verified", reason="NotYetVerified"}
        values: 0x20
    alert_rule_test:
      - {eval_time: 14m, alertname: IndexpipeVerificationFailed, exp_alerts: []}
      - eval_time: 16m
        alertname: IndexpipeVerificationFailed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, pipeline: shop/products, reason: VerificationFailed}
            exp_annotations:
              summary: "An index of shop/products failed its comparison with the source."
              runbook_url: https://example.com/runbook#verificationfailed

  - name: documents missing from the live index; not from the former one
    interval: 1m
    input_series:
      - series: indexpipe_rejected_documents{job="ops/indexpipe-operator", pipeline="shop/products", role="live"}
        values: 3x20
      - series: indexpipe_rejected_documents{job="ops/indexpipe-operator", pipeline="shop/products", role="shadow"}
        values: 0x20
      - series: indexpipe_rejected_documents{job="ops/indexpipe-operator", pipeline="shop/products", role="previous"}
        values: 7x20
    alert_rule_test:
      - {eval_time: 14m, alertname: IndexpipeDocumentsRejected, exp_alerts: []}
      - eval_time: 16m
        alertname: IndexpipeDocumentsRejected
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, pipeline: shop/products, role: live}
            exp_annotations:
              summary: "Documents rejected from the live index of shop/products: 3."
              runbook_url: https://example.com/runbook#documentsrejected

  - name: repairs with no gap; not after a long gap, or one too short to be scraped
    interval: 1m
    input_series:
      - series: indexpipe_documents_repaired_total{job="ops/indexpipe-operator", pipeline="shop/products"}
        values: 0x9 4x80
      - series: indexpipe_gap_open{job="ops/indexpipe-operator", pipeline="shop/products"}
        values: 0x90
      - series: indexpipe_gaps_total{job="ops/indexpipe-operator", pipeline="shop/products"}
        values: 2x90
      - series: indexpipe_documents_repaired_total{job="ops/indexpipe-operator", pipeline="shop/long"}
        values: 0x9 4x80
      - series: indexpipe_gap_open{job="ops/indexpipe-operator", pipeline="shop/long"}
        values: 1x9 0x80
      - series: indexpipe_documents_repaired_total{job="ops/indexpipe-operator", pipeline="shop/short"}
        values: 0x9 4x80
      - series: indexpipe_gaps_total{job="ops/indexpipe-operator", pipeline="shop/short"}
        values: 0x9 1x80
    alert_rule_test:
      - {eval_time: 9m, alertname: IndexpipeDriftRepaired, exp_alerts: []}
      - eval_time: 11m
        alertname: IndexpipeDriftRepaired
        exp_alerts: &DriftRepaired
          - exp_labels: {severity: warning, namespace: shop, pipeline: shop/products}
            exp_annotations:
              summary: "A sweep repaired documents of shop/products, and no gap explains why."
              runbook_url: https://example.com/runbook#driftrepaired
      - {eval_time: 65m, alertname: IndexpipeDriftRepaired, exp_alerts: *DriftRepaired}
      - {eval_time: 75m, alertname: IndexpipeDriftRepaired, exp_alerts: []}

  - name: status writes that keep failing, and one that failed once
    interval: 1m
    input_series:
      - series: indexpipe_status_write_failures_total{job="ops/indexpipe-operator", pipeline="shop/products"}
        values: 0+12x30
      - series: indexpipe_status_write_failures_total{job="ops/indexpipe-operator", pipeline="shop/once"}
        values: 0 1x30
    alert_rule_test:
      - {eval_time: 5m, alertname: IndexpipeStatusNotWritten, exp_alerts: []}
      - eval_time: 12m
        alertname: IndexpipeStatusNotWritten
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, pipeline: shop/products}
            exp_annotations:
              summary: "The status of shop/products cannot be written, so it is out of date."
              runbook_url: https://example.com/runbook#statusnotwritten

  - name: a live index whose vectors are late, and a shadow that is still getting its own
    interval: 1m
    input_series:
      - series: indexpipe_vector_lag_seconds{job="ops/indexpipe-operator", pipeline="shop/products", role="live"}
        values: 0+60x30
      - series: indexpipe_vector_lag_seconds{job="ops/indexpipe-operator", pipeline="shop/new", role="shadow"}
        values: 0+60x30
    alert_rule_test:
      - {eval_time: 14m, alertname: IndexpipeVectorsLate, exp_alerts: []}
      - eval_time: 17m
        alertname: IndexpipeVectorsLate
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, pipeline: shop/products}
            exp_annotations:
              summary: "Documents of shop/products have waited over 10 minutes for a vector."
              runbook_url: https://example.com/runbook#awaitingvectors

  - name: drift that has just been found; not drift of long ago
    interval: 1m
    input_series:
      - series: indexpipe_drifts_total{job="ops/indexpipe-operator", pipeline="shop/products"}
        values: 0x5 1x90
      - series: indexpipe_drifts_total{job="ops/indexpipe-operator", pipeline="shop/earlier"}
        values: 3x96
    alert_rule_test:
      - {eval_time: 5m, alertname: IndexpipeDriftFound, exp_alerts: []}
      - eval_time: 7m
        alertname: IndexpipeDriftFound
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, pipeline: shop/products}
            exp_annotations:
              summary: "Documents of shop/products differed from the source. status.drift names the likeliest cause."
              runbook_url: https://example.com/runbook#driftfound
      - {eval_time: 90m, alertname: IndexpipeDriftFound, exp_alerts: []}

  - name: spot checks that have stopped; not an open gap
    interval: 1m
    input_series:
      - series: indexpipe_condition{job="ops/indexpipe-operator", pipeline="shop/products", type="Verified", reason="SpotChecksStopped"}
        values: 0x30
      - series: indexpipe_condition{job="ops/indexpipe-operator", pipeline="shop/swept", type="Verified", reason="GapOpen"}
        values: 0x30
    alert_rule_test:
      - {eval_time: 14m, alertname: IndexpipeDriftUnchecked, exp_alerts: []}
      - eval_time: 16m
        alertname: IndexpipeDriftUnchecked
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, pipeline: shop/products, reason: SpotChecksStopped}
            exp_annotations:
              summary: "The index of shop/products may be wrong for longer than minutes: SpotChecksStopped."
              runbook_url: https://example.com/runbook#spotchecksstopped
