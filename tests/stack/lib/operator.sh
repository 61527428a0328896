# shellcheck shell=bash
# Runs the local binary as the operator, from the chart.

OPERATOR_NAMESPACE=indexpipe-system
CHART=$CHECKOUT/charts/indexpipe

built_binary() {
  local target=${CARGO_TARGET_DIR:-target} profile=${PROFILE:-debug}
  [[ $profile == debug || $profile == release ]] || die "PROFILE must be debug or release, not '$profile'."
  [[ $target == /* ]] || target=$CHECKOUT/$target
  echo "${INDEXPIPE_BINARY:-$target/$profile/indexpipe}"
}

# A copy, so that a build under way cannot change what a starting pod runs.
copy_binary() {
  local binary name
  binary=$(built_binary)
  [[ -f $binary && -x $binary ]] || die "There is no program at $binary. 'make up' builds it."
  mkdir -p "$STACK_RUN/bin"
  for name in indexpipe kubectl-indexpipe; do
    install "$binary" "$STACK_RUN/bin/.$name.new"
    mv "$STACK_RUN/bin/.$name.new" "$STACK_RUN/bin/$name"
  done
}

operator_kubectl() { kubectl --namespace "$OPERATOR_NAMESPACE" "$@"; }

old_operators_gone() {
  [[ -z $(operator_kubectl get pods --output 'jsonpath={.items[*].metadata.deletionTimestamp}') ]]
}

# deploy_operator CHART [FLAG...]
deploy_operator() {
  local chart=$1
  shift
  render namespace.yaml | quietly kubectl apply --filename -
  # The tag follows the binary, so a new build rolls the pods as a new release would.
  quietly "$TOOLS/bin/helm" upgrade --install indexpipe "$chart" \
    --namespace "$OPERATOR_NAMESPACE" --reset-values --force-conflicts \
    --set-string "image.tag=$(digest <"$STACK_RUN/bin/indexpipe")" "$@"
  # kubectl gives up at once on a CRD so new that it has no conditions, so it is asked again.
  await apiserver kubectl wait --for condition=Established crd/indexpipelines.indexpipe.dev
  if ! operator_kubectl rollout status deployment/indexpipe --timeout 60s >/dev/null; then
    operator_kubectl get pods >&2
    tail --verbose --lines=20 "$STACK_RUN/pods/$OPERATOR_NAMESPACE"/*/log >&2 || true
    die "The operator did not become ready."
  fi
  await pods old_operators_gone
  say "the operator is ready"
}

# build_release COMMIT DIR: leaves the commit's files in DIR/source, and its binary at DIR/indexpipe.
build_release() {
  mkdir -p "$2/source"
  git -C "$CHECKOUT" archive "$1" | tar --extract --directory "$2/source"
  cargo build --locked --bin indexpipe --manifest-path "$2/source/Cargo.toml" --target-dir "$2/target"
  mv "$2/target/debug/indexpipe" "$2/indexpipe"
  rm -rf "$2/target"
}

deploy_release() {
  local commit dir
  commit=$(git -C "$CHECKOUT" rev-parse --quiet --verify "$1^{commit}") ||
    die "This clone has no commit '$1'. If it is shallow, run 'git fetch --unshallow'."
  dir=$CACHE/release-$commit
  install_once "$dir" build_release "$commit" "$dir"
  INDEXPIPE_BINARY=$dir/indexpipe copy_binary
  deploy_operator "$dir/source/charts/indexpipe"
}
