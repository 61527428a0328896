# shellcheck shell=bash
# The shared MySQL primary and its replica.

SHARED_MYSQL_SETTINGS=(innodb_buffer_pool_size=1G innodb_redo_log_capacity=512M)
# Otherwise the replica would wait for the disk at each commit, which a PostgreSQL standby does not.
RELAXED_MYSQL_SETTINGS=(sync_binlog=0 innodb_flush_log_at_trx_commit=2)

start_mysql() {
  local dir=$STACK_RUN/mysql
  [[ -d $dir ]] || mysql_create "$dir" "$MYSQL_PORT" "${SHARED_MYSQL_SETTINGS[@]}"
  mysql_start "$dir"
}

start_mysql_replica() {
  local dir=$STACK_RUN/mysql_replica
  [[ -d $dir ]] ||
    mysql_follow "$dir" "$MYSQL_REPLICA_PORT" "$MYSQL_PORT" "${SHARED_MYSQL_SETTINGS[@]}" "${RELAXED_MYSQL_SETTINGS[@]}"
  mysql_start "$dir"
}
