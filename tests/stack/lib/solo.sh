# shellcheck shell=bash
# A database for the length of one command. It shares no folder or port with the stack.

solo_port() {
  local port=$((15500 + RANDOM % 400))
  while port_open "$port"; do port=$((port + 1)); done
  echo "$port"
}

remove_solo() {
  pg_crash postgres
  kill_process mysql
  rm -rf "$STACK_RUN"
}

# prepare_solo PROGRAM...
prepare_solo() {
  (($#)) || die "That needs a program to run. See 'stack help'."
  open_cache
  check_run_prerequisites
  install_once "$TOOLS" fetch_tools
  STACK_RUN=$(mktemp -d "$CACHE/solo-XXXXXX")
  STACK_TLS=$STACK_RUN/tls
  trap remove_solo EXIT
  chmod 755 "$STACK_RUN"
  mkdir "$STACK_RUN"/{logs,pids}
  make_credentials
}

# with_mysql PROGRAM...
with_mysql() {
  local port
  prepare_solo "$@"
  install_mysql
  port=$(solo_port)
  mysql_create "$STACK_RUN/mysql" "$port" sync_binlog=0 innodb_flush_log_at_trx_commit=0 innodb_flush_method=nosync \
    innodb_doublewrite=OFF
  mysql_start "$STACK_RUN/mysql"
  TEST_MYSQL_URI=$(mysql_uri "$port") "$@"
}

# with_postgres PROGRAM...
with_postgres() {
  local port password
  prepare_solo "$@"
  port=$(solo_port)
  # Autovacuum locks a table while it cuts off empty pages. An indexer reads again then, but these tests read once.
  pg_create "$STACK_RUN/postgres" "$port" fsync=off full_page_writes=off jit=off autovacuum=off \
    shared_buffers=128MB shared_preload_libraries=
  pg_start "$STACK_RUN/postgres"
  password=$(openssl rand -hex 16)
  quietly "$TOOLS/bin/psql" --no-psqlrc --set=ON_ERROR_STOP=1 "$(pg_uri "$port")" \
    <<<"CREATE ROLE tester LOGIN CREATEDB REPLICATION PASSWORD '$password'"
  TEST_PG_URI=postgresql://tester:$password@127.0.0.1:$port "$@"
}
