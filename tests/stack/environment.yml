channels: [conda-forge, nodefaults]
dependencies:
  - etcd=3.4.16
  - kubernetes-client=1.34.3
  - kubernetes-helm=4.2.0
  - kubernetes-server=1.34.3
  - mypy=2.3.0
  - openjdk=25.0.2
  - opensearch=3.5.0
  - openssl=3.6.5
  - pgvector=0.8.1
  - postgis=3.6.3
  - postgresql=18.6
  - python=3.11.17
  - shellcheck=0.11.0
