# The one image of the operator and its indexers.
image:
  # A released chart names the released image. From a checkout, build the Dockerfile and name it here.
  repository: indexpipe
  # Defaults to the chart's appVersion.
  tag: ""
  # Wins over the tag: sha256:...
  digest: ""
  # For indexers and Connect workers too.
  pullPolicy: IfNotPresent

# Kafka Connect with Debezium, from Dockerfile.connect. It runs for each pipeline that names no Connect cluster.
connectImage:
  # Defaults to image.repository with -connect after it.
  repository: ""
  # Defaults to that of image.
  tag: ""
  digest: ""

# Let a pipeline set indexer.serviceAccountName, .sidecars and .volumes, and name an AWS role.
# Whoever may write a pipeline can then run code as any ServiceAccount of its namespace.
allowServiceAccountsAndSidecars: false

# Let a pipeline with connect.url use config placeholders, such as ${dir:/mnt/database:password}.
# Whoever may write a pipeline can then read every secret that the Connect cluster's config providers can.
# With watchNamespace, they are always allowed.
allowConnectPlaceholders: false

# As [{name: NAME}]. Indexers and workers use them too, so each namespace with a pipeline needs its own copies.
imagePullSecrets: []

# One replica acts; the others wait for its lease.
replicas: 1

# Manage pipelines in this namespace only, with a Role. Empty means every namespace, with a ClusterRole.
watchNamespace: ""

# A RUST_LOG filter, such as "info,indexpipe=debug".
logLevel: info

crds:
  # Install and upgrade the CRD with the release. Uninstalling keeps it, and so every pipeline.
  # With several releases in a cluster, leave it on in one.
  install: true

rbac:
  create: true
  # Extend the built-in view, edit and admin roles to pipelines. These are ClusterRoles.
  aggregate: true

serviceAccount:
  create: true
  # Defaults to the release's full name.
  name: ""
  annotations: {}

monitoring:
  # PodMonitors for the operator and the indexers. They need the Prometheus Operator.
  podMonitors:
    enabled: false
    interval: 30s
    # Whatever your Prometheus selects monitors by.
    labels: {}
  # A PrometheusRule. It reads what the PodMonitors scrape.
  alerts:
    enabled: false
    # Whatever your Prometheus selects rules by.
    labels: {}
    # Where your team reads docs/runbook.md. Each alert links to a heading in it.
    runbookUrl: docs/runbook.md
    # Added to every alert, for routing.
    alertLabels: {}
    # The names of alerts to leave out.
    disabled: []
  # A ConfigMap with a Grafana dashboard.
  dashboard:
    enabled: false
    # Defaults to the release's namespace.
    namespace: ""
    # Whatever Grafana's sidecar selects ConfigMaps by.
    labels:
      grafana_dashboard: "1"
    annotations: {}

resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 512Mi

# These two meet the restricted Pod Security profile.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

fullnameOverride: ""
podLabels: {}
podAnnotations: {}
extraEnv: []
# Further containers and volumes of the operator's pod, such as the database proxy that the pipelines use.
sidecars: []
volumes: []
# The namespaces whose pipelines may reach those sidecars, by an address on loopback or a socket's path.
# Set it for a sidecar that something else injects, too. With watchNamespace, that namespace always may.
sidecarNamespaces: []

nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
