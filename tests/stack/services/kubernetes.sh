# shellcheck shell=bash
# The Kubernetes control plane, and the pod runner that stands in for a node.

# Whatever cluster the caller's shell points at, the stack only ever talks to its own.
export KUBECONFIG=$STACK_RUN/kubeconfig
OTHER_KUBECONFIG=$STACK_RUN/other-kubeconfig
unset "${!HELM_KUBE@}"
APISERVER_URL=https://127.0.0.1:$APISERVER_PORT

kubectl() { "$TOOLS/bin/kubectl" "$@"; }

write_kubernetes_credentials() {
  local ADMIN_TOKEN
  ADMIN_TOKEN=$(secret kubernetes)
  echo "$ADMIN_TOKEN,admin,admin,system:masters" >"$STACK_RUN/secrets/tokens.csv"
  (umask 077 && render kubeconfig.yaml >"$KUBECONFIG")
}

start_etcd() {
  local client=http://127.0.0.1:$ETCD_PORT peer=http://127.0.0.1:$ETCD_PEER_PORT
  if ! is_running etcd; then
    require_ports etcd "$ETCD_PORT" "$ETCD_PEER_PORT"
    spawn etcd GOGC=400 "$TOOLS/bin/etcd" --data-dir="$STACK_RUN/etcd" --logger=zap --log-level=warn \
      "${QUICK_ETCD_FLAGS[@]}" \
      --listen-client-urls="$client" --advertise-client-urls="$client" \
      --listen-peer-urls="$peer" --initial-advertise-peer-urls="$peer" --initial-cluster="default=$peer"
  fi
  await etcd http_ok "$client/health"
}

# start_api NAME: an API server, whose objects lie in etcd under that name.
start_api() {
  local key=$STACK_RUN/secrets/service-accounts.key
  if ! is_running "$1"; then
    require_ports "$1" "$APISERVER_PORT"
    spawn "$1" GOGC=400 "$TOOLS/bin/kube-apiserver" \
      --etcd-servers="http://127.0.0.1:$ETCD_PORT" --etcd-prefix="/$1" \
      --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port="$APISERVER_PORT" \
      --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/16 \
      --tls-cert-file="$STACK_TLS/kubernetes.crt" --tls-private-key-file="$STACK_TLS/kubernetes.key" \
      --token-auth-file="$STACK_RUN/secrets/tokens.csv" --authorization-mode=RBAC \
      --enable-admission-plugins=OwnerReferencesPermissionEnforcement \
      --service-account-issuer="$APISERVER_URL" \
      --service-account-key-file="$key" --service-account-signing-key-file="$key" \
      --enable-priority-and-fairness=false --shutdown-watch-termination-grace-period=1s
  fi
  await "$1" http_ok "$APISERVER_URL/readyz"
}

start_apiserver() { start_api apiserver; }

start_other_apiserver() {
  local APISERVER_PORT=$OTHER_APISERVER_PORT APISERVER_URL=https://127.0.0.1:$OTHER_APISERVER_PORT ADMIN_TOKEN
  ADMIN_TOKEN=$(secret kubernetes)
  (umask 077 && render kubeconfig.yaml >"$OTHER_KUBECONFIG")
  start_api other_apiserver
}

start_controllers() {
  if ! is_running controllers; then
    require_ports controllers "$CONTROLLERS_PORT"
    spawn controllers "$TOOLS/bin/kube-controller-manager" --kubeconfig="$KUBECONFIG" \
      --bind-address=127.0.0.1 --secure-port="$CONTROLLERS_PORT" \
      --tls-cert-file="$STACK_TLS/kubernetes.crt" --tls-private-key-file="$STACK_TLS/kubernetes.key" \
      --controllers=deployment,replicaset,job,garbagecollector,namespace,serviceaccount,serviceaccount-token,clusterrole-aggregation \
      --service-account-private-key-file="$STACK_RUN/secrets/service-accounts.key" \
      --root-ca-file="$STACK_TLS/ca.crt" --leader-elect=false --kube-api-qps=500 --kube-api-burst=1000
  fi
  await controllers http_ok "https://127.0.0.1:$CONTROLLERS_PORT/healthz"
  await controllers kubectl --namespace default get serviceaccount default
}

start_pods() {
  local ready=$STACK_RUN/pods.ready
  if ! is_running pods; then
    rm -f "$ready"
    spawn pods VOLUME_REFRESH="${VOLUME_REFRESH:-}" PYTHONPATH="$STACK_SRC" "${QUICK_POD_VARIABLES[@]}" \
      "$TOOLS/bin/python" -B -m podrunner \
      --server "$APISERVER_URL" --ca "$STACK_TLS/ca.crt" --token-file "$STACK_RUN/secrets/kubernetes" \
      --root "$STACK_RUN/pods" --path "$STACK_RUN/bin:/usr/bin:/bin" --ready-file "$ready" \
      ${IMAGES:+--images "$IMAGES"}
  fi
  await pods test -e "$ready"
}
