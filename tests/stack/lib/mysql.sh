# shellcheck shell=bash
# MySQL servers, each known by its folder.

mysql_uri() { echo "mysql://root:$(secret mysql)@127.0.0.1:$1"; }

# The shared servers keep their service names; a private one is named after its folder.
mysql_name() {
  local relative=${1#"$STACK_RUN"/}
  case $relative in
    mysql | mysql_replica) echo "$relative" ;;
    *) echo "mysql-${relative//\//+}" ;;
  esac
}

mysql_port() { sed -n 's/^port = //p' "$1/my.cnf"; }

[[ ${MYSQL:-8.4} == 8.[04] ]] || die "MYSQL must be 8.4 or 8.0, not '$MYSQL'."

# mysql_run PORT: runs the statements on standard input.
mysql_run() {
  MYSQL_PWD=$(secret mysql) "$MYSQL_HOME/bin/mysql" --no-defaults --user=root --host=127.0.0.1 --port="$1"
}

mysql_is_ready() { mysql_run "$1" <<<'select 1'; }

# mysql_create DIR PORT [NAME=VALUE...]
mysql_create() {
  # shellcheck disable=SC2034 # render reads them.
  local MYSQL_DIR=$1 PORT=$2 home=$MYSQL_HOME
  [[ ! -d $1 || -z $(ls -A "$1") ]] || die "$1 is not empty. Choose another folder, or use 'mysql start'."
  if [[ ${MYSQL:-} == 8.0 ]]; then
    install_once "$OLDEST_MYSQL" fetch_conda oldest-mysql.yml "$OLDEST_MYSQL"
    home=$OLDEST_MYSQL
  fi
  install -d -m 700 "$1"
  ln -s "$home/bin/mysqld" "$1/mysqld"
  install -m 600 "$STACK_TLS"/{ca.crt,server.crt,server.key} "$1"
  { render my.cnf; printf '%s\n' "basedir = $home" "${QUICK_MYSQL_SETTINGS[@]}" "${@:3}"; } >"$1/my.cnf"
  # It runs before the server first listens, so that is never without a password.
  cat >"$1/accounts.sql" <<EOF
set sql_log_bin = 0;
alter user root@localhost identified by '$(secret mysql)';
rename user root@localhost to root@'%';
EOF
  give_to_unprivileged "$1"
  quietly "${UNPRIVILEGED[@]}" env --ignore-environment --chdir=/ "$1/mysqld" --defaults-file="$1/my.cnf" \
    --initialize-insecure --init-file="$1/accounts.sql" --innodb-flush-method=nosync --innodb-doublewrite=OFF
}

mysql_start() {
  local name port
  name=$(mysql_name "$1")
  port=$(mysql_port "$1")
  if ! is_running "$name"; then
    require_ports "$name" "$port"
    # MySQL takes a killed server for the lock's holder until that process has been reaped.
    rm -f "$1/socket.lock"
    spawn "$name" "${UNPRIVILEGED[@]}" "$1/mysqld" --defaults-file="$1/my.cnf"
  fi
  await "$name" mysql_is_ready "$port"
}

# mysql_follow DIR PORT PRIMARY_PORT [NAME=VALUE...]: a new replica, which replays the primary's whole log.
mysql_follow() {
  mysql_create "$1" "$2" super_read_only=ON "${@:4}"
  mysql_start "$1"
  quietly mysql_run "$2" <<EOF
change replication source to source_host = '127.0.0.1', source_port = $3, source_user = 'root',
  source_password = '$(secret mysql)', source_auto_position = 1, source_connect_retry = 1, source_retry_count = 86400,
  get_source_public_key = 1;
start replica;
EOF
}

control_mysql() {
  local action=${1:-} dir
  (($# >= 2)) || die "mysql needs an action and a folder. See 'stack help'."
  dir=$(realpath -m "$2")
  shift 2
  [[ $dir == "$STACK_RUN"/* ]] || die "$dir must lie under $STACK_RUN."
  case $action in
    init | replica)
      require_port_number "${1:-}"
      require_ports "$(mysql_name "$dir")" "$1"
      ;;
    start | promote) [[ -e $dir/my.cnf ]] || die "$dir holds no server. Create one with 'mysql init'." ;;
  esac
  case $action in
    init) mysql_create "$dir" "$@"; mysql_start "$dir" ;;
    replica) require_port_number "${2:-}"; mysql_follow "$dir" "$@" ;;
    start) mysql_start "$dir" ;;
    stop) stop_process "$(mysql_name "$dir")" ;;
    crash) kill_process "$(mysql_name "$dir")" ;;
    promote) quietly mysql_run "$(mysql_port "$dir")" <<<'stop replica; reset replica all; set persist read_only = off, super_read_only = off' ;;
    *) die "Unknown action 'mysql $action'. See 'stack help'." ;;
  esac
}
