# Strimzi 0.49 or later. Expects a Kafka named events in this namespace, with simple authorization
# and a listener for mutual TLS on port 9093.
apiVersion: kafka.strimzi.io/v1
kind: KafkaConnect
metadata:
  name: debezium
  namespace: shop
  annotations:
    strimzi.io/use-connector-resources: "true"
spec:
  replicas: 1
  bootstrapServers: events-kafka-bootstrap:9093
  groupId: debezium
  configStorageTopic: debezium-configs
  offsetStorageTopic: debezium-offsets
  statusStorageTopic: debezium-status
  tls:
    trustedCertificates:
      - {secretName: events-cluster-ca-cert, pattern: "*.crt"}
  authentication:
    type: tls
    certificateAndKey: {secretName: debezium, certificate: user.crt, key: user.key}
  config:
    config.storage.replication.factor: -1
    offset.storage.replication.factor: -1
    status.storage.replication.factor: -1
    # Resolves the pipeline's connect.password.
    config.providers: secrets
    config.providers.secrets.class: io.strimzi.kafka.KubernetesSecretConfigProvider
  build:
    output:
      type: docker
      image: registry.example.com/debezium-connect:3.7.1
    plugins:
      - name: debezium-postgres
        artifacts:
          # debezium-connector-postgres-3.7.1.Final-plugin.tar.gz, from Debezium's releases page or your mirror.
          - type: tgz
            url: https://mirror.example.com/debezium-connector-postgres-3.7.1.Final-plugin.tar.gz
            sha512sum: d118c8eb994153c9cb687ee9071d09d07b5a03aafc03f5d898bd8ffa86ba801342be30723736f8d2803ae4a708a33295335f54d9f1af99d8c348461579a85868
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: debezium-database-password
  namespace: shop
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [catalog-db-app]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: debezium-database-password
  namespace: shop
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: debezium-database-password}
subjects:
  # Strimzi names the workers' account after the KafkaConnect.
  - {kind: ServiceAccount, name: debezium-connect, namespace: shop}
