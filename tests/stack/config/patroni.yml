scope: stack
name: only
namespace: /patroni/
restapi: {listen: "127.0.0.1:@PATRONI_PORT@", connect_address: "127.0.0.1:@PATRONI_PORT@"}
etcd3: {host: "127.0.0.1:@ETCD_PORT@"}
bootstrap:
  dcs:
    loop_wait: 1
    postgresql: {parameters: {wal_level: logical, fsync: "off"}}
  initdb: [{encoding: UTF8}, {locale: C.UTF-8}, no-sync]
postgresql:
  listen: "127.0.0.1:@PATRONI_POSTGRES_PORT@"
  connect_address: "127.0.0.1:@PATRONI_POSTGRES_PORT@"
  data_dir: "@PATRONI_DIR@/data"
  bin_dir: "@OLDEST_POSTGRES@/bin"
  pgpass: "@PATRONI_DIR@/pgpass"
  parameters: {unix_socket_directories: ""}
  pg_hba: [host all all 127.0.0.0/8 scram-sha-256, host replication all 127.0.0.0/8 scram-sha-256]
  authentication:
    superuser: {username: postgres, password: "@PASSWORD@"}
    replication: {username: standby, password: "@PASSWORD@"}
