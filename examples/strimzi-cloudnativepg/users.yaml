# Kafka Connect's workers.
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: debezium
  namespace: shop
  labels: {strimzi.io/cluster: events}
spec:
  authentication: {type: tls}
  authorization:
    type: simple
    acls:
      - resource: {type: group, name: debezium}
        operations: [Read]
      - resource: {type: topic, name: debezium-, patternType: prefix}
        operations: [Create, Describe, DescribeConfigs, Read, Write]
      - resource: {type: topic, name: indexpipe-shop-products-4b12ec12., patternType: prefix}
        operations: [Describe, Write]
---
# The operator and the indexers. Each pipeline needs these two rules, with the prefix that `indexpipe check` prints.
# A shorter prefix would match other namespaces too: indexpipe-shop- begins the names of those in shop-eu.
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: indexpipe
  namespace: shop
  labels: {strimzi.io/cluster: events}
spec:
  authentication: {type: tls}
  authorization:
    type: simple
    acls:
      - resource: {type: topic, name: indexpipe-shop-products-4b12ec12., patternType: prefix}
        operations: [Alter, AlterConfigs, Create, Delete, Describe, DescribeConfigs, Read, Write]
      - resource: {type: group, name: indexpipe-shop-products-4b12ec12., patternType: prefix}
        operations: [Delete, Describe, Read]
