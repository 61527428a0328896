# templates/alerts.yaml fills in JOB, puts the runbook's URL before each anchor, and adds labels.
# Every expression drops the pod, so that a change of leader does not start an alert's wait anew.

# A stalled indexer observes nothing, so the histogram alone would stay quiet: the gauge covers that.
# The histogram does not say which revision is live. Taking the best keeps a slow shadow from paging.
- alert: IndexpipeLagObjectiveMissed
  expr: |
    max by (pipeline) (indexpipe_lag_seconds{job="JOB-operator", role="live"}) > 60
    or
    min by (pipeline) (histogram_quantile(0.99,
      sum by (pipeline, revision, le) (rate(indexpipe_commit_to_index_seconds_bucket{job="JOB-indexer"}[5m]))
    )) > 60
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: "Changes to {{ $labels.pipeline }} take over 60 s to become searchable."
    runbook_url: "#lagging"

- alert: IndexpipeOperatorDown
  expr: absent(indexpipe_leader{job="JOB-operator"} == 1)
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: No operator is leading, so nothing watches lag or replication slots.
    runbook_url: "#operatordown"

# A pipeline in its first backfill has never served, and one at 0 consumers is meant not to.
- alert: IndexpipeNotServing
  expr: |
    max by (pipeline, reason) (indexpipe_condition{job="JOB-operator", type="Serving", reason!="Paused"}) == 0
    and on (pipeline)
    max_over_time(indexpipe_condition{job="JOB-operator", type="Serving"}[1d]) == 1
  for: 10m
  labels: {severity: critical}
  annotations:
    summary: "The alias of {{ $labels.pipeline }} no longer leads to a current index: {{ $labels.reason }}."
    runbook_url: "#{{ $labels.reason | toLower }}"

- alert: IndexpipeSlotOverBudget
  expr: max by (pipeline) (indexpipe_condition{job="JOB-operator", type="SlotHealthy", reason="OverBudget"}) == 0
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: "The slot of {{ $labels.pipeline }} retains more WAL than it may."
    runbook_url: "#overbudget"

- alert: IndexpipeSlotNearBudget
  expr: |
    max by (pipeline) (
      indexpipe_slot_retained_bytes{job="JOB-operator"} / indexpipe_slot_budget_bytes{job="JOB-operator"}
    ) >= 0.8
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: "The slot of {{ $labels.pipeline }} has used {{ $value | humanizePercentage }} of its WAL budget."
    runbook_url: "#nearbudget"

- alert: IndexpipeNotCapturing
  expr: max by (pipeline) (indexpipe_condition{job="JOB-operator", type="Capturing", reason!="Pending"}) == 0
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: "Changes to {{ $labels.pipeline }} do not reach Kafka."
    runbook_url: "#markersmissing"

- alert: IndexpipeStalled
  expr: max by (pipeline, reason) (indexpipe_condition{job="JOB-operator", type="Stalled"}) == 1
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: "{{ $labels.pipeline }} needs a person: {{ $labels.reason }}."
    runbook_url: "#{{ $labels.reason | toLower }}"

- alert: IndexpipeGapOpen
  expr: max by (pipeline) (indexpipe_gap_open{job="JOB-operator"}) == 1
  for: 1h
  labels: {severity: warning}
  annotations:
    summary: "{{ $labels.pipeline }} may have lost changes, and its sweep has not finished in an hour."
    runbook_url: "#gapopen"

- alert: IndexpipeVerificationFailed
  expr: |
    max by (pipeline, reason) (
      indexpipe_condition{job="JOB-operator", type="Verified", reason=~"VerificationFailed|CheckFailed"}
    ) == 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: "An index of {{ $labels.pipeline }} failed its comparison with the source."
    runbook_url: "#{{ $labels.reason | toLower }}"

- alert: IndexpipeDocumentsRejected
  expr: max by (pipeline, role) (indexpipe_rejected_documents{job="JOB-operator", role=~"live|shadow"}) > 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: "Documents rejected from the {{ $labels.role }} index of {{ $labels.pipeline }}: {{ $value }}."
    runbook_url: "#documentsrejected"

- alert: IndexpipeVectorsLate
  expr: max by (pipeline) (indexpipe_vector_lag_seconds{job="JOB-operator", role="live"}) > 600
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: "Documents of {{ $labels.pipeline }} have waited over 10 minutes for a vector."
    runbook_url: "#awaitingvectors"

- alert: IndexpipeDriftFound
  expr: sum by (pipeline) (increase(indexpipe_drifts_total{job="JOB-operator"}[1h])) > 0
  labels: {severity: warning}
  annotations:
    summary: "Documents of {{ $labels.pipeline }} differed from the source. status.drift names the likeliest cause."
    runbook_url: "#driftfound"

# Such a pipeline is still Ready, so no other alert tells of it.
- alert: IndexpipeDriftUnchecked
  expr: |
    max by (pipeline, reason) (
      indexpipe_condition{job="JOB-operator", type="Verified", reason=~"SpotChecksStopped|DriftRecurs"}
    ) == 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: "The index of {{ $labels.pipeline }} may be wrong for longer than minutes: {{ $labels.reason }}."
    runbook_url: "#{{ $labels.reason | toLower }}"

# Repairs after a gap are expected. A short gap can open and close between two scrapes, so its count matters too.
- alert: IndexpipeDriftRepaired
  expr: |
    sum by (pipeline) (increase(indexpipe_documents_repaired_total{job="JOB-operator"}[1h])) > 0
    unless on (pipeline) max_over_time(indexpipe_gap_open{job="JOB-operator"}[2h]) == 1
    unless on (pipeline) increase(indexpipe_gaps_total{job="JOB-operator"}[2h]) > 0
  labels: {severity: warning}
  annotations:
    summary: "A sweep repaired documents of {{ $labels.pipeline }}, and no gap explains why."
    runbook_url: "#driftrepaired"

- alert: IndexpipeStatusNotWritten
  expr: sum by (pipeline) (increase(indexpipe_status_write_failures_total{job="JOB-operator"}[5m])) > 0
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: "The status of {{ $labels.pipeline }} cannot be written, so it is out of date."
    runbook_url: "#statusnotwritten"
