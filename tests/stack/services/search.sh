# shellcheck shell=bash
# OpenSearch or Elasticsearch, on the same port, each with its own data.

recorded_engine() { cat "$STACK_RUN/engine" 2>/dev/null || echo opensearch; }

SEARCH_ENGINE=${ENGINE:-$(recorded_engine)}
[[ $SEARCH_ENGINE == opensearch || $SEARCH_ENGINE == elasticsearch ]] ||
  die "ENGINE must be opensearch or elasticsearch, not '$SEARCH_ENGINE'."
SEARCH_DIR=$STACK_RUN/$SEARCH_ENGINE
SNAPSHOT_DIR=$STACK_RUN/snapshots
# Where a node stands in its cluster.
SEARCH_ROLE=('cluster.name: stack' 'node.name: stack' 'discovery.type: single-node')
SEARCH_JAVA_OPTS="-Xms2g -Xmx2g -Djava.net.preferIPv4Stack=true ${JIT[*]}"

# configure_search HOME [SETTING...]
configure_search() {
  mkdir -p "$SEARCH_DIR"/{config,data,logs,tmp} "$SNAPSHOT_DIR"
  cp -r "$1/config/." "$SEARCH_DIR/config"
  # These options write into the install folder, which is shared and read-only.
  grep -Ev 'gc\.log|HeapDump|ErrorFile' "$1/config/jvm.options" >"$SEARCH_DIR/config/jvm.options"
  { render search.yml; printf '%s\n' "${SEARCH_ROLE[@]}" "${@:2}"; } >"$SEARCH_DIR/config/$SEARCH_ENGINE.yml"
  give_to_unprivileged "$SEARCH_DIR" "$SNAPSHOT_DIR"
}

# spawn_opensearch [NAME]
spawn_opensearch() {
  local options=$SEARCH_JAVA_OPTS
  configure_search "$OPENSEARCH"
  # The agent that confines plugins walks the stack at each file access. A test run needs only its classes.
  if [[ ${PROFILE:-} != release ]]; then
    sed -i /-javaagent/d "$SEARCH_DIR/config/jvm.options"
    options+=" -Xbootclasspath/a:$(echo "$OPENSEARCH"/agent/opensearch-agent-bootstrap-*.jar)"
  fi
  spawn "${1:-search}" OPENSEARCH_JAVA_HOME="$TOOLS/lib/jvm" OPENSEARCH_JAVA_OPTS="$options" \
    OPENSEARCH_PATH_CONF="$SEARCH_DIR/config" OPENSEARCH_TMPDIR="$SEARCH_DIR/tmp" \
    "${UNPRIVILEGED[@]}" "$OPENSEARCH/bin/opensearch"
}

spawn_elasticsearch() {
  local home
  home=$(echo "$ELASTICSEARCH"/elasticsearch-*)
  configure_search "$home" 'xpack.security.enabled: false'
  spawn search ES_JAVA_HOME="$TOOLS/lib/jvm" ES_JAVA_OPTS="$SEARCH_JAVA_OPTS" \
    ES_PATH_CONF="$SEARCH_DIR/config" ES_TMPDIR="$SEARCH_DIR/tmp" \
    "${UNPRIVILEGED[@]}" "$home/bin/elasticsearch"
}

# Elasticsearch as Elastic ships it: TLS, and no call without a login. It demands a client certificate too.
start_secured_search() {
  local SEARCH_ENGINE=elasticsearch SEARCH_DIR=$STACK_RUN/secured_search home variables
  local SEARCH_PORT=$SECURED_SEARCH_PORT SEARCH_TRANSPORT_PORT=$SECURED_SEARCH_TRANSPORT_PORT
  home=$(echo "$ELASTICSEARCH"/elasticsearch-*)
  variables=(ES_JAVA_HOME="$TOOLS/lib/jvm" ES_PATH_CONF="$SEARCH_DIR/config" ES_TMPDIR="$SEARCH_DIR/tmp")
  if ! is_running secured_search; then
    require_ports secured_search "$SEARCH_PORT" "$SEARCH_TRANSPORT_PORT"
    install -D -t "$SEARCH_DIR/config" "$STACK_TLS"/{ca.crt,server.crt,server.key}
    configure_search "$home" 'xpack.security.enabled: true' 'resource.reload.interval.high: 200ms' \
      'xpack.security.http.ssl: {enabled: true, key: server.key, certificate: server.crt}' \
      'xpack.security.http.ssl.client_authentication: required' 'xpack.security.http.ssl.certificate_authorities: [ca.crt]'
    secret search | quietly "${UNPRIVILEGED[@]}" env --chdir=/ "${variables[@]}" \
      "$home/bin/elasticsearch-keystore" add --force --stdin bootstrap.password
    spawn secured_search "${variables[@]}" ES_JAVA_OPTS="${SEARCH_JAVA_OPTS//2g/512m}" \
      "${UNPRIVILEGED[@]}" "$home/bin/elasticsearch"
  fi
  await secured_search http_ok --cert "$STACK_TLS/client.crt" --key "$STACK_TLS/client.key" --user "elastic:$(secret search)" \
    "https://localhost:$SEARCH_PORT/_cluster/health?wait_for_status=yellow&timeout=1s"
}

# add_search_user NAME PASSWORD, with its role as JSON on standard input. This build cannot make the index that holds
# native users and API keys, so both go in files.
add_search_user() {
  local config=$STACK_RUN/secured_search/config
  lock "$config.lock"
  echo "$1: $(cat)" >>"$config/roles.yml"
  give_to_unprivileged "$config"
  quietly "${UNPRIVILEGED[@]}" env --chdir=/ ES_JAVA_HOME="$TOOLS/lib/jvm" ES_PATH_CONF="$config" \
    "$ELASTICSEARCH"/elasticsearch-*/bin/elasticsearch-users useradd "$1" -p "$2" -r "$1"
}

start_search() {
  [[ $SEARCH_ENGINE == "$(recorded_engine)" ]] || stop_process search
  if ! is_running search; then
    require_ports search "$SEARCH_PORT" "$SEARCH_TRANSPORT_PORT"
    echo "$SEARCH_ENGINE" >"$STACK_RUN/engine"
    "spawn_$SEARCH_ENGINE"
  fi
  await search http_ok "http://127.0.0.1:$SEARCH_PORT/_cluster/health?wait_for_status=yellow&timeout=1s"
}

# start_cluster_node NAME NUMBER ROLES: one node of the OpenSearch cluster, whatever ENGINE says.
start_cluster_node() {
  local SEARCH_ENGINE=opensearch SEARCH_DIR=$STACK_RUN/$1 SEARCH_JAVA_OPTS=${SEARCH_JAVA_OPTS//2g/640m}
  local SEARCH_PORT=$((CLUSTER_SEARCH_PORT + $2)) SEARCH_TRANSPORT_PORT=$((CLUSTER_SEARCH_TRANSPORT_PORT + $2))
  local SEARCH_ROLE=(
    'cluster.name: three-nodes' "node.name: $1" "node.roles: [$3]"
    "discovery.seed_hosts: ['127.0.0.1:$CLUSTER_SEARCH_TRANSPORT_PORT']"
    'cluster.initial_cluster_manager_nodes: [search_manager]'
  )
  if ! is_running "$1"; then
    require_ports "$1" "$SEARCH_PORT" "$SEARCH_TRANSPORT_PORT"
    spawn_opensearch "$1"
  fi
  # A node answers this once it has joined the cluster.
  await "$1" http_ok "http://127.0.0.1:$SEARCH_PORT/_cluster/health?cluster_manager_timeout=1s"
}

start_search_manager() { start_cluster_node search_manager 0 'cluster_manager, ingest'; }

start_search_a() { start_cluster_node search_a 1 data; }

start_search_b() { start_cluster_node search_b 2 data; }
