{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "indexpipe.fullname" . }}-lease
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "indexpipe.labels" . | nindent 4 }}
rules:
  # Hold the lease that makes one replica the leader.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "indexpipe.fullname" . }}]
    verbs: [get, update]
  # Create it at first start. RBAC cannot limit a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # Keep a copy of each pipeline's logins here, so that its slot can be dropped after its namespace is deleted.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, patch, delete]
  # Make its own Deployment the owner of those copies, so that uninstalling removes them.
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [{{ include "indexpipe.fullname" . }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "indexpipe.fullname" . }}-lease
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "indexpipe.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "indexpipe.fullname" . }}-lease
subjects:
  - kind: ServiceAccount
    name: {{ include "indexpipe.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
