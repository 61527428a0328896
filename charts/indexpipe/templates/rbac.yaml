{{- if .Values.rbac.create }}
{{- $kind := .Values.watchNamespace | empty | ternary "ClusterRole" "Role" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ include "indexpipe.fullname" . }}
  {{- with .Values.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "indexpipe.labels" . | nindent 4 }}
rules:
  # Watch pipelines, and add and remove the finalizer.
  - apiGroups: [indexpipe.dev]
    resources: [indexpipelines]
    verbs: [get, list, watch, patch]
  # Report conditions and progress.
  - apiGroups: [indexpipe.dev]
    resources: [indexpipelines/status]
    verbs: [patch, update]
  # Set blockOwnerDeletion on children, where the cluster enforces owner permissions.
  - apiGroups: [indexpipe.dev]
    resources: [indexpipelines/finalizers]
    verbs: [update]
  # Store each revision's plan for its indexers, and read the searches that a spec names.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, patch, delete]
  # Run each revision's indexers, and Connect workers.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  # Find a Connect worker's address, or why it does not start.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # Read the credentials that a pipeline names, by name only. Create the password of a worker's REST API.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create]
  {{- if .Values.allowServiceAccountsAndSidecars }}
  # Assume a pipeline's AWS role as that pipeline's own account.
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    verbs: [create]
  {{- end }}
  # Record transitions; patch counts repeats.
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # Manage the connector where Strimzi runs Kafka Connect.
  - apiGroups: [kafka.strimzi.io]
    resources: [kafkaconnectors]
    verbs: [get, create, patch, delete]
  # Read which Debezium it has.
  - apiGroups: [kafka.strimzi.io]
    resources: [kafkaconnects]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ include "indexpipe.fullname" . }}
  {{- with .Values.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "indexpipe.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "indexpipe.fullname" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "indexpipe.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
