# shellcheck shell=bash
# A PostgreSQL for the length of one command. It shares no folder or port with the stack.

solo_port() {
  local port=$((15500 + RANDOM % 400))
  while port_open "$port"; do port=$((port + 1)); done
  echo "$port"
}

remove_solo_postgres() {
  pg_crash postgres
  rm -rf "$STACK_RUN"
}

# with_postgres PROGRAM...
with_postgres() {
  local port password
  (($#)) || die "with-postgres needs a program to run. See 'stack help'."
  open_cache
  check_run_prerequisites
  install_once "$TOOLS" fetch_tools
  STACK_RUN=$(mktemp -d "$CACHE/solo-XXXXXX")
  STACK_TLS=$STACK_RUN/tls
  trap remove_solo_postgres EXIT
  chmod 755 "$STACK_RUN"
  mkdir "$STACK_RUN"/{logs,pids}
  make_credentials
  port=$(solo_port)
  pg_create "$STACK_RUN/postgres" "$port" fsync=off full_page_writes=off jit=off \
    shared_buffers=128MB shared_preload_libraries=
  pg_start "$STACK_RUN/postgres"
  password=$(openssl rand -hex 16)
  quietly "$TOOLS/bin/psql" --no-psqlrc --set=ON_ERROR_STOP=1 "$(pg_uri "$port")" \
    <<<"CREATE ROLE tester LOGIN CREATEDB PASSWORD '$password'"
  TEST_PG_URI=postgresql://tester:$password@127.0.0.1:$port "$@"
}
