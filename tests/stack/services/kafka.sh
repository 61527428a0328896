# shellcheck shell=bash
# Kafka, and Connect workers with Debezium.

KAFKA_CLUSTER_ID=aW5kZXhwaXBlLXN0YWNrMQ
KAFKA_SASL_USER=indexpipe
KAFKA_DIR=$STACK_RUN/kafka
KAFKA_JAVA=(
  "$TOOLS/bin/java" -cp "$KAFKA_JARS/*:$BROKER_PLUGINS" -Djava.net.preferIPv4Stack=true -XX:+ExitOnOutOfMemoryError "${JIT[@]}"
  --enable-native-access=ALL-UNNAMED "-Dlog4j2.configurationFile=$STACK_SRC/config/log4j2.properties"
)

format_kafka() {
  local KAFKA_SASL_PASSWORD
  KAFKA_SASL_PASSWORD=$(secret kafka)
  install -d -m 700 "$KAFKA_DIR"
  cat "$STACK_TLS"/server.{key,crt} >"$KAFKA_DIR/server.pem"
  render kafka.properties >"$KAFKA_DIR/server.properties"
  quietly "${KAFKA_JAVA[@]}" -XX:TieredStopAtLevel=1 kafka.tools.StorageTool format \
    --config "$KAFKA_DIR/server.properties" --cluster-id "$KAFKA_CLUSTER_ID" \
    --add-scram "SCRAM-SHA-512=[name=$KAFKA_SASL_USER,password=$KAFKA_SASL_PASSWORD]"
}

start_kafka() {
  local ports=("$KAFKA_PORT" "$KAFKA_TLS_PORT" "$KAFKA_MTLS_PORT" "$KAFKA_SASL_PORT") port
  if ! is_running kafka; then
    require_ports kafka "${ports[@]}" "$KAFKA_CONTROLLER_PORT"
    [[ -e $KAFKA_DIR/data/meta.properties ]] || format_kafka
    spawn kafka "${KAFKA_JAVA[@]}" -Xmx1g kafka.Kafka "$KAFKA_DIR/server.properties"
  fi
  # The broker opens its ports only once it can serve.
  for port in "${ports[@]}"; do
    await kafka port_open "$port"
  done
}

# While it runs, new topics may be placed on it. So a test that starts it must have the stack to itself.
start_other_broker() {
  local OTHER_BROKER_DIR=$STACK_RUN/other_broker
  local properties=$OTHER_BROKER_DIR/server.properties
  if ! is_running other_broker; then
    require_ports other_broker "$OTHER_BROKER_PORT"
    mkdir -p "$OTHER_BROKER_DIR"
    render other-broker.properties >"$properties"
    quietly "${KAFKA_JAVA[@]}" kafka.tools.StorageTool format --ignore-formatted \
      --config "$properties" --cluster-id "$KAFKA_CLUSTER_ID"
    spawn other_broker "${KAFKA_JAVA[@]}" -Xmx512m kafka.Kafka "$properties"
  fi
  await other_broker port_open "$OTHER_BROKER_PORT"
}

# start_worker NAME PORT: a Connect cluster of one worker, whose group and topics bear that name.
start_worker() {
  local WORKER_GROUP=$1 WORKER_PORT=$2
  if ! is_running "$WORKER_GROUP"; then
    require_ports "$WORKER_GROUP" "$WORKER_PORT"
    render connect.properties >"$STACK_RUN/$WORKER_GROUP.properties"
    spawn "$WORKER_GROUP" "${KAFKA_JAVA[@]}" -Xmx1536m \
      org.apache.kafka.connect.cli.ConnectDistributed "$STACK_RUN/$WORKER_GROUP.properties"
  fi
  await "$WORKER_GROUP" http_ok "http://127.0.0.1:$WORKER_PORT/health"
}

start_connect() { start_worker connect "$CONNECT_PORT"; }

start_other_connect() { start_worker other_connect "$OTHER_CONNECT_PORT"; }

# A cluster rebalances whenever a connector comes or goes, and refuses calls meanwhile. Tests that run side by side
# would keep it doing so. A standalone worker has the same REST API, and never rebalances.
start_standalone_connect() {
  local WORKER_GROUP=standalone_connect WORKER_PORT=$STANDALONE_CONNECT_PORT
  local properties=$STACK_RUN/$WORKER_GROUP.properties
  if ! is_running "$WORKER_GROUP"; then
    require_ports "$WORKER_GROUP" "$WORKER_PORT"
    render connect.properties >"$properties"
    echo "offset.storage.file.filename=$STACK_RUN/$WORKER_GROUP.offsets" >>"$properties"
    spawn "$WORKER_GROUP" "${KAFKA_JAVA[@]}" -Xmx1536m org.apache.kafka.connect.cli.ConnectStandalone "$properties"
  fi
  await "$WORKER_GROUP" http_ok "http://127.0.0.1:$WORKER_PORT/health"
}

kafka_acls() { "${KAFKA_JAVA[@]}" org.apache.kafka.tools.AclCommand --bootstrap-server "127.0.0.1:$KAFKA_PORT" "$@"; }

# Stands in for the image of the operator's own worker: the same script and jars, on the stack's Java.
write_worker_program() {
  {
    echo '#!/bin/sh'
    export_line PATH "$TOOLS/bin:/usr/bin:/bin"
    export_line CONNECT_HOME "$CONNECT_HOME"
    export_line JDK_JAVA_OPTIONS "-Djava.net.preferIPv4Stack=true ${JIT[*]}"
    echo "exec '$CONNECT_IMAGE/connect-worker.sh' \"\$@\""
  } | install /dev/stdin "$STACK_RUN/bin/connect-worker"
}
