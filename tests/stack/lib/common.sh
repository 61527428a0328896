# shellcheck shell=bash
# Locations, ports and messages.

say() { echo "stack: $*" >&2; }

die() {
  say "$@"
  exit 1
}

digest() { sha256sum | cut -c1-12; }

CHECKOUT=$(realpath "$STACK_SRC/../..")
# Outside the checkout, so that `nobody` can reach it and a fresh clone downloads nothing.
CACHE=$(realpath -m "${INDEXPIPE_CACHE:-/var/tmp/indexpipe-$UID}")
STACK_RUN=$CACHE/run-$(digest <<<"$CHECKOUT")
STACK_TLS=$STACK_RUN/tls
ENV_FILE=$CHECKOUT/.stack/env

ETCD_PORT=12379
ETCD_PEER_PORT=12380
MYSQL_PORT=13306
MYSQL_REPLICA_PORT=13307
POSTGRES_PORT=15432
STANDBY_PORT=15433
CONTROLLERS_PORT=16257
APISERVER_PORT=16443
OTHER_APISERVER_PORT=16444
CONNECT_PORT=18083
OTHER_CONNECT_PORT=18084
STANDALONE_CONNECT_PORT=18085
KAFKA_PORT=19092
KAFKA_TLS_PORT=19093
KAFKA_MTLS_PORT=19094
KAFKA_SASL_PORT=19095
OTHER_BROKER_PORT=19096
KAFKA_CONTROLLER_PORT=19099
MODEL_PORT=18090
PATRONI_PORT=18008
PATRONI_POSTGRES_PORT=15434
SEARCH_PORT=19200
SECURED_SEARCH_PORT=19201
SEARCH_TRANSPORT_PORT=19300
SECURED_SEARCH_TRANSPORT_PORT=19301
# The search cluster's manager has these ports, and its two data nodes have the next ones.
CLUSTER_SEARCH_PORT=19210
CLUSTER_SEARCH_TRANSPORT_PORT=19310

# Programs are run from the cache, and anyone can create its default path first.
open_cache() {
  mkdir -p "$CACHE"
  [[ -O $CACHE ]] || die "$CACHE belongs to another user. Set INDEXPIPE_CACHE to a folder of your own."
}

# Runs a command, showing its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || die "$1 failed:"$'\n'"$output"
}

# Prints config/FILE with each @NAME@ replaced by that variable.
render() {
  local text
  text=$(<"$STACK_SRC/config/$1")
  while [[ $text =~ @([A-Z_]+)@ ]]; do
    text=${text//"${BASH_REMATCH[0]}"/"${!BASH_REMATCH[1]}"}
  done
  echo "$text"
}

# A test run saves time wherever no test can tell. A benchmark, which has PROFILE=release, does not.
JIT=()
QUICK_PG_SETTINGS=()
QUICK_MYSQL_SETTINGS=()
QUICK_ETCD_FLAGS=()
QUICK_POD_VARIABLES=()
if [[ ${PROFILE:-} != release ]]; then
  # The optimising compilers of the JVMs cost more time than they win back.
  JIT=(-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=200m)
  # Tests kill processes, and never the machine, so nothing need wait for the disk.
  QUICK_PG_SETTINGS=(fsync=off full_page_writes=off)
  QUICK_MYSQL_SETTINGS=(innodb_flush_method=nosync innodb_doublewrite=OFF innodb_log_writer_threads=OFF)
  QUICK_ETCD_FLAGS=(--unsafe-no-fsync)
  # OpenSSL parses every public authority for each new client, and no service here has a certificate from one.
  QUICK_POD_VARIABLES=(SSL_CERT_FILE=/dev/null)
fi
