# shellcheck shell=bash
# Starts and stops services. Each has a function start_NAME, which returns when it is ready.

SERVICES=(etcd apiserver controllers pods postgres standby mysql mysql_replica kafka connect search model
  other_connect standalone_connect secured_search patroni search_manager search_a search_b other_broker
  other_apiserver)

lock_stack() {
  open_cache
  lock "$STACK_RUN.lock"
}

require_stack() {
  [[ -e $STACK_RUN/prepared ]] || die "The stack is not up. Run 'make up'."
}

prepare() {
  check_run_prerequisites
  install_all
  mkdir -p "$STACK_RUN"/{bin,logs,pids,connect-secrets}
  if [[ ! -e $STACK_RUN/prepared ]]; then
    make_credentials
    write_kubernetes_credentials
    touch "$STACK_RUN/prepared"
  fi
  link_clients
  write_worker_program
}

start_all() {
  local chains=() chain failed=false
  prepare
  (start_search) & chains+=($!)
  (start_kafka; start_connect) & chains+=($!)
  (start_postgres; start_standby; start_model) & chains+=($!)
  (start_mysql; start_mysql_replica) & chains+=($!)
  (start_etcd; start_apiserver; start_pods; start_controllers) & chains+=($!)
  for chain in "${chains[@]}"; do
    wait "$chain" || failed=true
  done
  if $failed; then die "Some services did not start. 'make down' stops the others."; fi
  write_env
  say "services are ready (${SECONDS}s). To use them: source .stack/env"
}

stop_service() {
  case $1 in
    postgres | standby) pg_stop "$1" ;;
    *) stop_process "$1" ;;
  esac
}

kill_service() {
  case $1 in
    postgres | standby | pg-*) pg_crash "$1" ;;
    *) kill_process "$1" ;;
  esac
}

# control_service ACTION SERVICE
control_service() {
  [[ $2 != *' '* && " ${SERVICES[*]} " == *" $2 "* ]] || die "Unknown service '$2'. Choose one of: ${SERVICES[*]}"
  case $1 in
    start) "start_$2" ;;
    stop) stop_service "$2" ;;
    kill) kill_service "$2" ;;
    restart) stop_service "$2"; "start_$2" ;;
  esac
}

# The data is discarded, so nothing needs a clean shutdown.
tear_down() {
  local record
  stop_service patroni
  for record in "$STACK_RUN"/pids/*; do
    kill_service "${record##*/}"
  done
  rm -rf "$STACK_RUN" "$ENV_FILE"
}

show_status() {
  local name
  for name in "${SERVICES[@]}"; do
    printf '%-18s %s\n' "$name" "$(pid_of "$name" || echo stopped)"
  done
}

show_logs() {
  local log
  for log in "$STACK_RUN"/logs/*.log "$STACK_RUN"/pods/*/*/*log; do
    if [[ -s $log ]]; then tail --verbose --lines="$1" "$log"; fi
  done
}
