node.attr.zone: a
network.host: 127.0.0.1
http.port: @SEARCH_PORT@
transport.port: @SEARCH_TRANSPORT_PORT@
path.data: "@SEARCH_DIR@/data"
path.logs: "@SEARCH_DIR@/logs"
path.repo: "@SNAPSHOT_DIR@"
# A developer's disk is often past the watermarks, which would block every write.
cluster.routing.allocation.disk.threshold_enabled: false
