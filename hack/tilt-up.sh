#!/usr/bin/env bash
# This script creates the kind cluster unless it exists, and runs Tilt on it.
# It passes its arguments to `tilt up`.
set -euo pipefail
cd "$(dirname "$0")/.."
source hack/kind.sh

require_docker
require kind tilt helm

mkdir -p "$(dirname "$KUBECONFIG")"
if cluster_exists; then
  kind export kubeconfig --name "$cluster"
else
  kind create cluster --name "$cluster" --wait 5m
fi
echo "To use the cluster: export KUBECONFIG=$KUBECONFIG"
exec tilt up --context "kind-$cluster" "$@"
