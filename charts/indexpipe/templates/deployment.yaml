apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "indexpipe.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "indexpipe.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      # The old leader must be free to go before a new pod can take the lease. Indexers run on meanwhile.
      maxUnavailable: 1
  selector:
    matchLabels: {{- include "indexpipe.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "indexpipe.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "indexpipe.serviceAccount" . }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: operator
          image: {{ include "indexpipe.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [indexpipe]
          args:
            - operator
            - --listen
            - "[$(POD_IP)]:8080"
            - --indexer-image
            - {{ include "indexpipe.image" . | quote }}
            - --connect-image
            - {{ include "indexpipe.connectImage" . | quote }}
            {{- with .Values.image.pullPolicy }}
            - --indexer-image-pull-policy
            - {{ quote . }}
            {{- end }}
            {{- if .Values.allowServiceAccountsAndSidecars }}
            - --allow-service-accounts-and-sidecars
            {{- end }}
            {{- if .Values.allowConnectPlaceholders }}
            - --allow-connect-placeholders
            {{- end }}
            {{- if or .Values.sidecars .Values.sidecarNamespaces }}
            - --refuse-loopback
            {{- end }}
            {{- range .Values.sidecarNamespaces }}
            - --sidecar-namespace
            - {{ quote . }}
            {{- end }}
            - --lease
            - {{ include "indexpipe.fullname" . | quote }}
            {{- with .Values.watchNamespace }}
            - --namespace
            - {{ quote . }}
            {{- end }}
            {{- range .Values.imagePullSecrets }}
            - --indexer-image-pull-secret
            - {{ quote .name }}
            {{- end }}
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            # glibc would keep a heap for each of the Kafka clients' threads.
            - name: MALLOC_ARENA_MAX
              value: "1"
            - name: RUST_LOG
              value: {{ .Values.logLevel | quote }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
        {{- with .Values.sidecars }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- range $field := list "volumes" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
