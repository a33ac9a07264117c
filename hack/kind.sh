# shellcheck shell=bash
# The scripts that use the kind cluster share this file. They source it from the clone's root.

cluster=${KIND_CLUSTER_NAME:-ebbtide}
# The caller's own kubeconfig is never used, because it may point at a cluster that matters.
export KUBECONFIG=$PWD/.kind/kubeconfig

fail() {
  echo "$*" >&2
  exit 1
}

require_docker() {
  local advice="Without Docker, use the sandbox or make test-cluster: see docs/contributing/README.md."
  command -v docker >/dev/null || fail "kind needs Docker, which is not installed. $advice"
  docker info >/dev/null 2>&1 || fail "kind needs Docker, whose engine does not answer. $advice"
}

require() {
  local program
  for program; do
    command -v "$program" >/dev/null || fail "This needs $program, which is not on the PATH."
  done
}

cluster_exists() {
  grep -qxF "$cluster" <<<"$(kind get clusters 2>/dev/null)"
}
