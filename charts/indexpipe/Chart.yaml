apiVersion: v2
name: indexpipe
description: A Kubernetes operator that keeps a search index equal to PostgreSQL or MySQL tables
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [postgresql, elasticsearch, opensearch, debezium, operator]
