# shellcheck shell=bash
# PostgreSQL servers, each known by its data folder.

pg_uri() { echo "postgresql://postgres:$(secret postgres)@127.0.0.1:$1"; }

# The shared servers keep their service names; a private one is named after its folder.
pg_name() {
  local relative=${1#"$STACK_RUN"/}
  case $relative in
    postgres | standby) echo "$relative" ;;
    *) echo "pg-${relative//\//+}" ;;
  esac
}

pg_port() { sed -n "s/^port = '\(.*\)'/\1/p" "$1/postgresql.conf" | tail -n 1; }

[[ ${POSTGRES:-18} == 1[48] ]] || die "POSTGRES must be 18 or 14, not '$POSTGRES'."

# The programs for a data folder that exists, or else those that POSTGRES asks for.
pg_bin() {
  if [[ $(cat "${1:-}/PG_VERSION" 2>/dev/null || echo "${POSTGRES:-18}") == 14 ]]; then
    install_oldest_postgres
    echo "$OLDEST_POSTGRES/bin"
  else
    echo "$TOOLS/bin"
  fi
}

# pg_tool DIR PROGRAM [ARGUMENT...]
pg_tool() { "${UNPRIVILEGED[@]}" env --ignore-environment --chdir=/ "$(pg_bin "$1")/$2" "${@:3}"; }

# pg_set DIR NAME=VALUE...: of two lines for one setting, the later wins.
pg_set() {
  local setting value
  for setting in "${@:2}"; do
    [[ $setting == ?*=* ]] || die "'$setting' is not of the form NAME=VALUE."
    value=${setting#*=}
    echo "${setting%%=*} = '${value//\'/\'\'}'"
  done >>"$1/postgresql.conf"
}

pg_new_folder() {
  [[ ! -d $1 || -z $(ls -A "$1") ]] || die "$1 is not empty. Choose another folder, or use 'pg start'."
  install -d -m 700 "$1"
  give_to_unprivileged "$1"
}

# pg_create DIR PORT [NAME=VALUE...]
pg_create() {
  local dir=$1 quick_login=(-c scram_iterations=16)
  pg_new_folder "$dir"
  quietly pg_tool "$dir" initdb --pgdata="$dir" --username=postgres --encoding=UTF8 --locale=C.UTF-8 --auth=reject --no-sync
  # The password is random, and a debug build takes long over the usual 4,096 rounds.
  if [[ $(<"$dir/PG_VERSION") == 14 ]]; then quick_login=(-c password_encryption=md5); fi
  # Single-user mode needs no login, so the server never listens without a password.
  quietly pg_tool "$dir" postgres --single -F -D "$dir" -c exit_on_error=on "${quick_login[@]}" postgres \
    <<<"ALTER ROLE postgres PASSWORD '$(secret postgres)'; CREATE ROLE tls_only;"
  render postgresql.conf >>"$dir/postgresql.conf"
  render pg_hba.conf >"$dir/pg_hba.conf"
  install -m 600 "$STACK_TLS"/{ca.crt,server.crt,server.key} "$dir"
  give_to_unprivileged "$dir"
  pg_set "$dir" "${quick_login[1]}" "${QUICK_PG_SETTINGS[@]}" "port=$2" "${@:3}"
}

# pg_clone DIR PORT PRIMARY_PORT [NAME=VALUE...]
pg_clone() {
  pg_new_folder "$1"
  quietly pg_tool "$1" pg_basebackup --pgdata="$1" --dbname="$(pg_uri "$3")?application_name=standby" \
    --write-recovery-conf --checkpoint=fast --no-sync
  pg_set "$1" "port=$2" shared_buffers=32MB "${@:4}"
}

pg_start() {
  local name port
  name=$(pg_name "$1")
  port=$(pg_port "$1")
  if ! is_running "$name"; then
    require_ports "$name" "$port"
    spawn "$name" "${UNPRIVILEGED[@]}" "$(pg_bin "$1")/postgres" -D "$1"
  fi
  await "$name" "$TOOLS/bin/pg_isready" --dbname="$(pg_uri "$port")"
}

# Immediate shutdown: no checkpoint, so the next start runs crash recovery.
# SIGKILL comes second because it leaves the backends and shared memory behind.
pg_crash() { signal "$1" QUIT 15 || kill_process "$1"; }

# A fast shutdown waits for logical replication clients to confirm, which they may never do.
pg_stop() { signal "$1" INT 20 || pg_crash "$1"; }

require_port_number() {
  if [[ ! $1 =~ ^[1-9][0-9]{0,4}$ ]] || (($1 > 65535)); then die "'$1' is not a port."; fi
}

control_pg() {
  local action=${1:-} dir
  (($# >= 2)) || die "pg needs an action and a folder. See 'stack help'."
  dir=$(realpath -m "$2")
  shift 2
  [[ $dir == "$STACK_RUN"/* ]] || die "$dir must lie under $STACK_RUN."
  case $action in
    init | standby)
      require_port_number "${1:-}"
      require_ports "$(pg_name "$dir")" "$1"
      ;;
    start | promote) [[ -e $dir/PG_VERSION ]] || die "$dir holds no server. Create one with 'pg init'." ;;
  esac
  case $action in
    init) pg_create "$dir" "$@"; pg_start "$dir" ;;
    standby) require_port_number "${2:-}"; pg_clone "$dir" "$@"; pg_start "$dir" ;;
    start) pg_start "$dir" ;;
    stop) pg_stop "$(pg_name "$dir")" ;;
    crash) pg_crash "$(pg_name "$dir")" ;;
    promote) quietly pg_tool "$dir" pg_ctl promote --wait --pgdata="$dir" ;;
    *) die "Unknown action 'pg $action'. See 'stack help'." ;;
  esac
}
