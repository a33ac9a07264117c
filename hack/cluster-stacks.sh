#!/usr/bin/env bash
# This script runs the make targets for a ClusterStack and a workload cluster.
# Its argument is the name of the target.
set -euo pipefail
cd "$(dirname "$0")/.."
chosen=${KUBECONFIG:-}
source hack/kind.sh

stack=${CLUSTERSTACK_MANIFEST:-examples/cluster-stacks/stack.yaml}
workload=${WORKLOAD_CLUSTER_MANIFEST:-examples/cluster-stacks/cluster.yaml}
destination=${WORKLOAD_KUBECONFIG:-.workload-kubeconfig}

require kubectl
if [[ -n $chosen ]]; then
  KUBECONFIG=$chosen
fi
# With no context, kubectl would try localhost:8080.
context=${KUBE_CONTEXT:-$(kubectl config current-context 2>/dev/null)} ||
  fail "There is no cluster in $KUBECONFIG. Run make tilt-up, or set KUBECONFIG."
echo "Using the context $context of $KUBECONFIG"

kube() {
  kubectl --context="$context" "$@"
}

get_kubeconfig() {
  local template clusters name namespace secret value
  template='{{if eq .kind "Cluster"}}{{.metadata.name}} {{or .metadata.namespace ""}}{{"\n"}}{{end}}'
  clusters=$(kube create --dry-run=client --validate=false -f "$workload" -o go-template="$template")
  [[ -n $clusters && $clusters != *$'\n'* ]] || fail "$workload must hold exactly one Cluster."
  read -r name namespace <<<"$clusters"

  secret=$name-kubeconfig
  template='found:{{with .data}}{{with .value}}{{base64decode .}}{{end}}{{end}}'
  value=$(kube get secret "$secret" --namespace="$namespace" --ignore-not-found -o go-template="$template")
  [[ -n $value ]] ||
    fail "There is no Secret $secret in the namespace $namespace." \
      "Cluster API writes it once it has begun the control plane of the Cluster $name."
  [[ $value != found: ]] || fail "The Secret $secret has nothing under the key value."
  [[ ! -d $destination ]] || fail "$destination is a folder. WORKLOAD_KUBECONFIG names a file."

  # mktemp gives the mode 0600.
  aside=$(mktemp "$destination.XXXXXX")
  trap 'rm -f "$aside"' EXIT
  printf '%s\n' "${value#found:}" >"$aside"
  mv -f "$aside" "$destination"
  echo "To use the cluster $name: kubectl --kubeconfig=$destination"
}

case ${1:-} in
  apply-clusterstack) kube apply -f "$stack" ;;
  delete-clusterstack) kube delete --ignore-not-found -f "$stack" ;;
  apply-workload-cluster) kube apply -f "$workload" ;;
  delete-workload-cluster) kube delete --ignore-not-found -f "$workload" ;;
  get-kubeconfig-workload-cluster) get_kubeconfig ;;
  *) fail "There is no target '${1:-}': see make help." ;;
esac
