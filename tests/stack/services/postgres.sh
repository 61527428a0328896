# shellcheck shell=bash
# The shared PostgreSQL primary and its standby.

# The standby has no slot, so that every slot on the primary is the product's.
SHARED_PG_SETTINGS=(shared_buffers=1GB max_wal_size=4GB wal_keep_size=2GB)

start_postgres() {
  local dir=$STACK_RUN/postgres
  [[ -d $dir ]] || pg_create "$dir" "$POSTGRES_PORT" "${SHARED_PG_SETTINGS[@]}"
  pg_start "$dir"
}

start_standby() {
  local dir=$STACK_RUN/standby
  [[ -e $dir/PG_VERSION ]] || pg_clone "$dir" "$STANDBY_PORT" "$POSTGRES_PORT" "${SHARED_PG_SETTINGS[@]}"
  pg_start "$dir"
}

# The oldest PostgreSQL, under Patroni, which keeps its state in the stack's etcd.
start_patroni() {
  local PATRONI_DIR=$STACK_RUN/patroni
  if ! is_running patroni; then
    require_ports patroni "$PATRONI_PORT" "$PATRONI_POSTGRES_PORT"
    install -d -m 700 "$PATRONI_DIR"
    PASSWORD=$(secret postgres) render patroni.yml >"$PATRONI_DIR/patroni.yml"
    give_to_unprivileged "$PATRONI_DIR"
    spawn patroni "${UNPRIVILEGED[@]}" "$PATRONI/bin/patroni" "$PATRONI_DIR/patroni.yml"
  fi
  await patroni http_ok "http://127.0.0.1:$PATRONI_PORT/primary"
}
