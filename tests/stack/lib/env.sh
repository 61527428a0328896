# shellcheck shell=bash
# What a shell or a test needs to use the stack.

# Only the clients: the rest of the tools would shadow the machine's own, and could change a build.
link_clients() {
  local name
  for name in kubectl helm psql pgbench pg_dump pg_restore; do
    ln -sf "$TOOLS/bin/$name" "$STACK_RUN/bin/$name"
  done
  ln -sf "$MYSQL_HOME"/bin/{mysql,mysqldump,mysqlbinlog} "$STACK_RUN/bin"
}

export_line() { echo "export $1='${2//\'/\'\\\'\'}'"; }

write_env() {
  mkdir -p "$(dirname "$ENV_FILE")"
  install -m 600 /dev/null "$ENV_FILE.new"
  {
    export_line PATH "$STACK_RUN/bin:${PATH//"$STACK_RUN/bin:"/}"
    export_line STACK_RUN "$STACK_RUN"
    export_line STACK_TLS "$STACK_TLS"
    export_line KUBECONFIG "$KUBECONFIG"
    export_line PG_URI "$(pg_uri "$POSTGRES_PORT")"
    export_line PG_REPLICA_URI "$(pg_uri "$STANDBY_PORT")"
    export_line MYSQL_URI "$(mysql_uri "$MYSQL_PORT")"
    export_line MYSQL_REPLICA_URI "$(mysql_uri "$MYSQL_REPLICA_PORT")"
    export_line KAFKA_BOOTSTRAP "127.0.0.1:$KAFKA_PORT"
    export_line KAFKA_TLS_BOOTSTRAP "localhost:$KAFKA_TLS_PORT"
    export_line KAFKA_MTLS_BOOTSTRAP "localhost:$KAFKA_MTLS_PORT"
    export_line KAFKA_SASL_BOOTSTRAP "localhost:$KAFKA_SASL_PORT"
    export_line KAFKA_SASL_USER "$KAFKA_SASL_USER"
    export_line KAFKA_SASL_PASSWORD "$(secret kafka)"
    export_line CONNECT_URL "http://127.0.0.1:$CONNECT_PORT"
    export_line OTHER_CONNECT_URL "http://127.0.0.1:$OTHER_CONNECT_PORT"
    export_line STANDALONE_CONNECT_URL "http://127.0.0.1:$STANDALONE_CONNECT_PORT"
    export_line SEARCH_URL "http://127.0.0.1:$SEARCH_PORT"
    export_line SECURED_SEARCH_URL "https://elastic:$(secret search)@localhost:$SECURED_SEARCH_PORT"
    export_line CLUSTER_SEARCH_URL "http://127.0.0.1:$CLUSTER_SEARCH_PORT"
    export_line OTHER_KUBECONFIG "$OTHER_KUBECONFIG"
    export_line MODEL_URL "http://127.0.0.1:$MODEL_PORT"
    export_line PATRONI_URL "http://127.0.0.1:$PATRONI_PORT"
    export_line PATRONI_PG_URI "$(pg_uri "$PATRONI_POSTGRES_PORT")"
    export_line SEARCH_ENGINE "$SEARCH_ENGINE"
  } >"$ENV_FILE.new"
  mv "$ENV_FILE.new" "$ENV_FILE"
}
